"""`lanewise examples`: copy out the course."""

from __future__ import annotations

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lanewise.cli.documents import JsonFile, check_destination, present

if TYPE_CHECKING:
    from lanewise.course import Copy


def examples(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="Where the course goes.", readable=False)
    ] = Path("lanewise-course"),
    json_file: JsonFile = None,
) -> None:
    """Copy out a course, in English and Chinese.

    Its lessons need no GPU. A file that is already there is never replaced.

    \b
    Examples:
      lanewise examples
      lanewise examples ~/gpu-week
    """
    from lanewise.course import copy_course

    check_destination(json_file)
    copy = copy_course(folder)
    present(lambda: _text(copy), json_file, lambda: _json(copy))


def _text(copy: Copy) -> str:
    from lanewise.course import lesson_names
    from lanewise.report.phrases import counted, printable

    lessons = lesson_names()
    lines = [
        f"{len(lessons)} lessons are in {copy.folder}: wrote {counted(len(copy.written), 'file')}"
    ]
    if copy.kept:
        lines += ["", "Yours differ from the course's, and were kept. Delete one to get it afresh:"]
        lines += [f"  {name}" for name in copy.kept]
    lines += [
        "",
        f"Start with {copy.folder / 'README.md'} (in Chinese, README.zh.md), or go straight in:",
        f"  cd {shlex.quote(str(copy.folder / lessons[0]))}",
        "  cat README.md",
    ]
    return printable("\n".join(lines))


def _json(copy: Copy) -> str:
    from lanewise.course import lesson_names

    document = {"format": 1, "lessons": lesson_names(), **vars(copy)}
    return json.dumps(document, indent=1, default=str)
