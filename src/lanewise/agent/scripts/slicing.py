"""Which of the statements before a launch a change of its block sizes would have to go through."""

from __future__ import annotations

import ast
import builtins
import functools
import itertools
import types
from collections.abc import Iterable, Mapping
from typing import Any

from triton.compiler import CompiledKernel

from lanewise.agent.scripts.kernels import layers
from lanewise.agent.scripts.scopes import Code, names_bound, reads
from lanewise.agent.syntax import integer, last_name


def statements_for(
    code: Code, launch: ast.Call, kernel: Any, seen: Mapping[str, Any]
) -> list[ast.stmt]:
    """Settings and divisors that are written as numbers, and all that follows from them, in order.

    A grid's lambda and a warmed-up kernel come too, because they cannot be stored. `seen` has the
    variables as they are at the launch.
    """
    assert isinstance(launch.func, ast.Subscript)
    origins = _Origins(code, launch, seen)
    cut = {it for it in origins.behind([launch]) if it in origins.unstorable}
    cut |= set(filter(_is_written_out, origins.behind(_settings(launch, kernel))))
    cut |= set(filter(_divides_by_number, origins.behind([launch.func.slice])))
    in_order = sorted(origins.behind([launch]), key=code.span)
    for statement in in_order:
        if any(origins.of(it.id) in cut for it in reads(statement)):
            cut.add(statement)
    return [it for it in in_order if it in cut]


class _Origins:
    """The statement that gave a variable its value, where running it again would give the same."""

    def __init__(self, code: Code, launch: ast.Call, seen: Mapping[str, Any]):
        self._code, self._launch, self._seen = code, launch, seen
        self.unstorable: set[ast.stmt] = set()
        self.of = functools.cache(self._of)

    def behind(self, nodes: Iterable[ast.AST]) -> set[ast.stmt]:
        found: set[ast.stmt] = set()
        waiting = list(nodes)
        while waiting:
            new = {it for use in reads(waiting.pop()) if (it := self.of(use.id))} - found
            found |= new
            waiting += new
        return found

    def _of(self, name: str) -> ast.stmt | None:
        value, binders = self._seen.get(name), self._code.binders(name, self._launch)
        if not binders:
            return None
        if isinstance(value, types.FunctionType | CompiledKernel):
            if statement := self._code_of(value, binders):
                self.unstorable.add(statement)
            return statement
        if not isinstance(value, int | tuple) and not self._is_private_table(name, value):
            return None
        statement = self._last_run(binders)
        return statement if statement and self._can_repeat(statement) else None

    def _code_of(self, value: Any, binders: list[ast.AST]) -> ast.stmt | None:
        if isinstance(value, CompiledKernel):
            return self._last_run(binders)
        line = value.__code__.co_firstlineno
        for statement in map(self._code.statement, binders):
            is_made = isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Lambda)
            is_local = self._code.namespace(statement) is not self._code.tree
            is_made |= is_local and statement in binders and isinstance(statement, ast.FunctionDef)
            if is_made and statement.lineno <= line <= (statement.end_lineno or 0):
                return statement
        return None

    def _last_run(self, binders: list[ast.AST]) -> ast.stmt | None:
        """None if a branch, a loop or a call could bring another's value to the launch."""
        code, path = self._code, list(self._code.around(self._launch))
        earlier = [it for it in binders if code.span(it) < code.span(self._launch)]
        statement = code.statement((earlier or binders)[-1])
        if not isinstance(statement, ast.Assign | ast.AnnAssign):
            return None
        if (block := next(code.ancestors(statement))) not in path:
            return None
        between = path[: path.index(block)]
        may_return = [it for it in between if isinstance(it, ast.For | ast.While)]
        is_overtaken = any(it in may_return for it in code.around(binders[-1]))
        is_called = any(isinstance(it, ast.FunctionDef) for it in between)
        return None if len(binders) > 1 and (is_overtaken or is_called) else statement

    def _can_repeat(self, statement: ast.stmt) -> bool:
        """All that it reads can still be seen, and none of its names has been bound since."""
        code, inputs = self._code, {it.id for it in reads(statement)}
        if not all(it in self._seen or hasattr(builtins, it) for it in inputs):
            return False
        if any(isinstance(self._seen.get(it), CompiledKernel) for it in inputs):
            return False  # it has no `n_regs` until another statement has loaded it
        (start, end), launch = code.span(statement), code.span(self._launch)[0]
        since = dict.fromkeys(names_bound(statement), end) | dict.fromkeys(inputs, start)
        return not any(
            place <= code.span(it)[0] < launch
            for name, place in since.items()
            for it in code.binders(name, self._launch)
        )

    def _is_private_table(self, name: str, value: Any) -> bool:
        """A list or a dictionary that nothing can have changed since it was made."""
        if not isinstance(value, list | dict):
            return False
        scope = self._code.namespace(self._code.binders(name, self._launch)[0])
        uses = (it for it in ast.walk(scope) if isinstance(it, ast.Name) and it.id == name)
        parents = (next(self._code.ancestors(it)) for it in uses)
        return not any(
            isinstance(it, ast.Attribute) or isinstance(getattr(it, "ctx", None), ast.Store)
            for it in parents
        )


def _settings(launch: ast.Call, kernel: Any) -> list[ast.AST]:
    """All that it is given but the kernel's ordinary arguments: constexprs, `num_warps`..."""
    *_, jitted = layers(kernel)
    ordinary = {it.name for it in jitted.params if not it.is_constexpr}
    placed = itertools.takewhile(lambda it: not isinstance(it, ast.Starred), launch.args)
    named = [*zip(jitted.arg_names, placed, strict=False)]
    named += [(it.arg, it.value) for it in launch.keywords]
    unplaced = launch.args[len(named) - len(launch.keywords) :]
    assert isinstance(launch.func, ast.Subscript)
    return [launch.func.value, *unplaced, *(it for name, it in named if name not in ordinary)]


def _is_written_out(statement: Any) -> bool:
    value = getattr(statement, "value", statement)
    if isinstance(value, ast.IfExp):
        return bool(integer(value.body) or integer(value.orelse))
    if isinstance(value, ast.Call) and last_name(value) == "min":
        return any(map(integer, value.args))
    return isinstance(value, ast.Dict) or last_name(value) == "dict" or not any(reads(value))


def _divides_by_number(statement: ast.stmt) -> bool:
    divisors = [
        it.right
        for it in ast.walk(statement)
        if isinstance(it, ast.BinOp) and isinstance(it.op, ast.FloorDiv | ast.Div)
    ]
    calls = (it for it in ast.walk(statement) if isinstance(it, ast.Call))
    divisors += [last for it in calls if "div" in (last_name(it) or "") for last in it.args[1:]]
    return any(map(integer, divisors))
