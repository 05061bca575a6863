"""What is kept of a run: its measurements, and the conditions that they were made under."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lanewise.results.runs import TimeIs
    from lanewise.results.timings import Speed


@dataclass(frozen=True)
class Measurement:
    """One kernel or contender on one case. Two runs are compared by `name`, `case` and `scope`.

    `time_us` is the median. `samples_us` are the raw times in the order taken, and `rounds` says
    how many of them each process gave, if several did. `details` is any JSON: counters, rates.
    """

    name: str
    case: str = ""
    time_us: float | None = None
    time_is: TimeIs | None = None
    scope: str = "device"
    samples_us: Sequence[float] = ()
    rounds: tuple[int, ...] = ()
    launches: int | None = None
    correct: bool | None = None
    details: Mapping[str, Any] = field(default_factory=dict)

    def figure(self, name: str) -> float | None:
        """One of the `details`, if it is a number that a time could be."""
        value = self.details.get(name)
        return value if isinstance(value, int | float) and 0 <= value < 1e18 else None


@dataclass(frozen=True)
class Record:
    """`kind` is the verb that made it, and `subject` what it was given: a file or an operator.

    `device` is spelled as `--device` takes it, and `product` is the card's own name. `outcome` is
    a few words for a list. `sources` maps each file's name to its SHA-256. `method` holds the
    choices that bear on a time, such as the caches' state, and `versions` the software: a
    comparison warns of each that differs. `document` is what the verb's `--json` writes.
    """

    kind: str
    subject: str
    device: str | None = None
    product: str | None = None
    outcome: str | None = None
    sources: Mapping[str, str] = field(default_factory=dict)
    versions: Mapping[str, str | None] = field(default_factory=dict)
    method: Mapping[str, Any] = field(default_factory=dict)
    measurements: tuple[Measurement, ...] = ()
    notes: tuple[str, ...] = ()
    document: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Entry:
    """One step of a long run. Its `digest` covers it and every entry before it."""

    kind: str
    created: str
    body: Mapping[str, Any]
    digest: str


@dataclass(frozen=True)
class StoredRun:
    """`created` is UTC, in ISO 8601. A run that is read from an exported file has no `id` here."""

    id: int | None
    created: str
    record: Record
    ledger: tuple[Entry, ...] = ()


@dataclass(frozen=True)
class Change:
    """One measurement in two runs. `speed` is None, with a `reason`, if the times do not compare.

    `speedup` is the earlier time over the later, and `interval` its confidence interval.
    """

    before: Measurement | None
    after: Measurement | None
    speed: Speed | None = None
    speedup: float | None = None
    interval: tuple[float, float] | None = None
    is_regression: bool = False
    reason: str | None = None


@dataclass(frozen=True)
class RunComparison:
    """`warnings` name the conditions that differ. `margin` is the least change that counts."""

    before: StoredRun
    after: StoredRun
    changes: tuple[Change, ...]
    warnings: tuple[str, ...]
    margin: float

    @property
    def edited_sources(self) -> list[str]:
        old, new = self.before.record.sources, self.after.record.sources
        return [name for name in new if old.get(name, new[name]) != new[name]]

    @property
    def regressions(self) -> int:
        return sum(change.is_regression for change in self.changes)
