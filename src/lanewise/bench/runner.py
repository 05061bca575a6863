"""Checks every contender on a case, times those that were right, and compares them."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch

from lanewise.bench.contenders import Contender, baseline_among, contenders
from lanewise.bench.cpu import cpu_row
from lanewise.bench.forecast import probe_case, too_slow
from lanewise.bench.request import Request
from lanewise.devices.gpu import fault
from lanewise.judging.candidates import CandidateError
from lanewise.judging.entrants import enter, restore
from lanewise.judging.places import Place
from lanewise.judging.problems import Problem
from lanewise.judging.python_files import TritonCompileError, headline
from lanewise.judging.solve import WrongTypeError
from lanewise.judging.trials import Trial, copied, tensors_in
from lanewise.measure.clocks import HostClock, WaitsForGpuError
from lanewise.measure.copies import HostCopies
from lanewise.measure.timer import Clock, Counts, Entrant, Outcome, compare, measure
from lanewise.measure.tracing import TraceClock
from lanewise.operators.spec import Case
from lanewise.results.bench import CaseResult, Row
from lanewise.results.errors import (
    InputError,
    KernelError,
    LanewiseError,
    OutOfMemoryError,
    UnsupportedError,
)
from lanewise.results.peaks import Limit, Peaks

PREDICTION = Counts(warmup=0, repeat=1)  # it does not vary


class Bench:
    """One problem in one place."""

    def __init__(self, problem: Problem, request: Request, place: Place, peaks: Peaks):
        self._problem, self._request, self._place, self._peaks = problem, request, place, peaks
        self._contenders = contenders(problem, request, place)
        if not self._contenders and not request.cpu:
            raise InputError("--skip and --no-cpu leave nothing to time")
        self._baseline = baseline_among([it.row.name for it in self._contenders], request)
        self._counts = PREDICTION if place.gpu is None else request.counts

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
        limit = self._peaks.limit(trial.bytes_moved, trial.flops, trial.case.dtype)
        probe = self._probe_for(trial, limit)
        is_copied = self._request.scope == "end-to-end"
        copies = HostCopies(tensors_in(trial.inputs), tensors_in) if is_copied else None

        # All read the same memory, since where an array lies bears on the time.
        working = functools.cache(functools.partial(copied, trial.inputs))

        def enter_trial(contender: Contender) -> Entrant:
            if not self._request.runs_users_code:
                return enter(contender.prepare, trial, copies=copies)
            place = self._place
            inputs = working(place.python_memory if contender.is_users_python else place.memory)
            restore(inputs, trial)  # the one before may have failed half way through them
            return enter(contender.prepare, trial, inputs, copies)

        rows: dict[str, Row] = {}
        entrants: dict[str, Entrant] = {}
        for contender in self._contenders:
            name = contender.row.name
            progress(f"checking {name}")
            rows[name], entrant = self._admit(contender, trial, edges, probe, enter_trial)
            entrants |= {name: entrant} if entrant else {}

        progress("timing")
        candidates = [it for name, it in entrants.items() if rows[name].kind == "candidate"]
        clock = self._clock_for(candidates)
        with self._place.locked(alone=True):
            try:
                baseline = self._time(rows, entrants, clock)
            except WaitsForGpuError:  # all are timed again: two clocks would not compare
                clock = self._trace_clock
                baseline = self._time(rows, entrants, clock)
        entrants.clear()

        progress("timing the CPU")
        return CaseResult(
            trial.case.shape,
            trial.case.dtype,
            case.keywords | ({"transposed": list(case.transposed)} if case.transposed else {}),
            trial.bytes_moved,
            trial.flops,
            clock.method,
            fits_in_cache=trial.bytes_moved <= self._place.cache_bytes,
            limit=limit,
            rows=tuple(rows.values()),
            baseline=baseline,
            cpu=cpu_row(trial, self._request.counts) if self._request.cpu else None,
        )

    def _draw(self, case: Case) -> Trial:
        return self._problem.draw(case, self._place.memory, self._request.seed)

    def _admit(
        self,
        contender: Contender,
        trial: Trial,
        edges: Sequence[Trial],
        probe: Trial | None,
        enter_trial: Callable[[Contender], Entrant],
    ) -> tuple[Row, Entrant | None]:
        """Its row so far and, if it is right and not too slow, its work on the trial."""
        row = contender.row
        if obstacle := contender.obstacle(trial.case):
            return replace(row, reason=obstacle), None
        wrong = functools.partial(replace, row, correct=False, failed="before")
        # Peers skip the edges, where torch.compile would spend seconds on each. A candidate is
        # free to serve only the sizes that it is timed on.
        trials = [*edges] if row.kind not in ("peer", "candidate") else []
        trials += [probe] if probe and row.is_rung else []
        try:
            for each in (*trials, trial):
                entrant = (
                    enter_trial(contender) if each is trial else enter(contender.prepare, each)
                )
                if mistake := entrant.first_fault:
                    shapes = " and ".join(str(list(it.shape)) for it in tensors_in(each.inputs))
                    return wrong(reason=f"on {shapes}, {mistake}"), None
                if each is probe and (why := self._too_slow(entrant, probe, trial)):
                    return replace(row, reason=why), None
        except (KernelError, CandidateError, TritonCompileError) as error:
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
            if row.kind in ("hip", "op", "candidate"):
                return wrong(reason=headline(error)), None
            # Triton and torch.compile fail in ways of their own, such as for want of a C compiler.
            return replace(row, reason=headline(error)), None
        return replace(row, correct=True), entrant

    def _time(self, rows: dict[str, Row], entrants: dict[str, Entrant], clock: Clock) -> str | None:
        """Fills in the rows, and returns the name of the one that others were compared with."""
        outcomes = measure(list(entrants.values()), clock, self._counts)
        for name, outcome in zip(entrants, outcomes, strict=True):
            rows[name] = _with_outcome(rows[name], outcome)
        times_us = {name: row.timing.median_us for name, row in rows.items() if row.timing}
        peers = [name for name in times_us if rows[name].kind == "peer"]
        baseline = self._baseline or min(peers, key=times_us.__getitem__, default=None)
        if baseline not in times_us or self._place.gpu is None:
            return None
        for name in times_us:
            if name != baseline and (self._baseline or rows[name].kind in ("op", "candidate")):
                versus = compare(entrants[baseline].work, entrants[name].work, clock, self._counts)
                if mistake := entrants[name].fresh_fault():
                    rows[name] = _with_outcome(rows[name], Outcome(fault=mistake, failed="after"))
                else:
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

    def _probe_for(self, trial: Trial, limit: Limit | None) -> Trial | None:
        operator, has_rungs = self._problem.operator, any(it.row.is_rung for it in self._contenders)
        if not operator or not has_rungs or self._place.gpu is None:
            return None
        case = probe_case(operator, trial.case, limit.time_us if limit else None, self._counts)
        return self._draw(case) if case else None

    def _too_slow(self, work: Entrant, probe: Trial, trial: Trial) -> str | None:
        assert probe.flops and trial.flops
        (reading,) = HostClock(self._place.gpu, cold=False).read([work])
        return too_slow(reading.time_us * trial.flops / probe.flops, self._counts)


def _with_outcome(row: Row, outcome: Outcome) -> Row:
    if outcome.fault:
        reason = f"it was right at first, but after the timing {outcome.fault}"
        return replace(row, correct=False, failed="after", reason=reason, timing=None)
    if outcome.timing and not outcome.timing.median_us:
        return replace(row, reason="it launched nothing to predict a time for")
    return replace(row, timing=outcome.timing)
