"""What each scope of a Python file binds and reads, and edits of its text."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterable, Iterator
from typing import TypeGuard

from lanewise.agent.syntax import Span, Syntax

Edit = tuple[Span, str]

_FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda
_SCOPES = (*_FUNCTIONS, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Code(Syntax):
    """Unlike the search for knobs, this must not guess: it follows Python's rules of scope."""

    def line_around(self, offset: int) -> Span:
        """With its line end."""
        number = self.line_number(offset)
        return self._starts[number - 1], min(self._starts[number], len(self.text))

    def line_number(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1

    def indent(self, node: ast.AST) -> str:
        line = self._lines[self.line_number(self.span(node)[0]) - 1]
        return line[: len(line) - len(line.lstrip())]

    def source(self, node: ast.AST, edits: Iterable[Edit] = ()) -> str:
        """As it would stand at the left margin."""
        start, end = self.span(node)
        moved = [((first - start, last - start), new) for (first, last), new in edits]
        return edited(self.text[start:end], moved).replace(f"\n{self.indent(node)}", "\n")

    def around(self, node: ast.AST) -> Iterator[ast.AST]:
        """The node, and then all that it lies in."""
        return itertools.chain([node], self.ancestors(node))

    def statement(self, node: ast.AST) -> ast.stmt:
        return next(it for it in self.around(node) if isinstance(it, ast.stmt))

    def namespace(self, node: ast.AST) -> ast.AST:
        """The function, lambda or comprehension that it is in, or else the module."""
        return next((it for it in self.ancestors(node) if isinstance(it, _SCOPES)), self.tree)

    def binders(self, name: str, seen_from: ast.AST) -> list[ast.AST]:
        """What gives the name a value, in order, in the nearest scope that does."""
        scope = self.namespace(seen_from)
        while not (found := [it for bound, it in bound_in(scope) if bound == name]):
            if scope is self.tree:
                break
            scope = self.namespace(scope)
        return sorted(found, key=self.span)


def bound_by(node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """Each name that it binds in the scope around it, and by which node."""
    if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
        yield node.id, node
    elif isinstance(node, ast.arg):
        yield node.arg, node
    elif isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0], node
    elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        yield node.name, node
    elif not isinstance(node, _SCOPES):
        yield from bound_in(node)


def bound_in(scope: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    return (it for node in ast.iter_child_nodes(scope) for it in bound_by(node))


def names_bound(statement: ast.AST) -> list[str]:
    return sorted({name for name, _ in bound_by(statement)})


def reads(node: ast.AST) -> Iterator[ast.Name]:
    """Its uses of names that are not a function's own."""
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
        yield node
    own = {name for name, _ in bound_in(node)} if isinstance(node, _SCOPES) else set()
    for child in ast.iter_child_nodes(node):
        # Decorators and defaults are worked out before there are any parameters.
        is_outside = child in getattr(node, "decorator_list", ()) or type(child) is ast.arguments
        yield from (it for it in reads(child) if is_outside or it.id not in own)


def edited(text: str, edits: Iterable[Edit]) -> str:
    """Insertions at one place keep their order."""
    parts, done = [], 0
    for (start, end), new in sorted(edits, key=lambda it: it[0]):
        parts += [text[done:start], new]
        done = max(done, end)
    return "".join([*parts, text[done:]])


def indented(text: str, indent: str) -> str:
    """All but its first line, which is already in place."""
    first, *rest = text.split("\n")
    return "\n".join([first, *(indent + it if it else it for it in rest)])


def is_launch(node: ast.AST) -> TypeGuard[ast.Call]:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Subscript)
