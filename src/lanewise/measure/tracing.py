"""Device time from the vendor's tracer, for work that events cannot time.

That is work which waits for the GPU, or which leaves some of itself on another stream. PyTorch's
profiler drives the tracer: CUPTI on NVIDIA, and roctracer on AMD.
"""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from lanewise.measure.clocks import SHORTEST_US, Caches, spin
from lanewise.measure.timer import Clock, Reading, Work
from lanewise.results.errors import UnsupportedError
from lanewise.results.timings import Method

MARK = "spin_kernel"  # what `spin` launches


class Activity(NamedTuple):
    """A kernel, a copy or a fill."""

    start_ns: int
    end_ns: int
    name: str
    stream: int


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
    import torch
    from torch.autograd import profiler

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with profiler.profile(use_device="cuda", use_cpu=False, use_kineto=True) as session:
            action()
            torch.cuda.synchronize()
    return sorted(
        Activity(it.start_ns(), it.end_ns(), it.name(), it.device_resource_id())
        for it in session.kineto_results.events()
        if it.device_type().name == "CUDA" and not it.is_user_annotation()
    )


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
