"""A long run, written as it goes: entries that are only ever added, each hashed with the last.

An entry is on disk before `append` returns, so a kill loses none. The hashes show an edit, a gap
or a change of order. They are no signature: whoever can edit a ledger can also hash it again.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

from lanewise.records import database
from lanewise.records.keeping import cleaned
from lanewise.records.secrets import redacted
from lanewise.records.store import Store, finite, insert_entries, now, rewrite
from lanewise.results.errors import InputError
from lanewise.results.records import Entry, Record, StoredRun


class Ledger:
    """One writer's view of a run. A second writer is found out at its first entry."""

    def __init__(self, store: Store, run: StoredRun):
        assert run.id is not None
        self.id, self.entries, self._store = run.id, list(run.ledger), store

    @classmethod
    def begin(
        cls, record: Record, *first: tuple[str, Mapping[str, Any]], store: Store | None = None
    ) -> Ledger:
        """A new run, in one transaction with its `first` entries, each a kind and a body."""
        store = store or Store()
        entries: list[Entry] = []
        for kind, body in first:
            entries.append(_following(entries, kind, body))
        return cls(store, store.load(store.save(cleaned(record), ledger=entries)))

    def append(self, kind: str, body: Mapping[str, Any], record: Record | None = None) -> Entry:
        """`body` is any JSON. A `record` replaces what `runs list` and `runs show` say of it."""
        entry = _following(self.entries, kind, body)
        with database.writing(self._store.path) as connection:
            query = "SELECT count(*) FROM entries WHERE run = ?"
            if connection.execute(query, [self.id]).fetchone()[0] != len(self.entries):
                raise InputError(
                    f"another process has taken over run {self.id}", fix="let that one finish it"
                )
            insert_entries(connection, self.id, len(self.entries), [entry])
            if record is not None:
                rewrite(connection, self.id, cleaned(record))
        self.entries.append(entry)
        return entry


def storable(value: Any) -> Any:
    """Just as it will be read back: with no keys, no NaN and only JSON's types."""
    return json.loads(json.dumps(finite(redacted(value))))


def digest_of(before: str, kind: str, created: str, body: Mapping[str, Any]) -> str:
    text = json.dumps([before, kind, created, _plain(body)], sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def faults_of(entries: Sequence[Entry]) -> list[str]:
    """A sentence for each that is not what was written after the one before."""
    befores = ["", *(it.digest for it in entries)]
    return [
        f"entry {at} of its ledger was altered, or the one before it is missing"
        for at, it in enumerate(entries)
        if it.digest != digest_of(befores[at], it.kind, it.created, it.body)
    ]


def _following(entries: Sequence[Entry], kind: str, body: Mapping[str, Any]) -> Entry:
    body, created = storable(body), now()
    before = entries[-1].digest if entries else ""
    return Entry(kind, created, body, digest_of(before, kind, created, body))


def _plain(value: Any) -> Any:
    """To JSON, 2.0 is 2, and a tool that a file passes through may write it so."""
    if isinstance(value, Mapping):
        return {name: _plain(it) for name, it in value.items()}
    if isinstance(value, list):
        return [_plain(it) for it in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
