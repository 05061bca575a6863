"""What `lanewise tune` found, as text and as JSON."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from lanewise.report.columns import aligned
from lanewise.report.phrases import counted, duration
from lanewise.results.tuning import Calibrated, TunedCase, TunedOperator, TuneResult, VariantResult

FORMAT = 1


def heading(result: TuneResult) -> str:
    return f"Tuning on {result.device} ({result.product}). Times are measured, with cold caches."


def operator_text(operator: TunedOperator) -> str:
    right = operator.checks - len(operator.faults)
    lines = [f"{operator.name}: right on {right} of {counted(operator.checks, 'small case')}"]
    rows = [["case", "variants", "default", "best", "gain", "chosen"], *map(_row, operator.cases)]
    lines += [f"  {line}" for line in (*aligned(rows, "<>>>><"), *_remarks(operator))]
    return "\n".join(lines)


def calibration_text(calibrated: Calibrated) -> str:
    rows = [[name, f"{old:g}", f"{new:g}"] for name, (old, new) in calibrated.figures.items()]
    table = aligned([["figure", "was", "measured"], *rows], "<>>")
    lines = [*table, f"saved in {calibrated.file}"]
    return "\n  ".join([f"the time model of sim:{calibrated.chip}", *lines])


def to_json(result: TuneResult) -> dict[str, Any]:
    calibrated = result.calibrated
    return {
        "format": FORMAT,
        "device": {"name": result.device, "product": result.product, "simulated": False},
        "time_is": "measured",
        "versions": result.versions,
        "operators": [{**asdict(it), "correct": it.is_right} for it in result.operators],
        "calibration": calibrated
        and {
            "chip": calibrated.chip,
            "file": calibrated.file,
            **{name: new for name, (_, new) in calibrated.figures.items()},
        },
    }


def _row(case: TunedCase) -> list[str]:
    if not case.chosen or not case.chosen.time_us:
        return [case.case, "", "", "", "", case.skipped or "no variant is right"]
    default_us, best_us = case.variants[0].time_us, case.chosen.time_us
    is_default = case.chosen == case.variants[0]
    return [
        case.case,
        str(len(case.variants)),
        duration(default_us) if default_us else "failed",
        duration(best_us),
        f"{default_us / best_us:.2f}x" if default_us and not is_default else "",
        "" if is_default else _knobs(case.chosen),
    ]


def _remarks(operator: TunedOperator) -> Iterator[str]:
    yield from (f"WRONG on {fault}" for fault in operator.faults)
    refused: dict[str, str] = {}
    for case in operator.cases:
        for variant in case.variants:
            if variant.fault:
                yield f"WRONG on {case.case} with {_knobs(variant)}: {variant.fault}"
            if variant.obstacle:
                refused[_knobs(variant)] = variant.obstacle
    yield from (f"{knobs} cannot run here: {why}" for knobs, why in refused.items())
    if operator.table:
        yield f"saved in {operator.table}"


def _knobs(variant: VariantResult) -> str:
    return " ".join(f"{name}={it}" for name, it in variant.knobs.items()) or "its one kernel"
