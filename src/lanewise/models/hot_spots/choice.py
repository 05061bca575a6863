"""Picks the operators that are most worth a kernel of their own, and writes each one's problem."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path

from lanewise.compiler.cache import digest
from lanewise.models.hot_spots.problems import can_be_written, problem_text
from lanewise.models.hot_spots.starters import starter_text
from lanewise.models.recording import Step
from lanewise.results.errors import InputError
from lanewise.results.models import HotSpot, Operator, Profile

MOST_HOT_SPOTS = 3
LEAST_SHARE = 0.01  # of the time that kernels take, or of their bounds


def hot_spots(
    profile: Profile, steps: Sequence[Step], is_replaced: Callable[[Operator], bool], folder: Path
) -> tuple[HotSpot, ...]:
    """By what each could save, or with no GPU by its bound."""
    first = {it.case: it for it in reversed(steps)}
    least_us = LEAST_SHARE * (profile.busy_us or profile.limit_us)
    left = [
        it
        for it in profile.operators
        if it.case in first and (it.is_triton or can_be_written(first[it.case]))
        if _worth_us(it) >= least_us and not is_replaced(it)
    ]
    chosen = sorted(left, key=_worth_us, reverse=True)[:MOST_HOT_SPOTS]
    return tuple(_written(it, first[it.case], folder) for it in chosen)


def _worth_us(operator: Operator) -> float:
    return operator.weight_us if operator.excess_us is None else operator.excess_us


def _written(operator: Operator, step: Step, folder: Path) -> HotSpot:
    if operator.is_triton:
        advice = f"lanewise optimize SCRIPT.py --kernel {operator.name}"
        return HotSpot(operator, None, None, advice)
    stem = f"{re.sub(r'[^a-z0-9_]', '', step.name.lower()).strip('_')}_{digest(step.case)[:6]}"
    problem = _write(folder / f"{stem}.py", problem_text(step, operator.calls))
    starter = starter_text(step)
    start = starter and _write(folder / f"{stem}_start.py", starter)
    words = ["optimize", problem, "--start", start] if start else ["judge", problem, "CANDIDATE"]
    return HotSpot(operator, problem, start, shlex.join(["lanewise", *words]))


def _write(file: Path, text: str) -> str:
    """A file that is there already is of the same call, and the user may have worked on it."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        if not file.exists():
            file.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from error
    return str(file)
