"""The one timer: checks pieces of work, times them against each other, and checks them again."""

from __future__ import annotations

import functools
import math
import random
import statistics
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from lanewise.measure.statistics import paired, summarize
from lanewise.results.timings import Comparison, Method, Timing

Work = Callable[[], object]
"""It must be able to run any number of times."""

ROUNDS = 100
WARMUP = 5
MIN_SAMPLES = 3
BUDGET_US = 200_000  # for each piece of work: a naive rung can take half a second a launch
PAIRS = (20, 40, 100, 240)  # a comparison takes each batch in turn, until it has an answer
FEWEST_PAIRS = 8  # fewer give no interval
THROTTLED_BELOW = 0.9  # of the GPU's top clock


class Reading(NamedTuple):
    time_us: float
    clock_mhz: float | None = None


class Clock(ABC):
    method: Method
    top_mhz: float | None = None

    @abstractmethod
    def read(self, works: Sequence[Work]) -> list[Reading]:
        """Does each piece once, in order. Some clocks can be read only when all are done."""


@dataclass(frozen=True)
class Counts:
    """A count that is given is kept to exactly. One that is None is cut to fit the budget."""

    warmup: int | None = None
    repeat: int | None = None
    budget_us: float = BUDGET_US


class Entrant:
    """Work whose output is checked. `fault_in` returns None for a right one, and spoils it."""

    def __init__(self, work: Work, fault_in: Callable[[Any], str | None]):
        self.work, self._fault_in = work, fault_in
        self._output: object = None

    def __call__(self) -> None:
        self._output = None  # so that work which allocates gets the same memory again
        self._output = self.work()

    def latest_fault(self) -> str | None:
        output, self._output = self._output, None
        return self._fault_in(output)

    @functools.cached_property
    def first_fault(self) -> str | None:
        return self.fresh_fault()

    def fresh_fault(self) -> str | None:
        """Of two runs, since timing repeats the work on whatever the run before left behind."""
        for _ in range(2):
            self()
            if fault := self.latest_fault():
                return fault
        return None


@dataclass(frozen=True)
class Outcome:
    """Work that was wrong, before the timing or after it, has no time."""

    timing: Timing | None = None
    fault: str | None = None
    failed: Literal["before", "after"] | None = None


def measure(entrants: Sequence[Entrant], clock: Clock, counts: Counts) -> list[Outcome]:
    """The second check is of what the last timed run gave."""
    right = [it for it in entrants if not it.first_fault]
    timings = dict(zip(right, _take_turns(right, clock, counts, ROUNDS), strict=True))

    def outcome(entrant: Entrant) -> Outcome:
        if entrant.first_fault:
            return Outcome(fault=entrant.first_fault, failed="before")
        fault = entrant.latest_fault()
        return Outcome(fault=fault, failed="after") if fault else Outcome(timings[entrant])

    return list(map(outcome, entrants))


def time_together(works: Sequence[Work], clock: Clock, rounds: int = ROUNDS) -> list[Timing]:
    """For work whose answer is not in question. Slow work joins fewer of the rounds."""
    _load(works)
    return _take_turns(works, clock, Counts(), rounds)


def compare(baseline: Work, candidate: Work, clock: Clock, counts: Counts) -> Comparison:
    """In pairs, whose order alternates. `counts.repeat` is the number of pairs.

    Where an array lies can move a short time by 3%, so both sides should read the same inputs, and
    hold on to no output: then the allocator gives both the same memory.
    """
    sides = baseline, candidate
    _load(sides)
    pair_us = sum(_warm_up(sides, clock, counts))
    baseline_us: list[float] = []
    candidate_us: list[float] = []
    first_pairs = min(PAIRS[0], max(FEWEST_PAIRS, 2 * _affordable(pair_us, counts)))
    for pairs in [counts.repeat] if counts.repeat else (first_pairs, *PAIRS[1:]):
        order = [side for pair in range(pairs) for side in ((0, 1), (1, 0))[pair % 2]]
        for side, reading in zip(order, clock.read([sides[it] for it in order]), strict=True):
            (baseline_us, candidate_us)[side].append(reading.time_us)
        comparison = paired(baseline_us, candidate_us)
        if comparison.speed != "inconclusive" or comparison.pairs * pair_us > 2 * counts.budget_us:
            break
    return comparison


def _load(works: Sequence[Work]) -> None:
    """Compiling and loading wait for the device, so they must not meet the clock."""
    for work in works:
        work()


def _take_turns(works: Sequence[Work], clock: Clock, counts: Counts, rounds: int) -> list[Timing]:
    """Clocks and temperature drift, so the pieces take turns, in a new order each round."""
    rounds = counts.repeat or rounds
    turns = []
    for estimate_us in _warm_up(works, clock, counts):
        count = counts.repeat or min(rounds, max(MIN_SAMPLES, _affordable(estimate_us, counts)))
        turns.append({turn * rounds // count for turn in range(count)})
    shuffler = random.Random(0)
    order = [
        index
        for round_index in range(rounds)
        for index in shuffler.sample(range(len(works)), len(works))
        if round_index in turns[index]
    ]
    readings: list[list[Reading]] = [[] for _ in works]
    for index, reading in zip(order, clock.read([works[it] for it in order]), strict=True):
        readings[index].append(reading)
    return [_timing(each, clock.top_mhz) for each in readings]


def _warm_up(works: Sequence[Work], clock: Clock, counts: Counts) -> list[float]:
    """Returns roughly how long each piece takes, if some count depends on that."""
    if counts.warmup is not None:
        clock.read([work for _ in range(counts.warmup) for work in works])
        if counts.repeat:
            return [0.0] * len(works)
    estimates_us = [reading.time_us for reading in clock.read(works)]
    if counts.warmup is None:
        quick = zip(works, estimates_us, strict=True)
        more = [work for work, time_us in quick if _affordable(time_us, counts) >= 4 * WARMUP]
        clock.read(more * (WARMUP - 1))
    return estimates_us


def _affordable(estimate_us: float, counts: Counts) -> int:
    return math.floor(counts.budget_us / max(estimate_us, 1.0))


def _timing(readings: Sequence[Reading], top_mhz: float | None) -> Timing:
    """Throttled samples stay in: work that draws the power to slow its GPU does so in real use."""
    timing = summarize([it.time_us for it in readings])
    clocks_mhz = [it.clock_mhz for it in readings if it.clock_mhz]
    if not clocks_mhz or not top_mhz:
        return timing
    throttled = statistics.fmean(it < THROTTLED_BELOW * top_mhz for it in clocks_mhz)
    return replace(timing, clock_mhz=statistics.median(clocks_mhz), throttled=throttled)
