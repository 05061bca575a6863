"""The CSV files of rocprof, rocprofv2 and rocprofv3, which differ mostly in their titles."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sequence
from operator import itemgetter

from lanewise.measure.profilers.numerals import ABSENT, NumeralError, RoundedError, folded
from lanewise.measure.profilers.table import Row, Table, TimeColumn
from lanewise.measure.profilers.tally import Kernel, Tally

NAMES = ("kernelname", "name")

_STARTS = ("starttimestamp", "begin", "start")
_ENDS = ("endtimestamp", "end")
_TIMES = (*_STARTS, *_ENDS, "duration")
_RESOURCES = {
    "vgprs": ("vgprcount", "archvgpr", "vgpr"),
    "sgprs": ("sgprcount", "sgpr"),
    "lds_bytes": ("ldsblocksize", "groupsegmentsize", "ldsperworkgroup", "lds"),
    "scratch_bytes": ("scratchsize", "privatesegmentsize", "scratchperworkitem", "scr"),
}
_IDENTITY = ("processid", "agentid", "dispatchid", "correlationid")
# Any other column of numbers in the older tools' files is a counter.
_BOOKKEEPING = frozenset(
    "index gpu queue queueindex pid tid grd wgr accumvgpr wavesize sig obj fbar signal dispatch "
    "complete gridsize workgroupsize".split()
).union(*_RESOURCES.values())
_NOT_KERNELS = frozenset(
    "hipLaunchKernel hipModuleLaunchKernel hipMalloc hipMemcpy __hipRegisterFunction hsa_init "
    "hsa_queue_create KERNEL_DISPATCH MEMORY_COPY_HOST_TO_DEVICE CopyHostToDevice".split()
)


def is_summary(keys: Sequence[str]) -> bool:
    return "calls" in keys and any(name in keys for name in NAMES)


def is_trace(keys: Sequence[str]) -> bool:
    signs = (*_TIMES, "countername", "grd", "gridsize")
    return "kernelname" in keys and any(it.startswith(signs) for it in keys)


def read_summary(table: Table, tally: Tally) -> None:
    """kernel_stats.csv or results.stats.csv: a row for each kernel."""
    tally.tool = "rocprof statistics"
    name, calls = table.columns(*NAMES)[0], table.keys.index("calls")
    total = table.time_column("totalduration", "duration", "totaltime", "total")
    if total is None:
        raise table.error("the table has no column TotalDurationNs")
    ends = {"min_us": table.time_column("min"), "max_us": table.time_column("max")}
    numerals = table.numerals(index for index in range(len(table.keys)) if index != name)

    def time_us(row: Row, column: TimeColumn) -> float:
        time_ns = numerals.time_ns(row[column.index], column.unit_ns)
        if time_ns < 0:
            raise NumeralError(row[column.index], "is negative")
        return float(time_ns) / 1000

    for row in table:
        if row[name] in _NOT_KERNELS:
            fix = "import the kernel_trace.csv or kernel_stats.csv beside it"
            raise table.error(f"this file sums up calls such as {row[name]}, not kernels", fix)
        kernel = _kernel(table, tally, row[name])
        try:
            count = numerals.number(row[calls], whole=True)
            if not 1 <= count < 2**48 or count % 1:
                raise NumeralError(row[calls], "is not a count of launches")
            total_us = time_us(row, total) + kernel.facts.get("total_us", 0)
            for end, pick in (("min_us", min), ("max_us", max)):
                if column := ends[end]:
                    found_us = time_us(row, column)
                    kernel.facts[end] = pick(found_us, kernel.facts.get(end, found_us))
        except NumeralError as error:
            raise table.bad_cell(row, error) from error
        kernel.launches += int(count)
        mean_us = total_us / kernel.launches
        median_us = mean_us if kernel.launches <= 2 else None
        kernel.facts |= {"total_us": total_us, "mean_us": mean_us, "median_us": median_us}
    tally.notes.append(
        "This file holds totals, warm-ups included, so it gives means and no medians. "
        "The trace beside it has every launch."
    )


def read_trace(table: Table, tally: Tally) -> None:
    """A row for each dispatch; in counter_collection.csv, for each dispatch and counter."""
    trace = _Trace(table)
    is_v3 = table.column("kind", "countername") is not None
    generation = "rocprofv3" if is_v3 else "rocprof" if "grd" in table.keys else "rocprofv2"
    tally.tool = f"{generation} {'counters' if trace.has_counters else 'trace'}"
    seen: set[int] = set()
    for row in table:
        try:
            kernel = _kernel(
                table, tally, row[trace.name], trace.size(row) if tally.by_size else None
            )
            dispatch = trace.dispatch(row)
            if dispatch not in seen:
                if not kernel.launches:
                    kernel.facts |= trace.resources(row)
                tally.launch(kernel, trace.time_us(row))
                if dispatch is not None:
                    seen.add(dispatch)
            if trace.has_counters:
                trace.count(row, kernel, dispatch)
        except NumeralError as error:
            raise table.bad_cell(row, error) from error
    if not trace.has_times:
        tally.notes.append("The file has no times; `rocprofv3 --kernel-trace` records them.")


def _kernel(table: Table, tally: Tally, name: str, size: tuple[int, int] | None = None) -> Kernel:
    if not name or name.isspace():
        raise table.error("the row has no kernel's name")
    return tally.kernel(name, size)


class _Trace:
    """Where a trace's facts stand in its rows."""

    def __init__(self, table: Table):
        self._table = table
        self.name = table.keys.index("kernelname")
        start, end = table.time_column(*_STARTS), table.time_column(*_ENDS)
        self._span = (start, end) if start and end else None
        self._duration = table.time_column("duration")
        self.has_times = bool(self._span or self._duration)
        unused = [at for at, key in enumerate(table.keys) if key.startswith(_TIMES)]
        if unused and not self.has_times:
            message = f"no time can be had from the column {table.titles[unused[0]]}"
            fix = (
                "the table needs Start_Timestamp and End_Timestamp, or Duration, in ns, us, ms or s"
            )
            raise table.error(message, fix)

        self._named_counter = table.columns("countername", "countervalue")
        if len(self._named_counter) == 1:
            raise table.error("the table has only one of Counter_Name and Counter_Value")
        if self._named_counter and not table.columns("dispatchid", "correlationid"):
            raise table.error("the table has no column Dispatch_Id, to tell its launches apart")
        self._identity = itemgetter(*table.columns(*_IDENTITY)) if self._named_counter else None
        times = [table.time_column(it) for it in (*_TIMES, "dispatch", "complete")]
        taken = {self.name, *(it.index for it in times if it)}
        self._counters = [] if self._named_counter or "kind" in table.keys else self._others(taken)
        self.has_counters = bool(self._named_counter or self._counters)

        self._grid = table.columns("gridsize", "grd", *(f"gridsize{it}" for it in "xyz"))
        self._block = table.columns("workgroupsize", "wgr", *(f"workgroupsize{it}" for it in "xyz"))
        numbers = [*(taken - {self.name}), *self._counters, *self._named_counter[1:], *self._grid]
        self._numerals = table.numerals(numbers)

    def _others(self, taken: set[int]) -> list[int]:
        table = self._table
        return [
            index
            for index, key in enumerate(table.keys)
            if key and index not in taken and key not in _BOOKKEEPING
            if not table.titles[index].lower().endswith(("_id", "-id", " id"))
            if any(cell[:1].isdigit() for cell in table.examples(index))
        ]

    def dispatch(self, row: Row) -> int | None:
        """Hashed, since a million of the cells themselves would take 200 MB."""
        return hash(self._identity(row)) if self._identity else None

    def size(self, row: Row) -> tuple[int, int]:
        grid, block = (
            int(math.prod(self._numerals.number(row[index], whole=True) for index in columns))
            for columns in (self._grid, self._block)
        )
        return grid, block

    def resources(self, row: Row) -> dict[str, int]:
        found = {}
        for name, keys in _RESOURCES.items():
            if (index := self._table.column(*keys)) is not None:
                with contextlib.suppress(NumeralError):
                    found[name] = int(self._numerals.number(row[index], whole=True))
        return found

    def time_us(self, row: Row) -> float | None:
        time_ns = span_ns = self._span_ns(row)
        if column := self._duration:
            time_ns = float(self._numerals.time_ns(row[column.index], column.unit_ns))
            # Spreadsheets keep 15 digits, so timestamps may be out by some tens of nanoseconds.
            if span_ns is not None and abs(time_ns - span_ns) > 100 + span_ns / 100:
                raise NumeralError(row[column.index], "is not the time from start to end")
        if time_ns is not None and time_ns < 0:
            raise self._table.error("the dispatch ends before it starts")
        return None if time_ns is None else time_ns / 1000

    def _span_ns(self, row: Row) -> float | None:
        if self._span is None:
            return None
        (start, end), read = self._span, self._numerals.timestamp_ns
        try:
            start_ns = read(row[start.index], start.unit_ns)
            return float(read(row[end.index], end.unit_ns) - start_ns)
        except RoundedError:
            if self._duration:
                return None
            raise

    def count(self, row: Row, kernel: Kernel, dispatch: int | None) -> None:
        if self._named_counter:
            cells = [(row[self._named_counter[0]].strip(), row[self._named_counter[1]])]
        else:
            cells = [(self._table.titles[index], row[index]) for index in self._counters]
        for name, text in cells:
            if text[:1].isdigit() or folded(text) not in ABSENT:
                kernel.count(name, self._numerals.number(text), dispatch)
