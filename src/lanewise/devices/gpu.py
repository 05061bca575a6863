"""A real GPU of either vendor, as a back end."""

from __future__ import annotations

import ctypes
import functools
import struct
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lanewise.devices.driver import (
    FAULTS,
    OUT_OF_MEMORY,
    Card,
    Driver,
    DriverError,
    Function,
    HopperShape,
)
from lanewise.devices.interface import Buffer
from lanewise.results.errors import KernelError, LanewiseError, OutOfMemoryError
from lanewise.results.findings import Finding
from lanewise.results.kernels import Dim3, LaunchShape, Parameter, Signature
from lanewise.targets import Target, load_target
from lanewise.targets.limits import refusal

if TYPE_CHECKING:
    from lanewise.compiler.units import Unit

ARGUMENT_ALIGNMENT = 16
# A vendor's chips all have the same limits on a launch's shape, but for their LDS.
_TYPICAL_CHIP = {"amd": "gfx1201", "nvidia": "h100"}


class GpuDevice:
    """Opening one and compiling for it make no context; the first launch does."""

    def __init__(self, driver: Driver, index: int):
        self.driver = driver
        self.index = index
        self.card = driver.card(index)
        self.name = f"gpu:{index}"
        # Never unloaded: a captured graph may launch a kernel long after its module is dropped.
        self._modules: dict[Path, Any] = {}

    def load(self, unit: Unit, instantiate: Sequence[str] = ()) -> Sequence[GpuKernel]:
        from lanewise.compiler.vendor.kernels import build_kernels

        code, signatures = build_kernels(unit, self.card.vendor, self.card.arch, instantiate)
        return [GpuKernel(self, code, signature) for signature in signatures]

    def function(self, code: Path, symbol: str) -> Function:
        if code not in self._modules:
            self._modules[code] = self.driver.load_module(code.read_bytes())
        return self.driver.function(self._modules[code], symbol)

    def explain(self, error: DriverError, kernel: str) -> LanewiseError:
        if error.code in FAULTS:
            return KernelError([fault(error.name, kernel)])
        if error.code == OUT_OF_MEMORY:
            return OutOfMemoryError(f"{self.name} has too little free memory to run {kernel}")
        return error


class _ArgumentBlock:
    """The driver takes each argument by its address, and copies it before the launch returns.

    So one block of memory serves every launch, and `pointers`, the address of their addresses, is
    worked out once.
    """

    def __init__(self, parameters: Sequence[Parameter]):
        slots = [each.size_bytes + -each.size_bytes % ARGUMENT_ALIGNMENT for each in parameters]
        self._fields = [
            f"Q{slot - 8}x" if each.kind == "pointer" else f"{slot}s"
            for each, slot in zip(parameters, slots, strict=True)
        ]
        self._values = ctypes.create_string_buffer(sum(slots) + ARGUMENT_ALIGNMENT)
        addresses = accumulate(slots, initial=ctypes.addressof(self._values))
        self._addresses = (ctypes.c_void_p * (len(slots) + 1))(*addresses)
        self.pointers = ctypes.addressof(self._addresses)
        self.fill = self.filler(len(slots))

    def filler(self, count: int) -> Callable[..., None]:
        """A function that writes the first `count` arguments."""
        layout = struct.Struct("=" + "".join(self._fields[:count]))
        return functools.partial(layout.pack_into, self._values, 0)


class GpuKernel:
    def __init__(self, device: GpuDevice, code: Path, signature: Signature):
        self.signature = signature
        self._device = device
        self._code = code
        self._function: Function | None = None
        self._latest_shape: LaunchShape | None = None
        self._largest_grids: dict[tuple[Dim3, int], Dim3] = {}
        self._arguments = _ArgumentBlock(signature.parameters)
        self._lock = threading.Lock()

    def launch(self, shape: LaunchShape, arguments: Sequence[Buffer | bytes], stream: int) -> None:
        values = [each.address if isinstance(each, Buffer) else each for each in arguments]
        self._send(shape, values, stream)

    def prepare(
        self, shape: LaunchShape, values: Sequence[bytes], current_stream: Callable[[], int]
    ) -> Callable[..., None]:
        """For a kernel that takes pointers, then `values`: a launch that takes their addresses.

        The first on each stream goes the long way, with all its checks, and so does any that the
        driver turns down. The others only write the addresses and repeat the driver's call.
        """
        arguments, lock = _ArgumentBlock(self.signature.parameters), self._lock
        fill_addresses = arguments.filler(len(self.signature.parameters) - len(values))
        repeats: dict[int, Callable[[], int]] = {}

        def launch(*addresses: int) -> None:
            stream = current_stream()
            if repeat := repeats.get(stream):
                with lock:
                    fill_addresses(*addresses)
                    if not repeat():
                        return
            self._send(shape, (*addresses, *values), stream)
            with lock:
                assert self._function
                arguments.fill(*addresses, *values)
                repeats[stream] = self._device.driver.repeater(
                    self._device.index, self._function, shape, arguments.pointers, stream
                )

        return launch

    def resident_clusters(self, shape: HopperShape) -> int:
        """How many run at once. A cluster must lie within one of the chip's unequal parts."""
        from lanewise.devices.cuda import CudaDriver

        driver = self._device.driver
        assert isinstance(driver, CudaDriver)
        with driver.using(self._device.index):
            function = self._device.function(self._code, self.signature.symbol)
            driver.allow_dynamic_lds(function, shape.dynamic_lds_bytes)
            return driver.resident_clusters(function, shape)

    def _send(self, shape: LaunchShape, values: Sequence[int | bytes], stream: int) -> None:
        driver = self._device.driver
        try:
            with self._lock, driver.using(self._device.index):
                if self._function is None:
                    self._function = self._device.function(self._code, self.signature.symbol)
                if shape is not self._latest_shape:
                    self._accept(self._function, shape)
                self._arguments.fill(*values)
                driver.launch(self._function, shape, self._arguments.pointers, stream)
        except DriverError as error:
            raise self._device.explain(error, self.signature.name) from None

    def _accept(self, function: Function, shape: LaunchShape) -> None:
        """The drivers' own refusals do not say why, and AMD's misses some."""
        # With the same blocks, a grid that fits inside an accepted one needs no second look.
        blocks = shape.block, shape.dynamic_lds_bytes
        (x, y, z), largest = shape.grid, self._largest_grids.get(blocks, (0, 0, 0))
        if not (0 < x <= largest[0] and 0 < y <= largest[1] and 0 < z <= largest[2]):
            card, name = self._device.card, self.signature.name
            if why := refused(card, name, shape, function.max_threads, function.static_lds_bytes):
                raise KernelError([why])
            if shape.dynamic_lds_bytes:
                self._device.driver.allow_dynamic_lds(function, shape.dynamic_lds_bytes)
            self._largest_grids[blocks] = max(x, largest[0]), max(y, largest[1]), max(z, largest[2])
        self._latest_shape = shape


def refused(
    card: Card,
    kernel: str,
    shape: LaunchShape,
    max_threads: int,
    static_lds_bytes: int,
    max_dynamic_lds_bytes: int | None = None,
) -> Finding | None:
    """Why the card refuses this launch. With no `max_dynamic_lds_bytes`, all LDS is allowed."""
    allowed_bytes = card.max_lds_bytes if max_dynamic_lds_bytes is None else max_dynamic_lds_bytes
    if objection := refusal(
        _limits_of(card),
        shape,
        static_lds_bytes,
        kernel=kernel,
        max_dynamic_lds_bytes=allowed_bytes,
    ):
        return objection[1]
    if shape.threads_per_block > max_threads:
        return Finding(
            "invalid-launch",
            "error",
            f"{card.product} refuses to launch {kernel}: the block has {shape.threads_per_block:,} "
            f"threads, and its __launch_bounds__ or its registers allow {max_threads:,}",
            fix=f"launch smaller blocks, or set __launch_bounds__({shape.threads_per_block})",
            kernel=kernel,
        )
    return None


@functools.cache
def _limits_of(card: Card) -> Target:
    typical = load_target(_TYPICAL_CHIP[card.vendor])
    limits = replace(typical.limits, lds_opt_in_bytes=card.max_lds_bytes)
    return replace(typical, name=card.product, limits=limits)


def fault(error_name: str, kernel: str | None) -> Finding:
    """A GPU tells of a fault late, so `kernel` is only the last that could have caused it."""
    culprit = f"{kernel} or a kernel before it" if kernel else "a kernel"
    return Finding(
        "gpu-fault",
        "error",
        f"the GPU stopped {culprit} with {error_name}",
        fix='run it on the device "sim", which names the line',
        kernel=kernel,
    )
