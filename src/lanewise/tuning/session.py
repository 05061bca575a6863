"""One run of `lanewise tune`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch

from lanewise.devices.gpu import fault
from lanewise.judging.places import GpuPlace
from lanewise.judging.problems import BuiltIn
from lanewise.judging.sweeps import Sweep, cases_of
from lanewise.measure.conditions import exact_float32, versions
from lanewise.operators.chips import chip_of
from lanewise.operators.spec import Case, Operator
from lanewise.operators.tables import local_file
from lanewise.results.errors import KernelError
from lanewise.results.tuning import TunedOperator, TuneResult
from lanewise.tuning.calibration import calibrate
from lanewise.tuning.search import Tuner, edge_cases

News = str | TuneResult
"""What is being done, or all that has been found so far."""


def tune(
    gpu: int,
    operators: Sequence[Operator],
    sweep: Sweep,
    calibrates: bool,
    tell: Callable[[News], object],
) -> None:
    cases = [_cases(operator, sweep) for operator in operators]
    place = GpuPlace(gpu, "device", cold=True)
    chip = chip_of(place.device)
    tell(result := TuneResult(place.device.name, place.product, versions(gpu)))
    try:
        for operator, its_cases in zip(operators, cases, strict=True):
            with torch.no_grad(), exact_float32():
                tuner = Tuner(operator, place, local_file(operator.name, chip))
                tuned = tune_operator(tuner, its_cases, tell)
            tell(result := replace(result, operators=(*result.operators, tuned)))
        if calibrates and chip.model:
            tell("calibrating the time model")
            tell(replace(result, calibrated=calibrate(place, chip.model)))
    except torch.AcceleratorError as error:  # nothing more can run in this process
        raise KernelError([fault(str(error).strip().partition("\n")[0], None)]) from error


def tune_operator(
    tuner: Tuner, cases: Sequence[Case], tell: Callable[[str], object]
) -> TunedOperator:
    name, edges = tuner.operator.name, edge_cases(tuner.operator)
    tell(f"checking {name}")
    faults = tuple(tuner.check(edges))
    tuned = []
    for at, case in enumerate(cases, 1):
        tell(f"tuning {name}, {at} of {len(cases)}: {case}")
        tuned.append(tuner.tune(case))
    is_saved = any(each.chosen and len(each.variants) > 1 for each in tuned)
    table = str(tuner.table) if is_saved else None
    return TunedOperator(name, len(edges), faults, tuple(tuned), table)


def _cases(operator: Operator, sweep: Sweep) -> list[Case]:
    """The shapes that were asked for, or else the operator's own and a sample of others."""
    problem = BuiltIn(operator)
    own = cases_of(problem, replace(sweep, sample=0), simulated=False)
    is_sampled = sweep.sample and operator.draw_case and not sweep.shapes
    return list(dict.fromkeys(own + (cases_of(problem, sweep, False) if is_sampled else [])))
