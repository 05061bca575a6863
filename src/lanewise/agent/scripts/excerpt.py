"""One file with the kernel, its launches and what those need, and nothing else of the script.

It is the campaign's start. The user's own statements are copied word for word, so that a change to
one of them can be carried back.
"""

from __future__ import annotations

import ast
import sys
import types
from collections.abc import Mapping, Sequence
from typing import Any

import torch
import triton.language as tl

from lanewise.agent.scripts.kernels import closure_of, code_of, definition_of, function_of
from lanewise.agent.scripts.recording import Piece
from lanewise.agent.scripts.scopes import reads
from lanewise.agent.scripts.sites import Site
from lanewise.results.errors import UnsupportedError
from lanewise.results.findings import Location

HEADING = '''\
"""{kernel} and its launches, cut out of {script}.

Each `launch` is called with the values that the script had there, and must leave the same results
in its tensors. Keep the name of the kernel, and the names and parameters of those functions.
"""'''


class Excerpt:
    """`kernels` are those that reach a launch through a parameter, by their names."""

    def __init__(self, sites: Sequence[Site], kernel: Any, kernels: Mapping[str, Any]):
        function = function_of(kernel)
        assert function
        self._sites, self._name = sites, function.__name__
        self._files = [function.__code__.co_filename, *(it.file for it in sites)]
        self._imports: dict[str, None] = {}
        self._values: dict[str, None] = {}
        self._copied: dict[ast.stmt, str] = {}
        self._aliases: dict[str, None] = {}
        self._defined: set[str] = set()
        for name, value in kernels.items():
            self._need(name, {name: value}, self._files[0])
        for site in sites:
            self._copied |= dict.fromkeys(site.constants, site.file)
            for name in site.globals:
                self._need(name, site.namespace, site.file)

    @property
    def pieces(self) -> tuple[Piece, ...]:
        on_top = [Piece(file, code_of(file).span(it)) for it, file in self._in_order()]
        inside = [
            Piece(site.file, site.code.span(it), site.function)
            for site in self._sites
            for it in (*site.statements, site.call)
        ]
        return (*on_top, *inside)

    def text(self, script: str) -> str:
        heading = HEADING.format(kernel=self._name, script=ascii(script)[1:-1].replace('"', "'"))
        is_postponed = any("import annotations" in code_of(it).text for it in self._files)
        imports = [*["from __future__ import annotations"] * is_postponed, *sorted(self._imports)]
        copies = [code_of(file).source(it) for it, file in self._in_order()]
        opening = "\n\n".join(filter(None, [heading, "\n".join(imports), "\n".join(self._values)]))
        parts = [opening, *copies, *self._aliases, *(it.text for it in self._sites)]
        return "\n\n\n".join(parts) + "\n"

    def _in_order(self) -> list[tuple[ast.stmt, str]]:
        def place(copy: tuple[ast.stmt, str]) -> tuple[int, int]:
            return self._files.index(copy[1]), copy[0].lineno

        return sorted(self._copied.items(), key=place)

    def _need(self, name: str, namespace: Mapping[str, Any], file: str) -> None:
        """A name that the namespace lacks is a built-in one, or is on a branch that never runs."""
        if name in self._defined or name not in namespace:
            return
        self._defined.add(name)
        value, code = namespace[name], code_of(file)
        binders = code.binders(name, code.tree)
        statement = code.statement(binders[0]) if len(binders) == 1 else None
        is_assigned = isinstance(statement, ast.Assign | ast.AnnAssign)
        if isinstance(value, types.ModuleType):
            self._import(value.__name__, name)
        elif (spelled := self._spelled(value)) and not (is_assigned and _is_literal(statement)):
            self._values[f"{name} = {spelled}"] = None
        elif statement and is_assigned:
            self._copy(statement, namespace, file)
        elif not self._took_function(name, value) and not self._imported(name, value, statement):
            if not isinstance(statement, ast.FunctionDef | ast.ClassDef):
                line = binders[0].lineno if binders else 1  # type: ignore[attr-defined]
                raise UnsupportedError(
                    f"{self._name} needs {name}, a {type(value).__name__}, which cannot be copied",
                    where=Location(file, line),
                    fix="give it its value in one assignment, at the top level of the file",
                )
            self._copy(statement, namespace, file)

    def _copy(self, statement: ast.stmt, namespace: Mapping[str, Any], file: str) -> None:
        self._copied[statement] = file
        for use in reads(statement):
            self._need(use.id, namespace, file)

    def _took_function(self, name: str, value: Any) -> bool:
        """If it is written in the kernel's file or a launch's, under whatever name it goes here."""
        function = function_of(value) or value
        if not isinstance(function, types.FunctionType):
            return False
        file = function.__code__.co_filename
        if file not in self._files or not (definition := definition_of(function)):
            return False
        namespace = function.__globals__ | closure_of(function)
        own = [key for key, it in namespace.items() if it is value and key != definition.name]
        if function_of(value) and namespace.get(definition.name, value) is not value and own:
            self._defined.discard(name)  # as in: tuned = triton.autotune(...)(kernel)
            self._defined.add(own[0])
            code = code_of(file)
            self._copy(code.statement(code.binders(own[0], code.tree)[-1]), namespace, file)
            known_as = own[0]
        else:
            self._defined.add(known_as := definition.name)
            self._copy(definition, namespace, file)
        if known_as != name:
            self._aliases[f"{name} = {known_as}"] = None
        return True

    def _imported(self, name: str, value: Any, statement: ast.stmt | None) -> bool:
        inner = function_of(value) or value
        module, own = getattr(inner, "__module__", ""), getattr(inner, "__name__", "")
        if isinstance(statement, ast.ImportFrom) and not statement.level:
            module = statement.module or ""
            own = next(it.name for it in statement.names if (it.asname or it.name) == name)
        home = sys.modules.get(module)
        if getattr(home, "__file__", None) in self._files or module == "__main__":
            return False
        if getattr(home, own, None) is not value:
            return False
        self._imports[f"from {module} import {own}" + f" as {name}" * (own != name)] = None
        return True

    def _import(self, module: str, name: str) -> None:
        self._imports[f"import {module}" + f" as {name}" * (module != name)] = None

    def _spelled(self, value: Any) -> str | None:
        """As it is now, since working it out again might need the command line, or a tensor."""
        if isinstance(value, tl.constexpr) and (inner := self._spelled(value.value)):
            self._import("triton.language", "triton.language")
            return f"triton.language.constexpr({inner})"
        if isinstance(value, torch.dtype | tl.dtype):
            module = repr(value).rpartition(".")[0]
            self._import(module, module)
            return repr(value)
        if type(value) is float:
            return f"float({str(value)!r})"
        return repr(value) if type(value) in (int, bool, str, type(None)) else None


def _is_literal(statement: Any) -> bool:
    """`BLOCK = 64`, or `BLOCK: tl.constexpr = tl.constexpr(64)`."""
    return all(it.id in ("tl", "triton", "float") for it in reads(statement))
