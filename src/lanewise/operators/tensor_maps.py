"""Describes a tensor to Hopper's copy engine: the `TensorMap` of include/hopper/tma.h."""

from __future__ import annotations

import ctypes
import functools
import threading
from collections.abc import Callable, Sequence

from lanewise.devices.driver import DriverError
from lanewise.devices.gpu import GpuDevice
from lanewise.devices.interface import Device

BOX_WIDTH = 64
BOX_ROW_BYTES = 128
MAX_STRIDE = 1 << 39  # in elements
NO_MAP = bytes(128)

_RANK = 4
_ELEMENT_BYTES = 2
_MAP_BYTES, _MAP_ALIGNMENT = len(NO_MAP), 64
_UINT16, _NOT_INTERLEAVED, _SWIZZLE_128_BYTES, _FILL_WITH_ZEROS = 1, 0, 3, 0
_FETCH_128_BYTES, _FETCH_256_BYTES = 2, 3
_KEPT_ADDRESSES = 256  # a model's layers share their shapes, and so their plans


def boxes_across(width: int) -> int:
    return -(-width // BOX_WIDTH)


def tensor_map(
    device: Device,
    sizes: Sequence[int],
    strides: Sequence[int],
    box: Sequence[int],
    fetches_ahead: bool = True,
) -> Callable[[int], bytes]:
    """From a tensor's address to the kernel's argument. Its elements have 16 bits.

    `sizes` and `box` start with the dimension of stride 1, which `strides` leaves out. Whatever is
    not given has a size of 1. A box's rows take BOX_ROW_BYTES of LDS even if they are narrower.
    With `fetches_ahead`, a row that misses L2 brings in its neighbour too.
    """
    assert isinstance(device, GpuDevice)
    memory = ctypes.create_string_buffer(_MAP_BYTES + _MAP_ALIGNMENT)
    encoded = (ctypes.c_char * _MAP_BYTES).from_buffer(
        memory, -ctypes.addressof(memory) % _MAP_ALIGNMENT
    )
    layout = (
        (ctypes.c_uint64 * _RANK)(*_padded(sizes)),
        (ctypes.c_uint64 * _RANK)(*(stride * _ELEMENT_BYTES for stride in strides)),
        (ctypes.c_uint32 * _RANK)(*_padded(box)),
        (ctypes.c_uint32 * _RANK)(*_padded([])),
        _NOT_INTERLEAVED,
        _SWIZZLE_128_BYTES,
        _FETCH_256_BYTES if fetches_ahead else _FETCH_128_BYTES,
        _FILL_WITH_ZEROS,
    )
    encode, lock = _encoder(), threading.Lock()

    @functools.lru_cache(_KEPT_ADDRESSES)
    def at(address: int) -> bytes:
        arguments = encoded, _UINT16, _RANK, ctypes.c_void_p(address), *layout
        with lock:
            if encode(*arguments):  # this thread may have no context yet
                with device.driver.using(device.index):
                    if code := encode(*arguments):
                        raise DriverError("cuTensorMapEncodeTiled", code, f"error {code}")
            return encoded.raw

    return at


def _padded(sizes: Sequence[int]) -> list[int]:
    return [*sizes, *[1] * (_RANK - len(sizes))]


@functools.cache
def _encoder() -> Callable[..., int]:
    return ctypes.CDLL("libcuda.so.1").cuTensorMapEncodeTiled
