"""Builds a program for the GPU at hand, runs it there, and gathers what the shim logged."""

from __future__ import annotations

import mmap
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from lanewise.compiler.units import Unit
from lanewise.devices.gpu import GpuDevice
from lanewise.devices.selection import open_gpu
from lanewise.programs.gpu.build import build_executable
from lanewise.programs.gpu.log import read_log
from lanewise.programs.hosting import own_name, own_path
from lanewise.programs.supervisor import supervise
from lanewise.results.findings import Finding
from lanewise.results.runs import RunResult

# Room for some ten million launches. Only the pages that are written take memory.
LOG_BYTES = 256 << 20


def run_on_gpu(
    units: Sequence[Unit],
    arguments: Sequence[str],
    device_index: int,
    timeout_s: float | None,
    tell: Callable[[str], object] = lambda _news: None,
) -> RunResult:
    gpu = open_gpu(device_index)
    return execute(build_executable(units, gpu.card, tell), units, arguments, gpu, timeout_s)[0]


def execute(
    executable: Path,
    units: Sequence[Unit],
    arguments: Sequence[str],
    gpu: GpuDevice,
    timeout_s: float | None,
    environment: Mapping[str, str] | None = None,
    *more_fds: int,
) -> tuple[RunResult, str]:
    """Also returns the shim's log."""
    with os.fdopen(os.memfd_create("lanewise-launches"), "r+b") as log:
        log.truncate(LOG_BYTES)
        ending = supervise(
            executable,
            [own_name(units), *arguments],
            environment={
                "LANEWISE_LAUNCH_LOG": str(log.fileno()),
                **own_path(units),
                **put_first(gpu),
                **(environment or {}),
            },
            timeout_s=timeout_s,
            pass_fds=[log.fileno(), *more_fds],
        )
        with mmap.mmap(log.fileno(), LOG_BYTES) as memory:
            text = memory[: memory.find(b"\0")].decode(errors="replace")
    kernels, findings = read_log(text, gpu.card)
    result = RunResult(
        device=gpu.name,
        simulated=False,
        program_status=ending.status,
        checks="none",
        findings=(*(_located(each, units) for each in findings), *ending.findings()),
        kernels=kernels,
        product=gpu.card.product,
        error=ending.error(),
    )
    return result, text


def put_first(gpu: GpuDevice) -> dict[str, str]:
    """Makes the chosen GPU the program's device 0. The others stay visible."""
    if gpu.index == 0:
        return {}
    variable = "HIP_VISIBLE_DEVICES" if gpu.card.vendor == "amd" else "CUDA_VISIBLE_DEVICES"
    chosen = os.environ.get(variable) or os.environ.get("CUDA_VISIBLE_DEVICES")
    visible = chosen.split(",") if chosen else [str(index) for index in range(gpu.driver.count)]
    return {variable: ",".join([visible.pop(gpu.index), *visible])}


def _located(finding: Finding, units: Sequence[Unit]) -> Finding:
    """The runtime knows no lines, but a kernel that is launched in one place needs no guess."""
    if finding.kind != "invalid-launch" or finding.kernel is None:
        return finding
    name = re.escape(finding.kernel)
    launch = re.compile(rf"\b{name}\s*(<[^;]*?>\s*)?<<<|Launch\w*Kernel\w*\s*\([^,;]*\b{name}\b")
    places = [
        (unit.name, unit.text.count("\n", 0, match.start()) + 1)
        for unit in units
        for match in launch.finditer(unit.text)
    ]
    return replace(finding, file=places[0][0], line=places[0][1]) if len(places) == 1 else finding
