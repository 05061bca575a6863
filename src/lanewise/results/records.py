"""What is kept of a run: its measurements, and the conditions that they were made under."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from lanewise.results.runs import TimeIs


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
class StoredRun:
    """`created` is UTC, in ISO 8601."""

    id: int
    created: str
    record: Record
