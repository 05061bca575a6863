"""The reference on the CPU, to show what the GPU is worth, where that would not take too long."""

from __future__ import annotations

import copy
import functools
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch.utils._python_dispatch import _disable_current_modes

from lanewise.bench.contenders import bound
from lanewise.bench.forecast import too_slow
from lanewise.judging.entrants import enter
from lanewise.judging.problems import host_memory_bytes
from lanewise.judging.python_files import headline
from lanewise.judging.trials import Trial, copied
from lanewise.measure.clocks import HostClock
from lanewise.measure.timer import Counts, Reading, Work, measure
from lanewise.results.bench import Row

CPU = torch.device("cpu")
BYTES_PER_US = 2000  # a laptop's, with fresh pages to fault in
PROBE_SIDE = 256
COPIES_IN_MEMORY = 8


def cpu_row(trial: Trial, counts: Counts) -> Row:
    row = Row(f"torch CPU, {torch.get_num_threads()} threads", "cpu", "torch")
    if trial.bytes_moved * COPIES_IN_MEMORY > host_memory_bytes():
        return replace(row, reason="the host has too little memory")
    try:
        expected_us = trial.bytes_moved / BYTES_PER_US
        if trial.flops and trial.flops > 8 * trial.bytes_moved:
            expected_us += trial.flops / _flops_per_us(trial.case.dtype)
        if why := too_slow(expected_us, counts):
            return replace(row, reason=why)
        entrant = enter(_on_cpu, trial, copied(trial.inputs, CPU))
        (outcome,) = measure([entrant], _CpuClock(), counts)
    except Exception as error:  # the CPU lacks some operators and types, and may lack the memory
        return replace(row, reason=headline(error))
    return replace(row, correct=not outcome.fault, reason=outcome.fault, timing=outcome.timing)


class _CpuClock(HostClock):
    """Where torch takes the simulator for its GPU, a hook would slow every operator."""

    def __init__(self) -> None:
        super().__init__(None)

    def read(self, works: Sequence[Work]) -> list[Reading]:
        with _disable_current_modes():
            return super().read(works)


def _on_cpu(trial: Trial) -> Work:
    model = trial.reference
    return bound(
        copy.deepcopy(model).to(CPU) if isinstance(model, torch.nn.Module) else model, trial
    )


@functools.cache
def _flops_per_us(dtype: str) -> float:
    a = torch.ones(PROBE_SIDE, PROBE_SIDE, dtype=getattr(torch, dtype))
    return 2 * PROBE_SIDE**3 / min(it.time_us for it in _CpuClock().read([lambda: a @ a] * 3))
