"""Memory that lasts for one call, in which its launches hand their results to each other."""

from __future__ import annotations

import sys

from lanewise.operators.hip import HOST, Launch


def with_workspace(gpu: int, size_bytes: int, launch: Launch) -> Launch:
    """`launch` gets the address of so many aligned, unwritten bytes, before its other addresses.

    On a GPU they come from torch's allocator, which makes them safe on any stream and in a graph.
    They are not wrapped in a tensor, which would cost the host half as much as a launch.
    """
    if gpu == HOST:
        import numpy

        def on_host(*addresses: int) -> None:
            memory = numpy.empty(size_bytes, "uint8")
            launch(memory.ctypes.data, *addresses)

        return on_host

    torch = sys.modules["torch"]
    allocate = torch._C._cuda_cudaCachingAllocator_raw_alloc
    free = torch._C._cuda_cudaCachingAllocator_raw_delete
    current_gpu, stream_of = torch._C._cuda_getDevice, torch._C._cuda_getCurrentRawStream

    def on_gpu(*addresses: int) -> None:
        if current_gpu() != gpu:
            with torch.cuda.device(gpu):
                return on_gpu(*addresses)
        workspace = allocate(size_bytes, stream_of(gpu))
        try:
            launch(workspace, *addresses)
        finally:
            free(workspace)

    return on_gpu
