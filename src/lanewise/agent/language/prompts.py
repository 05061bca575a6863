"""What a model is asked, in as much detail as there is room for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from lanewise.agent import briefing
from lanewise.report.campaign import words
from lanewise.results.campaigns import Attempt, History

BYTES_PER_TOKEN = 2.5  # prose has about four, but these prompts have 2.65 for SmolLM2
TOKENS_OF_TEMPLATE = 30

SYSTEM = (
    "You make GPU kernels faster. Reply with one sentence that states your idea, then the whole "
    "new file in one fenced code block."
)


@dataclass(frozen=True)
class Detail:
    """How many attempts are listed, and the most characters of each longer part."""

    attempts: int
    reference: int
    report: int
    change: int
    companions: int


DETAILS = (
    Detail(attempts=60, reference=16_000, report=6000, change=12_000, companions=24_000),
    Detail(attempts=15, reference=5000, report=2500, change=3000, companions=4000),
    Detail(attempts=6, reference=1500, report=1000, change=0, companions=0),
    Detail(attempts=2, reference=0, report=300, change=0, companions=0),
)


def tokens_in(*texts: str) -> int:
    """An estimate, since each model has its own tokenizer."""
    size_bytes = sum(len(it.encode(errors="replace")) for it in texts)
    return round(size_bytes / BYTES_PER_TOKEN) + TOKENS_OF_TEMPLATE


def subject(history: History) -> Attempt | None:
    """What the model is to change: the best attempt, or else the last one that had code."""
    return history.incumbent or _last_judged(history)


def question(history: History, detail: Detail, simulation: str | None = None) -> str:
    """`simulation` is what the simulator says of the subject, when it is judged on a GPU."""
    return "\n\n".join(_parts(history, detail, simulation))


def _parts(history: History, detail: Detail, simulation: str | None) -> Iterator[str]:
    statement, current = history.statement, subject(history)
    yield briefing.problem_text(statement)
    # Until a candidate is correct, only the reference says what is to be computed.
    room = detail.reference if history.incumbent else max(detail.reference, DETAILS[2].reference)
    if statement.reference and room:
        yield "The reference:\n" + briefing.fenced(_clipped(statement.reference, room), "python")
    if not history.incumbent:
        yield briefing.conventions(history)
    if detail.reference:
        yield briefing.RULES
    yield from _companions(history, detail.companions)
    if listed := history.candidates[-detail.attempts :]:
        yield "Verdicts so far:\n" + "\n".join(briefing.attempt_line(history, it) for it in listed)
    if current is None:
        yield "Write a correct and fast candidate."
        return
    if (last := _last_judged(history)) and last.number > current.number:
        if detail.change:
            change = _clipped(words.diff(history, current, last), detail.change)
            yield f"Attempt {last.number} changed:\n" + briefing.fenced(change, "diff")
        yield _report(last, detail)
    standing = "the best so far" if history.incumbent else "which failed"
    yield f"Attempt {current.number}, {standing}:\n" + briefing.source_text(history, current)
    yield _report(current, detail)
    if simulation:
        heading = "On the simulator, whose times are predictions:"
        yield f"{heading}\n{_clipped(simulation, detail.report)}"
    task = "one change that makes it faster" if history.incumbent else "its fault mended"
    yield f"Write attempt {current.number} again, whole, with {task}. Keep how it is called."


def _companions(history: History, room: int) -> Iterator[str]:
    for name, text in history.task.companions.items():
        if len(text) <= room:
            room -= len(text)
            yield f"{name}, which you may use but not change:\n{briefing.fenced(text)}"


def _report(attempt: Attempt, detail: Detail) -> str:
    assert attempt.verdict
    report = _clipped(briefing.report_text(attempt.verdict), detail.report)
    return f"The judge on attempt {attempt.number}:\n{report}"


def _last_judged(history: History) -> Attempt | None:
    return next((it for it in reversed(history.attempts) if it.source and it.verdict), None)


def _clipped(text: str, room: int) -> str:
    return text if len(text) <= room else text[:room] + "\n[the rest is left out]"
