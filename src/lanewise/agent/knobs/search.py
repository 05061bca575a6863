"""The default proposer: turns the knobs of the start, and asks the compiler before the judge."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from lanewise.agent.knobs.detection import find_space
from lanewise.agent.knobs.sampling import next_point
from lanewise.agent.knobs.screen import Screen
from lanewise.agent.knobs.space import Point, Space
from lanewise.agent.proposer import Proposer
from lanewise.report.phrases import counted
from lanewise.results.campaigns import Attempt, History, Proposal
from lanewise.results.verdicts import Source

MOST_PRUNED_IN_A_ROW = 100
MOST_THREADS = 1024  # of a block, on every chip


class KnobSearch(Proposer):
    """`flags` are the words of `--knob`. `tell` hears what is searched, and what cannot be."""

    name = "knobs"

    def __init__(self, flags: Sequence[str] = (), tell: Callable[[str], object] = lambda _: None):
        self._flags, self._tell = tuple(flags), tell
        self._ready: tuple[int, Space, Screen] | None = None

    @property
    def options(self) -> Mapping[str, Any]:
        return {"knobs": list(self._flags)}

    def propose(self, history: History) -> Proposal | None:
        # A kernel that is wrong is not tuned: some setting would hide its bug.
        written = [it for it in map(history.attempt, history.winners) if not it.proposal.knobs]
        if not written:
            self._tell("the start is not correct, so its knobs are not searched")
            return None
        if _is_stuck(history):
            self._tell(f"the last {MOST_PRUNED_IN_A_ROW} points were all pruned")
            return None
        base = written[-1]
        space, screen = self._prepared(history, base)
        point = next_point(space, _known(history, space, base), history.seed)
        if point is None:
            return None
        source = Source(history.file_name(base), space.source(point))
        return Proposal(
            source.text,
            suffix=base.proposal.suffix,
            knobs=space.named(point),
            pruned=_too_many_threads(space, point) or screen.objection(source),
        )

    def close(self) -> None:
        if self._ready:
            self._ready[2].close()

    def _prepared(self, history: History, base: Attempt) -> tuple[Space, Screen]:
        if self._ready is None or self._ready[0] != base.number:
            self.close()
            statement, source = history.statement, Source(history.file_name(base), base.source)
            space = find_space(
                source, self._flags, statement.sizes, "NVIDIA" not in statement.product
            )
            self._tell(_described(space))
            self._ready = base.number, space, Screen(history, source, self._tell)
        return self._ready[1:]


def _known(history: History, space: Space, base: Attempt) -> dict[Point, float | None]:
    known = {space.origin: _cost(base)} if space.source(space.origin) == base.source else {}
    for attempt in history.attempts[base.number :]:
        point = space.point(attempt.proposal.knobs)
        if point is not None and space.source(point) == attempt.source:
            known[point] = _cost(attempt)
    return known


def _cost(attempt: Attempt) -> float | None:
    if attempt.is_pending:
        return None
    return math.inf if attempt.is_refuted else attempt.time_us or math.inf


def _too_many_threads(space: Space, point: Point) -> str | None:
    threads = space.most_threads(point)
    refusal = f"it needs {threads:,} threads a block, and the limit is {MOST_THREADS:,}"
    return refusal if threads > MOST_THREADS else None


def _is_stuck(history: History) -> bool:
    latest = history.attempts[-MOST_PRUNED_IN_A_ROW:]
    return sum(it.proposal.pruned is not None for it in latest) == MOST_PRUNED_IN_A_ROW


def _described(space: Space) -> str:
    if not space.knobs:
        return (
            "the start has no knob that could be found; declare one with a comment, "
            "as in `tune: 64..1024`, or let a --model rewrite it"
        )
    knobs = (f"{it.name}={','.join(map(str, it.values))}" for it in space.knobs)
    return f"searching {counted(space.size, 'point')}: {' '.join(knobs)}"
