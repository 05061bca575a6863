"""`%lanewise` and `%%lanewise`: the command line in a notebook, with its pages inline.

A verb runs in a process of its own, so nothing that a program does can end the notebook's.
"""

from __future__ import annotations

import ast
import contextlib
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import typer.main

from lanewise.cli import app
from lanewise.compiler import cache
from lanewise.programs.supervisor import InterruptedRunError
from lanewise.report.inline import inline_page
from lanewise.report.page import spellings
from lanewise.results.errors import InputError

GRACE_S = 5
IS_PYTHON = {"hip": False, "cuda": False, "triton": True, "python": True}
IMPORT_FROM_HERE = "__import__('sys').path.insert(0, '')"


def register(shell: Any) -> None:
    def lanewise(line: str, cell: str | None = None) -> object:
        """Run a verb of Lanewise's, or the HIP, CUDA or Triton in this cell.

        %lanewise bench softmax
            Any verb, with its page inline. `%lanewise --help` lists them.
        %%lanewise [hip|triton] [flags of lanewise run] [-- ARGS]
            A whole program, or a Python script. It does not see the notebook's variables.
        %%lanewise [--device D] [hipcc's flags]
            Kernels with no main. They become variables: scale[grid, block](x, 2.0)
        """
        try:
            words = shlex.split(line, comments=True)
        except ValueError as error:
            raise InputError(f"cannot read the line {line!r}: {str(error).lower()}") from None
        if cell is not None:
            return _run_cell(shell, cell, words)
        _run_verb(words)
        return None

    shell.register_magic_function(lanewise, "line_cell")


def _run_cell(shell: Any, cell: str, words: list[str]) -> object:
    """The magic is line 1, so a line takes its place, and findings give the editor's numbers."""
    language = words.pop(0) if words and words[0] in IS_PYTHON else None
    if IS_PYTHON[language] if language else _is_python(cell):
        first = "" if "__future__" in cell else IMPORT_FROM_HERE  # nothing may precede that
        _run_source(f"{first}\n{textwrap.dedent(cell)}", "cell.py", words)
    elif re.search(r"\bmain\s*\(", re.sub(r"//.*|/\*[\s\S]*?\*/", "", cell)):
        _run_source(f"\n{cell}", "cell.hip", ["-I.", *words])
    else:
        return _define_kernels(shell, f"\n{cell}", words)
    return None


def _is_python(cell: str) -> bool:
    """Even with a syntax error, which Python should be the one to tell of."""
    with contextlib.suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        return bool(ast.parse(textwrap.dedent(cell)).body)
    return bool(
        re.search(r"^(import \w|from [\w.]+ import |def \w+\(|@triton)", cell, re.MULTILINE)
    )


def _define_kernels(shell: Any, source: str, words: list[str]) -> object:
    from lanewise.devices.module import compile

    device, flags = _take("--device", words)
    module = compile(source, device, flags)
    shell.push({name: module[name] for name in dir(module)})
    return module


def _run_source(source: str, name: str, words: list[str]) -> None:
    """The file is kept, so that the stored run's source can still be read."""
    folder = cache.cached(
        "cells", cache.digest(name, source), lambda at: (at / name).write_text(source, "utf-8")
    )
    _run_verb(["run", str(folder / name), *words], hidden=f"{folder}{os.sep}")


def _run_verb(words: list[str], hidden: str = "") -> None:
    """`hidden` is left out of all that is shown. The page of a run repeats its text, so is shut."""
    from IPython.display import publish_display_data

    with _page_file(words) as (command, page):
        before = page and page.is_file() and page.stat().st_mtime_ns
        status = _stream(command, [hidden, f"lanewise: wrote {page}\n" * (command != words)])
        if status in (0, 1) and page and page.is_file() and page.stat().st_mtime_ns != before:
            html = _without(spellings(hidden), page.read_text(encoding="utf-8"))
            shown = {"text/html": inline_page(html, is_open=words[0] != "run"), "text/plain": ""}
            publish_display_data(shown)  # type: ignore[no-untyped-call]


@contextlib.contextmanager
def _page_file(words: list[str]) -> Iterator[tuple[list[str], Path | None]]:
    """The command, made to write a page if its verb has one, and where that will be."""
    own = words[: words.index("--")] if "--" in words else words
    if named := _take("--html", own)[0]:
        yield words, Path(named)
    elif at := _page_verbs_length(own):
        with tempfile.TemporaryDirectory() as folder:
            page = Path(folder, "page.html")
            yield [*words[:at], "--html", str(page), *words[at:]], page
    else:
        yield words, None


def _take(flag: str, words: list[str]) -> tuple[str | None, list[str]]:
    """The flag's value, and the other words."""
    for at, word in enumerate(words):
        if word.startswith(f"{flag}="):
            return word.partition("=")[2], [*words[:at], *words[at + 1 :]]
        if word == flag and words[at + 1 :]:
            return words[at + 1], [*words[:at], *words[at + 2 :]]
    return None, words


def _page_verbs_length(words: Sequence[str]) -> int:
    """How many of the words name a verb that has a page; else 0."""
    command: Any = typer.main.get_command(app)
    length = 0
    while words[length:] and words[length] in getattr(command, "commands", ()):
        command, length = command.commands[words[length]], length + 1
    return length if any("--html" in parameter.opts for parameter in command.params) else 0


def _stream(words: Sequence[str], hidden: Sequence[str]) -> int:
    """Both streams go to standard output, since a notebook paints standard error as a failure."""
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "lanewise", *words],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env={**os.environ, "PYTHONIOENCODING": "utf-8", "TTY_COMPATIBLE": "0"},
        encoding="utf-8",
        errors="replace",
    ) as process:
        try:
            for line in process.stdout or ():
                print(_without(hidden, line), end="")
                if line.startswith("NameError: "):
                    print("  (this ran apart from the notebook, and has none of its variables)")
        except KeyboardInterrupt:
            print(_without(hidden, _last_words(process)), end="")
            raise InterruptedRunError(signal.SIGINT) from None
    return process.returncode


def _last_words(process: subprocess.Popen[str]) -> str:
    """Jupyter interrupts the verb too, which then reports on what it has done."""
    for insist in (process.terminate, process.kill):
        try:
            return process.communicate(timeout=GRACE_S)[0]
        except subprocess.TimeoutExpired:
            insist()
    return ""


def _without(hidden: Sequence[str], text: str) -> str:
    for part in hidden:
        text = text.replace(part, "")
    return text
