"""Judges on this machine: a thread for each job, which waits for the judge's processes."""

from __future__ import annotations

import queue
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import TypeVar

from lanewise.agent.background import in_background
from lanewise.agent.workers import Job, Workers
from lanewise.agent.workers.court import Court
from lanewise.results.verdicts import Assignment, Statement, Verdict

T = TypeVar("T")


class LocalWorkers(Workers):
    """One job at a time on each of the `devices`. None stands for the task's own."""

    def __init__(self, devices: Sequence[str | None] = (None,)):
        self.count = len(devices)
        self.device = devices[0] if len(set(devices)) == 1 else "gpu"
        self._courts = [Court(device) for device in devices]
        self._free: queue.SimpleQueue[Court] = queue.SimpleQueue()
        for court in self._courts:
            self._free.put(court)

    def describe(self, assignment: Assignment) -> Statement:
        return self._in_court(lambda court: court.describe(assignment))

    def submit(self, job: Job) -> Future[Verdict]:
        return in_background(lambda: self._in_court(lambda court: court.hear(job)))

    def close(self) -> None:
        for court in self._courts:
            court.close()

    def _in_court(self, work: Callable[[Court], T]) -> T:
        court = self._free.get()
        try:
            return work(court)
        finally:
            self._free.put(court)
