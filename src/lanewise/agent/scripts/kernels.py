"""What lies under a Triton kernel's decorators, and the file that it is written in."""

from __future__ import annotations

import ast
import contextlib
import functools
import linecache
import types
from collections.abc import Iterator
from typing import Any

from lanewise.agent.scripts.scopes import Code
from lanewise.results.errors import UnsupportedError


def layers(value: Any) -> Iterator[Any]:
    """Its autotuner, its heuristics and its JITFunction, from the outside in."""
    from triton.compiler import CompiledKernel
    from triton.runtime.jit import JITCallable, KernelInterface

    if isinstance(value, CompiledKernel):
        value = getattr(value.src, "fn", None)
    while isinstance(value, KernelInterface | JITCallable):
        yield value
        value = value.fn


def function_of(value: Any) -> types.FunctionType | None:
    """None unless the value is a kernel, or a function for kernels to call."""
    inner = [it.fn for it in layers(value)]
    return inner[-1] if inner and isinstance(inner[-1], types.FunctionType) else None


@functools.cache
def code_of(file: str) -> Code:
    if not (lines := linecache.getlines(file)):
        raise UnsupportedError(f"{file} has no source to read, and so none to patch")
    return Code("".join(lines))


def definition_of(function: types.FunctionType) -> ast.FunctionDef | None:
    """None for a lambda."""
    code, first = code_of(function.__code__.co_filename), function.__code__.co_firstlineno
    for node in ast.walk(code.tree):
        if isinstance(node, ast.FunctionDef) and code.line_number(code.span(node)[0]) == first:
            return node if node.name == function.__code__.co_name else None
    return None


def closure_of(function: types.FunctionType) -> dict[str, Any]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # it has no value yet
            found[name] = cell.cell_contents
    return found
