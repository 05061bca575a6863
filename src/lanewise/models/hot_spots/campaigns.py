"""Hands a hot spot's problem to the agent."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from lanewise.agent.campaign import Campaign
from lanewise.agent.language.settings import ModelSettings
from lanewise.agent.outputs import write_outputs
from lanewise.agent.proposer import Proposer
from lanewise.agent.tasks import make_task
from lanewise.models.changes import NotApplicable
from lanewise.results.campaigns import Budget, Sitting
from lanewise.results.models import HotSpot
from lanewise.results.verdicts import Assignment


@dataclass(frozen=True)
class Agent:
    """`budget` counts a hot spot's candidates. With no `language`, a starter's knobs are tuned."""

    budget: int
    language: ModelSettings | None = None


def run_campaign(
    spot: HotSpot, agent: Agent, device: str, hear: Callable[[str], object]
) -> tuple[int | None, Path]:
    """The campaign's id, and the file of its winner. Raises NotApplicable if it has none."""
    if spot.problem is None:
        raise NotApplicable(f"it is a kernel of your own: {spot.advice}")
    if spot.start is None and agent.language is None:
        raise NotApplicable("it has no kernel to tune; name a --model to write one")
    problem, proposer = Path(spot.problem), _proposer(agent)
    task, start = make_task(
        Assignment(spot.problem, device), (spot.start and Path(spot.start)) or None
    )
    sitting = Sitting(proposer.name, Budget(candidates=agent.budget), proposer.options)
    with (
        contextlib.closing(proposer),
        contextlib.closing(Campaign.open(task, sitting, start)) as it,
    ):
        it.listener = lambda history, *_: hear(
            f"optimizing {spot.operator.name}: {len(history.attempts)} of {agent.budget}"
        )
        history = it.finish(it.run(proposer))
    files = write_outputs(history, problem.with_name(f"{problem.stem}_campaign_{history.id}"))
    if "best" not in files:
        raise NotApplicable(f"campaign {history.id} found no correct candidate")
    return history.id, Path(files["best"])


def _proposer(agent: Agent) -> Proposer:
    if agent.language:
        from lanewise.agent.language.proposer import LanguageProposer

        return LanguageProposer(agent.language)
    from lanewise.agent.knobs.search import KnobSearch

    return KnobSearch()
