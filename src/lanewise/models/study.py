"""A first look at a model, on a copy: what it runs, and whether anything may be changed."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from lanewise.judging.python_files import headline
from lanewise.models.copies import is_sealed, sharing_copy, take_out_of_compiler
from lanewise.models.failures import blaming_the_model
from lanewise.models.general.capture import hooks_in
from lanewise.models.modes import first_in_training
from lanewise.models.recording import DRAWS, Recording, as_if_capturing, recording, recording_of
from lanewise.models.snapshots import Snapshot
from lanewise.models.tensors import state_of
from lanewise.models.workloads import Workload

IN_TRAINING = (
    "The model is in training mode. A copy in evaluation mode was used, and a plan's changes "
    "apply only after .eval()."
)
COMPILED = "{} has been through torch.compile, which no change can reach into; give it as it was"


@dataclass(frozen=True)
class Study:
    """`workload` has its own copy of the model and of the inputs, which may be run at will.

    `veto` says why no change is safe, and `obstacles` why the model cannot be a single graph.
    """

    workload: Workload
    recording: Recording | None
    veto: str | None = None
    obstacles: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def is_random(self) -> bool:
        return any(it.startswith(DRAWS) for it in self.obstacles)


@contextlib.contextmanager
def studying(given: Workload) -> Iterator[Study]:
    """Inside, gradients are off. After it, the model and the random generators are as they were."""
    untouched, first = Snapshot(given.model), Recording()
    gpus = [] if given.is_simulated else [given.device]
    on_its_gpu = torch.cuda.device(gpus[0]) if gpus else contextlib.nullcontext()
    try:
        with torch.no_grad(), torch.random.fork_rng(gpus), on_its_gpu:
            yield _study(given, first)
    finally:
        untouched.restore()
        _undo(first.overwritten)  # TorchScript and closures reach past a copy, to the user's own


def _study(given: Workload, first: Recording) -> Study:
    """`first` is filled with what the first run does."""
    notes = () if first_in_training(given.model) is None else (IN_TRAINING,)
    workload = replace(given.fresh(), model=sharing_copy(given.model))
    for module in workload.model.modules():
        if not is_sealed(module):
            module.training = False
    compiled = take_out_of_compiler(workload.model)
    try:
        _run_and_undo(workload, first)
    except (Exception, SystemExit) as error:
        with blaming_the_model():
            workload.fresh().profiled(workload.model)
        return Study(workload, None, f"it cannot be traced: {headline(error)}", notes=notes)

    if written := {id(tensor) for tensor, _ in first.overwritten}:
        own = sharing_copy(workload.model, lambda it: it.clone() if id(it) in written else it)
        workload = replace(workload, model=own)
    before = Snapshot(workload.model)
    with blaming_the_model():
        seen = recording_of(workload, workload.model)
    # What only the first run does is setting up, and what only the second does, a library's check.
    hazards = [*filter(set(first.hazards).__contains__, seen.hazards), *hooks_in(workload.model)]
    kept = before.first_change() or _name_of_written(workload.model, seen)
    veto = kept and f"it keeps state between calls, in {kept}, which a changed copy would not share"
    if compiled:
        veto = COMPILED.format(compiled[0] or "it")
    obstacles = tuple(dict.fromkeys(it.reason for it in hazards))
    return Study(workload, seen, veto, obstacles if given.method == "forward" else (), notes)


def _run_and_undo(workload: Workload, first: Recording) -> None:
    """The copy shares the user's tensors, so whatever the run writes to them is undone."""
    fresh = workload.fresh()
    with as_if_capturing(), recording(workload.model, (fresh.args, fresh.kwargs)) as seen:
        try:
            fresh.profiled(workload.model)
        finally:
            first.hazards, first.overwritten = list(seen.hazards), list(seen.overwritten)
            _undo(first.overwritten)


@torch.no_grad()
def _undo(overwritten: list[tuple[Tensor, Tensor]]) -> None:
    for tensor, values in overwritten:
        tensor.copy_(values)


def _name_of_written(model: nn.Module, seen: Recording) -> str | None:
    names = {id(it): name for name, it in state_of(model).items()}
    return next((names.get(id(it), "a tensor") for it, _ in seen.overwritten), None)
