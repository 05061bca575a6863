"""Where a verb's output goes: its text, its files, its news and its status line."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Self

import typer

from lanewise.results.errors import InputError

STANDARD_OUTPUT = "-"
PIPE_CLOSED = 141  # as a shell reports SIGPIPE
SOURCE_SUFFIXES = (".hip", ".cu", ".cuh", ".cpp", ".cc", ".cxx", ".c", ".h", ".hpp", ".py")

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
    if path.suffix.lower() in SOURCE_SUFFIXES:
        fix = "the word after --json or --html is the file to write, such as report.json"
        raise InputError(f"{name} is a source file, and would be overwritten", fix=fix)
    if os.path.isdir(path):  # noqa: PTH112  Path.is_dir raises on a forbidden folder
        raise InputError(f"cannot write {name}: it is a folder")
    if not os.path.isdir(path.parent):  # noqa: PTH112
        raise InputError(f"cannot write {name}: there is no folder {path.parent}")
    if not os.access(path if os.path.exists(path) else path.parent, os.W_OK):  # noqa: PTH110
        raise InputError(f"cannot write {name}: permission denied")


def check_destinations(by_flag: Mapping[str, str | None], *kept: str | Path) -> None:
    """Each flag needs a file of its own, and only --json may have standard output."""
    taken: dict[str, str] = {}
    for flag, name in by_flag.items():
        if name is None:
            continue
        if name == STANDARD_OUTPUT and flag != "--json":
            raise InputError(f"{flag} needs a file of its own")
        check_destination(name, *kept)
        if (other := taken.setdefault(os.path.realpath(name), flag)) != flag:
            raise InputError(f"{other} and {flag} both name {name}", fix="give each its own file")


def present(text: Callable[[], str], json_file: str | None, document: Callable[[], str]) -> None:
    """With the document on standard output, the text is left out."""
    if json_file != STANDARD_OUTPUT:
        write(STANDARD_OUTPUT, text() + "\n")
    if json_file is not None:
        write(json_file, document() + "\n")


def write(name: str, text: str) -> None:
    try:
        if name == STANDARD_OUTPUT:
            print(text, end="", flush=True)
        else:
            Path(name).write_text(text, encoding="utf-8")
    except BrokenPipeError:  # `| head` has seen enough; typer's status, 1, would blame the kernel
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())
        sys.exit(PIPE_CLOSED)
    except OSError as error:
        place = "standard output" if name == STANDARD_OUTPUT else name
        raise InputError(f"cannot write {place}: {error.strerror}") from error


def say(text: str) -> None:
    """On standard error, if anyone still reads it."""
    from lanewise.report.phrases import printable

    with contextlib.suppress(OSError):
        if sys.stderr:
            print(printable(text), file=sys.stderr, flush=True)


def tell(news: str) -> None:
    say(f"lanewise: {news}")


class StatusLine:
    """It shows only on a terminal, and needs neither colour nor Unicode."""

    def __init__(self, news: str):
        from rich.console import Console

        # Left to itself, rich takes FORCE_COLOR to mean that a log is a terminal.
        console = Console(stderr=True, force_terminal=bool(sys.stderr and sys.stderr.isatty()))
        self._status = console.status("", spinner="line", spinner_style="none")
        self.start, self.stop = self._status.start, self._status.stop
        self.update(news)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def update(self, news: object) -> None:
        """It holds the user's names, which must not be read as rich's markup."""
        from rich.text import Text

        from lanewise.report.phrases import printable

        self._status.update(Text(printable(str(news))))

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """While it shows, rich sends standard output to the terminal, even from a pipe."""
        self.stop()
        yield
        self.start()

    def print(self, text: str, to_stderr: bool = False) -> None:
        with self.paused():
            if to_stderr:
                say(text)
            else:
                write(STANDARD_OUTPUT, text + "\n")


def status_line(news: str = "starting") -> StatusLine:
    return StatusLine(news)
