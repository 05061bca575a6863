"""Zeros in GPU memory for kernels whose blocks signal to each other, and leave zeros behind."""

from __future__ import annotations

import sys
from contextvars import ContextVar
from typing import Any

from lanewise.operators.hip import HOST

SCRATCH_FLOATS = 4096  # one for each block of sum's largest grid
PER_THREAD_STREAM = 2  # in CUDA and HIP alike, one handle that means another stream in each thread

MAY_KEEP: ContextVar[bool] = ContextVar("may_keep", default=True)
"""Even before it captures, torch.compile's CUDA graphs let no allocation outlive the call."""

_scratch_of_stream: dict[tuple[int, int], Any] = {}


def zero_scratch(gpu: int) -> Any:
    """Zeros that no other kernel uses at the same time.

    Launches on one stream take turns, so a stream keeps its array and saves clearing one. A graph
    may be replayed on any stream, so it gets its own.
    """
    if gpu == HOST:
        import numpy

        return numpy.zeros(SCRATCH_FLOATS, "float32")
    stream = sys.modules["torch"]._C._cuda_getCurrentRawStream(gpu)
    if stream == PER_THREAD_STREAM or (stream and _is_capturing(gpu)):
        return _zeros(gpu)
    if (scratch := _scratch_of_stream.get((gpu, stream))) is None:
        scratch = _zeros(gpu)
        if MAY_KEEP.get():
            scratch = _scratch_of_stream.setdefault((gpu, stream), scratch)
    return scratch


def _zeros(gpu: int) -> Any:
    torch = sys.modules["torch"]
    return torch.zeros(SCRATCH_FLOATS, dtype=torch.float32, device=gpu)


def _is_capturing(gpu: int) -> bool:
    cuda = sys.modules["torch"].cuda
    if cuda.current_device() == gpu:
        return bool(cuda.is_current_stream_capturing())
    with cuda.device(gpu):
        return bool(cuda.is_current_stream_capturing())
