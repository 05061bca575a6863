"""Checks every contender on a case, times those that were right, and compares them."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch

from lanewise.bench.contenders import Contender, baseline_among, contenders
from lanewise.bench.cpu import cpu_row, too_slow
from lanewise.bench.request import Request
from lanewise.devices.gpu import fault
from lanewise.judging.candidates import CandidateError
from lanewise.judging.entrants import enter
from lanewise.judging.places import Place
from lanewise.judging.problems import Problem
from lanewise.judging.python_files import headline
from lanewise.judging.solve import WrongTypeError
from lanewise.judging.trials import Trial, tensors_in
from lanewise.measure.clocks import HostClock, WaitsForGpuError
from lanewise.measure.copies import HostCopies
from lanewise.measure.timer import Clock, Counts, Entrant, compare, measure
from lanewise.measure.tracing import TraceClock
from lanewise.operators.spec import Case
from lanewise.results.bench import CaseResult, Row
from lanewise.results.errors import (
    KernelError,
    LanewiseError,
    OutOfMemoryError,
    UnsupportedError,
)
from lanewise.results.peaks import Peaks

BUDGETS_A_RUN = 10  # what would take longer for a single run is left out
NAIVE_SLOWDOWN = 10_000  # no rung is further than this from the limit
PROBE_SHARE, SMALLEST_PROBED_SIZE = 1 / 32, 512
PREDICTION = Counts(warmup=0, repeat=1)  # it does not vary


class Bench:
    """One problem in one place."""

    def __init__(self, problem: Problem, request: Request, place: Place, peaks: Peaks):
        self._problem, self._request, self._place, self._peaks = problem, request, place, peaks
        self._contenders = contenders(problem, request, place)
        self._baseline = baseline_among([it.row.name for it in self._contenders], request)
        self._counts = PREDICTION if place.gpu is None else request.counts
        self._longest_us = BUDGETS_A_RUN * request.counts.budget_us

    def run(self, case: Case, progress: Callable[[str], object]) -> CaseResult:
        try:
            return self._run(case, progress)
        except torch.OutOfMemoryError as error:
            what, flag = (case, "--shape") if case.shape else (self._problem.name, "--set")
            raise OutOfMemoryError(
                f"{self._place.device.name} has too little memory for {what} and its reference",
                fix=f"free some, or choose smaller sizes with {flag}",
            ) from error
        except torch.AcceleratorError as error:  # nothing more can run in this process
            raise KernelError([fault(headline(error), None)]) from error

    def _run(self, case: Case, progress: Callable[[str], object]) -> CaseResult:
        progress("drawing inputs")
        trial, edges = self._draw(case), [self._draw(it) for it in self._problem.edges(case)]
        probe = self._probe_for(trial)
        is_copied = self._request.scope == "end-to-end"
        copies = HostCopies(tensors_in(trial.inputs), tensors_in) if is_copied else None

        rows: dict[str, Row] = {}
        entrants: dict[str, Entrant] = {}
        for contender in self._contenders:
            name = contender.row.name
            progress(f"checking {name}")
            rows[name], entrant = self._admit(contender, trial, edges, probe, copies)
            entrants |= {name: entrant} if entrant else {}

        progress("timing")
        clock = self._clock_for(
            [it for name, it in entrants.items() if rows[name].kind == "candidate"]
        )
        try:
            baseline = self._time(rows, entrants, clock)
        except WaitsForGpuError:  # all are timed again: two clocks would not compare
            clock = self._trace_clock
            baseline = self._time(rows, entrants, clock)
        entrants.clear()

        progress("timing the CPU")
        has_cpu = self._request.cpu
        return CaseResult(
            trial.case.shape,
            trial.case.dtype,
            case.keywords | ({"transposed": list(case.transposed)} if case.transposed else {}),
            trial.bytes_moved,
            trial.flops,
            clock.method,
            fits_in_cache=trial.bytes_moved <= self._place.cache_bytes,
            limit=self._peaks.limit(trial.bytes_moved, trial.flops, trial.case.dtype),
            rows=tuple(rows.values()),
            baseline=baseline,
            cpu=cpu_row(trial, self._request.counts, self._longest_us) if has_cpu else None,
        )

    def _draw(self, case: Case) -> Trial:
        return self._problem.draw(case, self._place.memory, self._request.seed)

    def _admit(
        self,
        contender: Contender,
        trial: Trial,
        edges: Sequence[Trial],
        probe: Trial | None,
        copies: HostCopies | None,
    ) -> tuple[Row, Entrant | None]:
        """Its row so far and, if it is right and not too slow, its work on the trial."""
        row = contender.row
        if obstacle := contender.obstacle(trial.case):
            return replace(row, reason=obstacle), None
        wrong = functools.partial(replace, row, correct=False, failed="before")
        # Peers skip the edges, where torch.compile would spend seconds on each. A candidate is
        # free to serve only the sizes that it is timed on.
        trials = [*edges] if row.kind not in ("peer", "candidate") else []
        trials += [probe] if probe and contender.is_rung else []
        try:
            for each in (*trials, trial):
                around = copies if each is trial else None
                entrant = enter(contender.prepare, each, contender.own_memory, around)
                if mistake := entrant.first_fault:
                    shapes = " and ".join(str(list(it.shape)) for it in tensors_in(each.inputs))
                    return wrong(reason=f"on {shapes}, {mistake}"), None
                if each is probe and (slow_us := self._too_slow(entrant, probe, trial)):
                    return replace(row, reason=too_slow(slow_us)), None
        except (KernelError, CandidateError) as error:
            return wrong(reason=str(error)), None
        except torch.AcceleratorError as error:
            raise KernelError([fault(headline(error), row.name)]) from error
        except (torch.OutOfMemoryError, OutOfMemoryError):
            return replace(row, reason="there is too little memory for it"), None
        except (UnsupportedError, WrongTypeError) as error:
            return replace(row, reason=str(error)), None
        except LanewiseError:
            raise
        except Exception as error:
            if row.kind in ("hip", "op"):
                raise
            # Triton and torch.compile fail in ways of their own, such as for want of a C compiler.
            return replace(row, reason=headline(error)), None
        return replace(row, correct=True), entrant

    def _time(self, rows: dict[str, Row], entrants: dict[str, Entrant], clock: Clock) -> str | None:
        """Fills in the rows, and returns the name of the one that others were compared with."""
        outcomes = measure(list(entrants.values()), clock, self._counts)
        times_us = {}
        for name, it in zip(entrants, outcomes, strict=True):
            if it.fault:
                reason = f"it was right at first, but after the timing {it.fault}"
                rows[name] = replace(rows[name], correct=False, failed=it.failed, reason=reason)
            elif it.timing and not it.timing.median_us:
                rows[name] = replace(rows[name], reason="it launched nothing to predict a time for")
            elif it.timing:
                rows[name], times_us[name] = (
                    replace(rows[name], timing=it.timing),
                    it.timing.median_us,
                )
        peers = [name for name in times_us if rows[name].kind == "peer"]
        baseline = self._baseline or min(peers, key=times_us.__getitem__, default=None)
        if baseline not in times_us or self._place.gpu is None:
            return None
        for name in times_us.keys() - {baseline}:
            if self._baseline or rows[name].kind in ("op", "candidate"):
                versus = compare(entrants[baseline], entrants[name], clock, self._counts)
                rows[name] = replace(rows[name], versus=versus)
        return baseline

    def _clock_for(self, candidates: Sequence[Entrant]) -> Clock:
        """Events see one stream, so work left on another would seem to take no time."""
        clock = self._place.clock
        if candidates and clock.method.clock == "events":
            with contextlib.suppress(UnsupportedError):  # there is no tracer
                if self._trace_clock.sees_other_streams(candidates):
                    return self._trace_clock
        return clock

    @functools.cached_property
    def _trace_clock(self) -> TraceClock:
        assert self._place.gpu is not None
        return TraceClock(self._place.gpu, cold=self._request.cold)

    def _probe_for(self, trial: Trial) -> Trial | None:
        """A smaller case, from which to foresee a naive rung's time before it is launched."""
        operator, case = self._problem.operator, trial.case
        if (
            not operator
            or self._place.gpu is None
            or not any(it.is_rung for it in self._contenders)
        ):
            return None
        limit = self._peaks.limit(trial.bytes_moved, trial.flops, case.dtype)
        if not trial.flops or (limit and limit.time_us * NAIVE_SLOWDOWN < self._longest_us):
            return None
        shape = case.shape
        while (largest := max(shape)) >= 2 * SMALLEST_PROBED_SIZE:
            shape = tuple(size // 2 if size == largest else size for size in shape)
            if operator.flops(shape, **case.keywords) <= 2 * PROBE_SHARE * trial.flops:
                return self._draw(replace(case, shape=shape))
        return None

    def _too_slow(self, work: Entrant, probe: Trial, trial: Trial) -> float | None:
        assert probe.flops and trial.flops
        (reading,) = HostClock(self._place.gpu, cold=False).read([work])
        expected_us = reading.time_us * trial.flops / probe.flops
        return expected_us if expected_us > self._longest_us else None
