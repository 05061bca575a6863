"""Zeros in GPU memory for kernels whose blocks signal to each other, and leave zeros behind."""

from __future__ import annotations

import sys
from contextvars import ContextVar
from typing import Any

from lanewise.operators.operands import zero_floats

SCRATCH_FLOATS = 4096  # one for each block of sum's largest grid
PER_THREAD_STREAM = 2  # in CUDA and HIP alike, one handle that means another stream in each thread

MAY_KEEP: ContextVar[bool] = ContextVar("may_keep", default=True)
"""Even before it captures, torch.compile's CUDA graphs let no allocation outlive the call."""

_scratch_of_stream: dict[tuple[int, int], Any] = {}


def stream_scratch(beside: Any) -> Any:
    """Zeros on that tensor's GPU that no other kernel uses at the same time.

    Launches on one stream take turns, so a stream keeps its array and saves clearing one. A graph
    may be replayed on any stream, so it gets its own.
    """
    gpu = beside.get_device()
    stream = sys.modules["torch"]._C._cuda_getCurrentRawStream(gpu)
    if stream == PER_THREAD_STREAM or (stream and _is_capturing(gpu)):
        return zero_floats(beside, SCRATCH_FLOATS)
    if (scratch := _scratch_of_stream.get((gpu, stream))) is None:
        scratch = zero_floats(beside, SCRATCH_FLOATS)
        if MAY_KEEP.get():
            scratch = _scratch_of_stream.setdefault((gpu, stream), scratch)
    return scratch


def _is_capturing(gpu: int) -> bool:
    cuda = sys.modules["torch"].cuda
    if cuda.current_device() == gpu:
        return bool(cuda.is_current_stream_capturing())
    with cuda.device(gpu):
        return bool(cuda.is_current_stream_capturing())
