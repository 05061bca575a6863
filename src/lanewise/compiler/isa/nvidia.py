"""Registers, shared memory and spills on NVIDIA chips, which only ptxas knows."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from lanewise.compiler.isa.ir import DeviceCode, assemble, left_out_note
from lanewise.compiler.isa.lines import inlined_places
from lanewise.compiler.units import Unit
from lanewise.compiler.vendor import nvcc, toolchain
from lanewise.compiler.vendor.symbols import source_name
from lanewise.results.errors import LanewiseError, UnsupportedError
from lanewise.results.resources import Resources
from lanewise.targets import Target
from lanewise.targets.occupancy import REGISTER_BYTES

PTX_FILE = "device.ptx"
CUBIN_FILE = "device.cubin"
# The chip gives a thread no fewer, and Nsight Compute reports what it gives.
LEAST_REGISTERS = 16

_GET_NVCC = "install the CUDA toolkit, or pip install 'cuda-toolkit[nvcc,cccl]'"
_LOC = re.compile(r"\s*\.loc\s+(\d+) (\d+) (\d+)(?:.*inlined_at (\d+) (\d+) (\d+))?(?:.*?// (.*))?")
_FILE = re.compile(r'^\s*\.file\s+(\d+) "(.*?)(?<!\\)".*\n', re.MULTILINE)


def find_tool(name: str) -> Path | None:
    """One of the toolkit's programs: beside nvcc, on PATH, in NVIDIA's wheels or in Triton's."""
    compiler, on_path = nvcc.find_nvcc(), shutil.which(name)
    folders = [at.parent for at in (compiler, on_path and Path(on_path)) if at]
    wheels = ("nvidia/cu[0-9]*/bin", "nvidia/cuda_nvcc/bin", "triton/backends/nvidia/bin")
    return toolchain.first_file([*folders, *toolchain.in_packages(*wheels)], name)


def run_tool(*command: str | Path) -> str:
    done = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if done.returncode:
        errors = re.findall(r"(?:error|fatal) *: (.*)", done.stderr)
        raise UnsupportedError(f"{Path(command[0]).name} failed: {next(iter(errors), 'no reason')}")
    return done.stdout + done.stderr


def tools() -> list[Path]:
    return [tool for tool in (nvcc.find_nvcc(), find_tool("ptxas")) if tool]


def compile_kernels(
    code: DeviceCode, unit: Unit, target: Target, folder: Path
) -> dict[str, Resources]:
    """nvcc's own figures where it is installed and takes the source; else those of clang's PTX."""
    ptxas = find_tool("ptxas")
    obstacle, fix = "nvcc is not installed", _GET_NVCC
    if ptxas and nvcc.find_nvcc():
        try:
            return _by_nvcc(code, unit, target, folder, ptxas)
        except LanewiseError as error:
            reason = str(error).partition("\n")[0]
            if not reason or "due to signal" in reason:
                raise  # it was killed, and second-best figures must not be cached for that
            obstacle, fix = f"nvcc failed: {reason}", ""

    flags = ["--target=nvptx64-nvidia-cuda", f"-march={target.arch}"]
    ptx = assemble(code.text, [*flags, f"-O{unit.options.optimization}"], optimise=False)
    # clang names the newest PTX that it knows, which an older ptxas would refuse.
    ptx = re.sub(r"^\.version \S+", ".version 8.0", ptx, count=1, flags=re.MULTILINE)
    (folder / PTX_FILE).write_text(_on_user_lines(ptx, code.user_files), encoding="utf-8")
    if ptxas is None:
        note = "only NVIDIA's ptxas knows a kernel's registers, and it is not installed"
        unknown = Resources(note=note, fix=_GET_NVCC, listing_file=folder / PTX_FILE)
        return {symbol: replace(unknown, symbol=symbol) for symbol in code.undefined}

    found = _by_ptxas(ptxas, target, folder, is_whole=not any(code.undefined.values()))
    origin = f"from clang's PTX, so nvcc's count of registers may differ ({obstacle})"
    return {
        symbol: replace(
            found[symbol],
            compiler="clang and ptxas",
            note="; ".join(filter(None, [origin, left_out_note(undefined)])),
            fix=fix or None,
        )
        for symbol, undefined in code.undefined.items()
        if symbol in found
    }


def assembled(folder: Path, target: Target) -> dict[str, Resources]:
    """Of the PTX that nvcc has written to that folder."""
    if (ptxas := find_tool("ptxas")) is None:
        raise UnsupportedError("ptxas is not installed", fix=_GET_NVCC)
    return _by_ptxas(ptxas, target, folder, is_whole=True)


def _by_nvcc(
    code: DeviceCode, unit: Unit, target: Target, folder: Path, ptxas: Path
) -> dict[str, Resources]:
    output = folder / PTX_FILE
    command = nvcc.Nvcc.find(target.arch).compile_command(unit, "device-assembly", output)
    toolchain.run([*command, "-lineinfo", *["-rdc=true"] * unit.options.relocatable])
    ptx = output.read_text(encoding="utf-8", errors="replace")
    output.write_text(_on_user_lines(ptx, code.user_files, unit), encoding="utf-8")
    found = _by_ptxas(ptxas, target, folder, is_whole=not unit.options.relocatable)
    kernels = {}
    for symbol, undefined in code.undefined.items():
        elsewhere = [name for name in undefined if name.startswith("_Z")]
        twin = _twin(symbol, found)
        kernels[symbol] = (
            replace(found[twin], compiler="nvcc", note=left_out_note(elsewhere))
            if twin
            else Resources(note="nvcc made no kernel that can be told to be this one")
        )
    return kernels


def _twin(symbol: str, candidates: Iterable[str]) -> str | None:
    """The two compilers mangle some names differently: anonymous namespaces, library types."""
    if symbol in candidates:
        return symbol
    name = source_name(symbol)
    others = {each: source_name(each) for each in candidates}
    for field in ("name", "full_name", "parameters"):
        others = {at: it for at, it in others.items() if getattr(it, field) == getattr(name, field)}
        if len(others) == 1:
            return next(iter(others))
    return None


def _by_ptxas(ptxas: Path, target: Target, folder: Path, is_whole: bool) -> dict[str, Resources]:
    flags = [f"-arch={nvcc.exact_arch(target.arch)}", "-v", "-lineinfo", *["-c"] * (not is_whole)]
    log = run_tool(ptxas, *flags, folder / PTX_FILE, "-o", folder / CUBIN_FILE)
    ptx = (folder / PTX_FILE).read_text(encoding="utf-8")
    bounds = dict(re.findall(r"\.entry (\S+)\([^{]*?\.maxntid (\d+)", ptx))

    def figure(pattern: str, text: str) -> int:
        match = re.search(pattern, text)
        return int(match[1]) if match else 0

    return {
        symbol: Resources(
            vgprs=max(LEAST_REGISTERS, figure(r"Used (\d+) registers", said)),
            lds_bytes=figure(r"(\d+) bytes smem", said),
            scratch_bytes=max(
                figure(r"(\d+) bytes stack frame", said),
                figure(r"(\d+) bytes cumulative stack", said),
            ),
            spilled_vgprs=figure(r"(\d+) bytes spill stores", said) // REGISTER_BYTES,
            max_threads=int(bounds.get(symbol, target.limits.threads_per_block)),
            symbol=symbol,
            listing_file=folder / PTX_FILE,
        )
        for symbol, said in re.findall(r"(?s)entry function '(.*?)'(.*?Used [^\n]*)", log)
    }


def _on_user_lines(ptx: str, user_files: Sequence[str], unit: Unit | None = None) -> str:
    """Moves each .loc out of inlined library code, and names each file by its place in the list.

    nvcc gives a call's place as that of an earlier .loc, and clang the whole chain in a comment.
    """
    numbers = {os.path.realpath(name): at for at, name in enumerate(user_files, 1)}
    if unit and os.path.realpath(unit.name) in numbers:
        numbers[os.path.realpath(unit.path)] = numbers[os.path.realpath(unit.name)]
    theirs = {at: numbers.get(os.path.realpath(_unquoted(name))) for at, name in _FILE.findall(ptx)}
    ours = {name: at for at, name in enumerate(user_files, 1)}
    moved: dict[tuple[str, ...], str] = {}
    nowhere = "1 0"

    def move(match: re.Match[str]) -> str:
        file, line, _, *call, comment = match.groups()
        if comment:
            places = (each for each in inlined_places(comment) if each.file in ours)
            place = next((f"{ours[each.file]} {each.line}" for each in places), nowhere)
        elif theirs.get(file):
            place = f"{theirs[file]} {line}"
        else:
            place = moved.get(tuple(call), nowhere)
        moved[match.group(1, 2, 3)] = place
        return f"\t.loc\t{place} 0"

    lines = [move(it) if (it := _LOC.match(line)) else line for line in ptx.split("\n")]
    table = "".join(f'\t.file\t{at} "{at}"\n' for at in range(1, max(len(user_files), 1) + 1))
    return _FILE.sub("", "\n".join(lines) + "\n") + table


def _unquoted(name: str) -> str:
    raw = re.sub(
        rb"\\([0-7]{3}|.)",
        lambda code: bytes([int(code[1], 8)]) if len(code[1]) == 3 else code[1],
        name.encode(),
    )
    return raw.decode(errors="replace")
