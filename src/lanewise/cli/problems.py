"""`lanewise problems`: list the practice problems, show one, and write a file to start from."""

from __future__ import annotations

import json
import os
import re
import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from lanewise.cli import completion
from lanewise.cli.documents import JsonFile, check_destination, present, tell
from lanewise.results.errors import InputError


class Language(StrEnum):
    HIP = "hip"
    TRITON = "triton"


def problems(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="[PROBLEM]", help="The one to show.", autocompletion=completion.problems
        ),
    ] = None,
    start: Annotated[
        Language | None, typer.Option(case_sensitive=False, help="Write a file to fill in.")
    ] = None,
    solution: Annotated[
        Language | None, typer.Option(case_sensitive=False, help="Write our answer.")
    ] = None,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="FILE", help="Where. [default: named after it]"),
    ] = None,
    json_file: JsonFile = None,
) -> None:
    """Practise on graded problems, and see your best.

    A file that is already there is never replaced.

    \b
    Examples:
      lanewise problems
      lanewise problems transpose
      lanewise problems transpose --start hip
    """
    from lanewise.judging.practice import load_exercise, problem_names
    from lanewise.judging.practice.progress import Progress, progress
    from lanewise.records.database import StoreError
    from lanewise.records.store import Store
    from lanewise.report import practice
    from lanewise.report.phrases import printable

    language = start or solution
    if start and solution:
        raise InputError("--start and --solution each write a file", fix="ask for one at a time")
    if output is not None and not language:
        raise InputError("--output names the file for --start or --solution", fix="add one of them")
    if language and name is None:
        flag = f"--{'start' if start else 'solution'} {language}"
        raise InputError(f"{flag} needs a problem", fix=f"as in: lanewise problems add {flag}")
    names = problem_names() if name is None else [load_exercise(name).name]
    check_destination(json_file)
    try:
        so_far = progress(names, Store())
    except StoreError as error:
        tell(f"your results are left out: {error}")
        so_far = dict.fromkeys(names, Progress())

    written = _write(names[0], language, bool(start), output) if language else None

    def text() -> str:
        if written:
            command = shlex.join(["lanewise", "judge", names[0], written])
            step = "Fill in its kernel, then" if start else "Try it"
            return printable(f"Wrote {written}. {step}: {command}")
        return practice.problem_text(name, so_far[name]) if name else practice.list_text(so_far)

    present(text, json_file, lambda: json.dumps(practice.to_json(so_far, written), indent=1))


def _write(name: str, language: Language, is_starter: bool, output: str | None) -> str:
    from lanewise.judging.practice import SUFFIXES, solution_path
    from lanewise.judging.practice.starters import starter

    suffix = SUFFIXES[language.value]
    file = Path(f"{name}{'' if is_starter else '_solution'}{suffix}")
    if output is not None:
        file = Path(output) / file if os.path.isdir(output) else Path(output)  # noqa: PTH112  it never raises
    if file.suffix != suffix:
        raise InputError(f"{file} must end in {suffix}, by which the judge knows its language")
    if is_starter:
        text = starter(name, language.value, re.sub(r"[^\w.+-]", "?", file.name, flags=re.ASCII))
    else:
        text = solution_path(name, language.value).read_text(encoding="utf-8")
    try:
        with file.open("x", encoding="utf-8") as stream:
            stream.write(text)
    except FileExistsError:
        fix = "name another with --output"
        raise InputError(f"{file} is already there, and was left as it is", fix=fix) from None
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from error
    return str(file)
