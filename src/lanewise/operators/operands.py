"""Torch tensors and NumPy arrays, checked, and each reduced to an address and a layout."""

from __future__ import annotations

import functools
import numbers
import os
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from lanewise.devices.arrays import ArgumentError, library_of
from lanewise.devices.interface import Device
from lanewise.devices.selection import VARIABLE, choose_device, open_device, open_gpu
from lanewise.operators.hip import ELEMENT_BYTES, HOST, PACK_BYTES
from lanewise.results.errors import InputError, UnsupportedError


class GradientError(UnsupportedError, RuntimeError):
    """A RuntimeError too, which is what torch raises for a derivative that it lacks."""


class Layout(NamedTuple):
    """Strides count elements. `is_aligned` says that the first element starts a pack."""

    library: str
    dtype: str
    gpu: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    is_aligned: bool


def read(array: Any, name: str) -> tuple[Any, int, Layout]:
    """The array, or a stand-in that must outlive the launch; its address; and its layout."""
    library = library_of(array)
    if library != "torch":
        return _read_numpy(array, name)
    refuse_gradient(array, name)
    if not array.is_cuda and not array.is_cpu:
        raise ArgumentError(f"{name} is on {array.device}, not on a GPU or the CPU")
    if array.is_neg():  # a view whose sign is not in its memory, such as z.conj().imag
        array = array.resolve_neg()
    try:
        address, shape = array.data_ptr(), array.shape
    except RuntimeError:
        raise _without_memory(array, name) from None
    if not address and array.numel():
        raise _without_memory(array, name)
    dtype, is_aligned = _dtype_name(array.dtype, name), not address % PACK_BYTES
    return (
        array,
        address,
        Layout(library, dtype, array.get_device(), shape, array.stride(), is_aligned),
    )


def _read_numpy(array: Any, name: str) -> tuple[Any, int, Layout]:
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(array, numpy.generic):  # a scalar, such as a sum
        array = numpy.asarray(array)
    if library_of(array) != "numpy":
        kind = type(array).__name__
        raise ArgumentError(f"{name} is a {kind}, not a torch tensor or a NumPy array")
    dtype = _dtype_name(array.dtype, name)
    if hasattr(array, "mask"):
        raise ArgumentError(f"{name} is a masked array", fix="pass its .filled(0)")
    if not array.flags.aligned:  # elements astride their own boundaries, as in a packed record
        array = array.copy()
    address, strides = array.ctypes.data, numpy_strides(array)
    return (
        array,
        address,
        Layout("numpy", dtype, HOST, array.shape, strides, not address % PACK_BYTES),
    )


def numpy_strides(array: Any) -> tuple[int, ...]:
    return tuple(stride // array.itemsize for stride in array.strides)


def address_of(array: Any) -> int:
    return int(array.data_ptr() if library_of(array) == "torch" else array.ctypes.data)


def empty_like(array: Any) -> Any:
    """A dense array with its dimensions in the same order in memory."""
    if library_of(array) == "torch":
        return sys.modules["torch"].empty_like(array)
    return sys.modules["numpy"].empty_like(array, subok=False)


def empty(like: Any, shape: Sequence[int]) -> Any:
    """A dense array, last dimension fastest, of the type of `like` and on its device."""
    if library_of(like) == "torch":
        return like.new_empty(shape)
    return sys.modules["numpy"].empty(shape, like.dtype)


def read_number(value: Any, name: str) -> float:
    if not isinstance(value, numbers.Real):
        raise ArgumentError(f"{name} is a {type(value).__name__}, not a number")
    return float(value)


def device_of(gpu: int, simulator: Device | None) -> Device:
    if gpu != HOST:
        return open_gpu(gpu)
    wanted = os.environ.get(VARIABLE, "").strip().lower()
    return simulator or _simulator(wanted if wanted.startswith("sim") else "sim")


def require_same_kind(**layouts: Layout | None) -> None:
    """One library, device and type for all the operands, which come under their names."""
    (first, a), *others = ((name, it) for name, it in layouts.items() if it)
    for second, b in others:
        if a.library != b.library:
            message = f"{first} is a {a.library} array, but {second} is a {b.library} array"
            raise ArgumentError(message)
        if a.gpu != b.gpu:
            here, there = ("cpu" if each.gpu == HOST else f"cuda:{each.gpu}" for each in (a, b))
            message = f"{first} is on {here}, but {second} is on {there}"
            raise ArgumentError(message, fix="move one with .to")
        if a.dtype != b.dtype:
            message = f"{first} is {a.dtype}, but {second} is {b.dtype}"
            raise ArgumentError(message, fix="convert one of them")


def require_alike(a: Layout, b: Layout) -> None:
    require_same_kind(a=a, b=b)
    if a.shape != b.shape:
        raise InputError(
            f"a has the shape {tuple(a.shape)}, but b has {tuple(b.shape)}",
            fix="to broadcast, expand them to one shape first, which copies nothing",
        )


def refuse_gradient(tensor: Any, name: str) -> None:
    torch = sys.modules["torch"]
    forward = torch.autograd.forward_ad
    if (tensor.requires_grad and torch.is_grad_enabled()) or (
        forward._current_level >= 0 and forward.unpack_dual(tensor).tangent is not None
    ):
        raise GradientError(
            f"{name} requires a gradient, which lanewise.ops cannot compute",
            fix=f"call it under torch.no_grad(), or pass {name}.detach()",
        )


def _dtype_name(dtype: Any, name: str) -> str:
    spelled = str(dtype).removeprefix("torch.")
    if spelled not in ELEMENT_BYTES:
        raise ArgumentError(
            f"{name} is {spelled}, not one of {', '.join(ELEMENT_BYTES)}", fix="convert it first"
        )
    return spelled


def _without_memory(tensor: Any, name: str) -> ArgumentError:
    return ArgumentError(
        f"{name} is a {type(tensor).__name__} of layout {tensor.layout} with no memory of its own",
        fix="pass a plain dense tensor, outside vmap and the other function transforms",
    )


@functools.cache
def _simulator(spelling: str) -> Device:
    return open_device(choose_device(spelling))
