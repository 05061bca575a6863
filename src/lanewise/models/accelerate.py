"""`lanewise.accelerate`."""

from __future__ import annotations

import logging
import os
import warnings
from dataclasses import replace
from typing import Any, TypeVar, cast

import torch
from torch import nn

from lanewise.devices.selection import VARIABLE, DeviceChoice, choose_device
from lanewise.models.catalog import change_named, specialised
from lanewise.models.copies import unsealed
from lanewise.models.drop_in import Router, drop_in, original_of
from lanewise.models.failures import require_weights
from lanewise.models.general.capture import CALLS_TO_CAPTURE
from lanewise.models.modes import first_in_training
from lanewise.models.plans import Plan, read_plan, write_plan
from lanewise.models.sessions import chip_name, empty_plan, open_session
from lanewise.models.tensors import tensors_in
from lanewise.models.workloads import Request, Workload, as_arguments
from lanewise.report.model.text import model_text
from lanewise.results.errors import InputError
from lanewise.targets import target_names

M = TypeVar("M", bound=nn.Module)

NO_GPU = (
    "the model is on the CPU, where nothing can be timed, so nothing was changed; "
    'device="sim" runs the replacements on the simulator'
)


class Acceleration:
    """What `fast.lanewise` is: the plan, and how it was arrived at."""

    def __init__(self, plan: Plan, report: str):
        self._plan, self.report = plan, report

    @property
    def changes(self) -> tuple[str, ...]:
        """The names of those that are applied."""
        return tuple(it.name for it in self._plan.changes)

    def save(self, file: str | os.PathLike[str]) -> None:
        """Write the plan, for `accelerate(model, plan=file)` and `lanewise model --plan`."""
        write_plan(self._plan, file)

    def __repr__(self) -> str:
        return self.report


def accelerate(
    model: M,
    example_inputs: Any = None,
    *,
    plan: str | os.PathLike[str] | None = None,
    device: str | None = None,
) -> M:
    """A drop-in for `model`, with each change that was proved right and faster on these inputs.

        fast = lanewise.accelerate(model.eval(), x)
        with torch.no_grad():
            y = fast(x)
        fast.lanewise.save("plan.json")

    `example_inputs` is a tensor, a tuple of arguments, or a dict of keyword arguments. A saved
    `plan` is applied with no search, and then needs none. The drop-in shares the model's weights
    and modes. A call that the plan does not cover takes the original path, with one warning.

    A model on the CPU is left as it is, unless `device` names a simulated chip.
    """
    if not isinstance(model, nn.Module):
        raise InputError(f"the model is a {type(model).__name__}, not a torch.nn.Module")
    model = cast("M", unsealed(original_of(model)))
    require_weights(model)
    if plan is None and not tensors_in(as_arguments(example_inputs)):
        raise InputError(
            "the example inputs hold no tensor",
            fix="pass a tensor, a tuple of arguments or a dict of keyword arguments; or a plan=",
        )
    workload = Workload(Request(type(model).__name__), model, *as_arguments(example_inputs))
    choice, is_asked_for = _device_of(workload, device)
    if plan is not None:
        made, report = _fitted(read_plan(plan), model, choice, is_asked_for)
    elif is_asked_for:
        made, report = _searched(specialised(workload), choice)
    else:
        made, report = empty_plan(specialised(workload), choice), NO_GPU
        logging.getLogger("lanewise").warning("lanewise: %s", NO_GPU)
    router = Router(model, made, workload.device)
    fast = drop_in(model, made.method, router, lanewise=Acceleration(made, report))
    is_ready = made.changes and first_in_training(model) is None
    if is_ready and example_inputs is not None and choice.kind == "gpu":
        _warm_up(specialised(workload), fast)
    return fast


def _device_of(workload: Workload, spelling: str | None) -> tuple[DeviceChoice, bool]:
    """Where the model is; and whether that is where the user wants it run."""
    place = workload.device
    if place.type not in ("cuda", "cpu"):
        raise InputError(f"the model is on {place}, and not on a GPU or the CPU")
    own = choose_device(f"gpu:{place.index}" if place.type == "cuda" else "sim")
    wanted = spelling or (os.environ.get(VARIABLE) if place.type != "cuda" else None)
    if not wanted or wanted.strip().lower() == "auto":
        return own, place.type == "cuda"
    if spelling is None and not wanted.strip().lower().startswith("sim"):
        return own, False
    choice = choose_device(wanted)
    if choice.kind != own.kind or (choice.kind == "gpu" and ":" in wanted and choice != own):
        raise InputError(
            f"the model is on {place}, and so cannot run on {choice.name}", fix="move it with .to"
        )
    return choice if choice.kind == "sim" else own, True


def _searched(workload: Workload, choice: DeviceChoice) -> tuple[Plan, str]:
    with open_session(workload, choice, hear=lambda _: None) as session:
        session.search()
        session.time_result()
    session.close()
    return session.plan, model_text(session.result)


def _fitted(
    plan: Plan, model: nn.Module, choice: DeviceChoice, is_asked_for: bool
) -> tuple[Plan, str]:
    """One for another chip is ignored, so that a program runs wherever it is sent."""
    plan.require_model(model)
    if plan.method not in ("forward", "generate") or not hasattr(model, plan.method):
        raise InputError(f"the plan is for a method {plan.method!r:.40} that the model lacks")
    names = [change_named(it.name).name for it in plan.changes]
    is_any_simulator = not is_asked_for and plan.chip in (f"sim:{it}" for it in target_names())
    if plan.chip == chip_name(choice) or is_any_simulator:
        return plan, f"a saved plan: {', '.join(names) or 'no changes'}"
    here = chip_name(choice) if is_asked_for else "the CPU"
    report = f"the plan is for {plan.chip}, and the model is on {here}, so nothing was changed"
    warnings.warn(f"lanewise: {report}", RuntimeWarning, stacklevel=3)
    return replace(plan, changes=()), report


def _warm_up(workload: Workload, fast: nn.Module) -> None:
    """So that the user's own first call neither compiles nor captures."""
    with torch.no_grad(), torch.random.fork_rng([workload.device]):
        for _ in range(CALLS_TO_CAPTURE):
            workload.fresh().profiled(fast)
