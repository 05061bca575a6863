"""The sentences that a campaign's text and its page share."""

from __future__ import annotations

import difflib
import re
from collections import Counter
from collections.abc import Mapping

from lanewise.report.phrases import counted, figure, percent, shortened
from lanewise.report.verdict import verdict_text
from lanewise.results.campaigns import Attempt, Decision, History, StopReason

SHORTLIST = 3
MOST_WORDS = 200

_STOPS: dict[StopReason, str] = {
    "candidates": "its budget of candidates is spent",
    "seconds": "its budget of time is spent",
    "tokens": "its budget of tokens is spent",
    "roofline": "it reached the roofline",
    "unsound-problem": "the problem is unsound",
    "exhausted": "the proposer has nothing more to try",
    "asked": "it was asked to",
}


def time(time_us: float | None) -> str:
    """With enough digits to tell the times of neighbouring candidates apart."""
    if time_us is None:
        return ""
    return f"{figure(time_us)} us" if time_us < 1e4 else f"{figure(time_us / 1e3)} ms"


def speedup(decision: Decision | None) -> str:
    if decision is None or decision.speedup is None:
        return ""
    if decision.low is None or decision.high is None:
        return f"{decision.speedup:.2f}x"
    digits = 3 if abs(decision.low - 1) < 0.05 else 2  # near a win, the third decides
    return f"{decision.speedup:.2f}x ({decision.low:.{digits}f} to {decision.high:.{digits}f})"


def standing(history: History, attempt: Attempt) -> str:
    """In a word or two."""
    if attempt.proposal.pruned is not None:
        return "no reply" if attempt.proposal.exchanges else "pruned"
    if attempt.is_pending or attempt.verdict is None:
        return "pending"
    if not attempt.verdict.is_correct:
        return attempt.verdict.verdict.removesuffix("-problem")
    if attempt.is_refuted:
        return "refuted"
    if attempt.outcome == "first":
        return "start" if attempt.proposal.author == "start" else "first"
    if history.statement.simulated:
        return "leads" if attempt.outcome == "won" else "no gain"
    return "accepted" if attempt.outcome == "won" else "no gain"


def idea(attempt: Attempt) -> str:
    proposal = attempt.proposal
    return "" if proposal.source is None else headline(proposal.note) or knobs(proposal.knobs)


def lead_in(attempt: Attempt) -> str:
    """Its idea, with what it takes for its trouble to follow."""
    text = idea(attempt)
    return text + (" " if text.endswith(".") else ": ") if text and trouble(attempt) else text


def trouble(attempt: Attempt) -> str:
    verdict = attempt.final.verdict if attempt.final and attempt.is_refuted else attempt.verdict
    return attempt.proposal.pruned or (verdict.reason if verdict and not verdict.is_correct else "")


def verdicts(attempt: Attempt) -> list[str]:
    hearings = [*attempt.hearings, *filter(None, [attempt.final])]
    return [verdict_text(it.verdict) for it in hearings]


def knobs(values: Mapping[str, int]) -> str:
    return " ".join(f"{name}={value}" for name, value in values.items())


def headline(text: str) -> str:
    return shortened(text.strip().partition("\n")[0], MOST_WORDS)


def title(history: History) -> str:
    statement = history.statement
    name = "campaign" if history.id is None else f"campaign {history.id}"
    device = f"{statement.device} ({statement.product})"
    return f"{name}: {', '.join(filter(None, [statement.problem, statement.case]))}, on {device}"


def gain(history: History) -> float | None:
    """Of the best over the first: as it was timed again in the end, or as predicted."""
    first, best = history.first, history.incumbent
    if not first or not best or first.number == best.number:
        return None
    if not history.statement.simulated:
        return best.final.decision.speedup if best.final else None
    return first.time_us / best.time_us if first.time_us and best.time_us else None


def outcome(history: History) -> str:
    """For a list of runs."""
    count = counted(sum(not it.is_pending for it in history.candidates), "candidate")
    if history.stopped is None:
        return f"unfinished, {count}"
    if history.incumbent is None:
        return f"none correct, {count}"
    if (factor := gain(history)) is None:
        return f"no gain, {count}"
    return f"{factor:.2f}x{' predicted' * history.statement.simulated}, {count}"


def shortlist(history: History) -> list[Attempt]:
    """What is worth timing on a GPU, the best first. Empty where the times were measured."""
    if not (best := history.incumbent) or not history.statement.simulated:
        return []
    others = [it for it in history.attempts if it.time_us and it.number != best.number]
    return [best, *sorted(others, key=lambda it: it.time_us or 0)][:SHORTLIST]


def result(history: History) -> list[str]:
    refutations = [
        f"Attempt {it.number} was the best, but not when it was judged again: "
        + (headline(trouble(it)) or f"{speedup(it.final.decision)} over the first.")
        for it in history.attempts
        if it.final and it.is_refuted
    ]
    first, best = history.first, history.incumbent
    if not first or not best:
        return ["No candidate is correct.", *refutations]
    start = "the start" if first.proposal.author == "start" else f"attempt {first.number}"
    verdict = best.final.verdict if best.final else best.verdict
    assert verdict
    share = verdict.share_of_limit
    facts = f"{time(verdict.time_us)} {verdict.time_is}" if verdict.time_us else "not timed"
    facts += f", {percent(share)} of the roofline" if share else ""
    if best.number == first.number:
        lines = [f"Nothing beat {start}: {facts}."]
    else:
        lines = [f"Attempt {best.number} is the best: {facts}."]
    if best.final:
        fresh = f"{len(best.final.verdict.samples)} fresh processes"
        lines.append(
            f"Timed again in {fresh}, on new inputs: {speedup(best.final.decision)} over {start}."
        )
    elif factor := gain(history):
        lines.append(f"That is {factor:.2f}x over {start}, by prediction.")
    elif best is not first and not history.statement.simulated:
        lines.append("It has not been timed again, so its gain is not confirmed.")
    lines += refutations
    if (versus := history.versus_baseline) and versus.number == best.number:
        peer = {"eager": "the eager reference", "compile": "torch.compile"}[history.task.baseline]
        lines.append(f"Against {peer}: {speedup(versus.decision)}.")
    if history.statement.simulated:
        lines.append("A prediction accepts nothing: time the shortlist on a GPU.")
    return lines


def spending(history: History) -> str:
    judged = sum(not it.is_pending for it in history.candidates)
    unjudged = Counter(
        standing(history, it) for it in history.attempts if it.proposal.pruned is not None
    )
    parts = [
        f"{counted(judged, 'candidate')} judged",
        *(f"{count:,} {word}" for word, count in unjudged.items()),
    ]
    parts += [counted(history.tokens, "token")] * bool(history.tokens)
    ending = (
        f"It stopped because {_STOPS[history.stopped]}" if history.stopped else "It is unfinished"
    )
    return f"{ending}: {', '.join(parts)}, {figure(round(history.seconds, 1))} s."


def diff(history: History, old: Attempt, new: Attempt) -> str:
    """Unified, by the user's own path, so that `patch -p0` applies it."""
    path = history.task.start_path or history.task.name
    is_renamed = history.file_name(old) != history.file_name(new)
    names = (history.file_name(old), history.file_name(new)) if is_renamed else (path, path)
    old_name, new_name = (it + "\t" * (" " in it) for it in names)  # or a space would end it
    before, after = (_lines(as_written(history, it)) for it in (old, new))
    lines = difflib.unified_diff(before, after, old_name, new_name)
    return "".join(
        it if it[-1] == "\n" else f"{it}\n\\ No newline at end of file\n" for it in lines
    )


def as_written(history: History, attempt: Attempt) -> str:
    """With the line ends of the user's own file."""
    return (
        re.sub("\r?\n", "\r\n", attempt.source) if history.task.start_has_crlf else attempt.source
    )


def _lines(text: str) -> list[str]:
    """A form feed ends no line for `patch`, though it does for `splitlines`."""
    *whole, last = text.split("\n")
    return [f"{it}\n" for it in whole] + [last] * bool(last)
