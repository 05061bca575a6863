"""Times two versions of a model in pairs, from the call until the GPU is idle again."""

from __future__ import annotations

import collections
import functools
from collections.abc import Sequence

from torch import nn

from lanewise.measure import timer
from lanewise.measure.clocks import HostClock
from lanewise.measure.statistics import summarize
from lanewise.models.workloads import Workload
from lanewise.results.models import Gain

COUNTS = timer.Counts(warmup=1, budget_us=500_000)


def end_to_end_clock(workload: Workload) -> HostClock:
    """Caches are cleared before each call: warming them would double a long model's time."""
    return HostClock(workload.device.index, cold=True, scope="end-to-end")


def time_pair(workload: Workload, before: nn.Module, after: nn.Module) -> Gain:
    own, clock = workload.fresh(), _Remembering(end_to_end_clock(workload))
    works = [functools.partial(own.run, it) for it in (before, after)]
    comparison = timer.compare(works[0], works[1], clock, COUNTS)
    old, new = (summarize(clock.samples_us[it][-comparison.pairs :]) for it in works)
    return Gain(old, new, comparison)


class _Remembering(timer.Clock):
    def __init__(self, clock: timer.Clock):
        self._clock, self.method = clock, clock.method
        self.samples_us: dict[timer.Work, list[float]] = collections.defaultdict(list)

    def read(self, works: Sequence[timer.Work]) -> list[timer.Reading]:
        readings = self._clock.read(works)
        for work, reading in zip(works, readings, strict=True):
            self.samples_us[work].append(reading.time_us)
        return readings
