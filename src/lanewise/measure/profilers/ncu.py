"""What `ncu --csv` prints: a row for each metric, or with `--page raw` for each launch."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence

from lanewise.measure.profilers.numerals import NANOSECONDS, NumeralError, Numerals, folded
from lanewise.measure.profilers.table import Row, Table, key
from lanewise.measure.profilers.tally import Kernel, Tally

_TIMES = ("duration", "gputimedurationsum", "gputimedurationavg")
_SCALED = re.compile(r"([KMGT])(byte|hz|Hz)")


def is_details(keys: Sequence[str]) -> bool:
    return {"kernelname", "metricname", "metricvalue"} <= set(keys)


def is_raw(keys: Sequence[str]) -> bool:
    return {"id", "kernelname", "processid", "context"} <= set(keys) and "metricname" not in keys


def read(table: Table, tally: Tally) -> None:
    tally.tool, tally.trusts_zeros = "ncu", True
    if "id" not in table.keys or (is_details(table.keys) and "metricunit" not in table.keys):
        raise table.error("the table lacks ncu's column ID or Metric Unit")
    name, identity = table.keys.index("kernelname"), table.columns("id", "processid")
    long = (
        table.columns("metricname", "metricunit", "metricvalue") if is_details(table.keys) else []
    )
    wide = [] if long else [at for at, title in enumerate(table.titles) if _is_metric(title)]
    numerals = table.numerals(long[2:] or wide)

    def metrics(row: Row) -> Iterator[Sequence[str]]:
        if long:
            yield [row[index] for index in long]
        yield from ((table.titles[index], table.units[index], row[index]) for index in wide)

    product = table.column("deviceattributedisplayname")
    tally.product = None if product is None else next(iter(table.examples(product)), None)
    is_timed: dict[int, bool] = {}
    for row in table:
        if not row[name].strip():
            raise table.error("the row has no kernel's name")
        kernel = tally.kernel(row[name], _size(table, row) if tally.by_size else None)
        launch = hash(tuple(row[index] for index in identity))
        if launch not in is_timed:
            is_timed[launch] = False
            tally.launch(kernel, None)
        for metric, unit, text in metrics(row):
            try:
                if key(metric) not in _TIMES:
                    _count(kernel, metric.strip(), unit.strip(), text, numerals)
                elif not is_timed[launch]:
                    kernel.samples_us.append(_time_us(text, unit, numerals))
                    is_timed[launch] = True
            except NumeralError as error:
                raise table.bad_cell(row, error) from error
    if untimed := sum(not it for it in is_timed.values()):
        tally.notes.append(
            f"{untimed:,} of the {len(is_timed):,} launches have no time, which is ncu's metric "
            "gpu__time_duration.sum."
        )


def _is_metric(title: str) -> bool:
    return "__" in title and not title.lower().startswith("device__attribute")


def _time_us(text: str, unit: str, numerals: Numerals) -> float:
    if folded(unit) not in NANOSECONDS:
        raise NumeralError(unit, "is not a unit of time")
    time_ns = numerals.time_ns(text, NANOSECONDS[folded(unit)])
    if time_ns < 0:
        raise NumeralError(text, "is negative")
    return float(time_ns) / 1000


def _count(kernel: Kernel, metric: str, unit: str, text: str, numerals: Numerals) -> None:
    """Rules have no value, and some metrics are words. A metric's own name implies its unit."""
    if metric and re.fullmatch(r"\s*-?\d[\d\s.,'eE+-]*", text):
        factor, base = _base_unit(unit)
        title = f"{metric} ({base})" if base and "__" not in metric else metric
        kernel.count(title, numerals.number(text, whole=factor == 1) * factor)


def _base_unit(unit: str) -> tuple[float, str]:
    """ncu picks a prefix for each value, so one metric may be in Kbyte here and in Mbyte there."""
    factor, parts = 1.0, []
    for position, part in enumerate(unit.split("/")):
        size = 1.0
        if scaled := _SCALED.fullmatch(part):
            size, part = 1000.0 ** ("KMGT".index(scaled[1]) + 1), scaled[2]
        elif part in NANOSECONDS:
            size, part = (NANOSECONDS[part] / 1e9, "s") if position else (NANOSECONDS[part], "ns")
        factor = factor / size if position else factor * size
        parts.append(part)
    return factor, "/".join(parts)


def _size(table: Table, row: Row) -> tuple[int, int] | None:
    cells = [row[index] for index in table.columns("gridsize", "blocksize")]
    if len(cells) < 2:
        return None
    blocks, threads = (math.prod(map(int, re.findall(r"[0-9]{1,10}", cell))) for cell in cells)
    return blocks * threads, threads
