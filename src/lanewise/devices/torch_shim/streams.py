"""Streams, events and graphs. Work runs when it is submitted, and events read a predicted clock."""

from __future__ import annotations

import contextlib
import itertools
import threading
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

from lanewise.devices.torch_shim import Clock, sides
from lanewise.devices.torch_shim.sides import GPU, thread


class Event:
    clock: ClassVar[Clock]
    device = GPU

    def __init__(self, *args: Any, enable_timing: bool = False, **options: Any):
        """It stands for `torch.Event` too, whose first argument is a device."""
        self._is_timed = bool(enable_timing) or (bool(args) and args[0] is True)
        self._at_us: float | None = None
        self._follows: set[object] = set()

    def record(self, stream: Stream | None = None) -> None:
        if thread.captured is not None:
            thread.captured.append(self.record)
        self._at_us = self.clock.read_us()
        self._follows = set((stream or current_stream()).follows)

    def elapsed_time(self, end_event: Event) -> float:
        """In milliseconds."""
        if not (self._is_timed and end_event._is_timed):
            raise ValueError("Both events must be created with argument 'enable_timing=True'.")
        if self._at_us is None or end_event._at_us is None:
            raise ValueError("Both events must be recorded before calculating elapsed time.")
        return (end_event._at_us - self._at_us) / 1e3

    def query(self) -> bool:
        return True

    def wait(self, stream: Stream | None = None) -> None:
        (stream or current_stream()).follow(self._follows)

    def synchronize(self) -> None:
        _DEFAULT.follow(self._follows)


class Stream:
    """`follows` is the side streams' work that this stream's next work would wait for on a GPU."""

    _numbers = itertools.count()
    device, device_index = GPU, 0

    def __init__(self, device: Any = None, priority: int = 0, **options: Any):
        self.priority = priority
        self.cuda_stream = self.stream_id = self.native_handle = next(self._numbers)
        self._replaced: list[Stream] = []
        self.follows: set[object] = set()

    def __enter__(self) -> Self:
        self._replaced.append(current_stream())
        set_stream(self)
        return self

    def __exit__(self, *_: object) -> None:
        set_stream(self._replaced.pop())

    def __repr__(self) -> str:
        return f"<torch.cuda.Stream device={GPU} cuda_stream={self.cuda_stream:#x}>"

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record(self)
        return event

    def query(self) -> bool:
        return True

    def is_capturing(self) -> bool:
        return is_current_stream_capturing()

    def follow(self, work: set[object]) -> None:
        self.follows = (self.follows | work) & unjoined
        if self is _DEFAULT:
            unjoined.difference_update(work)

    def synchronize(self) -> None:
        _DEFAULT.follow(self.follows)

    def wait_event(self, event: Event) -> None:
        event.wait(self)

    def wait_stream(self, stream: Stream) -> None:
        self.follow(stream.follows)


_DEFAULT = Stream()
_current = threading.local()
unjoined: set[object] = set()
"""Work that `mark_work` was told of, and that neither the default stream nor the host waits for."""


def mark_work() -> None:
    """Something was just submitted to the current stream."""
    if (stream := current_stream()) is not _DEFAULT:
        unjoined.add(work := object())
        stream.follows.add(work)


def synchronize(device: Any = None) -> None:
    unjoined.clear()


def default_stream(device: Any = None) -> Stream:
    return _DEFAULT


def current_stream(device: Any = None) -> Stream:
    return getattr(_current, "stream", _DEFAULT)


def set_stream(stream: Stream | None) -> None:
    _current.stream = stream or current_stream()


def stream(stream: Stream | None) -> contextlib.AbstractContextManager[object]:
    return stream or contextlib.nullcontext()


def is_current_stream_capturing() -> bool:
    return thread.captured is not None


class CUDAGraph:
    """The operators and launches of the capture, as calls to make again."""

    def __init__(self, keep_graph: bool = False):
        self._steps: list[Callable[[], object]] = []

    def capture_begin(self, *_: Any, **options: Any) -> None:
        thread.captured = self._steps = []

    def capture_end(self) -> None:
        thread.captured = None

    def replay(self) -> None:
        for step in self._steps:
            step()

    def reset(self) -> None:
        self._steps = []

    def pool(self) -> tuple[int, int]:
        return graph_pool_handle()


def graph_pool_handle() -> tuple[int, int]:
    return 0, 0


@contextlib.contextmanager
def graph(cuda_graph: CUDAGraph, *_: Any, **options: Any) -> Iterator[None]:
    with sides.setting("captured", None):
        cuda_graph.capture_begin()
        yield


def submit(launch: Callable[[], object]) -> None:
    """Launch now, or at each replay of the graph that is being captured."""
    if thread.captured is None:
        launch()
    else:
        thread.captured.append(launch)
