"""Saves records and finds them again. Only a run with a ledger changes once it is saved."""

from __future__ import annotations

import json
import math
import os
import re
import sqlite3
import sys
import time
from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lanewise.records import database
from lanewise.results.errors import InputError
from lanewise.results.records import Entry, Measurement, Record, StoredRun

FILE_NAME = "records.sqlite"
MAX_ID = 2**63 - 1

_RUN_COLUMNS = "created, kind, subject, device, product, outcome"
_DETAIL_COLUMNS = "sources, versions, method, notes, document"
_MEASUREMENT_COLUMNS = (
    "name, case_name, scope, time_us, time_is, launches, correct, details, rounds, samples_us"
)
_ENTRY_COLUMNS = "kind, created, body, digest"
_LISTING = f"""SELECT id, {_RUN_COLUMNS} FROM runs
    WHERE (:kind IS NULL OR kind = :kind) AND (:text IS NULL OR instr(
        lower(subject || ' ' || ifnull(device, '') || ' ' || ifnull(product, '')), lower(:text)))
    ORDER BY id DESC LIMIT :limit"""

Listed = tuple[int, str, str, str, str | None, str | None, str | None]


@dataclass(frozen=True)
class Selection:
    """`containing` is looked for in the subject, the device and the product."""

    limit: int | None = None
    kind: str | None = None
    containing: str | None = None

    def values(self) -> dict[str, object]:
        limit = -1 if self.limit is None else min(self.limit, MAX_ID)
        return {"kind": _text(self.kind), "text": _text(self.containing), "limit": limit}


def default_path() -> Path:
    """Not beside the caches, which people empty without a thought, unless LANEWISE_HOME says so."""
    if chosen := os.environ.get("LANEWISE_HOME"):
        return Path(chosen).expanduser().absolute() / FILE_NAME
    data = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")  # noqa: PTH111  Path.home raises for a user with no name
    return Path(data, "lanewise", FILE_NAME)


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


class Store:
    """Holds no connection between calls, so it is safe in threads and across a fork."""

    def __init__(self, path: Path | None = None):
        self.path = path or default_path()

    def save(self, record: Record, created: str | None = None, ledger: Sequence[Entry] = ()) -> int:
        """Returns the new run's id. `created` is now, unless the run was made elsewhere."""
        with database.writing(self.path) as connection:
            run_id = insert(connection, record, created)
            insert_entries(connection, run_id, 0, ledger)
            return run_id

    def load(self, run_id: int) -> StoredRun:
        with database.reading(self.path) as connection:
            query = f"SELECT {_RUN_COLUMNS}, {_DETAIL_COLUMNS} FROM runs JOIN details ON run = id"
            run = connection.execute(f"{query} WHERE id = ?", [min(run_id, MAX_ID)]).fetchone()
            if run is None:
                raise InputError(f"there is no run {run_id}", fix="`lanewise runs list` shows them")
            query = f"SELECT {_MEASUREMENT_COLUMNS} FROM measurements WHERE run = ?"
            rows = connection.execute(f"{query} ORDER BY position", [run_id]).fetchall()
            query = f"SELECT {_ENTRY_COLUMNS} FROM entries WHERE run = ? ORDER BY position"
            entries = connection.execute(query, [run_id]).fetchall()
        try:
            return replace(_stored_run(run_id, run, rows), ledger=tuple(map(_entry, entries)))
        except (TypeError, ValueError) as error:
            raise database.damaged(self.path, f"run {run_id} is unreadable") from error

    def find(self, spelling: str) -> StoredRun:
        """By its id, or as `last`; `last~N` is N runs before that."""
        if re.fullmatch(r"[0-9]{1,30}", spelling):
            return self.load(int(spelling))
        if not (last := re.fullmatch(r"last(?:~([0-9]{1,9}))?", spelling)):
            fix = "give an id from `lanewise runs list`; or last, last~1 and so on; or a file"
            raise InputError(f"there is no run or file called {spelling!r}", fix=fix)
        wanted = int(last[1] or 0) + 1
        if len(newest := self.list(Selection(wanted))) < wanted:
            raise InputError(f"there is no run {spelling}: the store holds {len(newest):,}")
        return self.load(newest[-1][0])

    def list(self, selection: Selection) -> Sequence[Listed]:
        """Each run's id, time, kind, subject, device, product and outcome, newest first."""
        with database.reading(self.path) as connection:
            return connection.execute(_LISTING, selection.values()).fetchall()

    def list_json(self, selection: Selection) -> str:
        """The same as a list of objects, which SQLite writes four times as fast as Python."""
        fields = ", ".join(f"'{name}', {name}" for name in ["id", *_RUN_COLUMNS.split(", ")])
        query = f"SELECT json_group_array(json_object({fields})) FROM ({_LISTING})"
        with database.reading(self.path) as connection:
            return str(connection.execute(query, selection.values()).fetchone()[0])


def insert(connection: sqlite3.Connection, record: Record, created: str | None = None) -> int:
    """Within a transaction that `database.writing` has begun."""
    run = [
        created or now(),
        record.kind,
        record.subject,
        record.device,
        record.product,
        record.outcome,
    ]
    (run_id,) = _insert(connection, "runs", _RUN_COLUMNS, [[_text(it) for it in run]])
    _insert_details(connection, run_id, record)
    return run_id


def rewrite(connection: sqlite3.Connection, run_id: int, record: Record) -> None:
    """For a run with a ledger, whose result is known only at its end."""
    facts = [_text(it) for it in (record.subject, record.device, record.product, record.outcome)]
    statement = "UPDATE runs SET subject = ?, device = ?, product = ?, outcome = ? WHERE id = ?"
    connection.execute(statement, [*facts, run_id])
    for table in ("details", "measurements"):
        connection.execute(f"DELETE FROM {table} WHERE run = ?", [run_id])
    _insert_details(connection, run_id, record)


def insert_entries(
    connection: sqlite3.Connection, run_id: int, first: int, entries: Sequence[Entry]
) -> None:
    rows = [
        [run_id, at, _text(it.kind), _text(it.created), _json(it.body), _text(it.digest)]
        for at, it in enumerate(entries, first)
    ]
    _insert(connection, "entries", f"run, position, {_ENTRY_COLUMNS}", rows)


def _insert_details(connection: sqlite3.Connection, run_id: int, record: Record) -> None:
    details = map(_json, [record.sources, record.versions, record.method, record.notes])
    document = None if record.document is None else _json(record.document)
    _insert(connection, "details", f"run, {_DETAIL_COLUMNS}", [[run_id, *details, document]])
    rows = [[run_id, at, *_row(it)] for at, it in enumerate(record.measurements)]
    _insert(connection, "measurements", f"run, position, {_MEASUREMENT_COLUMNS}", rows)


def _insert(
    connection: sqlite3.Connection, table: str, columns: str, rows: Sequence[Sequence[object]]
) -> list[int]:
    marks = ", ".join("?" for _ in columns.split(","))
    statement = f"INSERT INTO {table} ({columns}) VALUES ({marks})"
    return [connection.execute(statement, row).lastrowid or 0 for row in rows]


def _row(it: Measurement) -> list[object]:
    samples = _little_endian(array("d", it.samples_us)).tobytes()
    facts = [finite(it.time_us), it.time_is, it.launches, it.correct]
    names = map(_text, [it.name, it.case, it.scope])
    return [*names, *facts, _json(it.details), _json(it.rounds), samples]


def _stored_run(run_id: int, run: Sequence[Any], rows: Sequence[Sequence[Any]]) -> StoredRun:
    created, kind, subject, device, product, outcome, *details = run
    sources, versions, method, notes, document = (json.loads(it or "null") for it in details)
    record = Record(
        kind,
        subject,
        device,
        product,
        outcome,
        sources=dict(sources),
        versions=dict(versions),
        method=dict(method),
        measurements=tuple(map(_measurement, rows)),
        notes=tuple(notes),
        document=document,
    )
    return StoredRun(run_id, created, record)


def _measurement(row: Sequence[Any]) -> Measurement:
    name, case, scope, time_us, time_is, launches, correct, details, rounds, samples = row
    return Measurement(
        name,
        case,
        time_us,
        time_is,
        scope,
        samples_us=_little_endian(array("d", samples)),
        rounds=tuple(json.loads(rounds)),
        launches=launches,
        correct=None if correct is None else bool(correct),
        details=dict(json.loads(details)),
    )


def _entry(row: Sequence[Any]) -> Entry:
    kind, created, body, digest = row
    return Entry(kind, created, dict(json.loads(body)), digest)


def _little_endian(samples: array[float]) -> array[float]:
    if sys.byteorder == "big":
        samples.byteswap()
    return samples


def _text(text: str | None) -> str | None:
    """A file's name may hold bytes that are not UTF-8, which SQLite cannot take as text."""
    return text and text.encode(errors="backslashreplace").decode()


def _json(value: object) -> str:
    return json.dumps(finite(value), separators=(",", ":"))


def finite(value: object) -> object:
    """JSON has no NaN or infinity, and what is unknown is null."""
    if isinstance(value, Mapping):
        return {key: finite(it) for key, it in value.items()}
    if isinstance(value, list | tuple):
        return [finite(it) for it in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
