"""What each tool does. Nothing here knows of the protocol."""

from __future__ import annotations

import os
import threading
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Literal

from lanewise.agent.campaign import Campaign, require_room
from lanewise.agent.explaining import Explainer, nearest_chip
from lanewise.agent.outputs import check_folder, write_outputs
from lanewise.agent.replay import resumable
from lanewise.agent.server import answers
from lanewise.agent.server.answers import Answer
from lanewise.agent.tasks import default_start, make_task, suffix_of
from lanewise.agent.workers import Job, Workers, job_for
from lanewise.judging.judge import read_candidate
from lanewise.records.campaigns import MAX_SOURCE_BYTES, SUFFIXES, history_of
from lanewise.records.keeping import keep
from lanewise.records.store import Store
from lanewise.report.verdict import to_record
from lanewise.results.campaigns import Budget, History, Proposal, Sitting, Task
from lanewise.results.errors import InputError
from lanewise.results.verdicts import Assignment, PeerName, Source, Verdict

PROPOSER = "mcp"
Rival = Literal["best", "eager", "compile"]


@dataclass(frozen=True)
class Given:
    """A candidate as a tool is given it: its text, or else its file."""

    source: str | None
    path: str | None

    @property
    def file(self) -> Path | None:
        if self.source is not None and self.path is not None:
            raise InputError("both source and path are given", fix="give one of them")
        return None if self.path is None else _path(self.path)

    def read(self) -> tuple[str, str]:
        """Its text and its suffix."""
        if file := self.file:
            if file.suffix not in SUFFIXES:
                raise InputError(f"{file} is no candidate: it is not {' or '.join(SUFFIXES)}")
            return read_candidate(file).text, file.suffix
        if not (self.source and self.source.strip()):
            raise InputError("there is no candidate", fix="give its text as source, or its path")
        if len(self.source) > MAX_SOURCE_BYTES:
            raise InputError(f"the source is over the limit of {MAX_SOURCE_BYTES >> 20} MiB")
        return self.source, suffix_of(self.source)


@dataclass(frozen=True)
class Subject:
    """What a candidate is tried on: a problem, or else a campaign's, with any other sizes."""

    problem: str | None
    settings: tuple[str, ...]
    campaign: int | None


@dataclass(frozen=True)
class Conditions:
    """They are the user's. No tool changes them, so an agent cannot make its judge milder."""

    candidates: int | None = None
    fixed_shapes: bool = False
    fixed_values: bool = False
    timeout_s: float | None = None
    memory_gib: float | None = None


class Desk:
    """Calls may overlap."""

    def __init__(self, workers: Workers, conditions: Conditions):
        self._workers, self._device = workers, workers.device or "auto"
        self._conditions = conditions
        self._sitting = Sitting(PROPOSER, Budget(conditions.candidates))
        self._explainer = Explainer()
        self._campaigns: dict[int, Campaign] = {}
        self._opening = threading.Lock()
        self._latest: int | None = None

    def start(
        self,
        problem: str,
        given: Given,
        settings: tuple[str, ...],
        dtype: str | None,
        baseline: PeerName,
    ) -> Answer:
        file = given.file if given != Given(None, None) else default_start(problem, self._device)
        task, text = self._task(problem, file, settings, dtype)
        task = replace(task, baseline=baseline)
        if given.source is not None:
            text, suffix = given.read()
            task = replace(task, name=f"candidate{suffix}")
        campaign = Campaign.open(task, self._sitting, text, workers=self._workers)
        assert campaign.history.id is not None
        self._latest = campaign.history.id
        self._campaigns[self._latest] = campaign
        return answers.started(campaign.settle(), shows_start=given == Given(None, None))

    def check(self, given: Given, subject: Subject) -> Answer:
        job, _ = self._job(given, subject)
        return _kept(self._workers.submit(replace(job, timed=False)).result())

    def explain(self, given: Given, subject: Subject, chip: str | None) -> Answer:
        job, history = self._job(given, subject)
        if chip is not None:
            device = f"sim:{chip.removeprefix('sim:')}"
        elif history:
            device = nearest_chip(history.statement)
        else:
            device = self._device if self._device.startswith("sim") else "sim"
        return _kept(self._explainer.explain(job, device))

    def time(self, given: Given, subject: Subject, against: Rival) -> Answer:
        job, history = self._job(given, subject)
        if against != "best":
            job = replace(job, task=replace(job.task, baseline=against))
        elif history and (best := history.incumbent):
            job = replace(job, rival=job_for(history, best, None).candidate)
        return _kept(self._workers.submit(job).result())

    def submit(
        self, given: Given, note: str, author: str, parent: int | None, run_id: int | None
    ) -> Answer:
        """What is refused is refused before the campaign is resumed, which would reopen it."""
        text, suffix = given.read()
        history = self._history_to_run(run_id)
        if parent is not None:
            _check_attempt(history, parent)
        require_room(replace(history, sittings=(*history.sittings, self._sitting)))
        if given.file is None and (suffix == ".py") == history.task.name.endswith(".py"):
            suffix = PurePosixPath(history.task.name).suffix  # CUDA stays .cu
        campaign = self._campaign(history.id)
        attempt = campaign.submit(Proposal(text, note, parent, author, suffix))
        return answers.submitted(campaign.history, attempt)

    def history(self, number: int | None, run_id: int | None) -> Answer:
        history = self._history(run_id)
        if number is None:
            return answers.whole(history)
        _check_attempt(history, number)
        return answers.one_attempt(history, history.attempt(number))

    def finish(self, output: str | None, run_id: int | None) -> Answer:
        folder = None if output is None else _path(output)
        check_folder(folder or Path())
        history = self._campaign(run_id).finish()
        return answers.finished(history, write_outputs(history, folder))

    def close(self) -> None:
        self._explainer.close()
        self._workers.close()

    def _task(
        self, problem: str, file: Path | None, settings: tuple[str, ...], dtype: str | None = None
    ) -> tuple[Task, str | None]:
        set_by_user = self._conditions
        assignment = replace(
            Assignment(problem, self._device, settings, dtype),
            other_shapes=not set_by_user.fixed_shapes,
            other_values=not set_by_user.fixed_values,
        )
        return make_task(
            assignment, file, timeout_s=set_by_user.timeout_s, memory_gib=set_by_user.memory_gib
        )

    def _job(self, given: Given, subject: Subject) -> tuple[Job, History | None]:
        """In a campaign it has the start's name and companions, as it will if submitted."""
        text, suffix = given.read()
        history = None
        if subject.problem is None:
            history = self._history_to_run(subject.campaign)
            task = history.task
            settings = _overridden(task.assignment.settings, subject.settings)
            task = replace(task, assignment=replace(task.assignment, settings=settings))
        elif subject.campaign is None:
            task, _ = self._task(subject.problem, given.file, subject.settings)
        else:
            raise InputError("both problem and campaign are given", fix="give one of them")
        return Job(task, Source(str(PurePosixPath(task.name).with_suffix(suffix)), text)), history

    def _id(self, run_id: int | None) -> int:
        if run_id is not None:
            return run_id
        if self._latest is None:
            fix = "call start, or give an earlier campaign's id as campaign"
            raise InputError("no campaign is open", fix=fix)
        return self._latest

    def _history(self, run_id: int | None) -> History:
        """Only reads, so it serves an imported campaign too."""
        campaign = self._campaigns.get(run_id := self._id(run_id))
        return campaign.history if campaign else history_of(Store().load(run_id))

    def _history_to_run(self, run_id: int | None) -> History:
        """Writes nothing, so a finished campaign stays finished, and a running one its owner's."""
        campaign = self._campaigns.get(run_id := self._id(run_id))
        history = campaign.history if campaign else resumable(Store().load(run_id))
        self._latest = run_id
        return history

    def _campaign(self, run_id: int | None) -> Campaign:
        with self._opening:
            if (run_id := self._id(run_id)) not in self._campaigns:
                self._campaigns[run_id] = Campaign.resume(
                    run_id, self._sitting, workers=self._workers
                )
            self._latest = run_id
            return self._campaigns[run_id]


def _kept(verdict: Verdict) -> Answer:
    troubles: list[str] = []
    run_id = keep(to_record(verdict), troubles.append)
    return answers.judged(verdict, run_id, troubles)


def _overridden(settings: tuple[str, ...], others: tuple[str, ...]) -> tuple[str, ...]:
    names = {it.partition("=")[0].strip() for it in others}
    return (*(it for it in settings if it.partition("=")[0].strip() not in names), *others)


def _check_attempt(history: History, number: int) -> None:
    if not 1 <= number <= len(history.attempts):
        count = len(history.attempts)
        raise InputError(f"campaign {history.id} has no attempt {number}: it has {count} in all")


def _path(word: str) -> Path:
    if not word or "\0" in word:
        raise InputError(f"{word!r} is not a path")
    return Path(os.path.expanduser(word))  # noqa: PTH111  Path's raises for an unknown user
