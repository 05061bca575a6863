"""`runs replay --measure`: judges a campaign's candidates again, on new inputs. Their code runs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from lanewise.agent.decisions import decide_by_prediction, decide_by_samples
from lanewise.agent.workers import Workers, job_for
from lanewise.results.campaigns import Decision, Hearing, History, Replay, Replayed
from lanewise.results.verdicts import Verdict

# A loss by a hair may be a win another day. Beyond this, it was not a matter of noise.
CLEAR_WIN = 1.05


def remeasure(replay: Replay, workers: Workers, tell: Callable[[str], object]) -> Replay:
    """Each against the rival that it had then. Nothing is stored."""
    history = replay.history
    is_simulated = workers.describe(history.task.assignment).simulated
    verdicts: dict[int, Verdict] = {}
    steps, incumbent = [], None
    for step in replay.steps:
        old, is_final = step.hearing, step.kind != "hearing"
        attempt = history.attempt(old.number)
        if not attempt.source.strip() or (is_final and is_simulated):
            continue
        number = old.rival if is_final else old.rival or incumbent
        rival = number if number in verdicts and verdicts[number].is_correct else None
        job = job_for(history, attempt, history.attempt(rival) if rival else None)
        tell(f"judging attempt {old.number} again")
        processes = history.rules.final_processes if is_final else 1
        verdicts[old.number] = verdict = workers.submit(replace(job, processes=processes)).result()
        decision = _decided(history, step, verdict, verdicts[rival] if rival else None)
        faults = tuple(_contradictions(old, verdict, decision))
        hearing = Hearing(old.number, rival, verdict, old.decision)
        steps.append(Replayed(step.kind, hearing, decision, faults))
        incumbent = old.number if old.decision.outcome in ("first", "won") else incumbent
    return replace(replay, measured=tuple(steps))


def _decided(history: History, step: Replayed, verdict: Verdict, rival: Verdict | None) -> Decision:
    if step.kind != "hearing":
        return decide_by_samples(history, verdict, "confirmed", "refuted")
    if not verdict.is_correct or rival is None:
        return Decision("first" if verdict.is_correct else "failed")
    if verdict.time_is == "predicted":
        return decide_by_prediction(history, rival.time_us, verdict.time_us)
    return decide_by_samples(history, verdict, "won", "lost")


def _contradictions(old: Hearing, verdict: Verdict, now: Decision) -> Iterator[str]:
    """Right and wrong must hold anywhere; speed only on the same model of card."""
    if verdict.is_correct != old.verdict.is_correct:
        yield f"it was {old.verdict.verdict}, and is now {verdict.verdict}: {verdict.reason}"
    elif now.speedup and _conditions(verdict) == _conditions(old.verdict):
        had_won = old.decision.outcome in ("won", "again", "confirmed")
        has_lost = now.outcome in ("lost", "refuted")
        if had_won and has_lost and (now.high or now.speedup) <= 1:
            yield f"it had won, and is now no faster than its rival ({now.speedup:.2f}x)"
        elif old.decision.outcome == "lost" and (now.low or now.speedup) > CLEAR_WIN:
            yield f"it had lost, and is now clearly faster than its rival ({now.speedup:.2f}x)"


def _conditions(verdict: Verdict) -> tuple[str, str | None]:
    return verdict.statement.product, verdict.time_is
