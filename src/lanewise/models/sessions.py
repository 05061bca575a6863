"""One look at one model, from its study to its plan, with each attempt put in the ledger."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from lanewise.devices.selection import DeviceChoice, open_gpu
from lanewise.measure.conditions import versions
from lanewise.models import profile
from lanewise.models.catalog import change_named
from lanewise.models.changes import NotApplicable
from lanewise.models.failures import telling_of_the_device
from lanewise.models.hot_spots.choice import hot_spots
from lanewise.models.hot_spots.winners import WINNER
from lanewise.models.plans import Plan, fingerprint
from lanewise.models.search import Search
from lanewise.models.simulation import GpuArithmetic, simulated_chip
from lanewise.models.study import Study, studying
from lanewise.models.tensors import main_type, type_name
from lanewise.models.timing import end_to_end_clock
from lanewise.models.workloads import Workload
from lanewise.records.database import StoreError
from lanewise.records.ledger import Ledger
from lanewise.report.model.document import to_json, to_record
from lanewise.results.errors import LanewiseError
from lanewise.results.models import Attempt, ModelResult, Operator, Subject
from lanewise.results.plain import to_plain
from lanewise.targets import load_target

if TYPE_CHECKING:
    from lanewise.models.hot_spots.campaigns import Agent

Hear = Callable[[str], object]


def chip_name(choice: DeviceChoice) -> str:
    """As a plan has it."""
    return choice.name if choice.kind == "sim" else open_gpu(choice.index).card.product


def empty_plan(workload: Workload, choice: DeviceChoice) -> Plan:
    name, model = workload.request.name, workload.model
    software = versions(choice.index if choice.kind == "gpu" else None)
    chip = chip_name(choice)
    return Plan(name, fingerprint(model), chip, workload.method, workload.signature, (), software)


@contextlib.contextmanager
def open_session(
    workload: Workload, choice: DeviceChoice, hear: Hear, thorough: bool = False
) -> Iterator[Session]:
    """`hear` is told what is being done."""
    is_halved = main_type(workload.model, (workload.args, workload.kwargs)).itemsize == 2
    on_cpu = workload.device.type == "cpu"
    arithmetic = GpuArithmetic() if on_cpu and is_halved else contextlib.nullcontext()  # type: ignore[no-untyped-call]
    hear("running the model")
    with (
        telling_of_the_device(),
        simulated_chip(choice.name),
        arithmetic,
        studying(workload) as study,
    ):
        yield Session(study, choice, hear, thorough)


class Session:
    """`result` grows with each step, and `plan` has what has been kept."""

    def __init__(self, study: Study, choice: DeviceChoice, hear: Hear, thorough: bool):
        self._study, self._workload, self._choice, self._hear = study, study.workload, choice, hear
        self._steps = study.recording.steps if study.recording else []
        self._search = Search(study, empty_plan(study.workload, choice), self._heard, thorough)
        notes = *study.notes, *study.workload.notes
        self.result = ModelResult(self._subject(), obstacles=study.obstacles, notes=notes)
        self._ledger: Ledger | None = None
        with self._recording():
            opening = "subject", to_plain(self.result.subject)
            self._ledger = Ledger.begin(to_record(self.result, is_finished=False), opening)

    @property
    def plan(self) -> Plan:
        return self._search.plan

    @property
    def run_id(self) -> int | None:
        return self._ledger.id if self._ledger else None

    def note(self, text: str) -> None:
        self._add(notes=(*self.result.notes, text))

    def profile(self) -> None:
        if self._study.recording is None:
            return
        self._hear("profiling")
        if self._choice.kind == "sim":
            self._add(
                profile=profile.bounds_profile(self._workload.model, self._steps, self._choice.chip)
            )
        else:
            self._add(profile=profile.measured_profile(self._workload))

    def search(self, plan: Plan | None = None) -> None:
        """With a plan, only its changes are tried."""
        if plan:
            self._search.adopt(plan)
        else:
            self._search.try_all()

    def find_hot_spots(self, folder: Path) -> None:
        def is_replaced(operator: Operator) -> bool:
            planned = self.plan.changes
            return any(change_named(it.name).covers(operator, it.settings) for it in planned)

        if profiled := self.result.profile:
            spots = hot_spots(self._workload, profiled, self._steps, is_replaced, folder)
            self._add(hot_spots=spots)

    def optimize(self, agent: Agent) -> None:
        from lanewise.models.hot_spots.campaigns import run_campaign

        for spot in self.result.hot_spots:
            summary = f"the agent's kernel for {spot.operator.name} {spot.operator.operands}"
            try:
                if veto := self._study.veto:
                    raise NotApplicable(veto)
                campaign, source = run_campaign(spot, agent, self._choice.name, self._hear)
            except NotApplicable as reason:
                self._heard(Attempt(WINNER.name, summary, "not-applicable", str(reason)))
                continue
            except LanewiseError as error:
                self._heard(Attempt(WINNER.name, summary, "failed", error.message))
                continue
            settings = WINNER.settings_for(spot.operator.case, Path(spot.problem or ""), source)
            self._search.try_change(WINNER, [settings], f"{summary}, from campaign {campaign}")

    def time_result(self) -> None:
        self._add(gain=self._search.finish())

    def describe_result(self) -> None:
        """The figures of its own kind of model, and what it makes of a prompt or an image."""
        workload, best = self._workload, self._search.best
        if self._choice.kind == "gpu":
            clock = end_to_end_clock(workload)
            self._add(figures_before=tuple(workload.figures(workload.model, clock)))
            if self.result.gain and self.result.is_faster:
                gain = replace(self.result.gain, launches=profile.count_launches(workload, best))
                self._add(gain=gain, figures_after=tuple(workload.figures(best, clock)))
        self._add(shown=dict(workload.show(self._search.for_use())))

    def close(self, plan_file: str | None = None) -> None:
        self._add(plan_file=plan_file)
        self._append("result", {"plan": to_plain(self.plan)}, is_finished=True)

    def document(self) -> dict[str, Any]:
        return to_json(self.result, self.run_id)

    def _add(self, **parts: Any) -> None:
        self.result = replace(self.result, **parts)

    def _heard(self, news: str | Attempt) -> None:
        if isinstance(news, str):
            self._hear(news)
        else:
            self._add(attempts=(*self.result.attempts, news))
            self._append("attempt", to_plain(news), is_finished=False)

    def _append(self, kind: str, body: dict[str, Any], is_finished: bool) -> None:
        if self._ledger:
            with self._recording():
                self._ledger.append(kind, body, to_record(self.result, is_finished, self.run_id))

    @contextlib.contextmanager
    def _recording(self) -> Iterator[None]:
        """A store that cannot be written to costs a note, and never the result."""
        try:
            yield
        except StoreError as error:
            self._ledger = None
            self.note(f"This run was not kept: {error.message}")

    def _subject(self) -> Subject:
        workload, choice, plan = self._workload, self._choice, self.plan
        dtype: torch.dtype = main_type(workload.model, (workload.args, workload.kwargs))
        return Subject(
            name=workload.request.name,
            kind=type(workload.model).__name__,
            parameters=sum(it.numel() for it in workload.model.parameters()),
            dtype=type_name(dtype),
            weights=workload.weights,
            method=workload.method,
            inputs=plan.inputs,
            device=choice.name,
            product=load_target(choice.chip).product if choice.kind == "sim" else plan.chip,
            versions=plan.versions,
        )
