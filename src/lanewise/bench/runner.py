"""Checks every contender on a case, and then times those that were right."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from lanewise.bench.contenders import Contender, contenders
from lanewise.devices.gpu import fault
from lanewise.devices.interface import Device
from lanewise.devices.selection import DeviceChoice, open_gpu
from lanewise.judging.trials import Trial, draw_trial
from lanewise.measure.clocks import GpuClock, ModelClock
from lanewise.measure.timer import ROUNDS, Clock, Work, time_together
from lanewise.operators.spec import Case, Operator
from lanewise.results.bench import CaseResult, Conditions, Row
from lanewise.results.errors import KernelError, LanewiseError, OutOfMemoryError, UnsupportedError
from lanewise.targets import load_target

CHECK_BYTES_PER_ELEMENT = 32  # the array, its float64 twin, and what comparing them takes


class Bench:
    """One operator on one device."""

    def __init__(self, operator: Operator, choice: DeviceChoice):
        self._operator = operator
        device = self._open_gpu(choice) if choice.kind == "gpu" else self._open_simulator(choice)
        self._device, self._on_gpu = device, choice.kind == "gpu"

    def _open_gpu(self, choice: DeviceChoice) -> Device:
        device = open_gpu(choice.index)
        if not torch.cuda.is_available():
            raise UnsupportedError(
                f"torch {torch.__version__} cannot use {choice.name} ({device.card.product})",
                fix="install a build of torch for this GPU, or pass --device sim",
            )
        self._memory = torch.device("cuda", choice.index)
        torch.cuda.set_device(self._memory)  # Triton launches on the current device
        try:
            self._clock: Clock = GpuClock(choice.index)
        except torch.OutOfMemoryError as error:
            raise _no_room("the buffer that clears the caches", self._memory) from error
        self._rounds = ROUNDS
        product = device.card.product
        self.conditions = Conditions(
            choice.name, product, "measured", "cold", "standard normal", _versions()
        )
        return device

    def _open_simulator(self, choice: DeviceChoice) -> Device:
        from lanewise.devices.sim import SimulatedDevice

        target = load_target(choice.chip)
        device = SimulatedDevice(target, inspects=True)
        self._memory = torch.device("cpu")
        self._clock = ModelClock(lambda: device.clock_us)
        self._rounds = 1  # a prediction does not vary
        product = target.product
        self.conditions = Conditions(
            choice.name, product, "predicted", None, "standard normal", _versions()
        )
        return device

    def run(self, case: Case, progress: Callable[[str], object] = lambda _: None) -> CaseResult:
        operator = self._operator
        bytes_moved = operator.elements_moved(case.shape) * getattr(torch, case.dtype).itemsize
        what = f"{case.dtype} {list(case.shape)} and its float64 reference"
        needed_bytes = operator.elements_moved(case.shape) * CHECK_BYTES_PER_ELEMENT
        # Linux grants more memory than it has, and then kills the process that uses it.
        if self._memory.type == "cpu" and needed_bytes > _host_memory_bytes():
            raise _no_room(what, self._memory)
        try:
            rows = self._rows(case, progress)
        except torch.OutOfMemoryError as error:
            raise _no_room(what, self._memory) from error
        return CaseResult(
            case.shape, case.dtype, bytes_moved, operator.flops(case.shape, **case.keywords), rows
        )

    def _rows(self, case: Case, progress: Callable[[str], object]) -> tuple[Row, ...]:
        edges = [replace(case, shape=shape) for shape in self._operator.edge_shapes]
        trials = [draw_trial(self._operator, each, self._memory) for each in (*edges, case)]
        rows: dict[str, Row] = {}
        works: dict[str, Work] = {}
        for contender in contenders(self._operator, self._device, self._on_gpu, case.dtype):
            progress(f"checking {contender.name}")
            rows[contender.name], work = _check(contender, trials)
            if work:
                works[contender.name] = work
        progress("timing")
        timings = time_together(list(works.values()), self._clock, self._rounds)
        for name, timing in zip(works, timings, strict=True):
            rows[name] = replace(rows[name], timing=timing)
        return tuple(rows.values())


def _check(contender: Contender, trials: list[Trial]) -> tuple[Row, Work | None]:
    """The contender's row and, if it is right, its work on the last trial."""
    row = Row(contender.name, contender.kind, contender.idea, None, contender.obstacle)
    if contender.obstacle:
        return row, None
    try:
        # Peers skip the edges, where torch.compile would spend seconds on each.
        for trial in trials[-1:] if contender.kind == "peer" else trials:
            work = contender.prepare(trial)
            if mistake := _fault_in(work, trial):
                shapes = " and ".join(str(list(each.shape)) for each in trial.inputs)
                return replace(row, correct=False, reason=f"on {shapes}, {mistake}"), None
    except KernelError as error:
        return replace(row, correct=False, reason=str(error)), None
    except torch.AcceleratorError as error:  # nothing more can run in this process
        raise KernelError([fault(_headline(error), contender.name)]) from error
    except (LanewiseError, torch.OutOfMemoryError):
        raise
    except Exception as error:
        if contender.kind in ("hip", "op"):
            raise
        # Triton and torch.compile fail in ways of their own, such as for want of a C compiler.
        return replace(row, reason=f"{type(error).__name__}: {_headline(error)}"), None
    return replace(row, correct=True), work


def _fault_in(work: Callable[[], Tensor], trial: Trial) -> str | None:
    """Twice, since timing repeats the work on whatever the run before left in its scratch."""
    for _ in range(2):
        trial.poisoned_output()  # freed at once, so it is what the work gets if it allocates
        output = work()
        if mistake := trial.fault_in(output):
            return mistake
        output.fill_(torch.nan)
    return None


def _headline(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def _no_room(what: str, memory: torch.device) -> OutOfMemoryError:
    return OutOfMemoryError(
        f"{memory} has too little memory for {what}", fix="free some, or choose a smaller --shape"
    )


def _host_memory_bytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _versions() -> dict[str, str | None]:
    packages = {name: _version_of(name) for name in ("lanewise", "torch", "triton")}
    return {**packages, "cuda": torch.version.cuda, "rocm": torch.version.hip}


def _version_of(module: str) -> str | None:
    """Asked of the module, since ROCm's Triton is installed under other names."""
    try:
        return str(importlib.import_module(module).__version__)
    except ImportError:
        return None
