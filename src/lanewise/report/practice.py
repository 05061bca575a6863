"""The practice problems as text and as JSON."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from lanewise.judging.practice import load_exercise, load_spec
from lanewise.judging.practice.progress import Progress, Result
from lanewise.judging.practice.starters import parameters, signature
from lanewise.operators.spec import Case, Spec
from lanewise.report.columns import aligned
from lanewise.report.phrases import counted, duration, figure, percent, printable

FORMAT = 1
ELEMENT_BYTES = {"float16": 2, "bfloat16": 2, "float32": 4, "int32": 4}


def list_text(progress: Mapping[str, Progress]) -> str:
    rows = [["level", "problem", "teaches", "your best"]]
    for name, so_far in progress.items():
        exercise = load_exercise(name)
        rows.append([str(exercise.level), name, exercise.teaches, _standing(so_far)])
    unsolved = [name for name, it in progress.items() if not it.best]
    closing = f"{len(progress) - len(unsolved)} of {len(progress)} solved."
    closing += f" Next: lanewise problems {unsolved[0]}" if unsolved else ""
    return "\n".join([*aligned(rows, "<<<<"), "", closing])


def problem_text(name: str, progress: Progress) -> str:
    exercise, spec = load_exercise(name), load_spec(name)
    sizes = [["", "case", "MB moved", "MFLOP"]]
    for place, cases in (("GPU", spec.cases), ("simulator", spec.simulated_cases)):
        for at, case in enumerate(cases):
            work = _case(spec, case)
            amounts = (figure(it / 1e6) if it else "" for it in (work["bytes"], work["flops"]))
            sizes.append([place * (at == 0), str(case), *amounts])
    sections = {
        f"{name}, level {exercise.level}: {exercise.teaches}": exercise.statement,
        "Arrays, all dense": "\n".join(exercise.arrays),
        "Your file defines one of": f"{signature(name, 'hip')}\n{signature(name, 'triton')}",
        f"Sizes ({' x '.join(spec.dimensions)}); others are checked too": "\n".join(
            aligned(sizes, "<<>>")
        ),
        "Hints": "\n".join(exercise.hints),
        "Your best": _best(progress.best) if progress.best else _standing(progress) or "none yet",
        "To begin": f"lanewise problems {name} --start hip    # or triton\n"
        f"lanewise judge {name} {name}.hip",
    }
    return "\n\n".join(f"{title}\n{textwrap.indent(it, '  ')}" for title, it in sections.items())


def to_json(progress: Mapping[str, Progress], written: str | None = None) -> dict[str, Any]:
    problems = [_problem(name, it) for name, it in progress.items()]
    return {"format": FORMAT, "problems": problems, "written": written}


def _problem(name: str, progress: Progress) -> dict[str, Any]:
    exercise, spec = load_exercise(name), load_spec(name)
    return {
        "name": name,
        "level": exercise.level,
        "teaches": exercise.teaches,
        "statement": exercise.statement,
        "parameters": [asdict(it) for it in parameters(name)],
        "cases": [_case(spec, it) for it in spec.cases],
        "simulated_cases": [_case(spec, it) for it in spec.simulated_cases],
        "hints": exercise.hints,
        **asdict(progress),
    }


def _case(spec: Spec, case: Case) -> dict[str, Any]:
    return {
        "sizes": dict(zip(spec.dimensions, case.shape, strict=True)) | case.keywords,
        "dtype": case.dtype,
        "bytes": spec.elements_moved(case.shape) * ELEMENT_BYTES[case.dtype],
        "flops": spec.flops(case.shape, **case.keywords),
    }


def _standing(progress: Progress) -> str:
    if not (best := progress.best):
        return f"not right yet, in {counted(progress.attempts, 'run')}" * bool(progress.attempts)
    if best.share_of_limit is None:
        return "right"
    return f"{percent(best.share_of_limit)} of the limit, {best.time_is} on {best.device}"


def _best(best: Result) -> str:
    time = f" in {duration(best.time_us)}" if best.time_us else ""
    what = f"{best.candidate} did {best.case}{time} (run {best.run})"
    return printable(f"{_standing(Progress(best=best))}\n{what}")
