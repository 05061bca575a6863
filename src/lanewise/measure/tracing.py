"""Device time from the vendor's tracer, for work that events cannot time.

That is work which waits for the GPU, or which leaves some of itself on another stream. PyTorch's
profiler drives the tracer: CUPTI on NVIDIA, and roctracer on AMD.
"""

from __future__ import annotations

import functools
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from lanewise.measure.clocks import SHORTEST_US, Caches, spin
from lanewise.measure.timer import Clock, Reading, Work
from lanewise.results.errors import UnsupportedError
from lanewise.results.timings import Method

MARK = "spin_kernel"  # what `spin` launches
_RUNTIME_CALL = re.compile(r"(cuda|cu|hip)[A-Z]")
_WAITS = re.compile(r"Synchronize|WaitEvent|Free$|Memcpy$|MemcpyWithStream")


class Activity(NamedTuple):
    """A kernel, a copy or a fill. Only `trace_calls` tells what launched it, and when."""

    start_ns: int
    end_ns: int
    name: str
    stream: int
    launched_ns: int | None = None
    operator: str | None = None
    is_in_graph: bool = False


class TraceClock(Clock):
    """The time for which anything ran on any stream. Gaps, and so host delay, are left out."""

    def __init__(self, index: int, *, cold: bool = True):
        self._index = index
        self._caches = Caches(index, cold)
        self.method = Method("device", "trace", self._caches.state)

    def read(self, works: Sequence[Work]) -> list[Reading]:
        return [Reading(max(busy_us(each), SHORTEST_US)) for each in self.activities(works)]

    def activities(self, works: Sequence[Work]) -> list[list[Activity]]:
        """For each piece of work, what the GPU did, between the two marks that enclose it."""
        import torch

        def marked() -> None:
            for work in works:
                self._caches.prepare_for(work)
                for step in (lambda: spin(0), work, lambda: spin(0)):
                    torch.cuda.synchronize()
                    step()

        if not works:
            return []
        with torch.cuda.device(self._index):
            return between_marks(trace(marked), len(works))

    def sees_other_streams(self, works: Sequence[Work]) -> bool:
        """Whether any of the work runs elsewhere than on the current stream."""
        import torch

        ours = functools.partial(torch.ones, 1, device=f"cuda:{self._index}")
        return len({it.stream for each in self.activities([ours, *works]) for it in each}) > 1


def trace(action: Callable[[], object]) -> list[Activity]:
    """All that the GPU did for the action, in order of starting."""
    return sorted(_activity(it) for it in _events(action, on_host=False) if _is_gpus(it))


def trace_calls(action: Callable[[], object]) -> tuple[list[Activity], list[int]]:
    """As `trace`; and the times at which the host made itself, or a stream, wait for the GPU."""
    events = _events(action, on_host=True)
    hosts = [it for it in events if it.device_type().name == "CPU"]
    calls = {it.correlation_id(): it for it in hosts if _RUNTIME_CALL.match(it.name())}
    operators = {it.correlation_id(): it.name() for it in hosts if "::" in it.name()}

    def explained(event: Any) -> Activity:
        call = calls.get(event.correlation_id())
        return _activity(event)._replace(
            launched_ns=call and call.start_ns(),
            operator=operators.get(event.linked_correlation_id()),
            is_in_graph=bool(call and "Graph" in call.name()),
        )

    activities = sorted(map(explained, filter(_is_gpus, events)), key=lambda it: it.start_ns)
    return activities, [it.start_ns() for it in calls.values() if _WAITS.search(it.name())]


def _events(action: Callable[[], object], on_host: bool) -> list[Any]:
    import torch
    from torch.autograd import profiler

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with profiler.profile(use_device="cuda", use_cpu=on_host, use_kineto=True) as session:
            action()
            torch.cuda.synchronize()
    return list(session.kineto_results.events())


def _is_gpus(event: Any) -> bool:
    return event.device_type().name == "CUDA" and not event.is_user_annotation()


def _activity(event: Any) -> Activity:
    return Activity(event.start_ns(), event.end_ns(), event.name(), event.device_resource_id())


def between_marks(activities: Sequence[Activity], samples: int) -> list[list[Activity]]:
    marks = [at for at, it in enumerate(activities) if MARK in it.name]
    if len(marks) != 2 * samples:
        raise UnsupportedError(
            f"the GPU's tracer recorded {len(marks)} of the timer's {2 * samples} marks, "
            "so it cannot give this work's device time",
            fix="run it outside any other profiler, or time it from the host with --scope host",
        )
    return [list(activities[a + 1 : b]) for a, b in zip(marks[::2], marks[1::2], strict=True)]


def busy_us(activities: Iterable[Activity]) -> float:
    """What overlaps counts once. They must be in order of starting."""
    total_ns = reached_ns = 0
    for activity in activities:
        total_ns += max(0, activity.end_ns - max(activity.start_ns, reached_ns))
        reached_ns = max(reached_ns, activity.end_ns)
    return total_ns / 1000
