"""A campaign on the terminal: a line for each attempt as it is judged, and then the result."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from lanewise.report.campaign import words
from lanewise.report.columns import aligned
from lanewise.report.phrases import counted, printable
from lanewise.results.campaigns import Attempt, Decision, History, Replay, Replayed

_ROW = "{:>4}  {:>4}  {:<9}{:>11}  {:<25}{}"
_KINDS = {"hearing": "", "final": "timed again", "baseline": "against the baseline"}


def heading(history: History) -> str:
    kind = "predicted" if history.statement.simulated else "measured"
    titles = _ROW.format("#", "from", "", kind, "over the best before", "").rstrip()
    return printable(f"{words.title(history)}\n{titles}")


def attempt_line(history: History, attempt: Attempt) -> str:
    remark = words.lead_in(attempt) + words.headline(words.trouble(attempt))
    facts = words.standing(history, attempt), words.time(attempt.time_us)
    parent, speedup = attempt.proposal.parent or "", words.speedup(attempt.decision)
    return printable(_ROW.format(attempt.number, parent, *facts, speedup, remark).rstrip())


def ending(history: History, files: Mapping[str, Any] | None = None) -> str:
    lines = ["", words.spending(history), *words.result(history)]
    if history.incumbent is None and len(history.attempts) == 1:
        lines += [words.trouble(history.attempts[0])]
    files = files or {}
    paths = [(name, files[name]) for name in ("best", "diff", "page") if files.get(name)]
    paths += [("also try", it) for it in (files.get("shortlist") or ())[1:]]
    return printable("\n".join([*lines, *(f"  {name:<10}{path}" for name, path in paths)]))


def history_text(history: History, files: Mapping[str, Any] | None = None) -> str:
    lines = (attempt_line(history, it) for it in history.attempts)
    return "\n".join([heading(history), *lines, ending(history, files)])


def attempt_text(history: History, attempt: Attempt) -> str:
    """All that the ledger holds of it, but for the samples."""
    parts = [attempt_line(history, attempt), attempt.proposal.note]
    for exchange in attempt.proposal.exchanges:
        parts += [f"--- {it.get('role')}\n{it.get('content')}" for it in exchange.messages]
        parts.append(f"--- {exchange.model}\n{exchange.reply or ''}")
    parts.append(f"--- {history.file_name(attempt)} by {attempt.proposal.author}\n{attempt.source}")
    parts += [f"--- the judge\n{it}" for it in words.verdicts(attempt)]
    return printable("\n".join(filter(None, parts)))


def replay_text(replay: Replay) -> str:
    history = replay.history
    lines = [words.title(history), *_table(replay.steps, "replayed")]
    if replay.measured is not None:
        lines += ["", "judged again, on new inputs", *_table(replay.measured, "now")]
    faults = [
        f"attempt {step.hearing.number}: {fault}"
        for step in (*replay.steps, *(replay.measured or ()))
        for fault in step.faults
    ]
    lines += ["", *(f"disagrees: {it}" for it in (*replay.faults, *faults))]
    if replay.agrees:
        count = counted(len(replay.steps), "decision")
        lines += [f"The ledger is whole, and its samples and verdicts give the same {count}."]
        lines += ["Judged again, nothing contradicts them."] * (replay.measured is not None)
        lines += words.result(history)
    return printable("\n".join(lines))


def _table(steps: tuple[Replayed, ...], title: str) -> Iterator[str]:
    rows = [["#", "against", "verdict", "time", "speed-up", "recorded", title, ""]]
    for step in steps:
        hearing = step.hearing
        sides = str(hearing.number), str(hearing.rival or "")
        figures = words.time(hearing.verdict.time_us), words.speedup(step.decision)
        outcomes = _outcome(hearing.decision, step), _outcome(step.decision, step)
        rows.append([*sides, hearing.verdict.verdict, *figures, *outcomes, _KINDS[step.kind]])
    yield from aligned(rows, ">><><<<<") if steps else ()


def _outcome(decision: Decision, step: Replayed) -> str:
    """A prediction wins nothing."""
    predicted = (
        {"won": "leads", "lost": "no gain"} if step.hearing.verdict.time_is == "predicted" else {}
    )
    return predicted.get(decision.outcome, decision.outcome)
