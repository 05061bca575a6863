"""`--profile`: runs a program again under the vendor's profiler, and again on the simulator."""

from __future__ import annotations

import contextlib
import os
import re
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from lanewise.compiler.units import Unit
from lanewise.compiler.vendor.symbols import source_name
from lanewise.devices.gpu import GpuDevice
from lanewise.measure.profilers.files import read_into
from lanewise.measure.profilers.tally import Tally
from lanewise.measure.profilers.tools import Metric, Tool
from lanewise.programs.gpu.build import build_executable
from lanewise.programs.gpu.explain import simulated_chip
from lanewise.programs.gpu.run import put_first
from lanewise.programs.hosting import own_path
from lanewise.programs.supervisor import InterruptedRunError, supervise
from lanewise.results.errors import InputError, LanewiseError, UnsupportedError
from lanewise.results.profiled import CounterPair, Profiled, ProfiledKernel
from lanewise.results.runs import KernelRun, RunResult

# A program that is sized for a GPU may take the simulator hours. What it has done by then is used.
SIMULATOR_LIMIT_S = 60.0

T = TypeVar("T")
Simulate = Callable[[str, float], RunResult]
"""Runs the program on that device, for at most so many seconds."""


def run_profiled(
    run: Callable[[], RunResult],
    program: Sequence[Unit] | Sequence[str],
    arguments: Sequence[str],
    simulate: Simulate,
    gpu: GpuDevice,
    timeout_s: float | None,
    tell: Callable[[str], object],
) -> RunResult:
    """`run` times the `program`: its units, or the words that name a script to Python.

    Whatever stops the profiler becomes the result's `error`, beside the measured times.
    """
    profiler = _Profiler(gpu, timeout_s, tell)  # a missing tool is told before the run
    result = run()
    if result.error or result.program_status is None or not result.kernels:
        return result
    environment = put_first(gpu)
    if units := [it for it in program if isinstance(it, Unit)]:
        words = [str(build_executable(units, gpu.card, tell))]
        environment |= own_path(units)
    else:
        words = [sys.executable, *map(str, program)]
    try:
        tally = profiler.count(result, [*words, *arguments], environment)
        simulator, simulated, notes = profiler.simulate(result, simulate)
    except LanewiseError as error:
        return replace(result, error=error)
    kernels = tuple(_side_by_side(result.kernels, tally, simulated, profiler.tool.metrics))
    profiled = Profiled(profiler.tool.name, simulator, kernels, (*tally.remarks(), *notes))
    return replace(result, profiled=profiled)


def _side_by_side(
    timed: Sequence[KernelRun],
    tally: Tally,
    simulated: Sequence[KernelRun],
    metrics: Sequence[Metric],
) -> Iterator[ProfiledKernel]:
    counted = list(zip(tally.kernels, tally.counters(), strict=True))
    for kernel in timed:
        threads = kernel.shape.threads_per_block
        size = (kernel.shape.blocks * threads, threads)
        alike = {it.source.full_name: values for it, values in counted if it.size == size}
        launch = (kernel.shape.grid, kernel.shape.block)
        twins = {
            it.full_name: it.profile
            for it in simulated
            if (it.shape.grid, it.shape.block) == launch
        }
        measured, twin = _of(kernel, alike) or {}, _of(kernel, twins)
        pairs = tuple(
            CounterPair(
                metric.name,
                metric.spelling,
                (value := measured.get(metric.spelling)) and value * metric.scale,
                metric.twin(twin.counters) if twin else None,
            )
            for metric in metrics
        )
        yield ProfiledKernel(kernel.name, kernel.full_name, kernel.shape, pairs)


def _of(kernel: KernelRun, by_full_name: Mapping[str, T]) -> T | None:
    """Compilers spell a template's arguments differently, so a plain name may have to do."""
    named = [it for it in by_full_name if source_name(it).name == kernel.name]
    return by_full_name.get(named[0] if len(named) == 1 else kernel.full_name)


class _Profiler:
    def __init__(self, gpu: GpuDevice, timeout_s: float | None, tell: Callable[[str], object]):
        self.tool = Tool.find(gpu.card)
        self._gpu, self._timeout_s, self._tell = gpu, timeout_s, tell
        self._input_start = _input_position()

    def count(
        self, result: RunResult, program: Sequence[str], environment: Mapping[str, str]
    ) -> Tally:
        self._tell(f"running it again under {self.tool.name}")
        tally = Tally(by_size=True)
        with tempfile.TemporaryDirectory(prefix="lanewise-") as name:
            folder, names = Path(name), [kernel.name for kernel in result.kernels]
            words = self.tool.command(program, names, folder)
            with self._streams_to(folder / "output"):
                ending = supervise(
                    words[0], words, environment=environment, timeout_s=self._timeout_s
                )
            if error := ending.error():
                raise error
            files = sorted(folder.rglob("*counter_collection.csv"))
            for file in files:
                with contextlib.suppress(InputError):  # the tool's own words say more
                    read_into(file, tally)
            if not any(kernel.counters for kernel in tally.kernels):
                raise self._failure([*files, folder / "output"], ending.timed_out_after_s)
        tally.notes = []  # they speak of times, which the first run has given
        if ending.status != result.program_status:
            tally.notes.append(f"Under {self.tool.name} it ended early, so kernels may be missing.")
        return tally

    def _failure(self, logs: Sequence[Path], limit_s: float | None) -> UnsupportedError:
        name, lines = self.tool.name, [line for log in logs for line in _last_lines(log)]
        if limit_s is not None:
            return UnsupportedError(
                f"{name} was stopped after {limit_s:g} s", fix="raise --timeout"
            )
        errors = [line for line in lines if re.search("error|fatal|unable|invalid", line, re.I)]
        said = next(iter(errors or lines[-1:]), "it said nothing")[:400]
        fix = None
        if "ERR_NVGPUCTRPERM" in said:
            fix = "run as root, or load the driver with NVreg_RestrictProfilingToAdminUsers=0"
        elif name == "rocprofv3":
            fix = "`rocprofv3 --list-avail` shows which counters this GPU has"
        return UnsupportedError(f"{name} gave no counters: {said}", fix=fix)

    def simulate(
        self, result: RunResult, simulate: Simulate
    ) -> tuple[str | None, Sequence[KernelRun], list[str]]:
        """The device, its kernels, and notes. After --explain, only that launch is simulated."""
        try:
            device = f"sim:{simulated_chip(self._gpu.card).name}"
            if any(kernel.profile for kernel in result.kernels):
                return device, result.kernels, []
            self._tell(f"running it again on {device}")
            with self._streams_to(Path(os.devnull)):
                simulated = simulate(device, self._timeout_s or SIMULATOR_LIMIT_S)
        except LanewiseError as error:
            return None, (), [f"The simulator has no counters: {error.message}"]
        if isinstance(simulated.error, InterruptedRunError):
            raise simulated.error
        notes = []
        if simulated.program_status != result.program_status:
            findings = (it.message for it in simulated.findings if it.severity == "error")
            cause = simulated.error.message if simulated.error else next(findings, "it failed")
            notes.append(
                f"The program did not finish on {device}: {cause.splitlines()[0]}. "
                "With --explain KERNEL, only one launch is simulated."
            )
        return simulated.device, simulated.kernels, notes

    @contextlib.contextmanager
    def _streams_to(self, output: Path) -> Iterator[None]:
        """The program has had its say once. It reads its input again if that is a file."""
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
        with contextlib.ExitStack() as stack:
            sink = stack.enter_context(output.open("wb")).fileno()
            files = {1: sink, 2: sink}
            if self._input_start is None:
                files[0] = stack.enter_context(Path(os.devnull).open("rb")).fileno()
            else:
                os.lseek(0, self._input_start, os.SEEK_SET)
            for number, file in files.items():
                saved = os.dup(number)
                stack.callback(os.close, saved)
                stack.callback(os.dup2, saved, number)
                os.dup2(file, number)
            yield


def _input_position() -> int | None:
    with contextlib.suppress(OSError):
        if stat.S_ISREG(os.fstat(0).st_mode):
            return os.lseek(0, 0, os.SEEK_CUR)
    return None


def _last_lines(log: Path) -> list[str]:
    with log.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - (1 << 16)))
        return file.read().decode(errors="replace").strip().splitlines()
