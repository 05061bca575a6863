"""Tries changes one at a time. One stays if it ran, its outputs agree, and it is faster."""

from __future__ import annotations

import functools
import gc
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import nn

from lanewise.judging.python_files import headline, is_out_of_memory
from lanewise.models.catalog import TRIED, change_named, changed_copy
from lanewise.models.changes import Change, NotApplicable, NotCovered, Settings, Stage
from lanewise.models.copies import sharing_copy
from lanewise.models.drop_in import Router, drop_in
from lanewise.models.general.capture import CALLS_TO_CAPTURE, is_announced
from lanewise.models.plans import Plan, Planned
from lanewise.models.recording import as_if_capturing, recording_of
from lanewise.models.references import References, outputs_of
from lanewise.models.study import Study
from lanewise.models.timing import time_pair
from lanewise.models.workloads import Workload
from lanewise.results.errors import LanewiseError
from lanewise.results.models import Agreement, Attempt, Gain, Outcome

MOST_SIMULATED_FLOPS = 2 * 10**9
_SPEEDS = {
    "faster": "faster",
    "slower": "slower",
    "same": "no faster",
    "inconclusive": "not clearly faster",
}


class Search:
    """`plan` has what has stayed so far. With no GPU, that is all that was found right.

    `hear` is told of each change as it is begun, by its name, and then of each attempt.
    """

    def __init__(
        self, study: Study, empty: Plan, hear: Callable[[str | Attempt], object], thorough: bool
    ):
        self.plan = empty
        self._study, self._hear, self._thorough = study, hear, thorough
        self._workload, self._is_simulated = study.workload, study.workload.is_simulated
        self._run_whole: list[Planned] = []
        self._is_announced = False
        self.best = self._spare = study.workload.model

    def try_all(self) -> None:
        for change in TRIED:
            if change.method == self._workload.method:
                self.try_change(change)

    def try_change(
        self, change: Change, proposals: Sequence[Settings] | None = None, summary: str = ""
    ) -> None:
        blank = Attempt(change.name, summary or change.summary, "failed", "")
        self._hear(f"trying {change.name}")
        try:
            if self._study.veto or (change.needs_gpu and self._is_simulated):
                obstacles = self._study.obstacles if change.stage is Stage.CAPTURE else ()
                raise NotApplicable(self._study.veto or next(iter(obstacles), "it needs a GPU"))
            with as_if_capturing(self._is_announced):
                proposals = proposals or change.propose(self._workload, self._spare)
        except Exception as error:
            self._hear(_ended_by(error, blank))
            return
        tried = [
            self._attempt(replace(blank, settings=it), [Planned(change.name, it)])
            for it in proposals
        ]
        good = [it for it in tried if it[0].outcome in ("kept", "checked")]
        best = max(good, key=lambda it: _speedup(it[0]), default=None)
        for attempt, model in tried:
            if best and attempt is best[0]:
                self._keep([Planned(change.name, attempt.settings or {})], model)
            elif attempt.outcome == "kept":
                attempt = replace(attempt, outcome="no-gain", reason="other settings were faster")
            self._hear(attempt)

    def adopt(self, plan: Plan) -> None:
        """With no search. Its changes go together, unless some can only be checked in parts."""
        if not plan.changes:
            return
        self._hear("applying the plan")
        is_together = self._study.veto or self._runs_all_whole
        for changes in [plan.changes] if is_together else [(it,) for it in plan.changes]:
            summary = f"the plan's changes: {', '.join(it.name for it in changes)}"
            attempt, model = self._attempt(Attempt("plan", summary, "failed", ""), changes)
            if attempt.outcome in ("kept", "checked"):
                self._keep(changes, model)
            self._hear(attempt)

    def finish(self) -> Gain | None:
        """Afresh, since the timings that chose the winners flatter them. It may undo the plan."""
        if self._is_simulated or not self.plan.changes:
            return None
        self._hear("timing the result")
        gain = time_pair(self._workload, self._workload.model, self.best)
        if gain.comparison.speed != "faster":
            self.plan, self.best = replace(self.plan, changes=()), self._workload.model
        return gain

    def for_use(self) -> nn.Module:
        """Like `best`, but it takes the original path for what it does not cover."""
        if self.best is self._workload.model:
            return self.best
        return self._drop_in(self._workload, self._run_whole, strict=False)[0]

    def _drop_in(
        self, workload: Workload, changes: Sequence[Planned], strict: bool
    ) -> tuple[nn.Module, Router]:
        plan = replace(self.plan, inputs=workload.signature, changes=tuple(changes))
        router = Router(workload.model, plan, workload.device, strict)
        return drop_in(workload.model, plan.method, router), router

    def _keep(self, changes: Sequence[Planned], model: nn.Module | None) -> None:
        self.plan = replace(self.plan, changes=(*self.plan.changes, *changes))
        if model is None:
            return
        self.best = model
        self._run_whole += changes
        uncaptured = [it for it in self.plan.changes if change_named(it.name).stage < Stage.CAPTURE]
        captures = (it for it in self.plan.changes if it not in uncaptured)
        self._is_announced = any(is_announced(it.settings) for it in captures)
        if not self._is_simulated or (self._checked_on is self._workload and self._is_small):
            self._spare, _ = changed_copy(self._workload.model, uncaptured)

    def _attempt(
        self, blank: Attempt, added: Sequence[Planned]
    ) -> tuple[Attempt, nn.Module | None]:
        """With the model that it made, if that was run whole."""
        try:
            if self._study.veto:
                raise NotApplicable(self._study.veto)
            if parts := self._parts(added):
                checked = replace(blank, outcome="checked", reason="right alone, at small sizes")
                return _judged(checked, parts), None
            return self._attempt_whole(blank, added)
        except Exception as error:
            return _ended_by(error, blank), None
        finally:
            if not self._is_simulated:
                gc.collect()  # an earlier attempt's graph holds memory, and is in a cycle

    def _parts(self, added: Sequence[Planned]) -> list[Agreement]:
        if self._runs_all_whole:
            return []
        checks = (change_named(it.name).check_parts(self._workload, it.settings) for it in added)
        return [part for each in checks for part in each]

    def _attempt_whole(
        self, blank: Attempt, added: Sequence[Planned]
    ) -> tuple[Attempt, nn.Module | None]:
        workload = self._checked_on
        if flaw := self._references.flaw:
            raise NotApplicable(f"the model cannot be checked: {flaw}")
        model, router = self._drop_in(workload, [*self._run_whole, *added], strict=True)
        for _ in range(0 if self._is_simulated else CALLS_TO_CAPTURE - 1):
            workload.fresh().run(model)
        earlier = sum(it.count for it in router.calls[-len(added) :])
        outputs = outputs_of(workload, model)
        calls = sum(it.count for it in router.calls[-len(added) :]) - earlier
        right = "right in the whole model" + ", on smaller inputs" * (
            workload is not self._workload
        )
        attempt = replace(blank, outcome="checked", reason=right, calls=calls)
        if not calls:
            if obstacle := router.calls[-1].obstacle:
                raise NotApplicable(obstacle)
            return replace(attempt, outcome="never-ran", reason="nothing called it"), None
        attempt = _judged(attempt, self._references.check(model, outputs))
        if attempt.outcome == "checked" and not self._is_simulated:
            attempt = _timed(attempt, time_pair(workload, self.best, model))
        return replace(attempt, shortfall=router.calls[-1].obstacle), model

    @property
    def _runs_all_whole(self) -> bool:
        return not self._is_simulated or self._thorough or self._is_small

    @functools.cached_property
    def _checked_on(self) -> Workload:
        return self._workload.small() if self._is_simulated else self._workload

    @functools.cached_property
    def _is_small(self) -> bool:
        small = self._checked_on
        model = small.model if small is self._workload else sharing_copy(small.model)
        return sum(it.flops for it in recording_of(small, model).steps) <= MOST_SIMULATED_FLOPS

    @functools.cached_property
    def _references(self) -> References:
        return References(self._checked_on, self._study.is_random)


def _judged(attempt: Attempt, agreements: Sequence[Agreement]) -> Attempt:
    attempt = replace(attempt, agreements=tuple(agreements))
    if wrong := next((it for it in agreements if it.fault), None):
        return replace(attempt, outcome="wrong", reason=f"on {wrong.what}, {wrong.fault}")
    return attempt


def _timed(attempt: Attempt, gain: Gain) -> Attempt:
    speed = gain.comparison.speed
    outcome: Outcome = "kept" if speed == "faster" else "no-gain"
    attempt = replace(attempt, outcome=outcome, reason=_SPEEDS[speed])
    return replace(attempt, timing=gain.after, comparison=gain.comparison)


def _speedup(attempt: Attempt) -> float:
    return attempt.comparison.speedup if attempt.comparison else 0.0


def _ended_by(error: Exception, blank: Attempt) -> Attempt:
    """Whatever a change does costs only its own attempt, unless it has taken the GPU down."""
    if isinstance(error, torch.AcceleratorError):
        raise error
    if isinstance(error, NotApplicable | NotCovered):
        return replace(blank, outcome="not-applicable", reason=str(error))
    if is_out_of_memory(error):
        return replace(blank, reason="it ran out of memory")
    reason = error.message if isinstance(error, LanewiseError) else headline(error)
    return replace(blank, reason=reason)
