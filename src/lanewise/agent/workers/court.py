"""What every kind of worker does with a job: hands it to the judge, on its own device."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path

from lanewise.agent.workers import Job
from lanewise.judging.assignments import staged
from lanewise.judging.judge import Judge
from lanewise.results.campaigns import Task
from lanewise.results.plain import from_plain, to_plain
from lanewise.results.verdicts import Assignment, Source, Statement, Terms, Verdict


class Court:
    """Keeps its judge, and so the reference's work, from job to job. One call at a time."""

    def __init__(self, device: str | None = None):
        self._device = device
        self._sitting: tuple[Assignment, Judge] | None = None

    def describe(self, assignment: Assignment) -> Statement:
        return self._judge(assignment).statement

    def hear(self, job: Job) -> Verdict:
        task = job.task
        terms = Terms(
            baseline=placed(job.rival, task) if job.rival else task.baseline,
            timed=job.timed,
            processes=job.processes,
            timeout_s=task.timeout_s,
            memory_gib=task.memory_gib,
        )
        verdict = self._judge(task.assignment).judge(placed(job.candidate, task), terms)
        return _by_own_names(verdict, task) if task.companions else verdict

    def close(self) -> None:
        if self._sitting:
            (_, judge), self._sitting = self._sitting, None
            judge.close()

    def _judge(self, assignment: Assignment) -> Judge:
        assignment = replace(assignment, device=self._device or assignment.device)
        if self._sitting is None or self._sitting[0] != assignment:
            self.close()
            self._sitting = assignment, Judge(assignment)
        return self._sitting[1]


def placed(source: Source, task: Task) -> Source:
    """Named so that it finds its companions as they were when the campaign began."""
    return replace(source, name=str(_folder(task) / source.name)) if task.companions else source


def _folder(task: Task) -> Path:
    return staged({task.name: "", **task.companions})


def _by_own_names(verdict: Verdict, task: Task) -> Verdict:
    prefix = json.dumps(f"{_folder(task)}/")[1:-1]
    return from_plain(Verdict, json.loads(json.dumps(to_plain(verdict)).replace(prefix, "")))
