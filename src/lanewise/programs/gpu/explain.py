"""`--explain`: a run on a real GPU, of which one launch is captured and then simulated."""

from __future__ import annotations

import mmap
import os
import re
import signal
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from lanewise.compiler import clang
from lanewise.compiler.units import Unit
from lanewise.compiler.vendor.symbols import SourceName, source_name
from lanewise.devices.driver import Card
from lanewise.devices.installed import chip_model
from lanewise.devices.selection import open_gpu
from lanewise.programs.gpu.build import build_executable
from lanewise.programs.gpu.capture import (
    Capture,
    capture_limit_bytes,
    capture_request,
    read_capture,
)
from lanewise.programs.gpu.run import execute
from lanewise.programs.supervisor import InterruptedRunError
from lanewise.results.errors import InputError, LanewiseError, UnsupportedError
from lanewise.results.findings import Finding, causes
from lanewise.results.runs import Checks, KernelRun, LaunchRecord, RunResult, kernel_runs
from lanewise.targets import Target, load_target
from lanewise.targets.stand_ins import chips_for

if TYPE_CHECKING:
    from lanewise.programs.gpu.replay import Replayer

MAX_LISTED = 20
# Errors that make an answer wrong, but do not stop a GPU.
_SILENT = ("race", "uninitialized", "barrier-divergence", "inactive-lane")


@dataclass(frozen=True)
class Wanted:
    """Launch `number`, counted from 1, of the kernels that have this plain or full name."""

    name: str
    number: int = 1

    @classmethod
    def parse(cls, spelling: str) -> Wanted:
        parts = re.fullmatch(r"\s*(?:::)?(.*?[^:\s])\s*(?::([1-9][0-9]{0,17}))?\s*", spelling)
        if parts is None or re.search(r"(?<!:):(?!:)", parts[1]):
            fix = "give a kernel's name, and for a later launch its number: --explain scale:3"
            raise InputError(f"--explain cannot use {spelling!r}", fix=fix)
        return cls(parts[1], int(parts[2] or 1))

    @property
    def plain_name(self) -> str:
        return self.name.partition("<")[0].rpartition("::")[2].strip()

    def matches(self, full_name: str) -> bool:
        """Namespaces and template arguments may each be left out."""
        ours, theirs = ("::" + "".join(name.split()) for name in (self.name, full_name))
        return theirs.endswith(ours) or theirs.partition("<")[0].endswith(ours)


def run_explained(
    units: Sequence[Unit],
    arguments: Sequence[str],
    device_index: int,
    timeout_s: float | None,
    kernel: str,
    checks: Checks = "default",
    traces: bool = False,
    tell: Callable[[str], object] = lambda _news: None,
) -> RunResult:
    """Whatever stops the explanation becomes the result's `error`, beside the measured times."""
    wanted, gpu = Wanted.parse(kernel), open_gpu(device_index)
    executable = build_executable(units, gpu.card, tell, captures=True)
    try:
        replayer = _replayer(units, gpu.card, checks, traces)
    except LanewiseError as cause:
        tell(f"{wanted.name} will be timed, but cannot be explained: {cause.message}")
        result, _ = execute(executable, units, arguments, gpu, timeout_s)
        return replace(result, error=result.error or not_launched(wanted, result) or cause)

    sizes = _parameter_bytes(executable, wanted, replayer)
    with os.fdopen(os.memfd_create("lanewise-capture"), "r+b") as file:
        file.truncate(capture_limit_bytes())  # only the pages that are written take memory
        request = {"LANEWISE_CAPTURE": capture_request(file.fileno(), wanted.number, sizes)}
        result, log = execute(executable, units, arguments, gpu, timeout_s, request, file.fileno())
        memory = mmap.mmap(file.fileno(), 0)
    if result.error:
        return result
    try:
        if (capture := read_capture(log, memory)) is None:
            raise not_launched(wanted, result) or _out_of_sight(wanted)
        return explained(result, capture, replayer, gpu.card, wanted.number, timeout_s)
    except LanewiseError as error:
        return replace(result, error=error)
    except KeyboardInterrupt:
        return replace(result, error=InterruptedRunError(signal.SIGINT, " in the replay"))


def explained(
    result: RunResult,
    capture: Capture,
    replayer: Replayer,
    card: Card,
    number: int,
    timeout_s: float | None = None,
) -> RunResult:
    """The result, with what the simulator makes of the captured launch."""
    name = source_name(capture.symbol)
    alike = (it for it in result.kernels if it.full_name == name.full_name)
    measured = next((it for it in alike if it.shape == capture.shape), None)
    if measured is None:
        message = f"the GPU did not run launch {number:,} of {name.name}"
        raise InputError(message, fix="mend what the findings say, or explain another launch")
    inspected = replayer.replay(capture, timeout_s)
    found = inspected.launch.findings
    if not any(it.kind in ("gpu-fault", "crash") for it in result.findings):
        _require_whole(found, name)

    target, checks = replayer.target, replayer.checks
    return with_replay(result, measured, inspected.record, found, checks, number, card, target)


def with_replay(
    result: RunResult,
    measured: KernelRun,
    record: LaunchRecord,
    found: Sequence[Finding],
    checks: Checks,
    number: int,
    card: Card,
    target: Target,
) -> RunResult:
    """`record` and `found` are of the `measured` kernel's launch `number`, replayed on `target`."""
    (simulated,) = kernel_runs([record], "predicted")
    profile = simulated.profile and replace(
        simulated.profile,
        verdict=f"On sim:{target.name}: " * (target.vendor != card.vendor)
        + simulated.profile.verdict,
        notes=(*_notes(measured.name, number, card, target), *simulated.profile.notes),
    )
    both = replace(
        measured,
        host_seconds=simulated.host_seconds,
        observed_launches=simulated.observed_launches,
        profile=profile,
        resources=measured.resources or simulated.resources,
        trace=simulated.trace,
    )
    # The simulator's line says more than the GPU's error code.
    is_explained = any(it.severity == "error" and it.kind not in _SILENT for it in found)
    told = [it for it in result.findings if not (it.kind == "gpu-fault" and is_explained)]
    return replace(
        result,
        checks="none" if checks == "none" else "sampled",
        findings=(*causes(found), *told),
        kernels=tuple(both if it is measured else it for it in result.kernels),
    )


def simulated_chip(card: Card) -> Target:
    arch = card.arch.partition(":")[0]
    return load_target(chip_model(card.product, arch) or chips_for([arch])[0])


def _replayer(units: Sequence[Unit], card: Card, checks: Checks, traces: bool) -> Replayer:
    clang.zig()
    try:
        from lanewise.programs.gpu.replay import Replayer
    except (ImportError, OSError) as error:
        fix = "install Lanewise again with its dependencies"
        raise UnsupportedError(f"the simulator cannot start: {error}", fix=fix) from error
    try:
        target = simulated_chip(card).with_wave_size(units[0].options.wave_size)
        return Replayer(units, target, checks, traces)
    except InputError as error:  # the vendor's compiler has accepted it, so the lack is ours
        raise UnsupportedError(error.message, where=error.where, fix=error.fix) from error


def _parameter_bytes(executable: Path, wanted: Wanted, replayer: Replayer) -> dict[str, list[int]]:
    """By the vendor's symbols, which a program holds as strings to register its kernels with."""
    defined = [source_name(it.kernel.signature.symbol) for it in replayer.twins]
    if wanted.plain_name not in {it.name for it in defined}:
        known = _listed(it.full_name for it in defined)
        raise InputError(f"the program has no kernel called {wanted.name}; it has {known}")
    plain = wanted.plain_name.encode()
    strings = re.findall(rb"[\w$.\x80-\xff]{4,}(?=\0)", executable.read_bytes())
    symbols = {it.decode(errors="replace") for it in (plain, *strings) if plain in it}
    return {
        symbol: [parameter.size_bytes for parameter in twin.kernel.signature.parameters]
        for symbol in sorted(symbols)
        if wanted.matches(source_name(symbol).full_name) and (twin := replayer.twin_of(symbol))
    }


def not_launched(wanted: Wanted, result: RunResult) -> InputError | None:
    count = sum(it.launches for it in result.kernels if wanted.matches(it.full_name))
    if count == 0:
        launched = _listed(it.full_name for it in result.kernels)
        return InputError(f"{wanted.name} was never launched; the program launched {launched}")
    if count < wanted.number:
        times = "once" if count == 1 else f"{count:,} times"
        return InputError(f"{wanted.name} has no launch {wanted.number:,}: it was launched {times}")
    return None


def _out_of_sight(wanted: Wanted) -> UnsupportedError:
    return UnsupportedError(
        f"launch {wanted.number:,} of {wanted.name} cannot be captured: it is made by a graph or "
        "a loaded module, or the name does not tell its kernel from another",
        fix="launch it with <<< >>> outside any graph, under a name of its own",
    )


def _require_whole(found: Iterable[Finding], name: SourceName) -> None:
    """If the GPU could follow a pointer and the replay cannot, the capture is what is at fault."""
    for finding in found:
        if finding.kind in ("invalid-call", "invalid-free") or "the address 0x" in finding.message:
            line = f", on line {finding.line}," if finding.line else ""
            raise UnsupportedError(
                f"{name.name}{line} uses what a capture cannot hold: a texture, a function "
                "pointer, or memory that did not come from the runtime's allocation calls",
                fix='run the whole program on the device "sim", with a smaller problem',
            )


def _notes(name: str, number: int, card: Card, target: Target) -> list[str]:
    is_modelled = chip_model(card.product, card.arch)
    relative = "" if is_modelled else f", the nearest relative of {card.product} that has a model"
    origins = "Its time was measured on the GPU; all else here is the simulator's."
    if target.vendor != card.vendor:
        relative = ", because Triton is simulated only on AMD's chips"
        origins = (
            "Its measured time, resources and occupancy are the GPU's; the predicted time, the "
            "roofline, the lines and the advice are that other chip's."
        )
    return [
        f"Launch {number:,} of {name} was captured, and replayed on sim:{target.name}{relative}. "
        + origins,
        "A capture does not say which global memory was ever written, "
        "so uses of uninitialised global memory are not found.",
    ]


def _listed(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    more = f" and {len(distinct) - MAX_LISTED:,} more" if len(distinct) > MAX_LISTED else ""
    return ", ".join(distinct[:MAX_LISTED]) + more or "none"
