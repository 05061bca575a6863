"""From samples to figures and verdicts. Nothing here assumes a distribution: times have tails."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace

from lanewise.results.timings import Comparison, Speed, Timing

CONFIDENCE = 0.99
# A smaller difference is as likely to come from where code or data happens to lie.
MARGIN = 0.01
RESOLUTION_US = 0.001

Interval = tuple[float, float]


def summarize(samples_us: Sequence[float]) -> Timing:
    """The samples must be in the order in which they were taken."""
    return replace(_figures(samples_us), drift=_drift(samples_us))


def _figures(samples_us: Sequence[float]) -> Timing:
    low, median, high = (
        statistics.quantiles(samples_us, n=4, method="inclusive")
        if len(samples_us) > 1
        else [samples_us[0]] * 3
    )
    return Timing(
        samples_us=tuple(samples_us),
        min_us=min(samples_us),
        median_us=median,
        mean_us=statistics.fmean(samples_us),
        low_us=low,
        high_us=high,
        interval_us=median_interval(samples_us),
    )


def median_interval(values: Sequence[float]) -> Interval | None:
    """The sign test's: two of the values themselves. Fewer than eight are too few for one."""
    count = len(values)
    # Below five standard deviations there is no chance worth adding up.
    chance, outside = 0.0, max(0, math.floor(count / 2 - 2.5 * math.sqrt(count)))
    while True:
        chance += 2 * _chance_of_heads(outside, count)
        if chance > 1 - CONFIDENCE:
            break
        outside += 1
    ordered = sorted(values)
    return (ordered[outside - 1], ordered[-outside]) if outside else None


def paired(baseline_us: Sequence[float], candidate_us: Sequence[float]) -> Comparison:
    """Samples at the same place were taken side by side, so what drifts cancels in their ratio."""
    speedups = [_ratio(old, new) for old, new in zip(baseline_us, candidate_us, strict=True)]
    interval = median_interval(speedups)
    return Comparison(_speed(interval), statistics.median(speedups), interval, len(speedups))


def unpaired(baseline: Timing, candidate: Timing, margin: float = MARGIN) -> Comparison:
    """For times taken apart. It takes the worst ends of both intervals, and so is cautious."""
    old, new = baseline.interval_us, candidate.interval_us
    interval = (_ratio(old[0], new[1]), _ratio(old[1], new[0])) if old and new else None
    speedup = _ratio(baseline.median_us, candidate.median_us)
    return Comparison(_speed(interval, margin), speedup, interval, pairs=0)


def pool_timings(timings: Sequence[Timing]) -> Timing:
    """Of several processes. Their samples are not independent, so the interval spans them all."""
    clocks = [it.clock_mhz for it in timings if it.clock_mhz]
    throttled = [it.throttled for it in timings if it.throttled is not None]
    return replace(
        summarize([sample for it in timings for sample in it.samples_us]),
        interval_us=_span([it.interval_us for it in timings]),
        drift=max((it.drift for it in timings if it.drift), key=abs, default=None),
        clock_mhz=statistics.median(clocks) if clocks else None,
        throttled=statistics.fmean(throttled) if throttled else None,
        processes=tuple(timings),
    )


def pool_comparisons(comparisons: Sequence[Comparison]) -> Comparison:
    """Of several processes: a verdict stands only if each of them reached it."""
    interval = _span([it.interval for it in comparisons])
    speedup = statistics.median(it.speedup for it in comparisons)
    return Comparison(_speed(interval), speedup, interval, sum(it.pairs for it in comparisons))


def _speed(interval: Interval | None, margin: float = MARGIN) -> Speed:
    if interval is None:
        return "inconclusive"
    low, high = interval
    upper, lower = 1 + margin, 1 / (1 + margin)
    if low > upper:
        return "faster"
    if high < lower:
        return "slower"
    return "same" if lower <= low and high <= upper else "inconclusive"


def _drift(samples_us: Sequence[float]) -> float | None:
    third = max(1, len(samples_us) // 3)
    change = unpaired(_figures(samples_us[:third]), _figures(samples_us[-third:]))
    return 1 / change.speedup - 1 if change.speed in ("faster", "slower") else None


def _ratio(old_us: float, new_us: float) -> float:
    """Profilers round short kernels to zero."""
    return max(old_us, RESOLUTION_US) / max(new_us, RESOLUTION_US)


def _span(intervals: Sequence[Interval | None]) -> Interval | None:
    ends = [end for interval in intervals if interval for end in interval]
    return (min(ends), max(ends)) if all(intervals) else None


def _chance_of_heads(heads: int, tosses: int) -> float:
    ways = math.lgamma(tosses + 1) - math.lgamma(heads + 1) - math.lgamma(tosses - heads + 1)
    return math.exp(ways - tosses * math.log(2))
