"""A campaign as JSON, and as a record among the other runs. Both follow from its ledger."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from typing import Any

from lanewise.records.campaigns import KIND
from lanewise.report.campaign import words
from lanewise.results.campaigns import Attempt, Decision, Hearing, History, Replay, Replayed
from lanewise.results.plain import to_plain
from lanewise.results.records import Measurement, Record

FORMAT = 1


def campaign_json(history: History, files: dict[str, Any] | None = None) -> dict[str, Any]:
    """`files` are the paths of what was written."""
    statement, best = history.statement, history.incumbent
    return {
        "format": FORMAT,
        "id": history.id,
        "problem": statement.problem,
        "case": statement.case,
        "device": {"name": statement.device, "simulated": statement.simulated},
        "product": statement.product,
        "proposer": history.sittings[-1].proposer if history.sittings else None,
        "seed": history.seed,
        "budget": to_plain(history.budget),
        "stopped": history.stopped,
        "seconds": history.seconds,
        "tokens": history.tokens,
        "limit_us": statement.limit.time_us if statement.limit else None,
        "candidates": candidates_json(history),
        "pruned": [
            {"number": it.number, "knobs": dict(it.proposal.knobs), "reason": it.proposal.pruned}
            for it in history.attempts
            if it.proposal.pruned is not None
        ],
        "best_number": best.number if best else None,
        "final": _hearing_json(best.final if best else None),
        "versus_baseline": _hearing_json(history.versus_baseline),
        **dict.fromkeys(["best", "diff", "page", "shortlist"]),
        **(files or {}),
    }


def candidates_json(history: History) -> list[dict[str, Any]]:
    return [attempt_json(history, it) for it in history.candidates if not it.is_pending]


def attempt_json(history: History, attempt: Attempt) -> dict[str, Any]:
    proposal, verdict = attempt.proposal, attempt.verdict
    return {
        "number": attempt.number,
        "parent": proposal.parent,
        "author": proposal.author,
        "note": proposal.note or None,
        "knobs": dict(proposal.knobs) or None,
        "sha256": source_hash(attempt),
        "verdict": verdict and verdict.verdict,
        "reason": verdict and verdict.reason,
        "accepted": history.is_accepted(attempt),
        "time_us": attempt.time_us,
        "time_is": verdict and verdict.time_is,
        "rival": attempt.hearings[-1].rival if attempt.hearings else None,
        "speedup": None if history.statement.simulated else _speedup_json(attempt.decision),
    }


def replay_json(replay: Replay) -> dict[str, Any]:
    best, measured = replay.history.incumbent, replay.measured
    return {
        "format": FORMAT,
        "id": replay.history.id,
        "agrees": replay.agrees,
        "faults": list(replay.faults),
        "decisions": [_step_json(it) for it in replay.steps],
        "measured": None if measured is None else [_step_json(it) for it in measured],
        "candidates": candidates_json(replay.history),
        "best_number": best.number if best else None,
    }


def heading_record(history: History) -> Record:
    """What is stored beside the ledger. Its one time is named "best", so that campaigns compare."""
    statement, best = history.statement, history.incumbent
    return Record(
        KIND,
        statement.problem,
        statement.device,
        statement.product,
        words.outcome(history),
        sources=statement.sources,
        versions=statement.versions,
        method={"proposer": history.sittings[-1].proposer} if history.sittings else {},
        measurements=(_measurement("best", best.final or best.hearings[-1]),) if best else (),
    )


def whole_record(heading: Record, history: History) -> Record:
    """With a time for each candidate too, and the document."""
    judged = (it for it in history.attempts if it.hearings)
    measurements = tuple(_measurement(f"attempt {it.number}", it.hearings[-1]) for it in judged)
    measurements += heading_record(history).measurements
    return replace(heading, measurements=measurements, document=campaign_json(history))


def source_hash(attempt: Attempt) -> str:
    return hashlib.sha256(attempt.source.encode(errors="replace")).hexdigest()


def _measurement(name: str, hearing: Hearing) -> Measurement:
    verdict = hearing.verdict
    rounds = [it.candidate_us for it in verdict.samples]
    return Measurement(
        name,
        verdict.statement.case,
        verdict.time_us,
        verdict.time_is,
        samples_us=[it for samples in rounds for it in samples],
        rounds=tuple(map(len, rounds)) if len(rounds) > 1 else (),
        details={"share_of_limit": verdict.share_of_limit},
        correct={"correct": True, "wrong": False}.get(verdict.verdict),
    )


def _step_json(step: Replayed) -> dict[str, Any]:
    found = _hearing_json(replace(step.hearing, decision=step.decision)) or {}
    recorded = step.hearing.decision.outcome
    return {"kind": step.kind, **found, "recorded": recorded, "faults": list(step.faults)}


def _hearing_json(hearing: Hearing | None) -> dict[str, Any] | None:
    if hearing is None:
        return None
    verdict = hearing.verdict
    return {
        "number": hearing.number,
        "rival": hearing.rival,
        "baseline": verdict.baseline,
        "verdict": verdict.verdict,
        "outcome": hearing.decision.outcome,
        "time_us": verdict.time_us,
        "time_is": verdict.time_is,
        "speedup": _speedup_json(hearing.decision) if verdict.samples else None,
        "processes": len(verdict.samples) or None,
    }


def _speedup_json(decision: Decision | None) -> dict[str, float | None] | None:
    if decision is None or decision.speedup is None:
        return None
    return {"median": decision.speedup, "low": decision.low, "high": decision.high}
