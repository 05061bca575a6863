"""A Triton kernel's Python arguments, as the parameters of the function that it compiled to."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from lanewise.devices.arrays import NULL, ArgumentError
from lanewise.devices.interface import Buffer
from lanewise.results.kernels import Parameter, Signature

_DESCRIPTOR = re.compile(r"tensordesc<(\w+)\[([^]]*)\]")
# Memory for the compiler's own use, and for a profiler's.
_SCRATCH = (Parameter(None, "pointer", 8),) * 2


class Binder:
    """Tuples are flattened, constants dropped, and a tensor descriptor comes in its parts."""

    def __init__(self, source: Any, symbol: str):
        self._types = list(source.signature.values())
        self._names = [str(name) for name in source.signature]
        flat = [
            pair
            for name, kind in zip(self._names, self._types, strict=True)
            for pair in _parameters(name, kind)
        ]
        self._flat_types = [kind for _, kind in flat]
        parameters = (*(_parameter(*pair) for pair in flat), *_SCRATCH)
        name = getattr(getattr(source, "fn", None), "__name__", symbol)
        self.signature = Signature(name, _full_name(name, source), symbol, parameters)

    def bind(
        self, values: Sequence[Any], accept: Callable[[str, Any], object]
    ) -> list[Buffer | bytes]:
        """`accept` sees each tensor, by its parameter's name. The scratch pointers are left out."""
        pairs = zip(self._types, values, strict=True)
        flat = (part for kind, value in pairs for part in _values(kind, value))
        arguments: list[Buffer | bytes] = []
        for parameter, kind, value in zip(
            self.signature.parameters, self._flat_types, flat, strict=False
        ):
            if parameter.kind == "scalar":
                arguments.append(_scalar(kind, parameter.size_bytes, value))
            elif value is None or isinstance(value, int):
                arguments.append((value or 0).to_bytes(8, "little"))
            else:
                tensor = getattr(value, "base", value)  # what triton.reinterpret wraps
                if not hasattr(tensor, "untyped_storage"):
                    got = type(value).__name__
                    raise ArgumentError(f"{parameter.name} must be a torch tensor, and is a {got}")
                accept(parameter.name or "", tensor)
                arguments.append(whole_storage(tensor))
        return arguments


def whole_storage(tensor: Any) -> Buffer:
    """A kernel is given strides, so it may reach all of the storage that a view is of."""
    storage = tensor.untyped_storage()
    if not (start := storage.data_ptr()):
        return NULL
    first, step = tensor.storage_offset(), tensor.element_size()
    last = first + sum(
        (size - 1) * it for size, it in zip(tensor.shape, tensor.stride(), strict=True)
    )
    view = range(first * step, (last + 1 if tensor.numel() else first) * step)
    return Buffer(start, storage.nbytes(), on_gpu=False, view=view)


def _parameters(name: str, kind: Any) -> Iterator[tuple[str, str]]:
    if isinstance(kind, tuple):
        fields = getattr(kind, "_fields", range(len(kind)))
        for field, part in zip(fields, kind, strict=True):
            yield from _parameters(f"{name}_{field}", part)
    elif descriptor := _DESCRIPTOR.match(kind):
        rank = descriptor[2].count(",") + 1
        yield name, f"*{descriptor[1]}"
        parts = [*["i64"] * 2 * rank, *["i1"] * len(_flags()), *["i32"] * rank, *["i64"] * rank]
        yield from ((f"{name}_{at}", part) for at, part in enumerate(parts))
    elif kind != "constexpr":
        yield name, kind


def _values(kind: Any, value: Any) -> Iterator[Any]:
    if isinstance(kind, tuple):
        for pair in zip(kind, value, strict=True):
            yield from _values(*pair)
    elif kind.startswith("tensordesc"):
        extents = (*value.shape, *value.strides)
        yield from (value.base, *extents, *(flag(value) for flag in _flags()), *extents)
    elif kind != "constexpr":
        yield value


def _flags() -> list[Callable[[Any], bool]]:
    """Those of a descriptor, in this version of Triton."""
    from triton.tools.tensor_descriptor import TensorDescriptor

    flags: list[Callable[[Any], bool]] = [lambda it: it.padding == "nan"]
    if hasattr(TensorDescriptor, "round_f32_to_tf32"):
        flags.append(lambda it: it.round_f32_to_tf32)
    return flags


def _parameter(name: str, kind: str) -> Parameter:
    """`kind` is Triton's: "i32", "*bf16", "*kfp8e4nv"."""
    size_bytes = max(int(next(iter(re.findall(r"\d+", kind)), 8)) // 8, 1)
    if kind.startswith("*"):
        return Parameter(name, "pointer", 8, is_const=kind[1] == "k", element_bytes=size_bytes)
    return Parameter(name, "scalar", size_bytes)


def _scalar(kind: str, size_bytes: int, value: Any) -> bytes:
    """As Triton's own launcher converts it."""
    if kind[0] in "iu":
        return (int(value) % (1 << 8 * size_bytes)).to_bytes(size_bytes, "little")
    if kind == "fp16":
        with np.errstate(over="ignore"):
            return np.float16(value).tobytes()
    number = ctypes.c_double(value) if size_bytes == 8 else ctypes.c_float(value)
    return bytes(number)[-size_bytes:]


def _full_name(name: str, source: Any) -> str:
    """With what it was compiled for, as a template's is: "add<fp16, BLOCK=1024>"."""
    kinds = (kind for pair in source.signature.items() for _, kind in _parameters(*pair))
    words = list(dict.fromkeys(kind.lstrip("*k") for kind in kinds if kind.startswith("*")))
    for parameter in getattr(getattr(source, "fn", None), "params", ()):
        value = source.constants.get((parameter.num,))
        if parameter.is_constexpr and value is not None:
            words.append(f"{parameter.name}={getattr(value, '__name__', value)}")
    return f"{name}<{', '.join(words)}>" if words else name
