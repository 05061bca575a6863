"""What a benchmark found, with the conditions that it was found under."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from lanewise.results.timings import Timing

TimeIs = Literal["measured", "predicted"]
Kind = Literal["hip", "triton", "op", "peer"]


@dataclass(frozen=True)
class Row:
    """One contender on one case. `correct` is None if it was not run, and `reason` says why."""

    name: str
    kind: Kind
    idea: str | None
    correct: bool | None
    reason: str | None = None
    timing: Timing | None = None


@dataclass(frozen=True)
class CaseResult:
    shape: tuple[int, ...]
    dtype: str
    bytes_moved: int
    flops: int
    rows: tuple[Row, ...]

    @property
    def best_peer_us(self) -> float | None:
        peers = (row.timing for row in self.rows if row.kind == "peer")
        return min((timing.median_us for timing in peers if timing), default=None)


@dataclass(frozen=True)
class Conditions:
    """`cache` is None where the clock has no notion of one."""

    device: str
    product: str
    time_is: TimeIs
    cache: Literal["cold", "warm"] | None
    inputs: str
    versions: dict[str, str | None]


@dataclass(frozen=True)
class BenchResult:
    operator: str
    conditions: Conditions
    cases: tuple[CaseResult, ...]

    @property
    def has_wrong_answer(self) -> bool:
        """A peer's wrong answer is shown, but it is no fault of what is being examined."""
        rows = (row for case in self.cases for row in case.rows)
        return any(row.correct is False and row.kind != "peer" for row in rows)
