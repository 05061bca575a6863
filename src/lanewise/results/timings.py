"""What the timer found, and how."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Scope = Literal["device", "host", "end-to-end"]
Speed = Literal["faster", "slower", "same", "inconclusive"]


@dataclass(frozen=True)
class Method:
    """Times compare only if their methods do. `overhead_us` was taken off each sample."""

    scope: Scope
    clock: Literal["events", "trace", "host", "model"]
    cache: Literal["cold", "warm"] | None
    overhead_us: float | None = None


@dataclass(frozen=True)
class Timing:
    """`low_us` and `high_us` are the quartiles; `interval_us` is the median's confidence interval.

    `clock_mhz` is the GPU's median clock, and `throttled` the share of samples that it was slow
    for. `drift` is how far the last third of the samples lies from the first, where that is clear.
    One that pools several `processes` has the timing of each.
    """

    samples_us: tuple[float, ...]
    min_us: float
    median_us: float
    mean_us: float
    low_us: float
    high_us: float
    interval_us: tuple[float, float] | None
    drift: float | None = None
    clock_mhz: float | None = None
    throttled: float | None = None
    processes: tuple[Timing, ...] = ()

    @property
    def samples(self) -> int:
        return len(self.samples_us)


@dataclass(frozen=True)
class Comparison:
    """`speedup` is the median over pairs of the baseline's time over the candidate's."""

    speed: Speed
    speedup: float
    interval: tuple[float, float] | None
    pairs: int
