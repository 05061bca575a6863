"""The little that the back ends need to know of a unit's optimised IR."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from lanewise.compiler import clang
from lanewise.compiler.vendor.symbols import source_name
from lanewise.results.errors import UnsupportedError

_NAME = r'@"?([\w.$]+)"?'
_DEFINITION = re.compile(rf"^define ([^@\n]*){_NAME}(.*?)^}}", re.MULTILINE | re.DOTALL)
_VARIABLE = re.compile(rf"^{_NAME} = (.*)", re.MULTILINE)
_DECLARATION = re.compile(rf"^declare ([^@\n]*) {_NAME}\((.*)\)[^()\n]*$", re.MULTILINE)
_VARIABLE_RECORD = re.compile(r"^ +#dbg_.*\n", re.MULTILINE)
_IN_REGISTERS = re.compile(r"(?:^| )(i32|i64|float|double|ptr)(?: (?!addrspace)|$)")
_RETURN_TYPE = re.compile(r"(<\d+ x .*>|\[\d+ x .*\]|\{.*\}|ptr addrspace\(\d+\)|\S+)$")
_USERS_WORDS = {
    "__lanewise_assert_fail": "assert",
    "__lanewise_syncthreads_count": "__syncthreads_count",
    "__lanewise_grid_sync": "the grid's sync",
    "__lanewise_malloc": "malloc",
    "__lanewise_free": "free",
}


@dataclass(frozen=True)
class DeviceCode:
    """`undefined` holds, for each kernel, the functions that it reaches and the unit lacks."""

    text: str
    undefined: Mapping[str, frozenset[str]]
    user_files: tuple[str, ...]


def read_code(path: Path) -> DeviceCode:
    text = path.read_text(encoding="utf-8", errors="replace")
    # Only lines are wanted. Variables slow the back end, and would turn ptxas's optimiser off.
    text = _VARIABLE_RECORD.sub("", text)
    text = text.replace("emissionKind: FullDebug", "emissionKind: DebugDirectivesOnly")
    declared = {name for _, name, _ in _DECLARATION.findall(text) if not name.startswith("llvm.")}
    functions = _DEFINITION.findall(text)
    # Variables too, since a table of virtual functions names what may be called.
    bodies = {name: body for *_, name, body in [*functions, *_VARIABLE.findall(text)]}
    uses = {name: set(re.findall(_NAME, body)) for name, body in bodies.items()}
    kernels = (name for head, name, _ in functions if re.search(r"(amdgpu|ptx)_kernel ", head))
    files = dict.fromkeys(map(unescaped_name, re.findall(r'!DIFile\(filename: "([^"]*)"', text)))
    return DeviceCode(
        text,
        {kernel: frozenset(declared.intersection(reached(kernel, uses))) for kernel in kernels},
        tuple(name for name in files if not clang.is_library_file(name)),
    )


def reached(start: str, uses: Mapping[str, Iterable[str]]) -> list[str]:
    """`start`, then all that it uses at any depth."""
    found = [start]
    for name in found:
        found += sorted(set(uses.get(name, ())).difference(found))
    return found


def with_stand_ins(text: str, names: Iterable[str]) -> str:
    """Gives those declared functions bodies that emit nothing, but hold their values in VGPRs.

    For a call to an unknown function the AMD back end assumes the worst, and its figures then
    say more about the calling convention than about the kernel.
    """
    wanted = set(names)

    def define(match: re.Match[str]) -> str:
        head, name, listed = match.groups()
        if name not in wanted:
            return match[0]
        result = _RETURN_TYPE.findall(head)[0]
        parameters = re.findall(r"(?:\(.*?\)|\{.*?\}|[^,])+", listed)
        named = [each if "..." in each else f"{each} %a{at}" for at, each in enumerate(parameters)]
        types = [_IN_REGISTERS.search(each) for each in parameters]
        held = [f"{kind[1]} %a{at}" for at, kind in enumerate(types) if kind]
        gives = bool(_IN_REGISTERS.fullmatch(result))
        constraints = ",".join(["=v"] * gives + ["v"] * len(held))
        call = f'asm sideeffect "", "{constraints}"({", ".join(held)})'
        body = f"%value = call {result} {call}\n  ret {result} %value"
        if not gives:
            body = f"call void {call}\n  ret {result}{'' if result == 'void' else ' poison'}"
        return f"define internal {result} @{name}({','.join(named)}) alwaysinline {{\n  {body}\n}}"

    return _DECLARATION.sub(define, text)


def left_out_note(functions: Iterable[str]) -> str | None:
    def spelled(symbol: str) -> str:
        if maths := re.fullmatch(r"__ocml_(\w+)_f(32|64)", symbol):
            return maths[1] + "f" * (maths[2] == "32")
        return _USERS_WORDS.get(symbol) or source_name(symbol).name

    names = ", ".join(sorted(set(map(spelled, functions))))
    return f"the figures leave out the code of {names}, so they may be low" if names else None


def assemble(text: str, flags: Iterable[str | Path], optimise: bool) -> str:
    """The back end's assembly for IR that has been through the optimiser once already."""
    passes = [] if optimise else ["-Xclang", "-disable-llvm-passes"]
    common = ["-S", "-nogpulib", "-w", "-fno-color-diagnostics", "-fno-crash-diagnostics"]
    result = clang.run_zig("clang", *flags, *passes, *common, "-x", "ir", "-", "-o", "-", text=text)
    if result.returncode:
        errors = re.findall(r"error: (.*)", result.stderr)
        raise UnsupportedError(errors[0] if errors else "the compiler crashed")
    return result.stdout


def unescaped_bytes(text: str) -> bytes:
    """Of what LLVM has written between quotes."""
    return re.sub(
        rb"\\(\\|[0-9A-Fa-f]{2})",
        lambda code: b"\\" if code[1] == b"\\" else bytes.fromhex(code[1].decode()),
        text.encode(),
    )


def unescaped_name(name: str) -> str:
    return unescaped_bytes(name).decode(errors="replace")
