"""rocprofv3's SQLite file. Its tables change between releases, so this reads only its views."""

from __future__ import annotations

import contextlib
import sqlite3
import time
from pathlib import Path

from lanewise.measure.profilers.tally import Tally
from lanewise.results.errors import InputError

MAGIC = b"SQLite format 3\0"
# A view is a program, and a faulty one may never end.
MAX_SECONDS = 300

_RESOURCES = {
    "vgprs": ("vgpr_count", "arch_vgpr_count"),
    "sgprs": ("sgpr_count",),
    "lds_bytes": ("lds_size", "lds_block_size"),
    "scratch_bytes": ("scratch_size",),
}
_COUNTER_VIEWS = {
    "counters_collection": ("kernel_name", "counter_name", "value"),
    "kernel_pmc_events": ("name", "pmc_name", "pmc_value"),
}


def read(path: Path, head: bytes, tally: Tally) -> None:
    tally.tool = "rocprofv3 database"
    _require_whole(path, head)
    # Opening a file of the write-ahead kind would otherwise leave two more beside it.
    has_log = Path(f"{path}-wal").exists()
    uri = f"{path.absolute().as_uri()}?{'mode=ro' if has_log else 'immutable=1'}"
    deadline = time.monotonic() + MAX_SECONDS
    try:
        with contextlib.closing(sqlite3.connect(uri, uri=True)) as connection:
            connection.text_factory = lambda raw: raw.decode(errors="replace")
            connection.set_progress_handler(lambda: time.monotonic() > deadline, 1_000_000)
            _read_kernels(path, connection, tally)
            _read_counters(connection, tally)
            _read_product(connection, tally)
    except (sqlite3.Error, UnicodeDecodeError) as error:
        if time.monotonic() > deadline:
            raise InputError(f"{path} takes more than the limit of {MAX_SECONDS} s") from error
        raise InputError(f"{path} is a damaged database: {error}") from error


def _require_whole(path: Path, head: bytes) -> None:
    page_bytes, pages = int.from_bytes(head[16:18]), int.from_bytes(head[28:32])
    whole_bytes = max(pages, 1) * (65536 if page_bytes == 1 else max(page_bytes, 512))
    if (size := path.stat().st_size) < whole_bytes:
        message = f"{path} is cut off: it ends at byte {size:,} of {whole_bytes:,}"
        raise InputError(message, fix="copy it again")


def _columns(connection: sqlite3.Connection, view: str) -> set[str]:
    return {name.lower() for _, name, *_ in connection.execute(f"PRAGMA table_info({view})")}


def _read_kernels(path: Path, connection: sqlite3.Connection, tally: Tally) -> None:
    columns = _columns(connection, "kernels")
    duration = "duration" if "duration" in columns else '"end" - start'
    if "name" not in columns or not ("duration" in columns or {"start", "end"} <= columns):
        raise InputError(
            f"{path} is a database, but not rocprofv3's: it has no view `kernels` with times",
            fix="of the older rocprof, import results.csv rather than results.db",
        )
    resources = {
        name: column for name, known in _RESOURCES.items() for column in known if column in columns
    }
    query = ", ".join(["name", duration, *resources.values()])
    for name, time_ns, *values in connection.execute(f"SELECT {query} FROM kernels"):
        if not (isinstance(name, str) and isinstance(time_ns, int | float) and 0 <= time_ns < 1e18):
            raise InputError(f"{path} has a dispatch of {name!r:.80} that took {time_ns!r:.40} ns")
        kernel = tally.kernel(name)
        if not kernel.launches:
            known = zip(resources, values, strict=True)
            kernel.facts |= {fact: value for fact, value in known if isinstance(value, int)}
        tally.launch(kernel, time_ns / 1000)


def _read_counters(connection: sqlite3.Connection, tally: Tally) -> None:
    for view, (name, counter, value) in _COUNTER_VIEWS.items():
        columns = _columns(connection, view)
        if {name, counter, value} <= columns:
            # A dispatch has a value for each copy of a hardware block.
            dispatch = ", ".join(it for it in ("guid", "pid", "dispatch_id") if it in columns)
            query = f"SELECT CAST({name} AS TEXT), CAST({counter} AS TEXT), {{}} FROM {view}"
            query += f" WHERE {name} NOT NULL AND {counter} NOT NULL AND abs({value}) < 1e300"
            if "dispatch_id" in columns:
                query = f"{query.format(f'total({value})')} GROUP BY 1, 2, {dispatch}"
            for kernel, title, total in connection.execute(query.format(f"{value} + 0")):
                tally.kernel(kernel).count(title, total)
            return


def _read_product(connection: sqlite3.Connection, tally: Tally) -> None:
    if {"type", "name", "product_name"} <= _columns(connection, "rocpd_info_agent"):
        query = "SELECT DISTINCT product_name, name FROM rocpd_info_agent WHERE type = 'GPU'"
        tally.product = (
            " or ".join("{} ({})".format(*it) for it in connection.execute(query)) or None
        )
