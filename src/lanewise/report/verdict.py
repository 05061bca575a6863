"""A verdict as terminal text, as JSON, and as a record."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from typing import Any

from lanewise.report.bench.words import microseconds, share
from lanewise.report.columns import aligned
from lanewise.report.phrases import counted, printable
from lanewise.results.plain import to_plain
from lanewise.results.records import Measurement, Record
from lanewise.results.verdicts import KernelReport, Verdict

FORMAT = 1
LINES_OF_OUTPUT = 8
_SPEEDS = {
    "faster": "faster than",
    "slower": "slower than",
    "same": "as fast as",
    "inconclusive": "not clearly faster or slower than",
}


def verdict_text(verdict: Verdict) -> str:
    statement = verdict.statement
    headline, *more = verdict.reason.split("\n")
    setting = ", ".join(filter(None, [statement.problem, statement.case]))
    rows = [f"{label:<10}{text}" for label, text in _rows(verdict)]
    parts = [
        f"{verdict.candidate}: {verdict.verdict}: {headline}",
        *more,
        f"  {'problem':<10}{setting}",
        *(f"  {it}" for it in rows),
        *(f"\n{it}" for it in verdict.findings or ()),
        *_kernels(verdict),
        *(f"note: {it}" for it in verdict.notes),
    ]
    if verdict.output and verdict.cause in ("crash", "timeout", "compile"):
        last = "\n".join(verdict.output.rstrip().splitlines()[-LINES_OF_OUTPUT:])
        parts += ["\nthe last that it printed:", textwrap.indent(last, "  ")]
    return printable("\n".join(parts))


def verdict_json(verdict: Verdict, run_id: int | None = None) -> dict[str, Any]:
    statement = verdict.statement
    device = {"name": statement.device, "simulated": statement.simulated}
    return {
        "format": FORMAT,
        "id": run_id,
        **to_plain(verdict),
        "device": device,
        "set": to_plain(statement.changed),
        "share_of_limit": verdict.share_of_limit,
    }


def to_record(verdict: Verdict) -> Record:
    statement, speedup, method = verdict.statement, verdict.speedup, verdict.method
    measurement = Measurement(
        verdict.candidate,
        statement.case,
        verdict.time_us,
        verdict.time_is,
        samples_us=[time_us for it in verdict.samples for time_us in it.candidate_us],
        rounds=tuple(len(it.candidate_us) for it in verdict.samples if verdict.samples[1:]),
        correct=verdict.is_correct,
        details={
            "limit_us": statement.limit and statement.limit.time_us,
            "share_of_limit": verdict.share_of_limit,
            "speedup": speedup and speedup.median,
        },
    )
    return Record(
        "judge",
        statement.problem,
        statement.device,
        statement.product,
        verdict.verdict,
        sources={**statement.sources, verdict.candidate: verdict.sha256},
        versions=statement.versions,
        method={"clock": method.clock, "cache": method.cache} if method else {},
        measurements=(measurement,),
        notes=(verdict.reason, *verdict.notes),
        document=verdict_json(verdict),
    )


def _rows(verdict: Verdict) -> Iterator[tuple[str, str]]:
    statement, speedup = verdict.statement, verdict.speedup
    if statement.changed:
        words = ", ".join(f"{name}={it}" for name, it in statement.changed.items())
        yield "resized", f"{words}; this is not the problem at its own size"
    yield "device", f"{statement.device} ({statement.product})"
    if verdict.is_correct:
        yield "error", _error(verdict)
    if verdict.delegated and verdict.cause != "no-kernel":
        yield "delegated", f"torch ran {', '.join(verdict.delegated)}"
    if verdict.time_us:
        limit = statement.limit
        against = f", {share(verdict.share_of_limit)} of the {limit.bound} limit" if limit else ""
        yield "time", f"{microseconds(verdict.time_us)} us {verdict.time_is}{against}"
    if speedup and verdict.speed and verdict.baseline_us:
        interval = f"{speedup.low:.3f} to {speedup.high:.3f}, " if speedup.low else ""
        pairs = counted(sum(len(it.candidate_us) for it in verdict.samples), "pair")
        baseline = f"{verdict.baseline} ({microseconds(verdict.baseline_us)} us)"
        yield (
            "speed",
            f"{speedup.median:.3f}x ({interval}{pairs}): {_SPEEDS[verdict.speed]} {baseline}",
        )
    elif verdict.is_correct and statement.simulated:
        yield "speed", "not judged: that needs a GPU"
    if verdict.verdict == "wrong":
        yield "seed", f"{verdict.seed}; --seed draws the same inputs again"


def _error(verdict: Verdict) -> str:
    """A task's own checker may allow more than we would."""
    used = max((it.used for it in verdict.checks if it.used is not None), default=0)
    if used > 1:
        return f"within the tolerance of {verdict.tolerance}"
    return f"at most {share(used)} of the tolerance" if used else "none"


def _kernels(verdict: Verdict) -> Iterator[str]:
    if not verdict.is_correct or not verdict.kernels:
        return
    heads = ["kernel", "launches", f"us {verdict.time_is or 'measured'}", "limited by"]
    yield ""
    yield from aligned([heads, *map(_kernel_row, verdict.kernels)], "<>><")
    for advice in (it for kernel in verdict.kernels for it in kernel.advice[:1]):
        place = f"{advice.where}: " if advice.where else ""
        yield f"{place}{advice.message} (predicted: {advice.speedup:.2f}x)"


def _kernel_row(kernel: KernelReport) -> list[str]:
    time = microseconds(kernel.time_us) if kernel.time_us else ""
    return [kernel.name, f"{kernel.launches:,}", time, kernel.limited_by or ""]
