"""A model's result as JSON, and as the record that the store keeps."""

from __future__ import annotations

from typing import Any

from lanewise.report.model import words
from lanewise.results.models import Attempt, ModelResult, Operator, Profile
from lanewise.results.plain import to_plain
from lanewise.results.records import Measurement, Record
from lanewise.results.timings import Comparison, Timing

FORMAT = 1


def to_json(result: ModelResult, run_id: int | None) -> dict[str, Any]:
    subject, gain = result.subject, result.gain
    names = "name", "kind", "parameters", "dtype", "weights", "method", "inputs"
    after = {it.name: it.value for it in result.figures_after}
    document: dict[str, Any] = to_plain(
        {
            "format": FORMAT,
            "id": run_id,
            "model": {name: getattr(subject, name) for name in names},
            "device": {
                "name": subject.device,
                "product": subject.product,
                "simulated": subject.is_simulated,
            },
            "versions": subject.versions,
            "helped": None if subject.is_simulated else result.is_faster,
            "summary": words.verdict(result),
            "speedup": _speedup(gain.comparison if gain else None),
            "before": _time(gain.before if gain else None),
            "after": _time(gain.after if gain else None) | {"launches": gain and gain.launches},
            "profile": result.profile and _profile(result.profile),
            "obstacles": result.obstacles,
            "attempts": list(map(_attempt, result.attempts)),
            "hot_spots": [
                {"operator": it.operator.name, "operands": it.operator.operands}
                | {"problem": it.problem, "start": it.start, "command": it.command}
                for it in result.hot_spots
            ],
            "figures": [
                {"name": it.name, "unit": it.unit, "before": it.value, "after": after.get(it.name)}
                for it in result.figures_before
            ],
            "shown": result.shown,
            "plan": result.plan_file,
            "notes": result.notes,
        }
    )
    return document


def to_record(result: ModelResult, is_finished: bool, run_id: int | None = None) -> Record:
    subject, gain = result.subject, result.gain
    case = words.call(subject) + words.randomly(subject)
    measurements = [
        _measurement(f"{at}. {it.change}: {it.outcome}", case, it.timing, it)
        for at, it in enumerate(result.attempts, 1)
        if it.outcome != "not-applicable"
    ]
    if gain:
        measurements += [_measurement("original", case, gain.before)]
        measurements += [_measurement("result", case, gain.after)]
    return Record(
        "model",
        subject.name,
        subject.device,
        subject.product,
        _outcome(result) + words.randomly(subject) if is_finished else "unfinished",
        versions=subject.versions,
        method={"weights": subject.weights, "dtype": subject.dtype},
        measurements=tuple(measurements),
        notes=result.notes,
        document=to_json(result, run_id) if is_finished else None,
    )


def _outcome(result: ModelResult) -> str:
    if result.gain and result.is_faster:
        return f"{result.gain.comparison.speedup:.2f}x"
    right = sum(it.outcome == "checked" for it in result.attempts)
    return f"{right} checked" if right else "nothing helped"


def _measurement(
    name: str, case: str, timing: Timing | None, attempt: Attempt | None = None
) -> Measurement:
    is_compared = attempt is None or attempt.agreements
    return Measurement(
        name,
        case,
        timing.median_us if timing else None,
        "measured" if timing else None,
        "end-to-end",
        timing.samples_us if timing else (),
        correct=(attempt is None or attempt.outcome != "wrong") if is_compared else None,
        details={"reason": attempt.reason} if attempt else {},
    )


def _time(timing: Timing | None) -> dict[str, Any]:
    return {"time_us": timing and timing.median_us, "time_is": timing and "measured"}


def _speedup(comparison: Comparison | None) -> dict[str, float | None] | None:
    if comparison is None:
        return None
    low, high = comparison.interval or (None, None)
    return {"median": comparison.speedup, "low": low, "high": high}


def _profile(profile: Profile) -> dict[str, Any]:
    return {
        "time_us": profile.wall_us,
        "time_is": "predicted" if profile.wall_us is None else "measured",
        "busy_us": profile.busy_us,
        "gaps_us": profile.gaps_us,
        "most_gain_from_gaps": profile.most_gain_from_gaps,
        "launches": profile.launches,
        "limit_us": profile.limit_us,
        "peaks": profile.peaks,
        "operators": [_operator(it, profile) for it in profile.operators],
    }


def _operator(operator: Operator, profile: Profile) -> dict[str, Any]:
    limit, where = operator.limit, operator.where
    return {
        "name": operator.name,
        "operands": operator.operands,
        "shapes": operator.shapes,
        "calls": operator.calls,
        "bytes": operator.bytes_moved,
        "flops": operator.flops,
        "limit_us": limit and limit.time_us,
        "bound": limit and limit.bound,
        "time_us": operator.time_us,
        "time_is": None if operator.time_us is None else "measured",
        "share": profile.share(operator),
        "most_gain": profile.most_gain(operator),
        "kernels": operator.kernels or None,
        "launches": operator.launches,
        "triton": operator.is_triton,
        "module": operator.module,
        "file": where and where.file,
        "line": where and where.line,
    }


def _attempt(attempt: Attempt) -> dict[str, Any]:
    names = "change", "summary", "outcome", "reason", "shortfall", "calls", "settings"
    return {
        **{name: getattr(attempt, name) for name in names},
        "agreements": attempt.agreements or None,
        **_time(attempt.timing),
        "speed": attempt.comparison and attempt.comparison.speed,
        "speedup": _speedup(attempt.comparison),
    }
