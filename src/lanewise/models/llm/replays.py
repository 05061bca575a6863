"""Work that the host queues once, and that the GPU then repeats."""

from __future__ import annotations

import contextlib
import gc
import threading
from collections.abc import Callable, Hashable, Iterator

import torch

CAPTURING = threading.Lock()
"""During a capture, torch lets no other thread draw random numbers on that GPU."""


class Replays:
    """Graphs that share their memory, so the work must leave its results in tensors made before."""

    def __init__(self, on_gpu: bool):
        self._pool = torch.cuda.graph_pool_handle() if on_gpu else None
        self._graphs: dict[Hashable, torch.cuda.CUDAGraph] = {}

    def run(self, key: Hashable, work: Callable[[], None]) -> None:
        """The first time, `work` runs as it is, which compiles what it needs, and is captured."""
        if graph := self._graphs.get(key):
            graph.replay()
            return
        work()
        if self._pool is None:
            return
        graph = torch.cuda.CUDAGraph()
        # torch.cuda.graph would also wait for the GPU, and empty the allocator's cache.
        with CAPTURING, _no_collection(), torch.cuda.stream(torch.cuda.Stream()):  # type: ignore[no-untyped-call]
            graph.capture_begin(self._pool, capture_error_mode="thread_local")
            try:
                work()
            finally:
                graph.capture_end()
        self._graphs[key] = graph


@contextlib.contextmanager
def _no_collection() -> Iterator[None]:
    """To free an old graph would spoil the capture of a new one."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
