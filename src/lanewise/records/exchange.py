"""A run as one JSON document, which another machine can import or compare with."""

from __future__ import annotations

import json
import re
import sys
from array import array
from dataclasses import replace
from pathlib import Path
from types import NoneType
from typing import Any

from lanewise.results.errors import InputError
from lanewise.results.findings import Location
from lanewise.results.records import Entry, Measurement, Record, StoredRun

FORMAT = 1
MAX_BYTES = 512 << 20
MAX_DEPTH = 64
MAX_TIME_US = 1e15
MAX_ENTRIES = 50_000
MAX_NUMBER = sys.float_info.max
IMPORTED = "imported"  # in the method of a run whose ledger was written elsewhere


class _MisshapenError(ValueError):
    """Its message names the field."""


def to_document(run: StoredRun) -> dict[str, Any]:
    fields = vars(run.record)
    measurements = [vars(it) | {"samples_us": list(it.samples_us)} for it in fields["measurements"]]
    head = {"format": FORMAT, "id": run.id, "created": run.created}
    ledger = {"ledger": list(map(vars, run.ledger))} if run.ledger else {}
    return head | fields | {"measurements": measurements} | ledger


def is_document(head: bytes) -> bool:
    """`head` is the start of a file. A shell may have added a byte-order mark, or used UTF-16."""
    return bool(re.match(rb'[\xef\xbb\xbf\xff\xfe\s]*\{\s*"', head.replace(b"\0", b"")))


def read_document(path: Path) -> StoredRun:
    fix = "write it with `lanewise runs export ID --json FILE`"
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB for JSON")
    try:
        document = json.loads(path.read_bytes(), parse_constant=lambda _: None)
        if not isinstance(document, dict) or "measurements" not in document:
            raise InputError(f"{path} is JSON, but not an exported run", fix=fix)
        if _field(document, "format", int) > FORMAT:
            raise InputError(f"{path} is from a newer Lanewise", fix="upgrade Lanewise")
        record, ledger = _record(document), _ledger(document)
        if ledger:
            record = replace(record, method={**record.method, IMPORTED: True})
        return StoredRun(None, _field(document, "created", str), record, ledger)
    except json.JSONDecodeError as error:
        is_cut = not error.doc.rstrip().endswith("}") or error.pos >= len(error.doc.rstrip())
        message = "the file is cut off here" if is_cut else f"this is not JSON: {error.msg}"
        raise InputError(message, where=Location(str(path), error.lineno), fix=fix) from error
    except RecursionError as error:
        raise InputError(f"{path} is nested deeper than the limit of {MAX_DEPTH}") from error
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{path} is not a whole exported run: {error}", fix=fix) from error


def _record(document: dict[str, Any]) -> Record:
    return Record(
        _field(document, "kind", str),
        _field(document, "subject", str),
        _field(document, "device", str, NoneType),
        _field(document, "product", str, NoneType),
        _field(document, "outcome", str, NoneType),
        sources=_each(document, "sources", dict, str),
        versions=_each(document, "versions", dict, str, NoneType),
        method=_shallow(_field(document, "method", dict)),
        measurements=tuple(map(_measurement, _each(document, "measurements", list, dict))),
        notes=tuple(_each(document, "notes", list, str)),
        document=_shallow(_field(document, "document", dict, NoneType)),
    )


def _ledger(document: dict[str, Any]) -> tuple[Entry, ...]:
    entries = _each(document, "ledger", list, dict) if "ledger" in document else []
    if len(entries) > MAX_ENTRIES:
        raise _MisshapenError(f"its ledger has more than the limit of {MAX_ENTRIES:,} entries")
    return tuple(
        Entry(
            _field(it, "kind", str),
            _field(it, "created", str),
            _shallow(_field(it, "body", dict), most=MAX_NUMBER),
            _field(it, "digest", str),
        )
        for it in entries
    )


def _measurement(fields: dict[str, Any]) -> Measurement:
    time_us = _field(fields, "time_us", int, float, NoneType)
    samples_us = _each(fields, "samples_us", list, int, float)
    rounds = _each(fields, "rounds", list, int)
    launches = _field(fields, "launches", int, NoneType)
    if not all(0 <= it < MAX_TIME_US for it in (time_us or 0, launches or 0, *samples_us, *rounds)):
        raise _MisshapenError("a time or a count is negative, or beyond belief")
    if rounds and (sum(rounds) != len(samples_us) or not samples_us):
        raise _MisshapenError("`rounds` does not add up to the number of samples")
    if fields.get("time_is") not in ("measured", "predicted", None):
        raise _MisshapenError("`time_is` is neither measured nor predicted")
    return Measurement(
        _field(fields, "name", str),
        _field(fields, "case", str),
        time_us,
        fields.get("time_is"),
        _field(fields, "scope", str),
        samples_us=array("d", samples_us),
        rounds=tuple(rounds),
        launches=launches,
        correct=_field(fields, "correct", bool, NoneType),
        details=_shallow(_field(fields, "details", dict)),
    )


def _field(fields: dict[str, Any], name: str, *kinds: type) -> Any:
    if type(fields.get(name)) not in kinds:
        raise _MisshapenError(f"`{name}` is {'of another type' if name in fields else 'missing'}")
    return fields.get(name)


def _each(fields: dict[str, Any], name: str, container: type, *kinds: type) -> Any:
    values = _field(fields, name, container)
    if not set(map(type, values.values() if container is dict else values)) <= set(kinds):
        raise _MisshapenError(f"`{name}` holds a value of another type")
    return values


def _shallow(value: Any, depth: int = 0, most: float | None = None) -> Any:
    if depth > MAX_DEPTH:
        raise RecursionError
    if isinstance(value, dict | list):
        for it in value.values() if isinstance(value, dict) else value:
            _shallow(it, depth + 1, most)
    elif most and isinstance(value, int | float) and abs(value) > most:
        raise _MisshapenError("a number in its ledger is beyond belief")
    return value
