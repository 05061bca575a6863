"""A file of HIP kernels that says, in its own constants, how it is to be launched."""

from __future__ import annotations

import ctypes
import functools
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from lanewise.compiler.options import Options
from lanewise.compiler.units import Unit, load_unit
from lanewise.devices.gpu import GpuKernel
from lanewise.devices.interface import Buffer, Device, LoadedKernel
from lanewise.operators.walks import Walk
from lanewise.results.kernels import LaunchShape

INCLUDE = Path(__file__).parent / "include"
PACK_BYTES = 16
HOST = -1  # in place of a GPU's index, as in torch

# As include/elements.h spells them.
ELEMENT_TYPES = {"float32": "float", "float16": "__half", "bfloat16": "BFloat16"}
ELEMENT_BYTES = {"float32": 4, "float16": 2, "bfloat16": 2}

Launch = Callable[..., None]
"""A launch that lacks only the addresses of its arrays."""


class Extent(NamedTuple):
    """The memory that a kernel may touch through a pointer, from `below_bytes` under an address."""

    size_bytes: int
    writable: bool = False
    below_bytes: int = 0

    @classmethod
    def of_walk(cls, walk: Walk, dtype: str) -> Extent:
        return cls(walk.span * ELEMENT_BYTES[dtype], below_bytes=walk.start * ELEMENT_BYTES[dtype])


def prepare(
    kernel: LoadedKernel,
    shape: LaunchShape,
    gpu: int,
    extents: Sequence[Extent],
    values: Sequence[bytes],
) -> Launch:
    """For a kernel that takes its pointers, and then `values`."""
    if isinstance(kernel, GpuKernel):  # it checks no bounds, and torch's strides never go down
        stream_of = sys.modules["torch"]._C._cuda_getCurrentRawStream
        return kernel.prepare(shape, values, functools.partial(stream_of, gpu))

    def simulate(*addresses: int) -> None:
        buffers = [
            Buffer(address - extent.below_bytes, extent.size_bytes, False, extent.writable)
            for address, extent in zip(addresses, extents, strict=True)
        ]
        kernel.launch(shape, [*buffers, *values], 0)

    return simulate


class HipFile:
    """Nothing is read or compiled until it is needed, and then only once."""

    def __init__(self, path: Path):
        self.path = path
        self._instances: dict[tuple[object, ...], dict[str, LoadedKernel]] = {}

    @functools.cached_property
    def unit(self) -> Unit:
        return load_unit(self.path, Options(include_dirs=(str(INCLUDE),)))

    @functools.cached_property
    def constants(self) -> dict[str, int]:
        """From the lines of the form `constexpr int NAME = 123;`."""
        found = re.findall(r"^constexpr int (\w+) = (\d+);", self.unit.text, re.MULTILINE)
        return {name: int(value) for name, value in found}

    @functools.cached_property
    def kernel_names(self) -> list[str]:
        head = r"__global__\s+void\s+(?:__\w+__\(.*?\)\s+)*(\w+)\("
        return re.findall(head, self.unit.text)

    def kernels(self, device: Device, dtype: str, *more: int) -> dict[str, LoadedKernel]:
        """By name, the instance `name<element type, more...>` of each kernel in the file."""
        key = (device, dtype, more)
        if key not in self._instances:
            names = self.kernel_names
            loaded = device.load(self.unit, [instance(name, dtype, *more) for name in names])
            self._instances[key] = dict(zip(names, loaded, strict=True))
        return self._instances[key]

    def kernel(self, device: Device, name: str, dtype: str, *more: int) -> LoadedKernel:
        """One instance, where the kernels differ in their templates or are not all wanted."""
        key = (device, dtype, more, name)
        if key not in self._instances:
            self._instances[key] = {name: device.load(self.unit, [instance(name, dtype, *more)])[0]}
        return self._instances[key][name]

    def shape_for(self, n: int, dtype: str) -> LaunchShape:
        """Blocks of THREADS that cover n elements, though no more of them than MAX_BLOCKS.

        A thread takes PACKS_PER_THREAD packs, or ELEMENTS_PER_THREAD elements, or else one.
        """
        constants = self.constants
        packed = constants.get("PACKS_PER_THREAD", 0) * PACK_BYTES // ELEMENT_BYTES[dtype]
        per_block = constants["THREADS"] * (packed or constants.get("ELEMENTS_PER_THREAD", 1))
        blocks = max(1, -(-n // per_block))
        blocks = min(blocks, constants.get("MAX_BLOCKS", blocks))
        return LaunchShape((blocks, 1, 1), (constants["THREADS"], 1, 1))


def instance(name: str, dtype: str, *more: int) -> str:
    return f"{name}<{', '.join([ELEMENT_TYPES[dtype], *(str(each).lower() for each in more)])}>"


def index_bytes(value: int) -> bytes:
    """As an argument of the type `Index`."""
    return value.to_bytes(8, "little", signed=True)


def int_bytes(value: int) -> bytes:
    return value.to_bytes(4, "little", signed=True)


def float_bytes(value: float) -> bytes:
    """Rounded as C would, so that what is too large becomes an infinity."""
    return bytes(ctypes.c_float(value))
