"""A Python file's tree, with what `ast` leaves out: parents and offsets."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator
from typing import Any

Span = tuple[int, int]


class Syntax:
    def __init__(self, text: str):
        self.text, self.tree = text, ast.parse(text)
        self._lines = text.split("\n")
        self._starts = [0, *itertools.accumulate(len(it) + 1 for it in self._lines)]
        nodes = ast.walk(self.tree)
        self._parents = {it: node for node in nodes for it in ast.iter_child_nodes(node)}

    def span(self, node: Any) -> Span:
        """A definition begins at its first decorator."""
        ends = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
        start, end = (  # `ast` counts a line's bytes
            self._starts[line - 1] + len(self._lines[line - 1].encode()[:column].decode())
            for line, column in ends
        )
        if decorators := getattr(node, "decorator_list", None):
            start = self.text.rindex("@", 0, self.span(decorators[0])[0])
        return start, end

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self._parents:
            yield (node := self._parents[node])


def autotune_configs(definition: ast.AST) -> ast.expr | None:
    """The list in a kernel's `@triton.autotune(configs=...)`."""
    for call in getattr(definition, "decorator_list", ()):
        if isinstance(call, ast.Call) and (last_name(call) or "").endswith("autotune"):
            named = [it.value for it in call.keywords if it.arg == "configs"]
            return next(iter([*named, *call.args]), None)
    return None


def last_name(node: ast.AST) -> str | None:
    """`jit` of `triton.jit`, or of a call of it."""
    match node:
        case ast.Name(name) | ast.Attribute(_, name):
            return name
        case ast.Call(function):
            return last_name(function)
    return None


def text_of(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def integer(node: ast.AST) -> int | None:
    """Of a literal, or of `2**10` and the like."""
    match node:
        case ast.Constant(int() as value) if not isinstance(value, bool) and value < 1 << 30:
            return value
        case ast.BinOp(ast.Constant(2), ast.Pow(), ast.Constant(int() as power)) if power < 30:
            return 1 << power
        case ast.BinOp(ast.Constant(1), ast.LShift(), ast.Constant(int() as power)) if power < 30:
            return 1 << power
    return None
