"""`@native` runs a Python function at native speed, without importing Numba on every run.

Numba compiles the function on first use, and its machine code is kept in our cache. Importing Numba
and loading from its own cache would take half of the time that a small program's run may take.

The function takes C-contiguous arrays, ints and floats, and returns an int or nothing. It may call
Lanewise's other plain functions by name, but it cannot allocate or raise.
"""

from __future__ import annotations

import ctypes
import functools
import sys
import types
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np

from lanewise.compiler import cache
from lanewise.compiler.passes import announce
from lanewise.simulator import jit

F = TypeVar("F", bound=Callable[..., object])
_Kind = tuple[str, int]  # a dtype, and 0 dimensions for a scalar

_ENTRY = "lanewise_native_entry"


def native(function: F) -> F:
    entries: dict[tuple[_Kind, ...], Callable[..., int]] = {}

    @functools.wraps(function)
    def call(*arguments: Any) -> int:
        kinds = tuple(map(_kind, arguments))
        if kinds not in entries:
            entries[kinds] = _load(function, kinds)
        words: list[object] = []
        for it in arguments:  # as Numba's calling convention spreads an array
            if isinstance(it, np.ndarray):
                words += (0, 0, it.size, it.itemsize, it.ctypes.data, *it.shape, *it.strides)
            else:
                words.append(it)
        result, exception = ctypes.c_int64(), ctypes.c_void_p()
        if entries[kinds](ctypes.byref(result), ctypes.byref(exception), *words) > 0:
            raise RuntimeError(f"{function.__name__} raised an exception in native code")
        return result.value

    return cast(F, call)


def _kind(argument: object) -> _Kind:
    if not isinstance(argument, np.ndarray):
        return "float64" if isinstance(argument, float) else "int64", 0
    if not argument.flags.c_contiguous:
        raise TypeError("a native function takes only C-contiguous arrays")
    return argument.dtype.str, argument.ndim


def _load(function: Callable[..., object], kinds: Sequence[_Kind]) -> Callable[..., int]:
    def build(folder: Path) -> None:
        announce("compiling the observers")
        (folder / "native.o").write_bytes(jit.machine_code(_compiled(function, kinds)))

    # A function depends on the modules beside its own, and on the layout of events.
    beside = Path(sys.modules[function.__module__].__file__ or "").parent
    layout = (Path(jit.__file__).parent / "wave" / "state.py").read_bytes()
    sources = cache.folder_digest(beside, "*.py"), layout, Path(__file__).read_bytes()
    key = cache.digest(function.__module__, function.__name__, kinds, sources, jit.processor())
    (address,) = jit.load(
        [(cache.cached("observers", key, build) / "native.o").read_bytes()], [_ENTRY]
    )
    parameters: list[Any] = [ctypes.c_void_p] * 2
    for dtype, dimensions in kinds:
        scalar = ctypes.c_double if dtype == "float64" else ctypes.c_int64
        parameters += [ctypes.c_int64] * (5 + 2 * dimensions) if dimensions else [scalar]
    return ctypes.CFUNCTYPE(ctypes.c_int32, *parameters)(address)


def _compiled(function: Callable[..., object], kinds: Sequence[_Kind]) -> str:
    import numba

    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    compile_ = numba.njit(error_model="numpy", **options)
    dispatchers: dict[object, Any] = {}

    def dispatcher(original: Any) -> Any:
        """The function, in a copy of its module where those that it calls are compiled too."""
        original = getattr(original, "__wrapped__", original)
        if original not in dispatchers:
            names = dict(original.__globals__)
            twin = types.FunctionType(original.__code__, names, None, original.__defaults__)
            dispatchers[original] = compile_(twin)
            for name in original.__code__.co_names:
                called = names.get(name)
                if isinstance(called, types.FunctionType) and "lanewise" in called.__module__:
                    names[name] = dispatcher(called)
        return dispatchers[original]

    scalars = [(numba.from_dtype(np.dtype(dtype)), dimensions) for dtype, dimensions in kinds]
    signature = tuple(numba.types.Array(it, count, "C") if count else it for it, count in scalars)
    entry = dispatcher(function)
    entry.compile(signature)
    symbol = entry.overloads[signature].fndesc.llvm_func_name
    return str(entry.inspect_llvm(signature)).replace(symbol, _ENTRY)
