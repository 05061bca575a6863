"""How far the user has come with each problem, from the runs that were kept."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import PurePath

from lanewise.records.store import Selection, Store
from lanewise.results.records import Measurement, Record
from lanewise.results.runs import TimeIs

KINDS = ("judge", "bench")


@dataclass(frozen=True)
class Result:
    """A right answer. `share_of_limit` is the roofline's time over its own."""

    run: int
    candidate: str
    device: str | None
    case: str
    time_us: float | None
    time_is: TimeIs | None
    share_of_limit: float | None

    @property
    def rank(self) -> tuple[bool, float, int]:
        """Any measurement says more than a prediction."""
        return self.time_is == "measured", self.share_of_limit or 0, self.run


@dataclass(frozen=True)
class Progress:
    """`attempts` are the runs that had a candidate in them."""

    attempts: int = 0
    best: Result | None = None


def progress(names: Collection[str], store: Store) -> dict[str, Progress]:
    found = dict.fromkeys(names, Progress())
    for run, _, kind, name, *_ in store.list(Selection()):
        if kind not in KINDS or name not in found:
            continue
        record = store.load(run).record
        if tried := list(_candidates(record)):
            results = [_result(run, record, it) for it in tried if it.correct]
            results += filter(None, [found[name].best])
            best = max(results, key=lambda it: it.rank, default=None)
            found[name] = Progress(found[name].attempts + 1, best)
    return found


def _candidates(record: Record) -> Iterator[Measurement]:
    """A benchmark also has rows for our own rungs and for PyTorch, which come from no file."""
    files = {PurePath(it).name for it in record.sources}
    for row in record.measurements:
        if record.kind == "judge" or PurePath(row.name).name in files:
            yield row


def _result(run: int, record: Record, row: Measurement) -> Result:
    share = row.figure("share_of_limit")
    return Result(run, row.name, record.device, row.case, row.time_us, row.time_is, share)
