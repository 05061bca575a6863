"""What each name in a Python file may have been given. A search can afford to guess."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator

from lanewise.agent.syntax import Syntax, last_name, text_of


class Bindings(Syntax):
    """`bindings` has each name with an expression that it is given: by an assignment, as a
    default, as a keyword or a dictionary's key, or in a call of one of the file's functions."""

    def __init__(self, text: str):
        super().__init__(text)
        self.functions = {it.name: it for it in self.nodes() if isinstance(it, ast.FunctionDef)}
        loaded = (it for it in self.nodes() if isinstance(getattr(it, "ctx", None), ast.Load))
        self.read = {
            text_of(it.slice) if isinstance(it, ast.Subscript) else last_name(it) for it in loaded
        }
        self.bindings: dict[str, list[ast.expr]] = defaultdict(list)
        for node in self.nodes():
            for name, value in self._bound(node):
                self.bindings[name].append(value)

    def nodes(self) -> Iterator[ast.AST]:
        """In the order of the text, without what only runs as a script."""
        waiting: list[ast.AST] = [self.tree]
        while waiting:
            node = waiting.pop()
            if not (isinstance(node, ast.If) and "__name__ ==" in ast.unparse(node.test)):
                yield node
                waiting += reversed(list(ast.iter_child_nodes(node)))

    def scope(self, node: ast.AST) -> ast.FunctionDef | None:
        return next((it for it in self.ancestors(node) if isinstance(it, ast.FunctionDef)), None)

    def definitions(self, node: ast.expr) -> list[tuple[str, ast.expr]]:
        """What a name, `self.name` or `table["name"]` may stand for, the nearest scope's first."""
        name = last_name(node) if not isinstance(node, ast.Subscript) else text_of(node.slice)
        found = [it for it in self.bindings.get(name or "", ()) if it is not node]
        if isinstance(node, ast.Name):
            assigned = [it for it in found if not self._is_keyed(it)]
            near = [it for it in assigned if self.scope(it) is self.scope(node)]
            found = near or [it for it in assigned if self.scope(it) is None] or found
        return [(name or "", it) for it in found]

    def _is_keyed(self, value: ast.expr) -> bool:
        return isinstance(self._parents.get(value), ast.keyword | ast.Dict | ast.Call)

    def _bound(self, node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
        match node:
            case ast.Assign(targets, value):
                for target in targets:
                    yield from _assigned(target, value)
            case ast.AnnAssign(target, _, ast.expr() as value):
                yield from _assigned(target, value)
            case ast.arguments():
                yield from defaults(node).items()
            case ast.keyword(str() as name, value):
                yield name, value
            case ast.Dict(keys, values):
                pairs = zip(map(text_of, keys), values, strict=True)
                yield from ((name, value) for name, value in pairs if name)
            case ast.Call(ast.Name(name), arguments) if name in self.functions:
                yield from zip(parameters(self.functions[name]), arguments, strict=False)


def parameters(function: ast.FunctionDef) -> list[str]:
    return [it.arg for it in (*function.args.posonlyargs, *function.args.args)]


def defaults(arguments: ast.arguments) -> dict[str, ast.expr]:
    positional = reversed([*arguments.posonlyargs, *arguments.args])
    pairs = [
        *zip(positional, reversed(arguments.defaults), strict=False),
        *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
    ]
    return {name.arg: value for name, value in pairs if value}


def _assigned(target: ast.expr, value: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    if isinstance(target, ast.Tuple | ast.List) and isinstance(value, ast.Tuple | ast.List):
        for pair in zip(target.elts, value.elts, strict=False):
            yield from _assigned(*pair)
    elif name := text_of(target.slice) if isinstance(target, ast.Subscript) else last_name(target):
        yield name, value
