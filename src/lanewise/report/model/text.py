"""What `lanewise model` prints."""

from __future__ import annotations

from collections.abc import Iterator

from lanewise.report.columns import aligned
from lanewise.report.model import words
from lanewise.report.phrases import counted, duration, percent, printable, shortened, shortened_path
from lanewise.results.models import Attempt, ModelResult, Operator, Profile

MOST_OPERATORS = 12
MOST_WIDTH = 44
TITLES = ("operator", "operands", "calls", "time", "share", "limit", "set by", "of limit", "gain")


def model_text(result: ModelResult, whole: bool = False) -> str:
    subject = result.subject
    heading = [f"{subject.name}: {words.model(subject)}", words.call(subject), words.place(subject)]
    parts = [
        heading,
        _profile(result, whole),
        _attempts(result),
        _hot_spots(result),
        _figures(result),
        *([f"{title}:", text] for title, text in result.shown.items()),
        [*result.notes, words.verdict(result), *_plan(result)],
    ]
    return printable("\n\n".join(text for it in parts if (text := "\n".join(it))))


def _profile(result: ModelResult, whole: bool) -> Iterator[str]:
    if not (profile := result.profile):
        return
    if not profile.operators:
        yield from words.totals(profile, result.subject)
        return
    shown = [
        it
        for at, it in enumerate(profile.operators)
        if whole or at < MOST_OPERATORS or it.is_triton
    ]
    is_timed = profile.busy_us is not None
    titles = (*TITLES, "kernels" if is_timed else "first called by")
    rows = [titles, *(_row(it, profile) for it in shown)]
    yield "Where the time goes:" if is_timed else "Operators, by the least time that they need:"
    yield from _indented(aligned(rows, "<<>>>><>><"))
    if left := len(profile.operators) - len(shown):
        rest = sum(profile.share(it) for it in profile.operators if it not in shown)
        yield f"  and {left:,} more ({percent(rest)}), which --all lists"
    yield from words.totals(profile, result.subject)
    yield from words.obstacles(result)


def _row(operator: Operator, profile: Profile) -> tuple[str, ...]:
    limit = operator.limit
    return (
        shortened(operator.name, MOST_WIDTH),
        operator.operands,
        f"{operator.calls:,}",
        words.short_time(operator.time_us),
        percent(profile.share(operator)),
        words.short_time(limit.time_us if limit else None),
        limit.bound if limit else "",
        words.of_limit(operator),
        words.times(profile.most_gain(operator)),
        _origin(operator),
    )


def _origin(operator: Operator) -> str:
    """Its kernels, the longest first, or else the path of its module."""
    origin = words.origin(operator)
    if operator.is_triton:
        return origin
    return (shortened if operator.kernels else shortened_path)(origin, MOST_WIDTH)


def _attempts(result: ModelResult) -> Iterator[str]:
    tried = [it for it in result.attempts if it.outcome != "not-applicable"]
    if tried:
        rows = [("change", "outcome", "calls", "error", "time", ""), *map(_attempt, tried)]
        yield f"Changes, each on top of those before{words.randomly(result.subject)}:"
        yield from _indented(aligned(rows, "<<><><"))
    if others := words.not_applicable(result):
        yield from ["Not applicable:", *_indented(others)]


def _attempt(attempt: Attempt) -> tuple[str, ...]:
    return (
        attempt.change,
        attempt.outcome,
        "" if attempt.calls is None else f"{attempt.calls:,}",
        words.errors(attempt),
        duration(attempt.timing.median_us) if attempt.timing else "",
        words.remark(attempt),
    )


def _hot_spots(result: ModelResult) -> Iterator[str]:
    if result.hot_spots:
        yield f"{counted(len(result.hot_spots), 'hot spot')} with no replacement:"
    for spot in result.hot_spots:
        yield f"  {spot.operator.name} {spot.operator.operands}"
        yield f"    {spot.command}"


def _figures(result: ModelResult) -> list[str]:
    rows = words.figures(result)
    titles = "random weights" * (result.subject.weights == "random"), "before", "after"
    return aligned([titles, *rows], "<>>") if rows else []


def _plan(result: ModelResult) -> list[str]:
    return [f"The plan is in {result.plan_file}"] if result.plan_file else []


def _indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]
