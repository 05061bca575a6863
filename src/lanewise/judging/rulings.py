"""From what each process saw of a candidate to the verdict."""

from __future__ import annotations

import hashlib
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from lanewise.judging.processes.channel import Failure
from lanewise.measure.statistics import paired, pool_comparisons
from lanewise.records.secrets import redacted
from lanewise.results.findings import Finding
from lanewise.results.plain import from_plain, to_plain
from lanewise.results.timings import Method
from lanewise.results.verdicts import (
    Check,
    KernelReport,
    Ruling,
    Samples,
    Source,
    Speedup,
    Statement,
    Terms,
    Verdict,
)

MOST_REASON = 4000
BASELINES = {"eager": "torch eager", "compile": "torch.compile"}
_RULINGS: dict[object, Ruling] = {
    "mismatch": "wrong",
    "finding": "wrong",
    "problem": "unsound-problem",
}


@dataclass(frozen=True)
class Round:
    """One process's. `paths` are where its file and its scratch folder lay."""

    statement: Statement
    tolerance: str | None = None
    failure: Failure | None = None
    checks: tuple[Check, ...] = ()
    findings: tuple[Finding, ...] = ()
    delegated: tuple[str, ...] = ()
    kernels: tuple[KernelReport, ...] = ()
    time_us: float | None = None
    method: Method | None = None
    samples: Samples | None = None
    output: str | None = None
    notes: tuple[str, ...] = ()
    paths: tuple[str, str] | None = None
    awaits_timing: bool = False


def sha256(source: Source) -> str:
    return hashlib.sha256(source.text.encode(errors="replace")).hexdigest()


def verdict_of(source: Source, terms: Terms, seed: int, rounds: Sequence[Round]) -> Verdict:
    """Only the last round may have failed."""
    last, checks = rounds[-1], tuple(check for it in rounds for check in it.checks)
    has_run = bool(last.checks or last.findings or last.delegated)
    verdict = Verdict(
        "correct",
        _passed(checks),
        last.statement,
        source.name,
        sha256(source),
        delegated=last.delegated if has_run else None,
        findings=last.findings if last.findings or (has_run and last.statement.simulated) else None,
        kernels=last.kernels,
        seed=seed,
        tolerance=last.tolerance,
        checks=checks,
        output=last.output,
        notes=last.notes,
    )
    if failure := last.failure:
        verdict = replace(
            verdict,
            verdict=_RULINGS.get(failure.cause, "invalid"),
            reason=failure.reason[:MOST_REASON],
            cause=failure.cause or "crash",
            mismatch=failure.mismatch,
        )
    elif last.samples:
        verdict = _timed(verdict, terms, rounds)
    elif last.time_us:
        verdict = replace(verdict, time_us=last.time_us, time_is="predicted", method=last.method)
    names = dict(zip(last.paths or (), (source.name, "."), strict=False))
    return from_plain(Verdict, redacted(_renamed(to_plain(verdict), names)))


def _passed(checks: Sequence[Check]) -> str:
    shapes = len({it.case for it in checks})
    return f"right on {len(checks)} hidden inputs, in {shapes} shape{'s' * (shapes != 1)}"


def _timed(verdict: Verdict, terms: Terms, rounds: Sequence[Round]) -> Verdict:
    samples = tuple(it.samples for it in rounds if it.samples)
    pooled = pool_comparisons([paired(it.baseline_us, it.candidate_us) for it in samples])
    baseline = terms.baseline
    return replace(
        verdict,
        speed=pooled.speed,
        speedup=Speedup(pooled.speedup, *(pooled.interval or (None, None))),
        time_us=statistics.median(time for it in samples for time in it.candidate_us),
        time_is="measured",
        baseline=baseline.name if isinstance(baseline, Source) else BASELINES[baseline],
        baseline_us=statistics.median(time for it in samples for time in it.baseline_us),
        method=rounds[-1].method,
        samples=samples,
    )


def _renamed(plain: Any, names: dict[str, str]) -> Any:
    """A file goes by the name that the user gave it, and not by where the judge had it."""
    if isinstance(plain, str):
        for path, name in names.items():
            plain = plain.replace(path, name)
    if isinstance(plain, dict):
        return {key: _renamed(it, names) for key, it in plain.items()}
    return [_renamed(it, names) for it in plain] if isinstance(plain, list) else plain
