"""Two stored runs side by side."""

from __future__ import annotations

from collections import Counter
from typing import Any

from lanewise.report.columns import aligned
from lanewise.report.phrases import counted
from lanewise.report.stored.listing import FORMAT, one_line
from lanewise.report.stored.run import number, short_name, title
from lanewise.results.records import Change, Measurement, RunComparison


def comparison_text(comparison: RunComparison) -> str:
    changes = comparison.changes
    has_scopes = any(_either(it).scope != "device" for it in changes)
    rows = [["name", "case", "scope", "before us", "after us", "speed-up", "99% interval", ""]]
    rows += [
        [
            short_name(_either(it).name),
            " then ".join(
                dict.fromkeys(side.case for side in (it.before, it.after) if side and side.case)
            ),
            _either(it).scope * has_scopes,
            *(_time(side) for side in (it.before, it.after)),
            f"{it.speedup:.3f}" if it.speedup else "",
            "{:.3f} to {:.3f}".format(*it.interval) if it.interval else "",
            _verdict(it),
        ]
        for it in changes
    ]
    speeds = Counter(it.speed or "not compared" for it in changes)
    tally = (
        ", ".join(f"{count:,} {speed}" for speed, count in speeds.items()) or "nothing was timed"
    )
    regressions = counted(comparison.regressions, "regression")
    lines = [
        f"before: {title(comparison.before)}",
        f"after:  {title(comparison.after)}",
        *[f"edited: {', '.join(comparison.edited_sources)}"] * bool(comparison.edited_sources),
        *(f"warning: {warning}" for warning in comparison.warnings),
        *(["", *aligned(rows, "<<<>>>><")] if changes else []),
        "",
        f"{tally}; {regressions} at a threshold of {comparison.margin * 100:g}%",
    ]
    return "\n".join(map(one_line, lines))


def comparison_json(comparison: RunComparison) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "before": comparison.before.id,
        "after": comparison.after.id,
        "threshold": comparison.margin,
        "edited_sources": comparison.edited_sources,
        "warnings": list(comparison.warnings),
        "regressions": comparison.regressions,
        "changes": [_change_json(change) for change in comparison.changes],
    }


def _change_json(it: Change) -> dict[str, Any]:
    def side(measurement: Measurement | None) -> dict[str, Any] | None:
        names = ("case", "time_us", "time_is", "correct")
        return {name: getattr(measurement, name) for name in names} if measurement else None

    low, high = it.interval or (None, None)
    return {
        "name": _either(it).name,
        "scope": _either(it).scope,
        "before": side(it.before),
        "after": side(it.after),
        "speed": it.speed,
        "speedup": it.speedup and {"median": it.speedup, "low": low, "high": high},
        "regression": it.is_regression,
        "reason": it.reason,
    }


def _either(change: Change) -> Measurement:
    return next(side for side in (change.after, change.before) if side)


def _time(side: Measurement | None) -> str:
    if side and side.time_us is None and (mean_us := side.figure("mean_us")) is not None:
        return f"mean {number(mean_us)}"
    return number(side and side.time_us)


def _verdict(change: Change) -> str:
    if change.is_regression and change.speed == "inconclusive":
        return "REGRESSION: far slower, though on too few samples for an interval"
    is_predicted = change.speed and _either(change).time_is == "predicted"
    words = [change.speed, "predicted" if is_predicted else None, change.reason]
    return "REGRESSION: " * change.is_regression + ", ".join(filter(None, words))
