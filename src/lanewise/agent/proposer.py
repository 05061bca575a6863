"""A proposer reads the history and writes the next candidate. It never writes a number."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from lanewise.results.campaigns import History, Proposal, StopReason


class Proposer(ABC):
    """All that it knows of a campaign is in the history, so that a new one can resume it."""

    name: str
    stopped_by: StopReason = "exhausted"  # why `propose` returned None

    @property
    def options(self) -> Mapping[str, Any]:
        """JSON for the ledger, with what it takes to make this proposer again. Never a key."""
        return {}

    @abstractmethod
    def propose(self, history: History) -> Proposal | None:
        """None if it has nothing left to try. With several workers, some attempts are pending.

        A LanewiseError ends the campaign, which can then be resumed.
        """

    def close(self) -> None:  # noqa: B027  most hold nothing
        """Releases what it holds."""
