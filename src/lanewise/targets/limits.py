"""The launches that a chip's runtime refuses, and the error code that it gives for each."""

from __future__ import annotations

from collections.abc import Iterator

from lanewise.results.findings import Finding, Location
from lanewise.results.kernels import Dim3, LaunchShape
from lanewise.targets.occupancy import resident_blocks
from lanewise.targets.target import Target

# AMD's dispatch packet holds the grid in threads, in 32 bits for each dimension.
AMD_THREADS_PER_DIMENSION = 2**32 - 1

Objection = tuple[str, str, str]  # the error's name, the reason, the fix


def refusal(
    target: Target,
    shape: LaunchShape,
    static_lds_bytes: int = 0,
    max_threads: int = 1024,
    *,
    kernel: str | None = None,
    where: Location | None = None,
    max_dynamic_lds_bytes: int | None = None,
    cooperative: bool = False,
) -> tuple[str, Finding] | None:
    """The error's HIP name and a finding, or None if the chip accepts the launch.

    `max_dynamic_lds_bytes` is what the kernel has opted in to, if it has.
    """

    def objections() -> Iterator[Objection]:
        yield from _block(target, shape)
        yield from _grid(target, shape)
        yield from _lds(target, shape, static_lds_bytes, max_dynamic_lds_bytes)
        yield from _launch_bounds(target, shape, max_threads)
        if cooperative:
            yield from _residency(target, shape, static_lds_bytes)

    for error, reason, fix in objections():
        return error, Finding(
            kind="invalid-launch",
            severity="error",
            message=f"{target.name} refuses to launch {kernel or 'the kernel'}: {reason}",
            fix=fix,
            kernel=kernel,
        ).at(where)
    return None


def _bad_shape(target: Target) -> str:
    """CUDA 13 gives "invalid argument" where older versions gave "invalid configuration"."""
    return "hipErrorInvalidConfiguration" if target.vendor == "amd" else "hipErrorInvalidValue"


def _spelled(size: Dim3) -> str:
    return "({}, {}, {})".format(*size)


def _block(target: Target, shape: LaunchShape) -> Iterator[Objection]:
    error, limits = _bad_shape(target), target.limits
    if min(shape.block) < 1:
        yield error, f"the block {_spelled(shape.block)} is empty", "make each dimension at least 1"
    if shape.threads_per_block > limits.threads_per_block:
        swapped = 0 < shape.blocks <= limits.threads_per_block
        yield (
            error,
            f"the block {_spelled(shape.block)} has {shape.threads_per_block:,} threads, "
            f"and the limit is {limits.threads_per_block:,}",
            "use more blocks of fewer threads"
            + ("; note that the grid comes first, then the block" if swapped else ""),
        )
    for axis, size, most in zip("xyz", shape.block, limits.block, strict=True):
        if size > most:
            reason = f"the block's {axis} is {size:,}, and the limit is {most:,}"
            yield error, reason, "put the long side of the block in x"


def _grid(target: Target, shape: LaunchShape) -> Iterator[Objection]:
    error = _bad_shape(target)
    if min(shape.grid) < 1:
        yield (
            error,
            f"the grid {_spelled(shape.grid)} is empty",
            "round the count of blocks up, (n + block - 1) / block, and skip the launch if n is 0",
        )
    for axis, size, threads, most in zip(
        "xyz", shape.grid, shape.block, target.limits.grid, strict=True
    ):
        # AMD's runtime reports limits on the count of blocks, but enforces only this one.
        if target.vendor == "amd":
            most = AMD_THREADS_PER_DIMENSION // threads
        if size > most:
            yield (
                error,
                f"the grid's {axis} is {size:,} blocks, and the limit is {most:,}",
                "launch fewer blocks, and let each loop over its share",
            )


def _lds(
    target: Target, shape: LaunchShape, static_bytes: int, opted_in_bytes: int | None
) -> Iterator[Objection]:
    limits, dynamic_bytes = target.limits, shape.dynamic_lds_bytes
    total_bytes = static_bytes + dynamic_bytes
    asked = (
        f"a block needs {total_bytes:,} bytes of shared memory "
        f"({static_bytes:,} static, {dynamic_bytes:,} dynamic)"
    )
    if total_bytes > limits.lds_opt_in_bytes:
        reason = f"{asked}, and the limit is {limits.lds_opt_in_bytes:,}"
        yield "hipErrorInvalidValue", reason, "use smaller tiles"
    if target.vendor == "nvidia":
        allowed = limits.lds_bytes if opted_in_bytes is None else static_bytes + opted_in_bytes
        if total_bytes > allowed:
            yield (
                "hipErrorInvalidValue",
                f"{asked}, and this kernel is allowed {allowed:,}",
                "opt in to more dynamic shared memory: hipFuncSetAttribute(kernel, "
                "hipFuncAttributeMaxDynamicSharedMemorySize, bytes)",
            )


def _launch_bounds(target: Target, shape: LaunchShape, max_threads: int) -> Iterator[Objection]:
    if shape.threads_per_block > max_threads:
        yield (
            "hipErrorLaunchFailure" if target.vendor == "amd" else "hipErrorInvalidValue",
            f"the block has {shape.threads_per_block:,} threads, "
            f"and its __launch_bounds__ allow {max_threads:,}",
            "launch smaller blocks, or raise the bound",
        )


def _residency(target: Target, shape: LaunchShape, static_lds_bytes: int) -> Iterator[Objection]:
    lds_bytes = static_lds_bytes + shape.dynamic_lds_bytes
    most = resident_blocks(target, shape.threads_per_block, lds_bytes) * target.multiprocessor.count
    if shape.blocks > most:
        yield (
            "hipErrorCooperativeLaunchTooLarge",
            f"a cooperative grid must be resident all at once, but it has {shape.blocks:,} blocks "
            f"and {most:,} fit",
            "size the grid as hipOccupancyMaxActiveBlocksPerMultiprocessor x multiProcessorCount",
        )
