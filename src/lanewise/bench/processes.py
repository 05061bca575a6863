"""Decides in which processes a request is measured, and pools what they find."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from lanewise.bench.request import Request
from lanewise.measure.processes import ProcessEndedError, in_fresh_process
from lanewise.measure.statistics import pool_comparisons, pool_timings
from lanewise.results.bench import CaseResult, Conditions, Row
from lanewise.results.errors import UnsupportedError

if TYPE_CHECKING:
    from lanewise.bench.measuring import News


def run_request(request: Request, tell: Callable[[News], object]) -> None:
    """A user's code never runs in this process: it may print, exit or crash."""
    request.check()
    if not request.processes and not request.runs_users_code:
        _measure(request, tell)
        return
    count = request.processes or 1
    found: list[list[CaseResult]] = []
    doing = "starting"

    def hear(news: News) -> None:
        nonlocal doing
        if isinstance(news, str):
            doing = news
            tell(f"process {len(found)} of {count}: {news}" if count > 1 else news)
        elif isinstance(news, Conditions):
            if len(found) == 1:
                tell(news)
        else:
            found[-1].append(news)
            if len(found) == count:
                tell(_pooled_case([cases[len(found[-1]) - 1] for cases in found]))

    for _ in range(count):
        found.append([])
        try:
            in_fresh_process(functools.partial(_measure, request), hear)
        except ProcessEndedError as error:
            raise ProcessEndedError(f"{error.message} while {doing}") from None
        request = replace(request, measure_peaks=False)


def import_torch() -> None:
    """Before the device is chosen: a GPU is driven through torch's own runtime."""
    try:
        importlib.import_module("torch")
    except (ImportError, OSError) as error:
        message = f"PyTorch is installed but cannot be imported: {error}"
        raise UnsupportedError(message, fix="`lanewise doctor` looks for the cause") from error


def _measure(request: Request, tell: Callable[[News], object]) -> None:
    import_torch()
    from lanewise.bench.measuring import measure_request

    measure_request(request, tell)


def _pooled_case(cases: Sequence[CaseResult]) -> CaseResult:
    first = cases[0]
    if len(cases) == 1:
        return first
    rows = tuple(map(_pooled_row, zip(*(it.rows for it in cases), strict=True)))
    cpus = [it.cpu for it in cases if it.cpu]
    baselines = dict.fromkeys(it.baseline for it in cases if it.baseline)
    baseline = " or ".join(baselines) or None
    return replace(first, rows=rows, cpu=_pooled_row(cpus) if cpus else None, baseline=baseline)


def _pooled_row(rows: Sequence[Row]) -> Row:
    """Wrong in any process is wrong."""
    if untimed := [row for row in rows if not row.timing]:
        return min(untimed, key=lambda row: row.correct is not False)
    comparisons = [row.versus for row in rows if row.versus]
    return replace(
        rows[0],
        timing=pool_timings([row.timing for row in rows if row.timing]),
        versus=pool_comparisons(comparisons) if len(comparisons) == len(rows) else None,
    )
