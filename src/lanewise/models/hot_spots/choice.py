"""Picks the operators that are most worth a kernel of their own, and writes each one's problem."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from lanewise.compiler.cache import digest
from lanewise.judging.model_files import ModelFile
from lanewise.judging.shrinking import TooLargeError
from lanewise.models.hot_spots.problems import can_be_written, problem_text
from lanewise.models.hot_spots.starters import starter_text
from lanewise.models.recording import Step
from lanewise.models.workloads import Request, Workload
from lanewise.results.errors import InputError
from lanewise.results.models import HotSpot, Operator, Profile

MOST_HOT_SPOTS = 3
LEAST_SHARE = 0.01  # of the time that kernels take, or of their bounds


def hot_spots(
    workload: Workload,
    profile: Profile,
    steps: Sequence[Step],
    is_replaced: Callable[[Operator], bool],
    folder: Path,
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
    return tuple(
        _as_script(it, workload.request, folder)
        if it.is_triton
        else _as_problem(it, first[it.case], folder, workload.is_simulated)
        for it in chosen
    )


def _worth_us(operator: Operator) -> float:
    return operator.weight_us if operator.excess_us is None else operator.excess_us


def _as_problem(operator: Operator, step: Step, folder: Path, is_simulated: bool) -> HotSpot:
    stem = f"{step.name.strip('_')}_{digest(step.case)[:6]}"
    problem = _write(folder / f"{stem}.py", problem_text(step, operator.calls))
    starter = starter_text(step)
    start = starter and _write(folder / f"{stem}_start.py", starter)
    settings = _fitting_the_simulator(Path(problem)) if is_simulated else ()
    words = ["optimize", problem, "--start", start] if start else ["judge", problem, "CANDIDATE"]
    words += [word for it in settings for word in ("--set", it)]
    return HotSpot(operator, shlex.join(["lanewise", *words]), problem, start, settings)


def _as_script(operator: Operator, request: Request, folder: Path) -> HotSpot:
    """The user's own kernel is optimized where it stands, from the launches that a script makes."""
    name = str(Path(request.name).absolute()) if Path(request.name).exists() else request.name
    given = replace(request, name=name, prompt=None, image=None, folder=None)
    options = {key: it for key, it in asdict(given).items() if it}
    text = (
        "# Runs the model once, so that its kernels' launches can be recorded.\n\n"
        f"from lanewise.models.loading import run_once\n\nrun_once(**{options!r})\n"
    )
    script = _write(folder / f"run_{digest(text)[:6]}.py", text)
    return HotSpot(
        operator, shlex.join(["lanewise", "optimize", script, "--kernel", operator.name])
    )


def _fitting_the_simulator(file: Path) -> tuple[str, ...]:
    """What `--set` must say, if the real sizes are too large."""
    try:
        problem = ModelFile(file)
        problem.require_small(problem.cases(simulated=True)[0])
    except TooLargeError as error:
        return error.settings
    except InputError:  # the user is at work on it, and the judge will say what is wrong
        pass
    return ()


def _write(file: Path, text: str) -> str:
    """A file that is there already is of the same call, and the user may have worked on it."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        if not file.exists():
            file.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from error
    return str(file)
