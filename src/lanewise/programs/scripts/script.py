"""A Python file or module to run, and the way that `python` itself would run it."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import linecache
import os
import re
import runpy
import sys
import traceback
import types
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lanewise.compiler.sources import read_source
from lanewise.results.errors import CompileError, InputError
from lanewise.results.findings import Location


@dataclass(frozen=True)
class Script:
    """`name` is a file as the user spelled it, or with no `text` a module."""

    name: str
    text: str | None
    arguments: tuple[str, ...]
    encoding_is_guessed: bool = False

    def run(self) -> None:
        """As `__main__`, in place of this process's own."""
        sys.argv[:] = [self.name, *self.arguments]
        if self.text is None:
            sys.path.insert(0, str(Path.cwd()))
            runpy.run_module(self.name, run_name="__main__", alter_sys=True)
            return
        sys.path.insert(0, str(Path(self.name).resolve().parent))
        main = sys.modules["__main__"] = types.ModuleType("__main__")
        main.__file__ = str(Path(self.name).absolute())
        # Triton reads a kernel's source through this cache. With no date, the entry never expires.
        lines = [f"{line}\n" for line in self.text.removesuffix("\n").split("\n")]
        linecache.cache[self.name] = (len(self.text), None, lines, self.name)
        exec(_compiled(self.name, self.text), vars(main))


def load_script(file: str, arguments: Sequence[str]) -> Script:
    text = read_source(Path(file)).text
    # A pipe cannot be read again.
    declared = _as_declared(Path(file)) if os.path.isfile(file) else text  # noqa: PTH113
    text = text if declared is None else declared
    try:
        with warnings.catch_warnings(action="ignore"):  # the run itself will give them
            _compiled(file, text)
    except SyntaxError as error:
        is_text = "".join((error.text or "").split()).isprintable()
        quoted = traceback.format_exception_only(error)[1:-1] if is_text else []
        message = f"{type(error).__name__}: {error.msg}\n{''.join(quoted)}".rstrip()
        raise CompileError(message, where=Location(file, error.lineno or 1)) from None
    except (RecursionError, MemoryError):
        raise CompileError(f"{file} is nested too deeply for Python to compile") from None
    return Script(file, text, tuple(arguments), encoding_is_guessed=declared is None)


def find_module(name: str, arguments: Sequence[str]) -> Script:
    """Without importing it, or the packages that it is in."""
    top = name.partition(".")[0]
    is_here = top and importlib.machinery.PathFinder.find_spec(top, [str(Path.cwd())])
    if not top.isidentifier() or not (is_here or importlib.util.find_spec(top)):
        fix = "pip install pytest" if name == "pytest" else "-m takes a module's name, as in python"
        raise InputError(f"there is no module called {name}", fix=fix)
    return Script(name, None, tuple(arguments))


def _as_declared(path: Path) -> str | None:
    """The text as Python decodes it. None if it would refuse, as it does UTF-16."""
    try:
        text = importlib.util.decode_source(re.sub(rb"\r\n?", b"\n", path.read_bytes()))
    except (SyntaxError, UnicodeError, LookupError):
        return None
    return None if "\0" in text else text


def _compiled(name: str, text: str) -> types.CodeType:
    return compile(text, name, "exec", dont_inherit=True)
