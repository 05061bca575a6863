"""The loop: propose, judge, record, repeat. Each step is in the ledger before the next begins."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from typing import Any

from lanewise.agent.decisions import decide, decide_final, stop_reasons
from lanewise.agent.proposer import Proposer
from lanewise.agent.replay import resumable
from lanewise.agent.tasks import suffix_of
from lanewise.agent.workers import Workers, job_for
from lanewise.agent.workers.local import LocalWorkers
from lanewise.records import campaigns
from lanewise.records.campaigns import Ending, Opening, advanced, history_of
from lanewise.records.keeping import own_versions
from lanewise.records.ledger import Ledger, storable
from lanewise.records.store import Store
from lanewise.report.campaign.document import heading_record, source_hash
from lanewise.results.campaigns import (
    Attempt,
    Hearing,
    History,
    Proposal,
    Rules,
    Sitting,
    StopReason,
    Task,
)
from lanewise.results.errors import InputError
from lanewise.results.plain import from_plain, to_plain
from lanewise.results.verdicts import Verdict

# Is called after each entry, with its kind, and the attempt that it is about.
Listener = Callable[[History, str, Attempt | None], object]

_TOO_LONG = f"over the limit of {campaigns.MAX_SOURCE_BYTES >> 20} MiB"


class Campaign:
    """Drive it with `run`, or a step at a time with `submit`; then `finish` it.

    `history` is immutable, and may be read from any thread. Steps take turns.
    """

    def __init__(self, ledger: Ledger, history: History, workers: Workers | None):
        self.history = history
        self.listener: Listener = lambda _history, _kind, _attempt: None
        self._ledger, self._workers = ledger, workers or LocalWorkers()
        self._began = time.monotonic() - history.seconds
        self._flying: dict[Future[Verdict], tuple[int, int | None]] = {}
        self._turn = threading.RLock()

    @classmethod
    def open(
        cls,
        task: Task,
        sitting: Sitting,
        start: str | None = None,
        *,
        seed: int = 0,
        rules: Rules = Rules(),  # noqa: B008  it is frozen
        workers: Workers | None = None,
        store: Store | None = None,
    ) -> Campaign:
        """`start` is the source of attempt 1, which is judged at the first step."""
        campaigns.check_task(task)
        if len(start or "") > campaigns.MAX_SOURCE_BYTES:
            raise InputError(f"the start is {_TOO_LONG}")
        workers = workers or LocalWorkers()
        statement = workers.describe(task.assignment)
        history = History(None, task, statement, seed, rules)
        steps: list[tuple[str, Any]] = [
            ("opening", Opening(campaigns.FORMAT, task, statement, seed, rules)),
            ("sitting", _with_versions(sitting)),
        ]
        if start is not None:
            steps.append(("proposal", Proposal(start, author="start")))
        entries = [(kind, to_plain(it) | {"seconds": 0}) for kind, it in steps]
        store = store or Store()
        ledger = Ledger.begin(heading_record(history), *entries, store=store)
        return cls(ledger, history_of(store.load(ledger.id)), workers)

    @classmethod
    def resume(
        cls,
        run_id: int,
        sitting: Sitting,
        *,
        workers: Workers | None = None,
        store: Store | None = None,
    ) -> Campaign:
        """What was proposed but not judged is judged at the first step."""
        store = store or Store()
        run = store.load(run_id)
        campaign = cls(Ledger(store, run), resumable(run), workers)
        _check_card(campaign.history, campaign._workers)
        campaign._record("sitting", _with_versions(sitting))
        return campaign

    def settle(self) -> History:
        """Judges whatever is pending, such as the start."""
        with self._turn:
            while self._send_pending():
                self._hear()
            return self.history

    def submit(self, proposal: Proposal) -> Attempt:
        """Judges and records one candidate. It is refused once the budget is spent."""
        with self._turn:
            require_room(self.settle())
            number = self._propose(proposal)
            return self.settle().attempt(number)

    def run(self, proposer: Proposer) -> StopReason:
        """Until there is a reason to stop. What is in flight by then is still judged."""
        with self._turn:
            while True:
                reason = self._fill(proposer)
                if self._flying:
                    self._hear()
                elif reason:
                    return reason

    def finish(self, reason: StopReason = "asked") -> History:
        """Times the winner again, against the start. If it is refuted, then the winner before."""
        with self._turn:
            self.settle()
            while step := self._last_step():
                self._retime(*step)
            best = self.history.incumbent
            self._record("ending", Ending(reason, best.number if best else None))
            return self.history

    def close(self) -> None:
        """Ends the workers. A campaign that is not finished can be resumed."""
        self._workers.close()

    def _last_step(self) -> tuple[str, int | None] | None:
        """The kind of timing that the best still lacks, and its rival there."""
        history = self.history
        if history.statement.simulated or not (best := history.incumbent):
            return None
        if len(history.winners) > 1 and not best.final:
            return "final", history.winners[0]
        is_done = history.versus_baseline and history.versus_baseline.number == best.number
        return None if is_done else ("baseline", None)

    def _fill(self, proposer: Proposer) -> StopReason | None:
        """Gives each idle worker a job. Until one candidate is correct, they go one at a time."""
        while self._send_pending() < (self._workers.count if self.history.incumbent else 1):
            if reason := next(stop_reasons(self.history), None):
                return reason
            if len(self.history.attempts) >= campaigns.MAX_ATTEMPTS:
                return "exhausted"
            if (proposal := proposer.propose(self.history)) is None:
                return proposer.stopped_by
            self._propose(replace(proposal, author=proposal.author or proposer.name))
            if any(it.done() for it in self._flying):  # so that no verdict waits unrecorded
                break
        return None

    def _propose(self, proposal: Proposal) -> int:
        if len(proposal.source or "") > campaigns.MAX_SOURCE_BYTES:
            proposal = replace(proposal, source=None, note=f"its source is {_TOO_LONG}")
        number = len(self.history.attempts) + 1
        self._record("proposal", _completed(proposal, self.history), number)
        return number

    def _send_pending(self) -> int:
        """Returns how many jobs are in flight."""
        sent = {number for number, _ in self._flying.values()}
        for attempt in self.history.attempts:
            if not attempt.is_pending or attempt.number in sent:
                continue
            if not attempt.source.strip():
                self._rule(attempt.number, None, _no_code(self.history, attempt))
            elif len(self._flying) < self._workers.count:
                incumbent = None if self.history.statement.simulated else self.history.incumbent
                future = self._workers.submit(job_for(self.history, attempt, incumbent))
                self._flying[future] = attempt.number, incumbent.number if incumbent else None
        return len(self._flying)

    def _hear(self) -> None:
        """Waits for a verdict. All that have arrived are recorded before any error is raised."""
        done, _ = wait(self._flying, return_when=FIRST_COMPLETED)
        for future in sorted(done, key=lambda it: (bool(it.exception()), self._flying[it][0])):
            number, rival = self._flying.pop(future)
            if not (isinstance(future.exception(), InputError) and self._is_refuted(rival)):
                self._rule(number, rival, future.result())

    def _is_refuted(self, rival: int | None) -> bool:
        """An incumbent that has failed as a rival is judged again, lest it end the campaign."""
        if rival and (rival,) == self.history.winners[-1:]:
            self._retime("baseline", None)
        return rival is not None and self.history.attempt(rival).is_refuted

    def _rule(self, number: int, rival: int | None, verdict: Verdict) -> None:
        verdict = _as_stored(verdict)
        decision = decide(self.history, rival, verdict)
        self._record("hearing", Hearing(number, rival, verdict, decision), number)

    def _retime(self, kind: str, rival: int | None) -> None:
        history = self.history
        best = history.attempt(history.winners[-1])
        job = job_for(history, best, history.attempt(rival) if rival else None)
        job = replace(job, processes=history.rules.final_processes)
        verdict = _as_stored(self._workers.submit(job).result())
        hearing = Hearing(best.number, rival, verdict, decide_final(history, verdict))
        self._record(kind, hearing, best.number)

    def _record(self, kind: str, step: Any, number: int | None = None) -> None:
        body = storable(to_plain(step)) | {"seconds": round(time.monotonic() - self._began, 3)}
        history = advanced(self.history, kind, body)
        self._ledger.append(kind, body, heading_record(history))
        self.history = history
        self.listener(history, kind, history.attempt(number) if number else None)


def require_room(history: History) -> None:
    if reason := next((it for it in stop_reasons(history) if it != "roofline"), None):
        why = "the problem is unsound" if reason == "unsound-problem" else None
        raise InputError(
            f"campaign {history.id} takes no more candidates: "
            + (why or f"its budget of {reason} is spent"),
            fix=None if history.stopped else "finish it",
        )


def _check_card(history: History, workers: Workers) -> None:
    then, now = history.statement, workers.describe(history.task.assignment)
    if (then.product, then.simulated) != (now.product, now.simulated):
        raise InputError(
            f"campaign {history.id} ran on {then.device} ({then.product}), and its times say "
            f"nothing of {now.device} ({now.product})",
            fix="begin a new campaign, with its best source as --start",
        )


def _completed(proposal: Proposal, history: History) -> Proposal:
    if proposal.parent is None and history.incumbent:
        proposal = replace(proposal, parent=history.incumbent.number)
    if proposal.suffix is None and proposal.source:
        suffix = suffix_of(proposal.source)
        if (suffix == ".py") != history.task.name.endswith(".py"):
            return replace(proposal, suffix=suffix)
    return proposal


def _no_code(history: History, attempt: Attempt) -> Verdict:
    why = attempt.proposal.note if attempt.proposal.source is None else None
    name, sha256 = history.file_name(attempt), source_hash(attempt)
    return Verdict("invalid", why or "it has no code", history.statement, name, sha256, "compile")


def _with_versions(sitting: Sitting) -> Sitting:
    return replace(sitting, versions={**own_versions(), **sitting.versions})


def _as_stored(verdict: Verdict) -> Verdict:
    """A decision rests on what replay will read, and on nothing else."""
    return from_plain(Verdict, storable(to_plain(verdict)))
