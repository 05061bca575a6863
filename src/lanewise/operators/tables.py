"""Tuning tables: which of an operator's variants was measured to be fastest, and where.

An operator lists the variants that are right for a problem, its rule's favourite first, and a
table only ever picks among those. So an old or edited table can cost speed, but not correctness.
"""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

from lanewise.operators.chips import Chip
from lanewise.operators.plans import Plans
from lanewise.operators.spec import FOLDER
from lanewise.targets.tuning_files import read_file, tuning_folder, write_file

REACH = 1.5  # an entry speaks for sizes that are within this factor of its own

Knobs = dict[str, Any]


class Variant(Protocol):
    """A NamedTuple of numbers, booleans and strings."""

    def _asdict(self) -> Knobs: ...


_Variant = TypeVar("_Variant", bound=Variant)


@dataclass(frozen=True)
class Entry:
    """`kind` must match exactly, and holds such things as the type. `sizes` need only be near."""

    kind: str
    sizes: tuple[int, ...]
    variant: Knobs


Chooser = Callable[[list[Entry]], int]
"""Given an entry for each variant that is on offer, returns the index of the one to take."""


class _Offer(Exception):
    """Carries the entries out of a call that need go no further."""


_chooser: ContextVar[Chooser | None] = ContextVar("chooser", default=None)


def choose(
    operator: str, chip: Chip, kind: str, sizes: Sequence[int], variants: Sequence[_Variant]
) -> _Variant:
    """The nearest entry's variant, from the local table before the shipped one; else the first."""
    if chooser := _chooser.get():
        return variants[chooser([Entry(kind, tuple(sizes), it._asdict()) for it in variants])]
    for table in _tables(operator, chip):
        near = [it for it in table.get(kind, ()) if _distance(it.sizes, sizes) <= REACH]
        for entry in sorted(near, key=lambda it: _distance(it.sizes, sizes)):
            if found := next((it for it in variants if it._asdict() == entry.variant), None):
                return found
    return variants[0]


@contextlib.contextmanager
def chosen_by(chooser: Chooser) -> Iterator[None]:
    """Inside, the tables are not asked. That is how each variant is tested and timed."""
    token = _chooser.set(chooser)
    Plans.forget_all()
    try:
        yield
    finally:
        _chooser.reset(token)
        Plans.forget_all()


def offered(call: Callable[[], object]) -> list[Entry]:
    """An entry for each variant that the call chooses among. It is stopped at its choice."""

    def stop(entries: list[Entry]) -> int:
        raise _Offer(entries)

    try:
        with chosen_by(stop):
            call()
    except _Offer as offer:
        return list(offer.args[0])
    return []


def forcing(entry: Entry) -> contextlib.AbstractContextManager[None]:
    return chosen_by(lambda entries: entries.index(entry) if entry in entries else 0)


def local_file(operator: str, chip: Chip) -> Path:
    return tuning_folder() / str(chip.card) / f"{operator}.json"


def read_table(file: Path) -> list[Entry]:
    return read_file(file, _parse) or []


def add_to_table(file: Path, entry: Entry, measured_on: str) -> None:
    """In place of any entry of the same kind and sizes."""
    entries = {(it.kind, it.sizes): it for it in [*read_table(file), entry]}
    listed = [asdict(entries[key]) for key in sorted(entries)]
    write_file(file, {"measured_on": measured_on, "entries": listed}, _parse)
    _tables.cache_clear()
    Plans.forget_all()


def _parse(document: dict[str, Any]) -> list[Entry]:
    entries = [
        Entry(str(it["kind"]), tuple(map(int, it["sizes"])), dict(it["variant"]))
        for it in document["entries"]
    ]
    if any(not 0 <= size < 2**63 for entry in entries for size in entry.sizes):
        raise ValueError("a size is out of range")
    return entries


@functools.cache
def _tables(operator: str, chip: Chip) -> list[dict[str, list[Entry]]]:
    """By kind. A simulated chip has no local table."""
    files = [local_file(operator, chip)] if chip.card else []
    files += [FOLDER / operator / "tables" / f"{chip.model}.json"] if chip.model else []
    tables: list[dict[str, list[Entry]]] = [{} for _ in files]
    for table, file in zip(tables, files, strict=True):
        for entry in read_table(file):
            table.setdefault(entry.kind, []).append(entry)
    return tables


def _distance(these: Sequence[int], those: Sequence[int]) -> float:
    """The largest factor between two sizes."""
    if len(these) != len(those):
        return math.inf
    factors = (max(a, b, 1) / max(min(a, b), 1) for a, b in zip(these, those, strict=True))
    return max(factors, default=1)
