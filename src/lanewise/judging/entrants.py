"""Joins work to the check of its answer, as the timer takes it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import replace

import torch

from lanewise.judging.trials import Trial, copied, first_changed, poison, tensors_in
from lanewise.measure.copies import HostCopies
from lanewise.measure.timer import Entrant, Work


def enter(
    prepare: Callable[[Trial], Work],
    trial: Trial,
    own_memory: torch.device | None = None,
    copies: HostCopies | None = None,
) -> Entrant:
    """Work that is not trusted with the inputs gets copies of them, in `own_memory`."""
    is_apart = own_memory is not None or trial.writes_inputs
    inputs = copied(trial.inputs, own_memory) if is_apart else trial.inputs
    work = prepare(replace(trial, inputs=inputs))

    def fault_in(output: object) -> str | None:
        if trial.writes_inputs:  # a repeated run has worked on what the one before left in them
            for own, original in zip(tensors_in(inputs), tensors_in(trial.inputs), strict=True):
                own.copy_(original)
            output = work()
        elif is_apart and (at := first_changed(trial.inputs, inputs)) is not None:
            return f"it changed input {at}, which the reference leaves alone"
        fault = trial.fault_in(output)
        _spoil(output, spared=[inputs, trial.parameters])
        return fault

    return Entrant(copies.around(work, tensors_in(inputs)) if copies else work, fault_in)


def _spoil(output: object, spared: object) -> None:
    """The next run gets the same memory, and must not pass on what this one left there."""
    storages = {it.untyped_storage().data_ptr() for it in tensors_in(spared)}
    for tensor in tensors_in(output):
        if tensor.untyped_storage().data_ptr() not in storages:
            with contextlib.suppress(RuntimeError):  # an expanded view cannot be written
                poison(tensor)
