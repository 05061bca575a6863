"""Judges on this machine: a thread for each job, which waits for the judge's processes."""

from __future__ import annotations

import queue
import threading
from collections.abc import Sequence
from concurrent.futures import Future

from lanewise.agent.workers import Job, Workers
from lanewise.agent.workers.court import Court
from lanewise.results.verdicts import Assignment, Statement, Verdict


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
        court = self._free.get()
        try:
            return court.describe(assignment)
        finally:
            self._free.put(court)

    def submit(self, job: Job) -> Future[Verdict]:
        future: Future[Verdict] = Future()
        # An executor's threads would make Ctrl-C wait for the candidate.
        threading.Thread(target=self._judge, args=(job, future), daemon=True).start()
        return future

    def close(self) -> None:
        for court in self._courts:
            court.close()

    def _judge(self, job: Job, future: Future[Verdict]) -> None:
        court = self._free.get()
        try:
            future.set_result(court.hear(job))
        except Exception as error:
            future.set_exception(error)
        finally:
            self._free.put(court)
