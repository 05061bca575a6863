"""Every decision of a campaign, as a function of what its ledger holds. Replay calls these too."""

from __future__ import annotations

from collections.abc import Iterator

from lanewise.measure.statistics import paired, pool_comparisons
from lanewise.results.campaigns import Attempt, Decision, History, Outcome, StopReason
from lanewise.results.verdicts import Verdict

# A kernel that far past the roofline does less work than was counted, so that was not its limit.
PAST_THE_ROOFLINE = 1.1


def decide(history: History, rival: int | None, verdict: Verdict) -> Decision:
    """`rival` was the incumbent when the candidate was sent to the judge."""
    if not verdict.is_correct:
        return Decision("failed")
    if (incumbent := history.incumbent) is None:
        return Decision("first")
    if verdict.time_is == "predicted":
        return decide_by_prediction(history, incumbent.time_us, verdict.time_us)
    if rival is None:
        return Decision("again")
    return decide_by_samples(
        history, verdict, "won" if rival == incumbent.number else "again", "lost"
    )


def decide_final(history: History, verdict: Verdict) -> Decision:
    """Of many noisy comparisons, some are won by luck. So a winner must beat the start afresh."""
    return decide_by_samples(history, verdict, "confirmed", "refuted")


def stop_reasons(history: History) -> Iterator[StopReason]:
    """Why no more should be proposed, the weightiest first."""
    if any(it.verdict and it.verdict.verdict == "unsound-problem" for it in history.attempts):
        yield "unsound-problem"
    if history.incumbent and reaches_roofline(history, history.incumbent):
        yield "roofline"
    budget = history.budget
    accounts: dict[StopReason, tuple[float, float | None]] = {
        "candidates": (len(history.candidates), budget.candidates),
        "seconds": (history.seconds, budget.seconds),
        "tokens": (history.tokens, budget.tokens),
    }
    yield from (
        name for name, (used, most) in accounts.items() if most is not None and used >= most
    )


def reaches_roofline(history: History, attempt: Attempt) -> bool:
    wanted = history.rules.roofline_share
    share = attempt.verdict.share_of_limit if attempt.verdict else None
    return bool(wanted and share and wanted <= share <= PAST_THE_ROOFLINE)


def decide_by_prediction(
    history: History, rival_us: float | None, time_us: float | None
) -> Decision:
    if not (rival_us and time_us):
        return Decision("lost")
    speedup = rival_us / time_us
    return Decision("won" if speedup > history.rules.least_speedup else "lost", speedup)


def decide_by_samples(history: History, verdict: Verdict, win: Outcome, loss: Outcome) -> Decision:
    if not (verdict.is_correct and verdict.samples):
        return Decision(loss)
    found = pool_comparisons([paired(it.baseline_us, it.candidate_us) for it in verdict.samples])
    low, high = found.interval or (None, None)
    is_win = low is not None and low > history.rules.least_speedup
    return Decision(win if is_win else loss, found.speedup, low, high)
