"""Tuning tables: which of an operator's variants was measured to be fastest, and where.

An operator lists the variants that are right for a problem, its rule's favourite first, and a
table only ever picks among those. So an old or edited table can cost speed, but not correctness.
"""

from __future__ import annotations

import contextlib
import functools
import json
import math
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

from lanewise.compiler.cache import home
from lanewise.operators.chips import Chip
from lanewise.operators.plans import Plans
from lanewise.operators.spec import FOLDER

FORMAT = 1
MAX_TABLE_BYTES = 16 << 20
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


def local_file(operator: str, chip: Chip) -> Path:
    return home() / "tuning" / str(chip.card) / f"{operator}.json"


def read_table(file: Path) -> list[Entry]:
    """Empty if there is none. One that cannot be used is left alone, with a warning."""
    try:
        if file.stat().st_size > MAX_TABLE_BYTES:
            raise ValueError(f"it is larger than {MAX_TABLE_BYTES >> 20} MiB")
        document = json.loads(file.read_bytes())
        if document["format"] != FORMAT:
            raise ValueError(f"its format is {document['format']!r}, and ours is {FORMAT}")
        return [_entry(each) for each in document["entries"]]
    except (FileNotFoundError, NotADirectoryError):
        return []
    except (OSError, ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        why = f"it lacks {error}" if isinstance(error, KeyError) else error
        message = f"ignoring the tuning table {file}: {why}; `lanewise tune` writes it anew"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
        return []


def write_table(file: Path, entries: Sequence[Entry], measured_on: str) -> None:
    """One entry a line. A reader sees the old file or the new one, never a part."""
    lines = ",\n".join(f"  {json.dumps(asdict(entry))}" for entry in entries)
    head = f'"format": {FORMAT}, "measured_on": {json.dumps(measured_on)}'
    replace_file(file, f'{{{head}, "entries": [\n{lines}\n]}}\n')
    _tables.cache_clear()
    Plans.forget_all()


def replace_file(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_suffix(f".{os.getpid()}.draft")
    try:
        draft.write_text(text, encoding="utf-8")
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def _entry(fields: dict[str, Any]) -> Entry:
    sizes = tuple(int(size) for size in fields["sizes"])
    if not all(0 <= size < 2**63 for size in sizes):
        raise ValueError(f"{list(sizes)} are not sizes")
    return Entry(str(fields["kind"]), sizes, dict(fields["variant"]))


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
    return max(
        (max(a, b, 1) / max(min(a, b), 1) for a, b in zip(these, those, strict=True)), default=1
    )
