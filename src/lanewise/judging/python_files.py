"""Loads a user's Python file, and tells of its errors by its own lines."""

from __future__ import annotations

import ast
import contextlib
import itertools
import linecache
import sys
import traceback
import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch

from lanewise.compiler.sources import read_source
from lanewise.programs.scripts.failures import compile_error, our_lack
from lanewise.results.errors import CompileError, InputError, LanewiseError
from lanewise.results.findings import Location

MOST_MESSAGE = 400

_numbers = itertools.count()


class TritonCompileError(CompileError):
    """It shows only when the kernel is first launched."""


class PythonFile:
    """A `text` stands for what the file holds, and then there need be no file."""

    def __init__(self, path: Path, text: str | None = None):
        self.path = path
        self.text = read_source(path).text if text is None else text
        self._parse()

    @property
    def assigned(self) -> list[str]:
        """The globals that it assigns outside any function or `if`, in order."""
        return list(dict.fromkeys(name for line in self._parse().body for name in _assigned(line)))

    def names_in(self, definition: str | None = None) -> set[str]:
        """Those that the class or function of that name mentions, or else the lines outside any."""
        found = (it for it in self._parse().body if getattr(it, "name", None) == definition)
        return {it.id for each in found for it in ast.walk(each) if isinstance(it, ast.Name)}

    def run(
        self,
        start: Mapping[str, Any] | None = None,
        settings: Mapping[str, Any] | None = None,
        error_type: type[LanewiseError] = InputError,
        name: str | None = None,
    ) -> dict[str, Any]:
        """Its globals, from `start`. A setting replaces each assignment, so others follow it."""
        name = name or f"{self.path.stem.replace('.', '_')}_{next(_numbers)}"
        module = sys.modules[name] = types.ModuleType(name)
        vars(module).update({key: it for key, it in (start or {}).items() if key[:2] != "__"})
        module.__file__ = file = str(self.path)
        # triton.jit reads a kernel's source, and the file itself may be in any encoding.
        linecache.cache[file] = len(self.text), None, self.text.splitlines(keepends=True), file
        if (folder := str(self.path.absolute().parent)) not in sys.path:
            sys.path.append(folder)
        tree = self._parse()
        tree.body = [it for line in tree.body for it in (line, *_overrides(line, settings or {}))]
        with self.blamed(error_type):
            exec(compile(tree, file, "exec", dont_inherit=True), vars(module))
        return vars(module)

    @contextlib.contextmanager
    def blamed(self, error_type: type[LanewiseError] = InputError) -> Iterator[None]:
        """Whatever goes wrong inside is told at the last line of this file that it came through."""
        try:
            yield
        except (LanewiseError, torch.OutOfMemoryError, torch.AcceleratorError):
            raise
        except (Exception, SystemExit) as error:
            if lack := our_lack(error):
                raise lack from error
            if refusal := compile_error(error):
                raise TritonCompileError(
                    f"Triton cannot compile this: {_root(error)}", where=refusal.where
                ) from error
            frames = traceback.extract_tb(error.__traceback__)
            lines = [it.lineno for it in frames if it.filename == str(self.path) and it.lineno]
            if not lines:
                raise error_type(f"{self.path}: {headline(error)}") from error
            raise error_type(headline(error), where=Location(str(self.path), lines[-1])) from error

    def _parse(self) -> ast.Module:
        try:
            return ast.parse(self.text, str(self.path))
        except SyntaxError as error:
            where = Location(str(self.path), error.lineno or 1)
            raise CompileError(f"this is not Python: {error.msg}", where=where) from error
        except ValueError as error:
            raise CompileError(f"{self.path} is not Python: {error}") from error
        except (RecursionError, MemoryError) as error:
            raise InputError(f"{self.path} is nested more deeply than Python allows") from error


def headline(error: BaseException) -> str:
    """Triton's errors quote the source first, and say what is wrong last."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    told = getattr(error, "error_message", None) or (lines[0] if lines else "")
    return f"{type(error).__name__}: {told}".removesuffix(": ")[:MOST_MESSAGE]


def is_out_of_memory(error: BaseException) -> bool:
    """On the CPU, torch says so in a plain RuntimeError."""
    kinds = torch.OutOfMemoryError, MemoryError
    return isinstance(error, kinds) or "can't allocate memory" in str(error)


def _root(error: BaseException) -> str:
    """Triton has one error for each call that led to the line, and the last says what is wrong."""
    while error.__cause__:
        error = error.__cause__
    return headline(error).removeprefix("CompilationError: ")


def _assigned(line: ast.stmt) -> list[str]:
    if not isinstance(line, ast.Assign | ast.AnnAssign | ast.AugAssign):
        return []
    names = (it for it in ast.walk(line) if isinstance(it, ast.Name))
    return [it.id for it in names if isinstance(it.ctx, ast.Store)]


def _overrides(line: ast.stmt, settings: Mapping[str, Any]) -> Iterator[ast.stmt]:
    for name in _assigned(line):
        if name in settings:
            (override,) = ast.parse(f"{name} = {settings[name]!r}").body
            yield ast.increment_lineno(override, line.lineno - 1)
