"""Tells a profiler's file by what is in it, not by its name, and reads it into a record."""

from __future__ import annotations

import contextlib
import csv
import itertools
import os
import re
import stat
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from lanewise.measure.profilers import ncu, result_lines, rocpd, rocprof
from lanewise.measure.profilers.table import Header, Table
from lanewise.measure.profilers.tally import Tally
from lanewise.measure.profilers.text import Lines, open_text
from lanewise.records import exchange, file_hashes
from lanewise.records.store import now
from lanewise.results.errors import InputError
from lanewise.results.records import Record, StoredRun

MAX_FILE_BYTES = 4 << 30
HEAD_BYTES = 1 << 16
MAX_SUGGESTED = 5

_FORMATS = (
    "`runs import` reads the CSV and SQLite files of rocprofv3, the CSV files of rocprof, "
    "what `ncu --csv` prints, logs with RESULT lines, and the JSON of `runs export`"
)
_SAVE_IT = "save it to a file, and import that"
_LIKELY_ENDINGS = ("kernel_trace.csv", "counter_collection.csv", "results.db", "results.csv")
_LIKE_A_HEADER = re.compile(r"name|timestamp", re.IGNORECASE)
_OTHER_TABLES = {
    "gfxtargetversion": "lists the machine's processors",
    "function": "traces calls on the host",
    "direction": "traces copies",
}


def read_run(path: Path) -> StoredRun:
    """Any file that holds times, as a run that is not yet stored."""
    tally = Tally()
    try:
        if exchange.is_document(_head(path)):
            return exchange.read_document(path)
        record = read_into(path, tally) or _record(tally, path)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if not (count := len(record.measurements)):
        raise InputError(f"{path} holds no kernel, only a heading")
    outcome = f"{record.method['tool']}, {count:,} kernel{'s' * (count > 1)}"
    record = replace(record, outcome=outcome, sources=file_hashes([path]))
    return StoredRun(None, now(), record)


def read_into(path: Path, tally: Tally) -> Record | None:
    """A log of results has no dispatches to tally, and comes back whole instead."""
    head = _head(path)
    if head.startswith(rocpd.MAGIC):
        rocpd.read(path, head, tally)
        return None
    with open_text(path, head) as stream:
        return _read_text(Lines(path, stream), tally)


def _record(tally: Tally, path: Path) -> Record:
    return Record(
        "import",
        str(path),
        product=tally.product or _product_beside(path),
        method={"tool": tally.tool},
        measurements=tally.measurements(),
        notes=tuple(tally.remarks()),
    )


def _head(path: Path) -> bytes:
    """Refuses at once what is not a file of a size that can be imported."""
    if str(path) == "-":
        raise InputError("standard input cannot be imported", fix=_SAVE_IT)
    status = path.stat()
    if stat.S_ISDIR(status.st_mode):
        inside = (it for depth in ("*", "*/*", "*/*/*") for it in sorted(path.glob(depth)))
        likely = (str(it) for it in inside if it.name.endswith(_LIKELY_ENDINGS))
        names = ", ".join(itertools.islice(likely, MAX_SUGGESTED))
        raise InputError(
            f"{path} is a folder", fix=f"name one file in it{': ' * bool(names)}{names}"
        )
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{path} is a pipe or a device", fix=_SAVE_IT)
    if status.st_size > MAX_FILE_BYTES:
        fix = "profile a shorter run, or only some kernels"
        raise InputError(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 30} GiB", fix=fix)
    if status.st_size == 0:
        raise InputError(f"{path} is empty")
    with path.open("rb") as stream:
        return stream.read(HEAD_BYTES)


def _read_text(lines: Lines, tally: Tally) -> Record | None:
    """The program's own output may come first, at any length. A table outranks its RESULT lines."""
    clues: list[str] = []
    results = result_lines.gather(_until_table(lines, tally, clues), lines)
    if tally.tool:
        return None
    if results:
        return result_lines.record(results, lines)
    what = clues[0] if clues else "holds no table of kernels and no RESULT line"
    may_be_cut = lines.is_unended and not any(map(what.startswith, _OTHER_TABLES.values()))
    ending = f"; it ends in line {lines.number}, which may be cut off" * may_be_cut
    raise InputError(f"{lines.path} {what}{ending}", fix=_FORMATS)


def _until_table(lines: Lines, tally: Tally, clues: list[str]) -> Iterator[str]:
    """The lines before a table, which is then read. `clues` gets what came close to being one."""
    for line in lines:
        if not clues and line.startswith(("==ERROR==", "==WARNING== No kernels")):
            clues.append(f"holds ncu's message and no table: {line.strip()[:300]}")
        if _LIKE_A_HEADER.search(line):
            for header in Header.readings(line):
                if _read_table(header, lines, tally):
                    return
                if not clues and (clue := _clue(header)):
                    clues.append(clue)
        yield line


def _read_table(header: Header, lines: Lines, tally: Tally) -> bool:
    keys = header.keys
    if ncu.is_details(keys) or ncu.is_raw(keys):
        ncu.read(Table(header, lines, is_ragged=ncu.is_details(keys)), tally)
    elif rocprof.is_summary(keys):
        rocprof.read_summary(Table(header, lines), tally)
    elif rocprof.is_trace(keys):
        rocprof.read_trace(Table(header, lines), tally)
    else:
        return False
    if lines.is_unended and not tally.kernels:
        raise lines.cut_off("it ends in its header")
    tally.notes += lines.notes()
    return True


def _clue(header: Header) -> str | None:
    keys = header.keys
    for key, what in _OTHER_TABLES.items():
        if key in keys:
            return f"{what}, not kernels; the kernel_trace.csv beside it has those"
    if "kernelname" in keys:
        return "has a column of kernels, but none of times, such as Start_Timestamp"
    return "has no column Kernel_Name" if "starttimestamp" in keys else None


def _product_beside(path: Path) -> str | None:
    """rocprofv3 describes the GPUs in a file of their own, under the same prefix."""
    for ending in ("kernel_trace.csv", "kernel_stats.csv", "counter_collection.csv"):
        agents = path.with_name(path.name.removesuffix(ending) + "agent_info.csv")
        if path.name.endswith(ending) and os.path.isfile(agents):  # noqa: PTH113
            with contextlib.suppress(OSError, csv.Error, KeyError):
                with agents.open(encoding="utf-8-sig", errors="replace") as stream:
                    rows = csv.DictReader(stream.read(HEAD_BYTES).splitlines())
                gpus = (it for it in rows if it["Agent_Type"] == "GPU")
                names = dict.fromkeys(f"{it['Product_Name']} ({it['Name']})" for it in gpus)
                return " or ".join(names) or None
    return None
