"""What each tool answers: words for a model to read, and fields for a program."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from lanewise.agent import briefing
from lanewise.report.campaign import words
from lanewise.report.campaign.document import FORMAT, attempt_json, campaign_json
from lanewise.report.verdict import verdict_json
from lanewise.results.campaigns import Attempt, History
from lanewise.results.verdicts import Verdict

# Of a verdict's JSON. Samples and checks would only fill an agent's context.
_VERDICT_FIELDS = (
    "verdict reason cause device time_us time_is baseline speed speedup delegated findings kernels"
).split()


@dataclass(frozen=True)
class Answer:
    text: str
    fields: dict[str, Any]

    @property
    def document(self) -> dict[str, Any]:
        """With the text, since some clients show a model only this."""
        return {"format": FORMAT, **self.fields, "text": self.text}


def started(history: History, shows_start: bool) -> Answer:
    parts = [f"Campaign {history.id} is open.", *_problem(history)]
    for start in history.attempts:
        parts += [briefing.source_text(history, start)] * shows_start + _report(history, start)
    return _campaign(history, parts)


def judged(verdict: Verdict, run_id: int | None, troubles: list[str]) -> Answer:
    document = verdict_json(verdict)
    fields = {name: document[name] for name in _VERDICT_FIELDS}
    return Answer("\n".join([briefing.report_text(verdict), *troubles]), {"run": run_id, **fields})


def submitted(history: History, attempt: Attempt) -> Answer:
    parts = [*_report(history, attempt), _standing(history)]
    return Answer("\n\n".join(parts), _attempt_fields(history, attempt))


def one_attempt(history: History, attempt: Attempt) -> Answer:
    parts = [*_report(history, attempt), briefing.source_text(history, attempt)]
    fields = _attempt_fields(history, attempt) | {"source": attempt.proposal.source}
    return Answer("\n\n".join(parts), fields)


def whole(history: History) -> Answer:
    lines = [briefing.attempt_line(history, it) for it in history.candidates]
    attempts = "\n".join(lines) or "There are no attempts yet."
    return _campaign(history, [words.title(history), *_problem(history), attempts])


def finished(history: History, files: dict[str, Any]) -> Answer:
    written = [f"{name}: {path}" for name, path in files.items() if isinstance(path, str)]
    text = "\n".join([words.title(history), *words.result(history), *written])
    return Answer(text, campaign_json(history, files))


def _campaign(history: History, parts: list[str]) -> Answer:
    return Answer("\n\n".join([*parts, _standing(history)]), campaign_json(history))


def _problem(history: History) -> list[str]:
    statement = history.statement
    reference = [briefing.fenced(it, "python") for it in [statement.reference] if it]
    rules = f"{briefing.conventions(history)} {briefing.RULES}"
    return [briefing.problem_text(statement), *reference, rules]


def _report(history: History, attempt: Attempt) -> list[str]:
    verdict = [briefing.report_text(attempt.verdict)] if attempt.verdict else []
    return [briefing.attempt_line(history, attempt), *verdict]


def _standing(history: History) -> str:
    lines = words.result(history) if history.attempts else []
    if (most := history.budget.candidates) is not None:
        lines.append(f"Candidates left: {max(most - len(history.candidates), 0)} of {most}.")
    return " ".join(lines) or "Submit a first candidate."


def _attempt_fields(history: History, attempt: Attempt) -> dict[str, Any]:
    best = history.incumbent
    place = {"campaign": history.id, "best_number": best.number if best else None}
    return attempt_json(history, attempt) | place
