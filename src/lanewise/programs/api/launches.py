"""Launching kernels, and answering what a launch would need."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Sequence

from lanewise.analysis.builds import Builds
from lanewise.programs.api import native
from lanewise.programs.api.codes import ApiError, Code
from lanewise.programs.api.dispatch import operation
from lanewise.programs.api.native import Address, IntOut, Signed, WordOut
from lanewise.programs.api.runtime import Runtime
from lanewise.programs.api.state import Function, Stream, Work, WorkKind
from lanewise.programs.messages import LaunchBegan, LaunchEnded
from lanewise.results.errors import UnsupportedError
from lanewise.results.kernels import Dim3, LaunchShape, Parameter
from lanewise.results.resources import Resources
from lanewise.simulator.machine import Kernel
from lanewise.targets.limits import refusal
from lanewise.targets.occupancy import resident_blocks

FAULTS = {
    "illegal-address": Code.IllegalAddress,
    "assert": Code.Assert,
    "trap": Code.LaunchFailure,
    "deadlock": Code.LaunchTimeOut,
}
# hipFuncAttribute
MAX_DYNAMIC_LDS, CARVEOUT = 8, 9
# The keys of hipModuleLaunchKernel's list of extras.
BUFFER_POINTER, BUFFER_SIZE = 1, 2
# Only ptxas knows an NVIDIA kernel's registers. This many are the most that never limit occupancy.
ASSUMED_REGISTERS = 32


def _look_up(runtime: Runtime, handle: int) -> tuple[Function, Kernel]:
    function = runtime.functions.get(handle)
    if function is None:
        raise ApiError(Code.InvalidDeviceFunction, "it is not given a __global__ function")
    kernel = runtime.load(function.code).kernels.get(function.symbol)
    if kernel is None:
        raise UnsupportedError(
            f"the kernel {function.symbol} was compiled for the host, but not for the device",
            fix="keep kernels and launches outside #if __HIP_DEVICE_COMPILE__ or __CUDA_ARCH__",
        )
    return function, kernel


@operation
def launch(
    runtime: Runtime,
    handle: int,
    grid: Address,
    block: Address,
    pointers: int,
    extras: int,
    lds_bytes: int,
    stream: Stream,
    cooperative: bool,
) -> None:
    function, kernel = _look_up(runtime, handle)
    shape = LaunchShape(_read_dim3(grid), _read_dim3(block), lds_bytes)
    if refused := refusal(
        runtime.target,
        shape,
        kernel.static_lds_bytes,
        kernel.max_threads,
        kernel=kernel.signature.name,
        where=kernel.where,
        max_dynamic_lds_bytes=function.max_dynamic_lds_bytes,
        cooperative=cooperative,
    ):
        error, finding = refused
        raise ApiError(Code[error.removeprefix("hipError")], finding)

    parameters = kernel.signature.parameters
    if extras and not pointers:
        addresses = _packed_addresses(extras, parameters)
    else:
        addresses = native.read_words(pointers, len(parameters))
    arguments = [
        ctypes.string_at(native.not_null(address), parameter.size_bytes)
        for address, parameter in zip(addresses, parameters, strict=True)
    ]
    run = functools.partial(
        _simulate, runtime, runtime.builds(function.code), kernel, shape, arguments, cooperative
    )
    runtime.submit(stream, Work(WorkKind.KERNEL, run))


def _read_dim3(address: int) -> Dim3:
    x, y, z = (ctypes.c_uint * 3).from_address(address)
    return x, y, z


def _packed_addresses(extras: int, parameters: Sequence[Parameter]) -> list[int]:
    pointer_key, buffer, size_key, size_address = native.read_words(extras, 4)
    if (pointer_key, size_key) != (BUFFER_POINTER, BUFFER_SIZE):
        raise ApiError(Code.InvalidValue, "the extras must give the buffer, then its size")
    addresses, offset = [], 0
    for parameter in parameters:
        offset += -offset % _alignment(parameter)
        addresses.append(buffer + offset)
        offset += parameter.size_bytes
    # Programs pass the address of an int as well as of a size_t.
    given_bytes = ctypes.c_uint.from_address(native.not_null(size_address)).value
    if given_bytes < offset:
        why = f"the kernel's parameters take {offset} bytes, and the buffer has {given_bytes}"
        raise ApiError(Code.InvalidValue, why, fix="align each argument to its own size")
    return addresses


def _alignment(parameter: Parameter) -> int:
    if parameter.kind == "struct":
        raise UnsupportedError(
            "the simulator does not unpack a struct from a buffer of kernel arguments",
            fix="pass an array of pointers to the arguments, as kernelParams",
        )
    return parameter.size_bytes


def _simulate(
    runtime: Runtime,
    builds: Builds,
    kernel: Kernel,
    shape: LaunchShape,
    arguments: list[bytes],
    cooperative: bool,
) -> None:
    signature = kernel.signature
    runtime.launch_count += 1
    native.flush_output()  # in case this kernel never ends
    runtime.send(LaunchBegan(signature.name, kernel.where))
    show = functools.partial(runtime.progress.show, signature.name, runtime.launch_count)
    show(0, shape.blocks)
    inspected = runtime.inspector.launch(builds, kernel, shape, arguments, cooperative, show)
    outcome = inspected.launch
    runtime.progress.erase()

    runtime.printed += [outcome.printed] if outcome.printed else []
    runtime.fault = FAULTS[outcome.fault] if outcome.fault else None
    runtime.send(LaunchEnded(inspected.record, outcome.findings))


def _resources(runtime: Runtime, function: Function) -> Resources:
    return runtime.builds(function.code).resources.get(function.symbol, Resources())


@operation
def describe_kernel(
    runtime: Runtime,
    handle: int,
    lds_bytes: WordOut,
    scratch_bytes: WordOut,
    max_threads: IntOut,
    registers: IntOut,
    version: IntOut,
    max_dynamic_lds_bytes: IntOut,
    carveout_percent: IntOut,
) -> None:
    function, kernel = _look_up(runtime, handle)
    resources, target = _resources(runtime, function), runtime.target
    lds_bytes.set(kernel.static_lds_bytes)
    scratch_bytes.set(resources.scratch_bytes or 0)
    max_threads.set(kernel.max_threads)
    registers.set(resources.vgprs or ASSUMED_REGISTERS)
    version.set(target.version[0] * 10 + target.version[1])
    chosen, rest = function.max_dynamic_lds_bytes, target.limits.lds_bytes - kernel.static_lds_bytes
    max_dynamic_lds_bytes.set(rest if chosen is None else chosen)
    carveout_percent.set(function.carveout_percent)


@operation
def set_kernel_attribute(runtime: Runtime, handle: int, attribute: int, value: Signed) -> None:
    function, kernel = _look_up(runtime, handle)
    if attribute == MAX_DYNAMIC_LDS:
        most = runtime.target.limits.lds_opt_in_bytes - kernel.static_lds_bytes
        if not 0 <= value <= most:
            why = f"the kernel has room for {most:,} bytes of dynamic shared memory, not {value:,}"
            raise ApiError(Code.InvalidValue, why)
        function.max_dynamic_lds_bytes = value
    elif attribute == CARVEOUT and -1 <= value <= 100:
        function.carveout_percent = value
    else:
        raise ApiError(Code.InvalidValue, f"attribute {attribute} cannot be set to {value}")


@operation
def count_resident_blocks(
    runtime: Runtime, blocks: IntOut, handle: int, threads: Signed, dynamic_lds_bytes: int
) -> None:
    function, kernel = _look_up(runtime, handle)
    if threads <= 0:
        raise ApiError(Code.InvalidValue, f"a block cannot have {threads} threads")
    resources = _resources(runtime, function)
    lds_bytes = kernel.static_lds_bytes + dynamic_lds_bytes
    vgprs, sgprs = resources.vgprs or ASSUMED_REGISTERS, resources.sgprs or 0
    fit = resident_blocks(runtime.target, threads, lds_bytes, vgprs, sgprs)
    blocks.set(fit if threads <= kernel.max_threads else 0)
