"""A campaign: what it was asked, each attempt, and what was decided.

A ledger stores these classes, and those of `verdicts` that they hold, by their fields' names, and
must open for ever. So a field is never renamed or redefined, and a new one has a default.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any, Literal

from lanewise.results.verdicts import Assignment, PeerName, Statement, Verdict

Outcome = Literal["first", "won", "lost", "failed", "again", "confirmed", "refuted"]
StopReason = Literal[
    "candidates", "seconds", "tokens", "roofline", "unsound-problem", "exhausted", "asked"
]


@dataclass(frozen=True)
class Task:
    """All that a judge needs besides a candidate, so that it can be sent to another machine.

    Each candidate is the file `name`, among the `companions` that the start includes or imports.
    `start_path` is where the user has the start. The first candidate is timed against `baseline`,
    and in the end so is the best. `script` is a script, its kernel and its arguments.
    """

    assignment: Assignment
    name: str = "candidate.py"
    companions: Mapping[str, str] = field(default_factory=dict)
    start_path: str | None = None
    start_has_crlf: bool = False
    script: tuple[str, ...] = ()
    baseline: PeerName = "eager"
    timeout_s: float | None = None
    memory_gib: float | None = None


@dataclass(frozen=True)
class Rules:
    """A win needs a speed-up whose low end is above `least_speedup`. A campaign stops at
    `roofline_share` of the limit, and times its winner again in `final_processes` processes."""

    least_speedup: float = 1.01
    roofline_share: float | None = 0.95
    final_processes: int = 3


@dataclass(frozen=True)
class Budget:
    """Of the whole campaign, however often it is resumed. The start is one of the `candidates`."""

    candidates: int | None = None
    seconds: float | None = None
    tokens: int | None = None


@dataclass(frozen=True)
class Exchange:
    """One request to a language model. `messages` each have a `role` and a `content`."""

    model: str
    messages: tuple[Mapping[str, Any], ...]
    reply: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Proposal:
    """A whole file. Without a `source`, it is invalid, and `note` says why.

    `parent` is the attempt that it was made from, by default the incumbent. `suffix` is ".py",
    ".hip" or ".cu", by default as the source reads. `author` is a model's or a proposer's name.
    One that is `pruned`, for that reason, is recorded but not judged, and costs no budget.
    """

    source: str | None
    note: str = ""
    parent: int | None = None
    author: str = ""
    suffix: str | None = None
    knobs: Mapping[str, int] = field(default_factory=dict)
    exchanges: tuple[Exchange, ...] = ()
    pruned: str | None = None


@dataclass(frozen=True)
class Decision:
    """`speedup` is over the rival, between `low` and `high`; a prediction has no interval.

    The `first` correct candidate is the incumbent, until one has `won`. One that beat a rival
    that was unseated meanwhile is judged `again`. In the end a winner is `confirmed` or `refuted`.
    """

    outcome: Outcome
    speedup: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Hearing:
    """Attempt `number` before the judge. Its `rival` is an attempt, or else the task's baseline."""

    number: int
    rival: int | None
    verdict: Verdict
    decision: Decision


@dataclass(frozen=True)
class Attempt:
    """Numbered from 1. `final` is its timing in fresh processes, or what else refuted it."""

    number: int
    proposal: Proposal
    hearings: tuple[Hearing, ...] = ()
    final: Hearing | None = None

    @property
    def source(self) -> str:
        return self.proposal.source or ""

    @property
    def verdict(self) -> Verdict | None:
        return self.hearings[-1].verdict if self.hearings else None

    @property
    def decision(self) -> Decision | None:
        return self.hearings[-1].decision if self.hearings else None

    @property
    def outcome(self) -> Outcome | None:
        return self.decision.outcome if self.decision else None

    @property
    def time_us(self) -> float | None:
        return self.verdict.time_us if self.verdict else None

    @property
    def is_pending(self) -> bool:
        return self.proposal.pruned is None and self.outcome in (None, "again")

    @property
    def is_refuted(self) -> bool:
        return self.final is not None and self.final.decision.outcome == "refuted"


@dataclass(frozen=True)
class Sitting:
    """One process's turn at a campaign. `options` are what the proposer needs to go on."""

    proposer: str
    budget: Budget = Budget()
    options: Mapping[str, Any] = field(default_factory=dict)
    versions: Mapping[str, str | None] = field(default_factory=dict)


@dataclass(frozen=True)
class History:
    """A campaign as its ledger stands. `winners` are the attempts that were the incumbent in
    turn, without any that were refuted. `stopped` is None until it has been finished, when
    the best one is timed `versus_baseline`."""

    id: int | None
    task: Task
    statement: Statement
    seed: int
    rules: Rules
    sittings: tuple[Sitting, ...] = ()
    attempts: tuple[Attempt, ...] = ()
    winners: tuple[int, ...] = ()
    seconds: float = 0.0
    stopped: StopReason | None = None
    versus_baseline: Hearing | None = None
    identity: str = ""  # its first entry's digest, which is the same in every store

    def attempt(self, number: int) -> Attempt:
        return self.attempts[number - 1]

    def file_name(self, attempt: Attempt) -> str:
        path = PurePosixPath(self.task.name)
        return str(path.with_suffix(attempt.proposal.suffix or path.suffix))

    @property
    def candidates(self) -> list[Attempt]:
        """Those that count against the budget, judged or still pending."""
        return [it for it in self.attempts if it.proposal.pruned is None]

    @property
    def first(self) -> Attempt | None:
        """The first correct one: the start, if there was one."""
        return self.attempt(self.winners[0]) if self.winners else None

    @property
    def incumbent(self) -> Attempt | None:
        """The best so far."""
        return self.attempt(self.winners[-1]) if self.winners else None

    @property
    def budget(self) -> Budget:
        return self.sittings[-1].budget if self.sittings else Budget()

    @property
    def tokens_left(self) -> int | None:
        return None if self.budget.tokens is None else max(self.budget.tokens - self.tokens, 0)

    @property
    def tokens(self) -> int:
        exchanges = (it for attempt in self.attempts for it in attempt.proposal.exchanges)
        return sum(it.input_tokens + it.output_tokens for it in exchanges)

    def is_accepted(self, attempt: Attempt) -> bool | None:
        """A prediction accepts nothing."""
        if self.statement.simulated or attempt.is_pending:
            return None
        return attempt.number in self.winners


@dataclass(frozen=True)
class Replayed:
    """A hearing of that `kind`, the decision that follows from it, and where the two disagree."""

    kind: str
    hearing: Hearing
    decision: Decision
    faults: tuple[str, ...] = ()


@dataclass(frozen=True)
class Replay:
    """`faults` are those of the ledger as a whole. With `--measure`, `measured` has the hearings
    that were held again, each with the decision that follows now."""

    history: History
    steps: tuple[Replayed, ...]
    faults: tuple[str, ...] = ()
    measured: tuple[Replayed, ...] | None = None

    @property
    def agrees(self) -> bool:
        steps = (*self.steps, *(self.measured or ()))
        return not self.faults and not any(it.faults for it in steps)
