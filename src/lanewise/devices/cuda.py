"""NVIDIA's driver, through cuda-bindings, in the primary context that torch uses too."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, ClassVar

from cuda.bindings import driver as cu

from lanewise.devices.driver import Card, DriverError, Function, HopperShape
from lanewise.results.errors import UnsupportedError
from lanewise.results.kernels import LaunchShape

_ALREADY_CURRENT = nullcontext()


class _LaunchAttribute(ctypes.Structure):
    """CUlaunchAttribute."""

    _fields_: ClassVar = [("id", ctypes.c_uint64), ("value", ctypes.c_uint * 16)]


class _LaunchConfig(ctypes.Structure):
    """CUlaunchConfig."""

    _fields_: ClassVar = [
        ("sizes", ctypes.c_uint * 7),
        ("hStream", ctypes.c_void_p),
        ("attrs", ctypes.POINTER(_LaunchAttribute)),
        ("numAttrs", ctypes.c_uint),
    ]


def _config(shape: LaunchShape, stream: int) -> _LaunchConfig:
    names = cu.CUlaunchAttributeID
    wanted: list[tuple[int, tuple[int, ...]]] = []
    if isinstance(shape, HopperShape) and shape.cluster != (1, 1, 1):
        wanted.append((names.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, shape.cluster))
    if isinstance(shape, HopperShape) and shape.starts_early:
        wanted.append((names.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, (1,)))
    sizes = *shape.grid, *shape.block, shape.dynamic_lds_bytes
    attributes = (_LaunchAttribute * len(wanted))(*(_LaunchAttribute(*each) for each in wanted))
    return _LaunchConfig(sizes, stream, attributes, len(wanted))


def _check(name: str, status: int) -> None:
    if status:
        raise DriverError(name, status, cu.CUresult(status).name)


def _call(name: str, *arguments: object) -> Any:
    status, *values = getattr(cu, name)(*arguments)
    _check(name, int(status))
    return values[0] if values else None


class CudaDriver:
    def __init__(self) -> None:
        try:
            _call("cuInit", 0)
            self.count: int = _call("cuDeviceGetCount")
        except (DriverError, RuntimeError) as error:  # RuntimeError: there is no libcuda
            raise UnsupportedError(
                f"NVIDIA's driver finds no working GPU: {error}",
                fix="see that nvidia-smi lists one, and that CUDA_VISIBLE_DEVICES does not hide it",
            ) from error
        self._contexts: dict[int, int] = {}
        self._library = ctypes.CDLL("libcuda.so.1")

    def card(self, index: int) -> Card:
        device = _call("cuDeviceGet", index)

        def attribute(name: str) -> int:
            which = getattr(cu.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
            return int(_call("cuDeviceGetAttribute", which, device))

        product = _call("cuDeviceGetName", 256, device).partition(b"\0")[0].decode()
        arch = f"sm_{attribute('COMPUTE_CAPABILITY_MAJOR')}{attribute('COMPUTE_CAPABILITY_MINOR')}"
        return Card("nvidia", product, arch, attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"))

    def using(self, index: int) -> AbstractContextManager[object]:
        if int(cu.cuCtxGetCurrent()[1]) == self._contexts.get(index):
            return _ALREADY_CURRENT
        return self._pushed(index)

    @contextmanager
    def _pushed(self, index: int) -> Iterator[None]:
        if index not in self._contexts:
            device = _call("cuDeviceGet", index)
            self._contexts[index] = int(_call("cuDevicePrimaryCtxRetain", device))
        _call("cuCtxPushCurrent", cu.CUcontext(self._contexts[index]))
        try:
            yield
        finally:
            cu.cuCtxPopCurrent()

    def load_module(self, code: bytes) -> Any:
        return _call("cuModuleLoadData", code)

    def function(self, module: Any, symbol: str) -> Function:
        handle = _call("cuModuleGetFunction", module, symbol.encode())
        names = cu.CUfunction_attribute
        return Function(
            handle,
            _call("cuFuncGetAttribute", names.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, handle),
            _call("cuFuncGetAttribute", names.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, handle),
        )

    def allow_dynamic_lds(self, function: Function, size_bytes: int) -> None:
        which = cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        if size_bytes > _call("cuFuncGetAttribute", which, function.handle):
            _call("cuFuncSetAttribute", function.handle, which, size_bytes)

    def launch(self, function: Function, shape: LaunchShape, pointers: int, stream: int) -> None:
        if isinstance(shape, HopperShape):
            return _check("cuLaunchKernelEx", self.repeater(0, function, shape, pointers, stream)())
        (status,) = cu.cuLaunchKernel(
            function.handle, *shape.grid, *shape.block, shape.dynamic_lds_bytes, stream, pointers, 0
        )
        _check("cuLaunchKernel", int(status))

    def resident_clusters(self, function: Function, shape: HopperShape) -> int:
        count, handle = ctypes.c_int(), ctypes.c_void_p(int(function.handle))
        ask = self._library.cuOccupancyMaxActiveClusters
        _check(ask.__name__, ask(ctypes.byref(count), handle, ctypes.byref(_config(shape, 0))))
        return count.value

    def repeater(
        self, index: int, function: Function, shape: LaunchShape, pointers: int, stream: int
    ) -> Callable[[], int]:
        # The bindings would convert all the arguments again each time. The current context needs
        # no check, because the driver refuses a function that belongs to another.
        config = _config(shape, stream)
        handle, arguments = ctypes.c_void_p(int(function.handle)), ctypes.c_void_p(pointers)
        launch = self._library.cuLaunchKernelEx
        return functools.partial(launch, ctypes.byref(config), handle, arguments, None)

    def synchronize(self) -> None:
        _call("cuCtxSynchronize")

    def allocate(self, size_bytes: int) -> int:
        return int(_call("cuMemAlloc", size_bytes))

    def free(self, address: int) -> None:
        _call("cuMemFree", address)

    def upload(self, address: int, host_address: int, size_bytes: int) -> None:
        _call("cuMemcpyHtoD", address, host_address, size_bytes)

    def download(self, host_address: int, address: int, size_bytes: int) -> None:
        _call("cuMemcpyDtoH", host_address, address, size_bytes)
