"""Makes each decision of a campaign again from its ledger. No code of the campaign's is run."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterator, Mapping
from typing import Any

from lanewise.agent.decisions import decide, decide_final, reaches_roofline, stop_reasons
from lanewise.records.campaigns import Ending, histories_of, history_of
from lanewise.records.exchange import IMPORTED
from lanewise.records.ledger import altered
from lanewise.report.campaign.document import candidates_json, source_hash
from lanewise.results.campaigns import Decision, Hearing, History, Replay, Replayed
from lanewise.results.errors import InputError
from lanewise.results.plain import from_plain
from lanewise.results.records import StoredRun

# Far above the rounding of another machine's arithmetic, and far below anything that decides.
TOLERANCE = 1e-9
_HEARINGS = ("hearing", "final", "baseline")


def replay(run: StoredRun) -> Replay:
    faults = [f"entry {at} is not what was written" for at in altered(run.ledger)]
    steps = []
    histories = histories_of(run)
    before = next(histories)
    for entry, after in zip(run.ledger[1:], histories, strict=True):
        if entry.kind in _HEARINGS:
            steps.append(_replayed(before, entry.kind, from_plain(Hearing, entry.body)))
        elif entry.kind == "ending":
            faults += _ending_faults(before, from_plain(Ending, entry.body))
        before = after
    faults += _summary_faults(before, run.record.document)
    return Replay(before, tuple(steps), tuple(faults))


def resumable(run: StoredRun) -> History:
    history = history_of(run)
    if run.record.method.get(IMPORTED):
        raise InputError(
            f"campaign {run.id} was imported, and resuming it would run its code",
            fix=f"`lanewise runs show {run.id} --output DIR` writes its best source to start from",
        )
    if not replay(run).agrees:
        fix = f"`lanewise runs replay {run.id}` says where"
        raise InputError(f"the ledger of campaign {run.id} disagrees with itself", fix=fix)
    return history


def _replayed(before: History, kind: str, hearing: Hearing) -> Replayed:
    verdict = hearing.verdict
    is_final = kind != "hearing"
    found = decide_final(before, verdict) if is_final else decide(before, hearing.rival, verdict)
    faults = list(_hearing_faults(before, kind, hearing))
    if found.outcome != hearing.decision.outcome:
        faults.append(f"it is recorded as {hearing.decision.outcome}, but is {found.outcome}")
    elif not _are_close(found, hearing.decision):
        faults.append("its recorded speed-up does not follow from its samples")
    return Replayed(kind, hearing, found, tuple(faults))


def _hearing_faults(before: History, kind: str, hearing: Hearing) -> Iterator[str]:
    verdict = hearing.verdict
    if verdict.sha256 != source_hash(before.attempt(hearing.number)):
        yield "its source is not the one that was judged"
    if verdict.is_correct and not all(it.passed for it in verdict.checks):
        yield "it is recorded as correct, but failed a check"
    if verdict.is_correct and any(it.severity == "error" for it in verdict.findings or ()):
        yield "it is recorded as correct, but has an error among its findings"
    if verdict.time_is == ("measured" if before.statement.simulated else "predicted"):
        yield f"its time is {verdict.time_is}, on {before.statement.device}"
    if verdict.samples and not _is_median(verdict.time_us, hearing):
        yield "its recorded time does not follow from its samples"
    if kind == "hearing":
        if hearing.rival is not None and hearing.rival not in before.winners:
            yield f"its rival, attempt {hearing.rival}, was never the incumbent"
    elif (hearing.number,) != before.winners[-1:]:
        yield "it was timed as the winner, but was not"
    elif hearing.rival != (before.winners[0] if kind == "final" else None):
        yield "it was timed against the wrong rival"


def _is_median(time_us: float | None, hearing: Hearing) -> bool:
    samples = [it for process in hearing.verdict.samples for it in process.candidate_us]
    return _is_close(time_us, statistics.median(samples))


def _ending_faults(before: History, ending: Ending) -> Iterator[str]:
    best = before.incumbent
    if ending.best != (best.number if best else None):
        yield f"attempt {ending.best} is recorded as the best, but is not"
    if len(before.winners) > 1 and not before.statement.simulated and not (best and best.final):
        yield "its winner was not timed again"
    if ending.reason not in ("exhausted", "asked") and not _ever_holds(before, ending.reason):
        yield f"it is recorded as stopped by {ending.reason}, which does not follow"


def _ever_holds(history: History, reason: str) -> bool:
    """Jobs in flight, and the final timing, go on after the reason has come up."""
    if reason == "roofline":
        return any(reaches_roofline(history, it) for it in history.attempts)
    return reason in stop_reasons(history)


def _summary_faults(history: History, document: Mapping[str, Any] | None) -> Iterator[str]:
    """An exported file repeats the ledger's result, for those who read no further."""
    if document is None:
        return
    fields = ("verdict", "accepted", "time_us", "time_is")
    told = document.get("candidates")
    is_table = isinstance(told, list) and all(isinstance(it, dict) for it in told)
    rows = [[it.get(name) for name in fields] for it in told or ()] if is_table else None
    if rows != [[it[name] for name in fields] for it in candidates_json(history)]:
        yield "its summary of the candidates is not what its ledger says"


def _are_close(one: Decision, other: Decision) -> bool:
    pairs = (one.speedup, other.speedup), (one.low, other.low), (one.high, other.high)
    return all(_is_close(*pair) for pair in pairs)


def _is_close(one: float | None, other: float | None) -> bool:
    if one is None or other is None:
        return one is other
    return math.isclose(one, other, rel_tol=TOLERANCE)
