"""What a verb calls when it has finished: keep the run, or say why it could not be kept."""

from __future__ import annotations

import contextlib
import hashlib
import importlib
import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from lanewise.records.database import StoreError
from lanewise.records.secrets import redacted
from lanewise.records.store import Store
from lanewise.results.records import Record


def keep(record: Record, tell: Callable[[str], object]) -> int | None:
    """The run's id. A store that cannot take it costs a message to `tell`, and never the run."""
    try:
        return Store().save(cleaned(record))
    except StoreError as error:
        tell(f"this run was not kept: {error}")
        return None


def cleaned(record: Record) -> Record:
    """As it is stored: with our own versions, and with no keys."""
    names = ("subject", "outcome", "sources", "method", "notes", "document")
    record = replace(record, **{name: redacted(getattr(record, name)) for name in names})
    details = redacted([it.details for it in record.measurements])
    pairs = zip(record.measurements, details, strict=True)
    measurements = tuple(replace(it, details=its) for it, its in pairs)
    return replace(
        record, measurements=measurements, versions={**own_versions(), **record.versions}
    )


def own_versions() -> dict[str, str]:
    """By name, since the package's top imports the rooms above this one."""
    version = importlib.import_module("lanewise").__version__
    return {"lanewise": version, "python": sys.version.split()[0]}


def file_hashes(files: Iterable[str | os.PathLike[str]]) -> dict[str, str]:
    """Each file's SHA-256, by its name as given. What cannot be read twice is left out."""
    hashes = {}
    for file in files:
        with contextlib.suppress(OSError):
            if Path(file).is_file():
                with Path(file).open("rb") as stream:
                    hashes[os.fspath(file)] = hashlib.file_digest(stream, "sha256").hexdigest()
    return hashes
