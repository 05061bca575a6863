"""The geometry of the page's charts. Both axes are logarithmic."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from lanewise.report.bench import words
from lanewise.results.bench import BenchResult, CaseResult, Row
from lanewise.results.peaks import Peaks

WIDTH, HEIGHT = 880, 380
LEFT, RIGHT, TOP, BOTTOM = 56, 20, 14, 42
MOST_TICKS = 9

Point = tuple[float, float]


@dataclass(frozen=True)
class Mark:
    x: float
    y: float
    tip: str


@dataclass(frozen=True)
class Series:
    name: str
    marks: Sequence[Mark]


@dataclass(frozen=True)
class Roof:
    points: Sequence[Point]
    is_data_sheet: bool


@dataclass(frozen=True)
class Chart:
    """In the units of the data. The page places each value with `x` or `y`."""

    title: str
    x_title: str
    y_title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    roofs: Sequence[Roof] = field(default_factory=list)
    is_joined: bool = False


class Axis:
    def __init__(self, values: Iterable[float], start: float, end: float, room: float = 1.25):
        ordered = sorted(values)
        self.low, self.high = ordered[0] / room, ordered[-1] * room
        self.start, self.end = start, end

    def __call__(self, value: float) -> float:
        part = math.log(value / self.low) / math.log(self.high / self.low)
        return round(self.start + part * (self.end - self.start), 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """The finest round values that are not too many."""
        powers = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)) + 1)
        for leads in (range(1, 10), (1, 2, 5), (1,)):
            values = [lead * 10.0**power for power in powers for lead in leads]
            values = [it for it in values if self.low <= it <= self.high]
            if len(values) <= MOST_TICKS:
                break
        return [(self(it), words.short(it)) for it in values]


def sweeps(result: BenchResult) -> list[Chart]:
    """One for each type and set of switches that was run at several sizes."""
    groups: dict[str, list[CaseResult]] = {}
    for case in result.cases:
        switches = [name for name, it in case.options.items() if it is True]
        groups.setdefault(" ".join([case.dtype, *switches]), []).append(case)
    charts = [_sweep(title, cases, result) for title, cases in groups.items()]
    return [chart for chart in charts if chart]


def rooflines(result: BenchResult) -> list[Chart]:
    """One for each type, since the roofs differ."""
    dtypes = dict.fromkeys(case.dtype for case in result.cases)
    return [chart for dtype in dtypes if (chart := _roofline(dtype, result))]


def _sweep(title: str, cases: list[CaseResult], result: BenchResult) -> Chart | None:
    in_flops = all(it.flops for it in cases) and any(
        it.limit and it.limit.bound == "compute" for it in cases
    )

    def size(case: CaseResult) -> float:
        return (case.flops or 0) if in_flops else case.bytes_moved

    cases = sorted((it for it in cases if size(it)), key=size)
    series = _series(
        (row, case, size(case), case.tflops(row) if in_flops else case.gbs(row))
        for case in cases
        for row in case.all_rows
    )
    if not series or len(set(map(size, cases))) < 2:
        return None
    x = Axis(map(size, cases), LEFT, WIDTH - RIGHT)
    roofs = [
        Roof([(x.low, rate), (x.high, rate)], peaks is result.conditions.data_sheet)
        for peaks in _peaks(result)
        if (rate := peaks.tflops.get(cases[0].dtype) if in_flops else peaks.dram_gbs)
    ]
    titles = ("FLOPs", "TFLOPS") if in_flops else ("bytes moved", "GB/s")
    return Chart(title, *titles, x, _upright(series, roofs), series, roofs, is_joined=True)


def _roofline(dtype: str, result: BenchResult) -> Chart | None:
    series = _series(
        (row, case, case.flops / case.bytes_moved, case.tflops(row))
        for case in result.cases
        if case.dtype == dtype and case.flops and case.bytes_moved
        for row in case.rows
    )
    known = [it for it in _peaks(result) if dtype in it.tflops]
    if not series or not known:
        return None
    knees = [1000 * it.tflops[dtype] / it.dram_gbs for it in known]
    x = Axis([*knees, *(mark.x for it in series for mark in it.marks)], LEFT, WIDTH - RIGHT, room=3)
    roofs = [
        Roof(
            [(at, min(at, knee) * peaks.dram_gbs / 1000) for at in (x.low, knee, x.high)],
            peaks is result.conditions.data_sheet,
        )
        for peaks, knee in zip(known, knees, strict=True)
    ]
    return Chart(dtype, "FLOPs a byte", "TFLOPS", x, _upright(series, roofs), series, roofs)


def _peaks(result: BenchResult) -> list[Peaks]:
    return [it for it in (result.conditions.peaks, result.conditions.data_sheet) if it]


def _series(points: Iterable[tuple[Row, CaseResult, float, float | None]]) -> list[Series]:
    marks: dict[str, list[Mark]] = {}
    for row, case, x, y in points:
        if row.timing and y:
            tip = f"{row.name}\n{words.title(case)}\n{words.microseconds(row.timing.median_us)} us"
            marks.setdefault(row.name, []).append(Mark(x, y, tip))
    return [Series(name, each) for name, each in marks.items()]


def _upright(series: Sequence[Series], roofs: Sequence[Roof]) -> Axis:
    values = [mark.y for it in series for mark in it.marks]
    return Axis([*values, *(y for roof in roofs for _, y in roof.points)], HEIGHT - BOTTOM, TOP)
