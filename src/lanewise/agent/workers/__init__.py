"""Where candidates are judged. A job is plain data, so a worker may be on another machine."""

from __future__ import annotations

from abc import ABC, abstractmethod
from concurrent.futures import Future
from dataclasses import dataclass, replace

from lanewise.judging.practice import problem_names
from lanewise.results.campaigns import Attempt, History, Task
from lanewise.results.verdicts import Assignment, Source, Statement, Verdict


@dataclass(frozen=True)
class Job:
    """The candidate and its rival are timed in pairs, on one device, in so many `processes`.
    Without a rival, it is timed against the task's baseline."""

    task: Task
    candidate: Source
    rival: Source | None = None
    processes: int = 1
    timed: bool = True


def job_for(history: History, attempt: Attempt, rival: Attempt | None) -> Job:
    candidate = Source(history.file_name(attempt), attempt.source)
    task = history.task if attempt.proposal.knobs else _of_one_type(history)
    return Job(task, candidate, Source(history.file_name(rival), rival.source) if rival else None)


def _of_one_type(history: History) -> Task:
    """The judge sets a built-in problem in whichever type a HIP file is written for. But times
    compare only in one, which is that of the first correct candidate."""
    task, assignment = history.task, history.task.assignment
    if not history.first or assignment.dtype or assignment.problem not in problem_names():
        return task
    return replace(task, assignment=replace(assignment, dtype=history.statement.case.split()[0]))


class Workers(ABC):
    """A campaign keeps up to `count` jobs in flight. `device` is spelled as for `--device`."""

    count: int = 1
    device: str | None = None

    @abstractmethod
    def describe(self, assignment: Assignment) -> Statement:
        """The problem as a worker sets it. Raises a LanewiseError if it cannot be set."""

    @abstractmethod
    def submit(self, job: Job) -> Future[Verdict]:
        """Returns at once. A candidate's fault is a verdict. A LanewiseError in the future is
        the task's or the machine's: it ends the campaign, and leaves the candidate pending."""

    @abstractmethod
    def close(self) -> None:
        """Without waiting for jobs in flight."""
