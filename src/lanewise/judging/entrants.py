"""Joins work to the check of its answer, as the timer takes it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from lanewise.judging.answers import poison
from lanewise.judging.trials import Trial, changed, tensors_in
from lanewise.measure.copies import HostCopies
from lanewise.measure.timer import Entrant, Work


def enter(
    prepare: Callable[[Trial], Work],
    trial: Trial,
    working: tuple[Any, ...] | None = None,
    copies: HostCopies | None = None,
) -> Entrant:
    """Work that is not trusted with the inputs gets a `working` copy, which entrants may share."""
    inputs = working or trial.inputs
    work = prepare(replace(trial, inputs=inputs))

    def fault_in(output: object) -> str | None:
        if trial.writes_inputs:  # a repeated run has worked on what the one before left in them
            restore(inputs, trial)
            output = work()
        elif working and (places := changed(trial.inputs, inputs)):
            restore(inputs, trial)
            return f"it changed input {places[0]}, which the reference leaves alone"
        fault = trial.fault_in(output)
        spoil(output, spared=[inputs, trial.parameters])
        return fault

    return Entrant(copies.around(work, tensors_in(inputs)) if copies else work, fault_in)


def restore(working: tuple[Any, ...], trial: Trial) -> None:
    for copy, original in zip(tensors_in(working), tensors_in(trial.inputs), strict=True):
        if copy.shape != original.shape:
            copy.resize_(original.shape)
        copy.copy_(original)


def spoil(output: object, spared: object) -> None:
    """The next run gets the same memory, and must not pass on what this one left there."""
    storages = {it.untyped_storage().data_ptr() for it in tensors_in(spared)}
    for tensor in tensors_in(output):
        if tensor.untyped_storage().data_ptr() not in storages:
            with contextlib.suppress(RuntimeError):  # an expanded view cannot be written
                poison(tensor)
