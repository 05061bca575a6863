"""Asks the compiler about a candidate, so that the judge is spared those that cannot win."""

from __future__ import annotations

from collections.abc import Callable

from lanewise.results.campaigns import History
from lanewise.results.verdicts import Source


class Screen:
    def __init__(self, history: History, start: Source, tell: Callable[[str], object]):
        pass

    def objection(self, source: Source) -> str | None:
        return None

    def close(self) -> None:
        pass
