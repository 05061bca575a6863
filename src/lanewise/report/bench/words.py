"""What the terminal and the page both say."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

from lanewise.measure.statistics import CONFIDENCE
from lanewise.report.phrases import printable
from lanewise.results.bench import CaseResult, Conditions, Row, Step
from lanewise.results.peaks import Peaks
from lanewise.results.timings import Timing

OFTEN_THROTTLED = 0.1
PAST_THE_LIMIT = 1.15
SCOPES = {
    "device": "device time",
    "host": "host time, from submitting to the end of the wait",
    "end-to-end": "end-to-end time, with copies from and to pinned host memory",
}
_TYPES = {"float32": "fp32", "float16": "fp16", "bfloat16": "bf16"}


def method(conditions: Conditions) -> str:
    cache = f"{conditions.method.cache} caches"
    if conditions.time_is == "predicted":
        return f"times are predicted by the simulator's model, not measured; {cache}"
    processes = f", in {conditions.processes} fresh processes" * (conditions.processes > 1)
    interval = f"+- is the median's {CONFIDENCE:.0%} confidence interval"
    return f"measured {SCOPES[conditions.method.scope]}, {cache}{processes}; {interval}"


def software(conditions: Conditions) -> str:
    versions = ", ".join(f"{name} {it}" for name, it in conditions.versions.items() if it)
    return f"{conditions.inputs} inputs; {versions}"


def peaks(of: Peaks) -> str:
    rates = ", ".join(f"{_TYPES.get(name, name)} {it:,.1f}" for name, it in of.tflops.items())
    copy = f" (copy {of.copy_gbs:,.0f})" if of.copy_gbs else ""
    return f"{of.dram_gbs:,.0f} GB/s{copy}; TFLOPS {rates}"


def options(case: CaseResult) -> list[str]:
    """A switch that is off goes unsaid."""
    shown = {name: it for name, it in case.options.items() if it is not False and it is not None}
    return [printable(name if it is True else f"{name}={it}") for name, it in shown.items()]


def title(case: CaseResult) -> str:
    return " ".join([f"{case.dtype} [{', '.join(map(str, case.shape))}]", *options(case)])


def limit(case: CaseResult) -> str:
    work = short(case.bytes_moved, "B") + (f", {short(case.flops, 'FLOP')}" if case.flops else "")
    if not case.limit:
        return work
    return f"{work}; the limit is {microseconds(case.limit.time_us)} us, set by {case.limit.bound}"


def columns(case: CaseResult, is_predicted: bool) -> dict[str, list[str]]:
    """By title, a cell for each of `all_rows`. A column with nothing in it is left out."""

    def sampled(read: Callable[[Timing], str]) -> Callable[[Row], str]:
        return lambda row: read(row.timing) if row.timing and not is_predicted else ""

    readers: dict[str, Callable[[Row], str]] = {
        "predicted us" if is_predicted else "median us": lambda row: (
            microseconds(row.timing.median_us) if row.timing else ""
        ),
        "+-": sampled(_half_width),
        "min": sampled(lambda it: microseconds(it.min_us)),
        "mean": sampled(lambda it: microseconds(it.mean_us)),
        "GB/s": lambda row: _rate(case.gbs(row)),
        "TFLOPS": lambda row: _rate(case.tflops(row)),
        "of limit": lambda row: share(case.share_of_limit(row)),
        "x best peer": lambda row: _ratio(case.speed_vs_best_peer(row)),
    }
    cells = {name: list(map(read, case.all_rows)) for name, read in readers.items()}
    return {name: column for name, column in cells.items() if any(column)}


def remark(row: Row, case: CaseResult) -> str:
    if row.timing is None:
        state = {True: "right", False: "WRONG", None: "not run"}[row.correct]
        return printable(f"{state}: {row.reason}")
    remarks = ["measured, on the host's clock"] * (row.kind == "cpu")
    if row.versus:
        ends = row.versus.interval
        span = f"{ends[0]:.3f} to {ends[1]:.3f}x" if ends else "too few pairs"
        word = {"same": "same as", "inconclusive": "inconclusive against"}.get(row.versus.speed)
        remarks.append(f"{word or f'{row.versus.speed} than'} {case.baseline} ({span})")
    return printable("; ".join(remarks + ([step(row.step)] if row.step else [])))


def step(it: Step) -> str:
    return f"{it.label} {short(it.before)} -> {short(it.after)}"


def notes(case: CaseResult, conditions: Conditions) -> Iterator[str]:
    """What a reader must know before trusting the case's figures."""
    if case.fits_in_cache:
        fits = f"the data fits in the {conditions.cache_bytes >> 20} MiB cache"
        if case.method.cache == "warm":
            yield f"{fits}, which is warm: GB/s is not the memory's, and may pass the limit"
        else:
            yield f"{fits}, which was cleared before each run"
    in_python = (row.kind == "candidate" and row.language != "hip" for row in case.rows)
    if conditions.time_is == "predicted" and any(in_python):
        yield "any of torch's operators that a candidate calls count at their roofline time"
    if case.method.clock == "trace":
        yield "some work waits for the GPU or uses other streams, so the tracer timed every row"
    timings = {printable(row.name): row.timing for row in case.rows if row.timing}
    slowed = [
        f"{name} ({it.throttled:.0%} of samples, median {it.clock_mhz:,.0f} MHz)"
        for name, it in timings.items()
        if it.throttled and it.throttled >= OFTEN_THROTTLED
    ]
    if slowed:
        yield f"the GPU throttled under {', '.join(slowed)}"
    if drifted := [f"{name} ({it.drift:+.0%})" for name, it in timings.items() if it.drift]:
        yield f"times drifted while they were taken: {', '.join(drifted)}"
    shares = [case.share_of_limit(row) or 0 for row in case.rows]
    if max(shares, default=0) > PAST_THE_LIMIT and not case.fits_in_cache:
        yield (
            "a row beats the limit: it does less work than was counted, or the peaks are too low "
            "(--measure-peaks measures them again)"
        )
    if any(row.step for row in case.rows):
        yield f"counters run from the rung before, and were counted on {case.counted_on}"


def microseconds(time_us: float) -> str:
    return f"{time_us:,.{2 if time_us < 10 else 1 if time_us < 10_000 else 0}f}"


def share(fraction: float | None) -> str:
    if fraction is None or fraction < 0.001:
        return "<0.1%" if fraction else ""
    return f"{fraction:.{0 if fraction >= 0.1 else 1}%}"


def short(count: float, unit: str = "") -> str:
    """Three digits and an SI prefix."""
    count = float(f"{count:.3g}")
    power = min(int(math.log10(count)) // 3, 5) if count >= 1 else 0
    return f"{count / 1000**power:.3g}{' ' * bool(unit)}{['', *'kMGTP'][power]}{unit}"


def _half_width(timing: Timing) -> str:
    if not timing.interval_us:
        return ""
    return f"{max(abs(end / timing.median_us - 1) for end in timing.interval_us):.1%}"


def _rate(value: float | None) -> str:
    if value is None or value < 0.001:
        return "<0.001" if value else ""
    return f"{value:,.{0 if value >= 100 else 1 if value >= 1 else 3}f}"


def _ratio(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"
