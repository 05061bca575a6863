"""Hands a hot spot's problem to the agent."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lanewise.agent.outputs import write_outputs
from lanewise.agent.requests import Request, begin
from lanewise.models.changes import NotApplicable
from lanewise.results.campaigns import Budget
from lanewise.results.models import HotSpot

Tell = Callable[[str], object]


@dataclass(frozen=True)
class Agent:
    """`budget` counts a hot spot's candidates. With no language `model`, knobs are searched.

    `tell` is for what the user must see, such as where the code is sent.
    """

    budget: int
    tell: Tell
    model: Mapping[str, Any] = field(default_factory=dict)


def run_campaign(spot: HotSpot, agent: Agent, device: str, hear: Tell) -> tuple[int | None, Path]:
    """The campaign's id, and the file of its winner. Raises NotApplicable if it has none."""
    if spot.problem is None:
        raise NotApplicable(f"{spot.operator.name} is your own kernel: its command makes a patch")
    if spot.start is None and not agent.model:
        raise NotApplicable(f"{spot.operator.name} has no kernel to tune; a --model can write one")
    request = Request(
        spot.problem,
        spot.start,
        Budget(candidates=agent.budget),
        device=device,
        settings=spot.settings,
        model=agent.model,
    )
    campaign, proposer = begin(request, agent.tell)
    with contextlib.closing(proposer), contextlib.closing(campaign):
        campaign.listener = lambda history, _kind, _attempt: hear(
            f"optimizing {spot.operator.name}: {len(history.attempts)} of {agent.budget}"
        )
        history = campaign.finish(campaign.run(proposer))
    problem = Path(spot.problem)
    files = write_outputs(history, problem.with_name(f"{problem.stem}_campaign_{history.id}"))
    if "best" not in files:
        raise NotApplicable(f"campaign {history.id} found no correct candidate")
    return history.id, Path(files["best"])
