"""Makes each decision of a campaign again from its ledger. No code of the campaign's is run."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterator

from lanewise.agent.decisions import decide, decide_final, reaches_roofline, stop_reasons
from lanewise.records.campaigns import Ending, histories_of, history_of
from lanewise.records.exchange import IMPORTED
from lanewise.records.ledger import faults_of
from lanewise.report.campaign.document import source_hash, whole_record
from lanewise.results.campaigns import Decision, Hearing, History, Replay, Replayed, StopReason
from lanewise.results.errors import InputError
from lanewise.results.plain import from_plain
from lanewise.results.records import Record, StoredRun

# Far above the rounding of another machine's arithmetic, and far below anything that decides.
TOLERANCE = 1e-9
_RESULTS = ("candidates", "best_number", "final", "versus_baseline", "stopped")
_HEARINGS = ("hearing", "final", "baseline")


def replay(run: StoredRun) -> Replay:
    faults = faults_of(run.ledger)
    steps = []
    histories = histories_of(run)
    before = next(histories)
    for entry in run.ledger[1:]:
        try:
            after = next(histories)
        except InputError as error:
            faults.append(error.message)
            break
        if entry.kind in _HEARINGS:
            steps.append(_replayed(before, entry.kind, from_plain(Hearing, entry.body)))
        elif entry.kind == "ending":
            faults += _ending_faults(before, from_plain(Ending, entry.body))
        before = after
    faults += _summary_faults(before, run.record)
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
        if hearing.rival and before.attempt(hearing.rival).outcome not in ("first", "won"):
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


def _ever_holds(history: History, reason: StopReason) -> bool:
    """Jobs in flight, and the final timing, go on after the reason has come up."""
    if reason == "tokens":  # a proposer stops before a request that would overspend
        return history.budget.tokens is not None
    if reason == "roofline":
        return any(reaches_roofline(history, it) for it in history.attempts)
    return reason in stop_reasons(history)


def _summary_faults(history: History, told: Record) -> Iterator[str]:
    """An exported file repeats the ledger's results, for those who read no further."""
    if told.document is None:
        return
    found = whole_record(told, history)
    assert found.document
    for name in _RESULTS:
        if not _says_the_same(told.document.get(name), found.document[name]):
            yield f"`document.{name}` is not what its ledger says"
    times = [
        [(it.time_us, list(it.samples_us)) for it in one.measurements] for one in (told, found)
    ]
    if times[0] != times[1]:
        yield "`measurements` is not what its ledger says"


def _says_the_same(told: object, found: object) -> bool:
    """Another version of Lanewise may give more fields, or fewer."""
    if isinstance(told, dict) and isinstance(found, dict):
        return all(_says_the_same(told[it], found[it]) for it in told.keys() & found.keys())
    if isinstance(told, list) and isinstance(found, list):
        return len(told) == len(found) and all(map(_says_the_same, told, found))
    return told == found


def _are_close(one: Decision, other: Decision) -> bool:
    pairs = (one.speedup, other.speedup), (one.low, other.low), (one.high, other.high)
    return all(_is_close(*pair) for pair in pairs)


def _is_close(one: float | None, other: float | None) -> bool:
    if one is None or other is None:
        return one is other
    return math.isclose(one, other, rel_tol=TOLERANCE)
