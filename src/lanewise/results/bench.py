"""What a benchmark found, with the conditions that it was found under."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from lanewise.results.peaks import Limit, Peaks
from lanewise.results.runs import TimeIs
from lanewise.results.timings import Comparison, Method, Timing

Kind = Literal["hip", "triton", "op", "candidate", "peer", "cpu"]


@dataclass(frozen=True)
class Step:
    """The counter that tells a rung from the one before it, as counted on the simulator."""

    counter: str
    label: str
    before: float
    after: float


@dataclass(frozen=True)
class Row:
    """One contender on one case. `correct` is None if it was not run, and `reason` says why.

    `failed` says which check a wrong one failed, and `versus` sets it against the case's baseline.
    """

    name: str
    kind: Kind
    language: str
    idea: str | None = None
    correct: bool | None = None
    reason: str | None = None
    failed: Literal["before", "after"] | None = None
    timing: Timing | None = None
    versus: Comparison | None = None
    step: Step | None = None

    @property
    def is_rung(self) -> bool:
        return self.kind in ("hip", "triton")


@dataclass(frozen=True)
class CaseResult:
    """`cpu` is apart from the `rows`, because it has a device and a clock of its own.

    `counted_on` says on which chip and shape the rows' steps were counted.
    """

    shape: tuple[int, ...]
    dtype: str
    options: Mapping[str, Any]
    bytes_moved: int
    flops: int | None
    method: Method
    fits_in_cache: bool
    limit: Limit | None
    rows: tuple[Row, ...]
    baseline: str | None = None
    cpu: Row | None = None
    counted_on: str | None = None

    @property
    def all_rows(self) -> tuple[Row, ...]:
        return (*self.rows, self.cpu) if self.cpu else self.rows

    @property
    def best_peer_us(self) -> float | None:
        peers = (row.timing for row in self.rows if row.kind == "peer")
        return min((timing.median_us for timing in peers if timing), default=None)

    def gbs(self, row: Row) -> float | None:
        return self.bytes_moved / row.timing.median_us / 1e3 if row.timing else None

    def tflops(self, row: Row) -> float | None:
        return self.flops / row.timing.median_us / 1e6 if row.timing and self.flops else None

    def share_of_limit(self, row: Row) -> float | None:
        if not self.limit or not row.timing or row.kind == "cpu":
            return None
        return self.limit.time_us / row.timing.median_us

    def speed_vs_best_peer(self, row: Row) -> float | None:
        peer_us = self.best_peer_us
        return peer_us / row.timing.median_us if peer_us and row.timing else None


@dataclass(frozen=True)
class Conditions:
    """`sources` maps each file to its SHA-256. A count that is None was left to the timer."""

    problem: str
    device: str
    product: str
    arch: str
    wave_size: int
    multiprocessors: int
    cache_bytes: int
    method: Method
    warmup: int | None
    repeat: int | None
    processes: int
    inputs: str
    versions: Mapping[str, str | None]
    sources: Mapping[str, str]
    peaks: Peaks
    data_sheet: Peaks | None

    @property
    def time_is(self) -> TimeIs:
        return "predicted" if self.method.clock == "model" else "measured"


@dataclass(frozen=True)
class BenchResult:
    conditions: Conditions
    cases: tuple[CaseResult, ...]
    notes: tuple[str, ...] = ()

    @property
    def wrong_rows(self) -> list[Row]:
        """A peer's wrong answer is shown, but it is no fault of what is being examined."""
        rows = (row for case in self.cases for row in case.rows)
        return [row for row in rows if row.correct is False and row.kind != "peer"]

    @property
    def never_run(self) -> list[str]:
        """The candidates, and `lw.ops`, if no case could run them."""
        rows = [row for case in self.cases for row in case.rows if row.kind in ("op", "candidate")]
        ran = {row.name for row in rows if row.correct is not None}
        return list(dict.fromkeys(row.name for row in rows if row.name not in ran))
