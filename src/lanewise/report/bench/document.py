"""As JSON, and as the record that is kept."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from lanewise.report.bench import words
from lanewise.report.phrases import counted
from lanewise.results.bench import BenchResult, CaseResult, Conditions, Row
from lanewise.results.records import Measurement, Record
from lanewise.results.runs import TimeIs

FORMAT = 1
_DETAILS = ("gbs", "tflops", "share_of_limit", "speed_vs_best_peer", "clock_mhz", "reason")


def to_json(result: BenchResult, run_id: int | None = None) -> dict[str, Any]:
    conditions = result.conditions
    document = {
        "format": FORMAT,
        "id": run_id,
        "operator": conditions.problem,
        "device": {
            "name": conditions.device,
            "simulated": conditions.time_is == "predicted",
            "product": conditions.product,
            "arch": conditions.arch,
            "cache_bytes": conditions.cache_bytes,
        },
        **_method(conditions),
        "event_overhead_us": conditions.method.overhead_us,
        "versions": dict(conditions.versions),
        "sources": dict(conditions.sources),
        "peaks": asdict(conditions.peaks),
        "data_sheet": asdict(conditions.data_sheet) if conditions.data_sheet else None,
        "notes": list(result.notes),
        "cases": [_case(case, conditions) for case in result.cases],
    }
    return {name: _rounded(it) for name, it in document.items()}


def to_record(result: BenchResult) -> Record:
    conditions, wrong = result.conditions, len(result.wrong_rows)
    clocks = sorted({case.method.clock for case in result.cases})
    notes = [
        f"{words.title(case)}: {note}"
        for case in result.cases
        for note in words.notes(case, conditions)
    ]
    return Record(
        "bench",
        subject=conditions.problem,
        device=conditions.device,
        product=conditions.product,
        outcome=counted(len(result.cases), "case") + f", {wrong} wrong" * bool(wrong),
        sources=conditions.sources,
        versions=conditions.versions,
        method=_method(conditions) | {"clock": " and ".join(clocks)},
        measurements=tuple(
            _measurement(row, case, conditions)
            for case in result.cases
            for row in case.all_rows
            if row.correct is not None
        ),
        notes=(*result.notes, *notes),
        document=to_json(result),
    )


def _method(conditions: Conditions) -> dict[str, Any]:
    return {
        "scope": conditions.method.scope,
        "cache": conditions.method.cache,
        "warmup": conditions.warmup,
        "repeat": conditions.repeat,
        "processes": conditions.processes,
        "inputs": conditions.inputs,
    }


def _case(case: CaseResult, conditions: Conditions) -> dict[str, Any]:
    return {
        "shape": list(case.shape),
        "dtype": case.dtype,
        "options": dict(case.options),
        "bytes": case.bytes_moved,
        "flops": case.flops,
        "clock": case.method.clock,
        "fits_in_cache": case.fits_in_cache,
        "limit_us": case.limit.time_us if case.limit else None,
        "bound": case.limit.bound if case.limit else None,
        "baseline": case.baseline,
        "counted_on": case.counted_on,
        "notes": list(words.notes(case, conditions)),
        "rows": [_row(row, case, conditions) for row in case.rows],
        "cpu": _row(case.cpu, case, conditions) if case.cpu else None,
    }


def _row(row: Row, case: CaseResult, conditions: Conditions) -> dict[str, Any]:
    time_is = _time_is(row, conditions)
    sampled = row.timing if time_is == "measured" else None
    versus, step = row.versus, row.step
    low, high = versus.interval if versus and versus.interval else (None, None)
    return {
        "name": row.name,
        "kind": row.kind,
        "idea": row.idea,
        "correct": row.correct,
        "reason": row.reason,
        "time_us": row.timing.median_us if row.timing else None,
        "time_is": time_is,
        "scope": _scope(row, case) if row.timing else None,
        "min_us": sampled and sampled.min_us,
        "mean_us": sampled and sampled.mean_us,
        "interval_us": sampled and sampled.interval_us,
        "quartiles_us": sampled and [sampled.low_us, sampled.high_us],
        "samples": sampled and sampled.samples,
        "samples_us": sampled and sampled.samples_us,
        "process_medians_us": (sampled and [it.median_us for it in sampled.processes]) or None,
        "clock_mhz": sampled and sampled.clock_mhz,
        "throttled": sampled and sampled.throttled,
        "drift": sampled and sampled.drift,
        "gbs": case.gbs(row),
        "tflops": case.tflops(row),
        "share_of_limit": case.share_of_limit(row),
        "speed_vs_best_peer": case.speed_vs_best_peer(row),
        "speed": versus and versus.speed,
        "speedup": versus and {"median": versus.speedup, "low": low, "high": high},
        "counter": step and {"name": step.counter, "before": step.before, "after": step.after},
    }


def _measurement(row: Row, case: CaseResult, conditions: Conditions) -> Measurement:
    fields = _row(row, case, conditions)
    sampled = row.timing if fields["samples"] else None
    return Measurement(
        name=row.name,
        case=words.title(case),
        time_us=fields["time_us"],
        time_is=fields["time_is"],
        scope=_scope(row, case),
        samples_us=fields["samples_us"] or (),
        rounds=tuple(it.samples for it in sampled.processes) if sampled else (),
        correct=row.correct,
        details={name: _rounded(fields[name]) for name in _DETAILS if fields[name] is not None},
    )


def _time_is(row: Row, conditions: Conditions) -> TimeIs | None:
    if not row.timing:
        return None
    return "measured" if row.kind == "cpu" else conditions.time_is


def _scope(row: Row, case: CaseResult) -> str:
    return "host" if row.kind == "cpu" else case.method.scope


def _rounded(value: Any) -> Any:
    """Six digits are more than any clock here resolves."""
    if isinstance(value, dict):
        return {name: _rounded(it) for name, it in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_rounded, value))
    return float(f"{value:.6g}") if isinstance(value, float) else value
