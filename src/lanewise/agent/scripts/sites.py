"""A place where the script launches the kernel, cut out as a function that stands alone.

The function has the launch as the user wrote it, after the statements that make its grid and its
block sizes. All else that those read is captured at each launch, and comes in as a parameter.
"""

from __future__ import annotations

import ast
import itertools
import types
from collections import ChainMap
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from lanewise.agent.scripts.kernels import closure_of, code_of, function_of
from lanewise.agent.scripts.scopes import indented, is_launch, names_bound, reads
from lanewise.agent.scripts.slicing import statements_for
from lanewise.results.errors import UnsupportedError
from lanewise.results.findings import Location


class Site:
    """Its `constants` go at the top of the excerpt, and so do the definitions of its `globals`."""

    def __init__(self, function: str, frame: types.FrameType, kernel: Any):
        self.function, self.file = function, frame.f_code.co_filename
        self.code, self.namespace = code_of(self.file), frame.f_globals
        self.where = Location(self.file, frame.f_lineno)
        self.call = self._call_in(frame)

        seen = _visible(frame)
        cut = statements_for(self.code, self.call, kernel, seen)
        self.constants = [it for it in cut if self._is_constant(it)]
        self.statements = [it for it in cut if it not in self.constants]
        made = {name for it in cut for name in names_bound(it)}
        uses = [it for node in (*self.statements, self.call) for it in reads(node)]
        self._uses = [it for it in uses if it.id not in made and it.id in seen]
        names = list(dict.fromkeys(it.id for it in self._uses))
        self.globals = [it for it in names if self._is_definition(it, seen[it], kernel)]
        self._parameters = [it for it in names if it not in self.globals]

    @property
    def text(self) -> str:
        body = "\n".join(self.code.source(it) for it in (*self.statements, self.call))
        return indented(f"def {self.function}({', '.join(self._parameters)}):\n{body}", "    ")

    def values(self, frame: types.FrameType) -> dict[str, Any]:
        """The function's arguments, for the launch that this frame is making."""
        seen = _visible(frame)
        return {
            name: self._pruned(seen[name], [it for it in self._uses if it.id == name])
            for name in self._parameters
        }

    def _call_in(self, frame: types.FrameType) -> ast.Call:
        positions = itertools.islice(frame.f_code.co_positions(), frame.f_lasti // 2, None)
        _, line, _, column = next(positions)
        for node in ast.walk(self.code.tree):
            if is_launch(node) and (node.end_lineno, node.end_col_offset) == (line, column):
                return node
        raise UnsupportedError(
            "this launch cannot be cut out of its file",
            where=self.where,
            fix="write it in one piece, as kernel[grid](arguments)",
        )

    def _is_constant(self, statement: ast.stmt) -> bool:
        return self.code.namespace(statement) is self.code.tree and not any(reads(statement))

    def _is_definition(self, name: str, value: Any, kernel: Any) -> bool:
        """A module, a kernel, a class or a function, at the top of the file."""
        if name not in self.namespace or self.namespace[name] is not value:
            return False
        if isinstance(value, types.ModuleType):  # the excerpt's kernel must stand in for its own
            return not any(it is kernel for it in vars(value).values())
        return (callable(value) and not isinstance(value, torch.nn.Module)) or bool(
            function_of(value)
        )

    def _pruned(self, value: Any, uses: Sequence[ast.AST]) -> Any:
        """Of an object such as `self` or `ctx`, only the attributes that are read."""
        outer = [list(itertools.islice(self.code.around(it), 3)) for it in uses]
        is_only_read = all(
            isinstance(parent, ast.Attribute) and not _calls(call, parent, value)
            for _, parent, call in outer
        )
        if not is_only_read or isinstance(value, torch.Tensor) or function_of(value):
            return value
        by_name: dict[str, list[ast.AST]] = {}
        for _, attribute, _ in outer:
            by_name.setdefault(attribute.attr, []).append(attribute)  # type: ignore[attr-defined]
        found = {it: uses for it, uses in by_name.items() if hasattr(value, it)}
        return types.SimpleNamespace(
            **{it: self._pruned(getattr(value, it), uses) for it, uses in found.items()}
        )


def _visible(frame: types.FrameType) -> Mapping[str, Any]:
    """A variable that only a lambda reads is to be found in that lambda's closure."""
    seen = dict(frame.f_locals)
    closed: dict[str, Any] = {}
    if frame.f_locals is not frame.f_globals:
        for function in (it for it in seen.values() if isinstance(it, types.FunctionType)):
            closed |= closure_of(function)
    return ChainMap(seen, closed, frame.f_globals)


def _calls(call: ast.AST, attribute: ast.Attribute, owner: Any) -> bool:
    return getattr(call, "func", None) is attribute and not isinstance(owner, types.ModuleType)
