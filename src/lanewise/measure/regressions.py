"""Compares two stored runs: what became faster or slower, and under what other conditions."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace

from lanewise.measure.statistics import pool_timings, summarize, unpaired
from lanewise.results.records import Change, Measurement, Record, RunComparison, StoredRun
from lanewise.results.timings import Timing

# With too few samples for an interval, a median must be this much worse to be a regression.
ROUGH_MARGIN = 0.10

Pair = tuple[Measurement | None, Measurement | None]


def compare_runs(before: StoredRun, after: StoredRun, margin: float) -> RunComparison:
    pairs = _pairs(before.record, after.record)
    changes = tuple(_change(old, new, margin) for old, new in pairs)
    warnings = tuple(_differences(before.record, after.record))
    return RunComparison(before, after, changes, warnings, margin)


def timing_of(measurement: Measurement) -> Timing | None:
    samples_us = measurement.samples_us
    if len(measurement.rounds) < 2:
        return summarize(samples_us) if samples_us else None
    ends = itertools.pairwise([0, *itertools.accumulate(measurement.rounds)])
    return pool_timings([summarize(samples_us[start:end]) for start, end in ends if end > start])


def _pairs(before: Record, after: Record) -> list[Pair]:
    """A kernel that was given another launch shape is still that kernel. Another case is not."""
    identities: list[Callable[[Measurement], Hashable]] = [lambda it: (it.name, it.case, it.scope)]
    if "run" in (before.kind, after.kind):
        identities.append(lambda it: (it.name, it.scope))
    old, new = dict(enumerate(before.measurements)), dict(enumerate(after.measurements))
    partners: dict[int, Measurement] = {}
    for identity in identities:
        uses = Counter(map(identity, [*old.values(), *new.values()]))
        places = {identity(it): at for at, it in old.items()}
        for at, it in list(new.items()):
            if uses[identity(it)] == 2 and identity(it) in places:
                partners[at] = old.pop(places[identity(it)])
                del new[at]
    pairs: list[Pair] = [(partners.get(at), it) for at, it in enumerate(after.measurements)]
    return pairs + [(it, None) for it in old.values()]


def _change(old: Measurement | None, new: Measurement | None, margin: float) -> Change:
    if old is None or new is None:
        return Change(old, new, reason=f"only in the {'first' if old else 'second'} run")
    if new.correct is False:
        is_new = old.correct is not False
        return Change(old, new, is_regression=is_new, reason="now wrong" if is_new else "wrong")
    old_us, new_us = old.time_us, new.time_us
    if old_us is None or new_us is None:  # a profiler's summary has only means
        old_us, new_us = old.figure("mean_us"), new.figure("mean_us")
    if old_us is None or new_us is None:
        return Change(old, new, reason="no time")
    if old.time_is != new.time_is:
        kinds = [it.time_is or "unmarked" for it in (old, new)]
        return Change(old, new, reason="{} against {}".format(*kinds))

    exact = old.time_is == "predicted"
    found = unpaired(_timing(old, old_us, exact), _timing(new, new_us, exact), margin)
    if found.interval is None:
        is_far_slower = 1 / found.speedup > 1 + max(margin, ROUGH_MARGIN)
        return Change(old, new, found.speed, found.speedup, None, is_far_slower, "too few samples")
    interval = None if exact else found.interval
    return Change(old, new, found.speed, found.speedup, interval, found.speed == "slower")


def _timing(measurement: Measurement, time_us: float, exact: bool) -> Timing:
    """A prediction has no noise."""
    if exact:
        return replace(summarize([time_us]), interval_us=(time_us, time_us))
    return timing_of(measurement) or summarize([time_us])


def _differences(before: Record, after: Record) -> Iterator[str]:
    old, new = _conditions(before), _conditions(after)
    for name in old | new:
        if old.get(name) != new.get(name):
            yield f"{name} differs: {_spelled(old.get(name))}, then {_spelled(new.get(name))}"


def _conditions(record: Record) -> dict[str, object]:
    versions = {f"the version of {name}": it for name, it in record.versions.items()}
    place = {"the device": record.device, "the GPU": record.product}
    return {"the kind of run": record.kind, **place, **record.method, **versions}


def _spelled(value: object) -> str:
    if isinstance(value, Sequence) and not isinstance(value, str):
        return " ".join(map(str, value)) or "none"
    return "unknown" if value is None else str(value)
