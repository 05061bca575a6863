"""`--json FILE` for the verbs that leave standard output to us, so that `-` can mean it."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from lanewise.cli.outputs import SOURCE_SUFFIXES
from lanewise.results.errors import InputError

if TYPE_CHECKING:
    from rich.status import Status

STANDARD_OUTPUT = "-"

JsonFile = Annotated[
    str | None,
    typer.Option("--json", metavar="FILE", help="Write JSON there; - is standard output."),
]


def check_destination(name: str | None, *kept: str | Path) -> None:
    """Before the work. `kept` are files that the verb reads, which must not be written over."""
    if name is None or name == STANDARD_OUTPUT:
        return
    path = Path(name)
    for file in kept:
        with contextlib.suppress(OSError):
            if path.samefile(file):
                raise InputError(f"{name} would be overwritten", fix="name another file to write")
    if path.suffix in SOURCE_SUFFIXES:
        raise InputError(f"{name} is a source file", fix="name another file to write")
    if os.path.isdir(path):  # noqa: PTH112  Path.is_dir raises on a forbidden folder
        raise InputError(f"cannot write {name}: it is a folder")
    if not os.path.isdir(path.parent):  # noqa: PTH112
        raise InputError(f"cannot write {name}: there is no folder {path.parent}")


def present(text: Callable[[], str], json_file: str | None, document: Callable[[], str]) -> None:
    """With the document on standard output, the text is left out."""
    if json_file != STANDARD_OUTPUT:
        write(STANDARD_OUTPUT, text() + "\n")
    if json_file is not None:
        write(json_file, document() + "\n")


def write(name: str, text: str) -> None:
    try:
        if name == STANDARD_OUTPUT:
            _print(text, sys.stdout)
        else:
            Path(name).write_text(text, encoding="utf-8")
    except BrokenPipeError:  # `| head` has seen enough, which typer knows to keep quiet about
        raise
    except OSError as error:
        place = "standard output" if name == STANDARD_OUTPUT else name
        raise InputError(f"cannot write {place}: {error.strerror}") from error


def tell(news: str) -> None:
    from lanewise.report.phrases import printable

    _print(f"lanewise: {printable(news)}\n", sys.stderr)


def status_line(text: str = "starting") -> Status:
    """It shows only on a terminal, and needs neither colour nor Unicode."""
    from rich.console import Console

    return Console(stderr=True).status(text, spinner="line", spinner_style="none")


def _print(text: str, stream: TextIO) -> None:
    stream.write(text)
    stream.flush()
