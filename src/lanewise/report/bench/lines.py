"""The ENV and RESULT lines of the Hello GPU course, which its scripts and `runs import` read."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping

from lanewise.report.bench import words
from lanewise.report.phrases import printable
from lanewise.results.bench import CaseResult, Conditions, Row


def env_line(conditions: Conditions) -> str:
    is_simulated = conditions.time_is == "predicted"
    fields = {
        "runtime": "cuda" if conditions.arch.startswith("sm_") else "hip",
        "gpu": conditions.product + " (simulated)" * is_simulated,
        "arch": conditions.arch,
        "hip_multiprocessor_count": conditions.multiprocessors,
        "wave_size": conditions.wave_size,
        "device": conditions.device,
        "simulated": int(is_simulated),
    }
    return _line("ENV", fields | dict(conditions.versions))


def result_lines(case: CaseResult, conditions: Conditions) -> Iterator[str]:
    """For what was run on the device that the ENV line names, and so not for the CPU."""
    for row in case.rows:
        if row.correct is not None:
            yield _line("RESULT", _result(row, case, conditions))


def _result(row: Row, case: CaseResult, conditions: Conditions) -> dict[str, object]:
    timing = row.timing
    times_us = [timing.min_us, timing.median_us, timing.mean_us] if timing else []
    min_ms, median_ms, mean_ms = [f"{it / 1000:.6f}" for it in times_us] or ["NA"] * 3
    gbs, tflops = case.gbs(row), case.tflops(row)
    return {
        "operator": conditions.problem,
        "implementation": row.name,
        "runtime": row.language,
        "shape": ",".join(["x".join(map(str, case.shape)), *words.options(case)]),
        "dtype": case.dtype,
        "correct": "OK" if row.correct else "FAIL",
        "precheck": "FAIL" if row.failed == "before" else "OK",
        "postcheck": {"before": "NA", "after": "FAIL", None: "OK"}[row.failed],
        "timed": int(timing is not None),
        "time_is": conditions.time_is,
        "scope": case.method.scope,
        "cache": case.method.cache,
        "warmup": conditions.warmup,
        "repeat": timing.samples if timing else None,
        "min_ms": min_ms,
        "median_ms": median_ms,
        "mean_ms": mean_ms,
        "effective_bandwidth_gbs": f"{gbs:.6g}" if gbs else "NA",
        "tflops": f"{tflops:.6g}" if tflops else "NA",
    }


def _line(kind: str, fields: Mapping[str, object]) -> str:
    values = {name: " ".join(str(it).split()) for name, it in fields.items() if it is not None}
    return " ".join(
        [kind, *(f"{name}={shlex.quote(printable(it))}" for name, it in values.items())]
    )
