"""Asks the compiler about a candidate, so that the judge is spared those that cannot win."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import replace

from lanewise.agent.knobs.figures import Figures
from lanewise.judging.assignments import staged
from lanewise.judging.processes.channel import FailedError
from lanewise.judging.processes.children import Child, Limits, nursery
from lanewise.results.campaigns import History
from lanewise.results.verdicts import Source

REHEARSAL = "lanewise.agent.knobs.rehearsal"
LIMITS = Limits(time_s=120, memory_bytes=16 << 30)


class Screen:
    """It only ever objects on the compiler's word. Whatever else goes wrong is for the judge."""

    def __init__(self, history: History, start: Source, tell: Callable[[str], object]):
        self._task, self._start, self._tell = history.task, start, tell
        self._assignment = replace(history.task.assignment, device=history.statement.device)
        self._child: Child | None = None
        self._of_start: Figures | None = None

    def objection(self, source: Source) -> str | None:
        if self._of_start is None:
            try:
                self._of_start = self._figures(self._start)
            except FailedError as error:  # as when only a cluster has the GPU
                self._of_start = Figures(refusal=str(error).partition("\n")[0])
            if self._of_start.refusal:
                self._tell(f"nothing will be pruned, for want of figures: {self._of_start.refusal}")
        if not self._of_start.refusal:
            with contextlib.suppress(FailedError):
                return self._figures(source).objection(self._of_start)
        return None

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            child.close()

    def _figures(self, source: Source) -> Figures:
        path = staged({**self._task.companions, source.name: source.text}) / source.name
        try:
            if self._child is None:
                control = nursery()
                self._child = Child(control, REHEARSAL, control.fileno(), ["triton"])
                self._child.ask(bool, LIMITS, "enter", self._assignment, path)
            return self._child.ask(Figures, LIMITS, "figures", path)
        except FailedError:
            self.close()
            raise
