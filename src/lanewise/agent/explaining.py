"""Counters, findings and advice for a candidate. They come from the simulator, even on a GPU."""

from __future__ import annotations

from dataclasses import replace

from lanewise.agent.briefing import report_text
from lanewise.agent.workers import Job, job_for
from lanewise.agent.workers.local import LocalWorkers
from lanewise.devices.installed import chip_model
from lanewise.results.campaigns import History
from lanewise.results.errors import LanewiseError
from lanewise.results.verdicts import Statement, Verdict


class Explainer:
    """Its judge starts at the first call."""

    def __init__(self) -> None:
        self._workers = LocalWorkers()
        self._told: dict[int, str | None] = {}

    def explain(self, job: Job, device: str) -> Verdict:
        """On that simulated device, and at smaller sizes if it needs them."""
        assignment = replace(job.task.assignment, device=device, shrink=True)
        return self._workers.submit(
            replace(job, task=replace(job.task, assignment=assignment))
        ).result()

    def beside_gpu(self, history: History) -> str | None:
        """Of the best attempt. None if its verdict has all this, or the simulator cannot tell."""
        best = history.incumbent
        if best is None or history.statement.simulated:
            return None
        if best.number not in self._told:
            try:
                verdict = self.explain(
                    job_for(history, best, None), nearest_chip(history.statement)
                )
                is_told = verdict.is_correct or verdict.cause == "finding"
                self._told[best.number] = report_text(verdict) if is_told else None
            except LanewiseError:
                self._told[best.number] = None
        return self._told[best.number]

    def close(self) -> None:
        self._workers.close()


def nearest_chip(statement: Statement) -> str:
    if statement.simulated:
        return statement.device
    model = chip_model(statement.product, "")
    return f"sim:{model}" if model else "sim"
