"""One stored run, as `runs show` and `runs import` tell it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from lanewise.measure.regressions import timing_of
from lanewise.report.columns import aligned
from lanewise.report.phrases import figure, percent, shortened
from lanewise.report.stored.listing import FORMAT, one_line
from lanewise.results.records import Measurement, Record, StoredRun

MAX_ROWS = 20
MAX_NAME_WIDTH = 56
MAX_COUNTED_KERNELS = 3
MAX_SOURCES = 4
MAX_COUNTERS = 12


def title(run: StoredRun) -> str:
    record = run.record
    device = " ".join(filter(None, [record.device, record.product]))
    name = f"run {run.id}: " * (run.id is not None)
    return f"{name}{record.kind} {record.subject}" + f" on {device}" * bool(device)


def conditions(run: StoredRun, whole: bool = False) -> list[tuple[str, str]]:
    record = run.record
    sources = [f"{name} (SHA-256 {digest})" for name, digest in record.sources.items()]
    if len(sources) > MAX_SOURCES and not whole:
        sources = [f"{len(sources):,} files, which `lanewise runs show --all` lists"]
    facts = [
        ("when", run.created),
        ("outcome", record.outcome or ""),
        ("method", _named(record.method)),
        ("versions", _named(record.versions)),
        *(("source", source) for source in sources),
    ]
    return [(label, text) for label, text in facts if text]


def show_text(run: StoredRun, whole: bool) -> str:
    lines = [title(run), *(f"  {label:<9} {text}" for label, text in conditions(run, whole))]
    lines += [*_findings(run.record), *_measured(run.record, whole)]
    lines += ["", *(f"note: {note}" for note in run.record.notes)] if run.record.notes else []
    return "\n".join(map(one_line, lines))


def import_text(run: StoredRun) -> str:
    return "\n".join(map(one_line, [title(run), *_measured(run.record, whole=False)]))


def import_json(run: StoredRun) -> dict[str, Any]:
    record = run.record
    return {
        "format": FORMAT,
        "id": run.id,
        "tool": record.method.get("tool"),
        "product": record.product,
        "kernels": [
            {
                "name": it.details.get("short_name", it.name),
                "full_name": it.name,
                "case": it.case or None,
                "launches": it.launches,
                "time_us": it.time_us,
                "time_is": it.time_is,
                "correct": it.correct,
                **{name: it.figure(name) for name in ("min_us", "mean_us", "total_us")},
                "time_share": share,
                "counters": it.details.get("counters"),
            }
            for it, share in zip(record.measurements, _shares(record), strict=True)
        ],
        "notes": list(record.notes),
    }


def figures(it: Measurement) -> dict[str, float | None]:
    """From the samples where there are any, and otherwise as the run's source gave them."""
    timing = timing_of(it)
    interval = timing.interval_us if timing and it.time_is == "measured" else None
    low_us, high_us = interval or (None, None)
    return {
        "median_us": it.time_us,
        "low_us": low_us,
        "high_us": high_us,
        "min_us": timing.min_us if timing else it.figure("min_us"),
        "mean_us": timing.mean_us if timing else it.figure("mean_us"),
    }


def table(record: Record, most: int | None = None) -> tuple[list[list[str]], str]:
    """The rows under their titles, and the side that each column keeps to."""
    titles = "name, case, scope, launches, median us, 99% interval, min us, mean us, share, time is"
    rows = [titles.split(", ")]
    has_scopes = any(it.scope != "device" for it in record.measurements)
    for it, share in zip(record.measurements[:most], _shares(record), strict=False):
        median, low, high, least, mean = map(number, figures(it).values())
        count = it.launches or len(it.samples_us)
        kind = (it.time_is or "unmarked") if median or mean else ""
        rows.append(
            [
                *(it.name, it.case, it.scope * has_scopes, f"{count:,}" if count else ""),
                *(median, low and f"{low} to {high}", least, mean),
                "" if share is None else percent(share),
                "WRONG ANSWER" if it.correct is False else kind,
            ]
        )
    return rows, "<<<>>>>>><"


def short_name(name: str) -> str:
    """A library's kernel has its own name after the namespaces, and before pages of arguments."""
    if len(name) > MAX_NAME_WIDTH:
        qualified, bracket, arguments = name.partition("<")
        name = qualified.rpartition("::")[2] + bracket + arguments
    return shortened(name, MAX_NAME_WIDTH)


def number(value: object) -> str:
    if isinstance(value, float) and math.isfinite(value) and not 1e-6 < abs(value) < 1e18:
        return f"{value:.3g}"
    if isinstance(value, float):
        return figure(value) if math.isfinite(value) else ""
    return "" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


def _shares(record: Record) -> Sequence[float | None]:
    """Of the time in all kernels. The contenders of a benchmark are not parts of one whole."""
    totals = [it.figure("total_us") or 0 for it in record.measurements]
    if record.kind == "run":
        totals = [(it.time_us or 0) * (it.launches or 0) for it in record.measurements]
    whole = sum(totals)
    return [total / whole if 0 < whole < math.inf else None for total in totals]


def _measured(record: Record, whole: bool) -> Iterator[str]:
    if not record.measurements:
        return
    rows, sides = table(record, None if whole else MAX_ROWS)
    for row in rows if not whole else ():
        row[0] = short_name(row[0])
    yield from ["", *aligned(rows, sides)]
    if hidden := len(record.measurements) - (len(rows) - 1):
        yield f"({hidden:,} more; `lanewise runs show --all` has them all)"
    counted = [it for it in record.measurements if isinstance(it.details.get("counters"), dict)]
    for it in counted[: None if whole else MAX_COUNTED_KERNELS]:
        yield from ["", f"counters of {short_name(it.name)}, the mean of a launch"]
        counters = list(it.details["counters"].items())
        shown = counters[: None if whole else MAX_COUNTERS]
        cells = [[f"  {name}", number(value) or "unavailable"] for name, value in shown]
        yield from aligned([["", ""], *cells], "<>")[1:]
        if len(shown) < len(counters):
            yield f"  ({len(counters) - len(shown):,} more; `lanewise runs show --all` has them)"


def _findings(record: Record) -> Iterator[str]:
    findings = (record.document or {}).get("findings")
    for it in findings if isinstance(findings, list) else ():
        if isinstance(it, dict):
            place = "".join(f"{it[part]}:" for part in ("file", "line") if it.get(part))
            headline = str(it.get("message")).partition("\n")[0]
            yield f"  {it.get('severity')!s:<9} {f'{place} {headline}'.lstrip()}"


def _named(facts: Mapping[str, object]) -> str:
    spelled = (
        (name, " ".join(map(str, it)) if isinstance(it, list) else it) for name, it in facts.items()
    )
    return ", ".join(f"{name} {it}" for name, it in spelled if it not in (None, ""))
