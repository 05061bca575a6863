"""One process's measurement of a whole request."""

from __future__ import annotations

import contextlib
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import torch

from lanewise.bench.counters import ladder_steps, small_case
from lanewise.bench.request import Request
from lanewise.bench.runner import Bench
from lanewise.devices.selection import DEFAULT_CHIP, choose_device
from lanewise.judging.candidates import is_python
from lanewise.judging.places import Place, open_place
from lanewise.judging.problems import Problem, load_problem
from lanewise.judging.sweeps import cases_of
from lanewise.measure.conditions import exact_float32
from lanewise.measure.peaks import data_sheet
from lanewise.operators.chips import chip_of
from lanewise.operators.spec import Case, Operator
from lanewise.records import file_hashes
from lanewise.results.bench import CaseResult, Conditions

News = str | Conditions | CaseResult
"""What is being done; then the conditions, once; then each case as it is finished."""


def measure_request(request: Request, tell: Callable[[News], object]) -> None:
    with torch.no_grad(), exact_float32(), _plain_warnings():
        _measure(request, tell)


def _measure(request: Request, tell: Callable[[News], object]) -> None:
    hosts_python = not request.is_built_in or any(is_python(Path(it)) for it in request.candidates)
    place = open_place(choose_device(request.device), request.scope, request.cold, hosts_python)
    tell(f"loading {request.problem}")
    problem = load_problem(request.problem)
    cases = cases_of(problem, request.sweep, place.gpu is None, request.seed)
    tell("finding the peaks")
    conditions = _conditions(problem, request, place)
    tell("loading what is to be timed")
    bench = Bench(problem, request, place, conditions.peaks)
    tell(conditions)
    for case in cases:
        result = bench.run(case, tell)
        if problem.operator and request.counters:
            tell("counting on the simulator")
            result = _with_steps(result, problem.operator, case, place)
        tell(result)


@contextlib.contextmanager
def _plain_warnings() -> Iterator[None]:
    """Each once, without Python's frame around it: the simulator's come with every launch."""
    told = set()

    def show(message: Warning | str, *_place: object, **_more: object) -> None:
        if (first_line := str(message).partition("\n")[0]) not in told:
            told.add(first_line)
            print(f"lanewise: {message}", file=sys.stderr)

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "TensorFloat32|TRITON_DEFAULT_FP_FUSION")
        warnings.showwarning = show
        yield


def _with_steps(result: CaseResult, operator: Operator, case: Case, place: Place) -> CaseResult:
    rungs = [row.name for row in result.rows if row.is_rung and row.timing]
    if len(rungs) < 2:
        return result
    on_gpu = place.gpu is not None
    counted = small_case(operator, case) if on_gpu else case
    chip = chip_of(place.device).model or DEFAULT_CHIP
    steps = ladder_steps(operator, rungs, counted, chip, apart=on_gpu)
    rows = tuple(replace(row, step=steps.get(row.name)) for row in result.rows)
    where = f"sim:{chip} at {' x '.join(map(str, counted.shape))}"
    return replace(result, rows=rows, counted_on=where) if steps else result


def _conditions(problem: Problem, request: Request, place: Place) -> Conditions:
    chip = chip_of(place.device)
    return Conditions(
        problem=problem.name,
        device=place.device.name,
        product=place.product,
        arch=chip.arch,
        wave_size=chip.wave_size,
        multiprocessors=chip.multiprocessors,
        cache_bytes=place.cache_bytes,
        method=place.clock.method,
        warmup=request.counts.warmup,
        repeat=request.counts.repeat,
        processes=request.processes or 1,
        inputs=problem.inputs,
        versions=place.versions,
        sources={**problem.sources, **file_hashes(request.candidates)},
        peaks=place.peaks(request.measure_peaks),
        data_sheet=data_sheet(place.product),
    )
