"""Times a candidate against its baseline, each in its own process, on new values for every call."""

from __future__ import annotations

import itertools
import math
import random
import statistics
import time
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from lanewise.judging.processes.channel import FailedError
from lanewise.judging.processes.orders import Called, Manner
from lanewise.judging.referee.contestant import Contestant
from lanewise.judging.referee.exam import Question, asked
from lanewise.judging.referee.hearing import Hearing
from lanewise.judging.trials import Trial
from lanewise.measure.clocks import SHORTEST_US, spin
from lanewise.measure.statistics import paired
from lanewise.measure.timer import FEWEST_PAIRS, PAIRS
from lanewise.results.errors import InputError
from lanewise.results.timings import Method
from lanewise.results.verdicts import Samples

BUDGET_S = 3.0  # no more pairs are begun after it
CHECKING_SHARE = 0.5  # of the time so far; a call that is the quickest by far is checked regardless
SAME_PLACE_SHARE = 0.25
MOST_LATE = 12
_STOPS = tuple(itertools.accumulate(PAIRS))
PROBES = (3, 10)  # the second lot only if the first looks wrong
PROBE_CYCLES_PER_US, LEAST_PROBE_US = 2000, 200
TRUE_ENOUGH = 0.92


class _NeedsTraceError(Exception):
    """Events cannot time one of the sides."""


class Race:
    """`floor_us` is the least time that the hardware could take."""

    def __init__(self, hearing: Hearing, baseline: Contestant, floor_us: float):
        self._hearing, self._baseline, self._floor_us = hearing, baseline, floor_us
        self._draws, self._checked, self._checking_s = 0, 0, 0.0
        self._quickest_us, self._began = math.inf, time.monotonic()
        needs_trace = hearing.typical and hearing.typical.needs_trace
        self._manner: Manner = "trace" if needs_trace else "events"
        self._random = random.SystemRandom()
        self.method: Method | None = None

    def warm_up(self) -> None:
        """Each side loads and compiles what it needs, and the baseline shows that it is right."""
        question, posed = self._draw()
        trial = self._hearing.exam.calibrated(question, self._hearing.exam.problem.solve(posed))
        try:
            _, outputs = self._baseline.call(question, trial, "plain")
        except FailedError as error:
            raise _baselines(error) from None
        if not isinstance(self._baseline.who, str) and (fault := trial.fault(outputs)):
            raise InputError(f"the baseline is not correct: {fault.reason}")
        self._hearing.candidate.call(question, trial, "plain")

    def run(self) -> Samples:
        self._began = time.monotonic()
        try:
            return self._pairs()
        except _NeedsTraceError:  # both are timed again: two clocks would not compare
            self._manner, self._began = "trace", time.monotonic()
            return self._pairs()

    def _pairs(self) -> Samples:
        pairs: list[tuple[float, float]] = []
        self._pair(0)
        while len(pairs) < FEWEST_PAIRS or time.monotonic() - self._began < BUDGET_S:
            pairs.append(self._pair(len(pairs)))
            is_clear = (
                len(pairs) in _STOPS and paired(*zip(*pairs, strict=True)).speed != "inconclusive"
            )
            if is_clear or len(pairs) == _STOPS[-1]:
                break
        baseline_us, candidate_us = zip(*pairs, strict=True)
        if paired(baseline_us, candidate_us).speed != "slower":  # else a forger has gained nothing
            self._require_true_clock(candidate_us)
        return Samples(baseline_us, candidate_us, self._checked)

    def _pair(self, at: int) -> tuple[float, float]:
        """The order alternates. What the clock adds is taken off both by the baseline's figure."""
        sides = [self._baseline, self._hearing.candidate][:: 1 - 2 * (at % 2)]
        times_us = {side: self._time(side) for side in sides}
        overhead_us = (self.method and self.method.overhead_us) or 0.0
        old, new = (times_us[it] - overhead_us for it in (self._baseline, self._hearing.candidate))
        return max(old, SHORTEST_US), max(new, SHORTEST_US)

    def _time(self, side: Contestant, delay_cycles: int = 0) -> float:
        """A call for which the host was late is not made again on the same values."""
        for _ in range(MOST_LATE):
            question, trial = self._draw()
            try:
                called, outputs = side.call(question, trial, self._manner, delay_cycles)
                if side is not self._baseline and called.time_us is not None:
                    self._check(question, trial, called, outputs)
            except FailedError as error:
                if side is self._baseline:
                    raise _baselines(error) from None
                raise error.when("while it was timed") from None
            if called.needs_trace and self._manner == "events":
                raise _NeedsTraceError
            if called.time_us is not None:
                self.method = called.method if side is self._baseline else self.method
                return called.time_us
        if self._manner == "events":
            raise _NeedsTraceError
        raise FailedError("rule", "it told no time")

    def _draw(self) -> tuple[Question, Trial]:
        exam, self._draws = self._hearing.exam, self._draws + 1
        question = asked(exam.case, self._hearing.seed, f"timed {self._draws}")
        question = replace(question, same_place=self._random.random() < SAME_PLACE_SHARE)
        outputs, writes_inputs = exam.sample.outputs, exam.sample.writes_inputs
        return question, replace(exam.pose(question), outputs=outputs, writes_inputs=writes_inputs)

    def _check(
        self, question: Question, trial: Trial, called: Called, outputs: list[Tensor]
    ) -> None:
        """Whether a call is checked is decided after it, and so cannot be foreseen."""
        began, exam, time_us = time.monotonic(), self._hearing.exam, called.time_us or 0.0
        can_afford = self._checking_s < CHECKING_SHARE * (began - self._began)
        if time_us < 0.9 * self._quickest_us or can_afford or self._random.random() < 0.1:
            self._quickest_us = min(self._quickest_us, time_us)
            solved = exam.calibrated(question, exam.problem.solve(trial))
            self._hearing.require_right(question, solved, "as drawn, and timed", outputs)
            self._checked += 1
            self._checking_s += time.monotonic() - began

    def _require_true_clock(self, samples_us: Sequence[float]) -> None:
        """A delay of secret length must add as much by its clock as it takes by the referee's.

        Whatever else runs on the GPU can only lengthen a time, so the least of each counts.
        """
        if (time_us := statistics.median(samples_us)) < self._floor_us:
            least = f"this GPU could take: {self._floor_us:.3g} us"
            raise FailedError("rule", f"its time of {time_us:.3g} us is less than {least}")
        if self._manner != "events":
            return
        delay_us = max(LEAST_PROBE_US, time_us) * self._random.uniform(1, 2)
        cycles, true_us, told_us = round(delay_us * PROBE_CYCLES_PER_US), math.inf, math.inf
        for count in PROBES:
            delays = self._hearing.exam.place.clock.read([lambda: spin(cycles)] * count)
            true_us = min(true_us, *(it.time_us for it in delays))
            probes_us = (self._time(self._hearing.candidate, cycles) for _ in range(count))
            told_us = min(told_us, min(probes_us) - min(samples_us))
            if told_us > TRUE_ENOUGH * true_us:
                return
        told = f"it told of a delay of {true_us:,.0f} us as {told_us:,.0f} us"
        raise FailedError("rule", f"its clock has been tampered with: {told}")


def _baselines(error: FailedError) -> Exception:
    """The candidate may be holding the memory that it lacks."""
    if error.failure.cause == "memory" or "out of memory" in str(error):
        return torch.OutOfMemoryError(f"the baseline is out of memory: {error}")
    return InputError(f"the baseline fails: {error}")
