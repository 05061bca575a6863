"""The judge as its callers see it. Neither torch nor any of a user's code is imported here."""

from __future__ import annotations

import math
import os
import secrets
import tempfile
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self, TypeVar

from lanewise.compiler.sources import read_source, require_file
from lanewise.judging.assignments import require_problem, require_torch
from lanewise.judging.processes.channel import FailedError, Failure
from lanewise.judging.processes.children import Child, Limits, nursery
from lanewise.judging.rulings import BASELINES, Round, verdict_of
from lanewise.results.errors import InputError, UnsupportedError
from lanewise.results.verdicts import (
    Assignment,
    PeerName,
    Source,
    Statement,
    Terms,
    Verdict,
)

T = TypeVar("T")

REFEREE = "lanewise.judging.referee.serving"
# For the problem's own code to load, and to answer a few draws.
REFERENCE_S, LEAST_REFERENCE_S = 120, 20
MOST_PROCESSES = 100
SEED_BITS = 48


def judge(
    problem: str | os.PathLike[str],
    candidate: str | os.PathLike[str],
    *,
    device: str | None = None,
    settings: Mapping[str, Any] | None = None,
    dtype: str | None = None,
    baseline: str | os.PathLike[str] = "eager",
    seed: int | None = None,
    timeout_s: float | None = None,
    fixed_shapes: bool = False,
    fixed_values: bool = False,
) -> Verdict:
    """Is the candidate's file right, and is it faster than the baseline?

    `problem` is a built-in name, a KernelBench file or a GPU MODE task's folder, and `settings`
    change its sizes. `baseline` is "eager", "compile" or another candidate's file. Whatever the
    candidate does gives a verdict; a problem that cannot be set raises a LanewiseError.
    """
    words = tuple(f"{name}={it}" for name, it in (settings or {}).items())
    assignment = Assignment(
        os.fspath(problem), device, words, dtype, not fixed_shapes, other_values=not fixed_values
    )
    terms = Terms(read_baseline(baseline), seed=seed, timeout_s=timeout_s)
    source = read_candidate(candidate)
    with Judge(assignment, timeout_s=timeout_s) as own:
        return own.judge(source, terms)


def read_candidate(path: str | os.PathLike[str]) -> Source:
    require_file(Path(path))
    return Source(os.fspath(path), read_source(Path(path)).text)


def read_baseline(word: str | os.PathLike[str]) -> PeerName | Source:
    peers: dict[object, PeerName] = {"eager": "eager", "torch": "eager", "compile": "compile"}
    peers |= {BASELINES[it]: it for it in peers.values()}
    if word not in peers and not Path(word).suffix and not os.path.lexists(word):
        raise InputError(f"there is no baseline called {word}", fix="name eager, compile or a file")
    return peers.get(word) or read_candidate(word)


class Judge:
    """For one assignment and any number of candidates, one at a time.

    `flaw` says why the problem is unsound, if it is.
    """

    statement: Statement
    flaw: str | None = None

    def __init__(self, assignment: Assignment, timeout_s: float | None = None):
        if not assignment.loader and not assignment.files:
            require_problem(assignment.problem)
        require_torch("the judge")
        self.assignment = assignment
        self._limits = Limits(max(timeout_s or REFERENCE_S, LEAST_REFERENCE_S))
        self._lock = threading.Lock()
        self._referee: Child | None = None
        self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        referee, self._referee = self._referee, None
        if referee:
            referee.close()
            self._scratch.cleanup()

    def judge(self, source: Source, terms: Terms | None = None) -> Verdict:
        terms = terms or Terms()
        _require_sensible(terms)
        seed = secrets.randbits(SEED_BITS) if terms.seed is None else terms.seed
        rounds: list[Round] = []
        with self._lock:
            while len(rounds) < terms.processes and not (rounds and rounds[-1].failure):
                rounds.append(self._round(source, terms, seed + (len(rounds) << SEED_BITS)))
        return verdict_of(source, terms, seed, rounds)

    def _round(self, source: Source, terms: Terms, seed: int) -> Round:
        if not self._referee and not self.flaw:
            self._start()
        if self.flaw:
            return Round(self.statement, failure=Failure("problem", self.flaw))
        try:
            heard = self._ask(Round, Limits(), "check", source, terms, seed)
            if heard.awaits_timing:
                heard = self._ask(Round, Limits(), "time")
            self._ask(bool, Limits(), "dismiss")
        except FailedError as error:
            if error.failure.cause != "problem":
                raise UnsupportedError(f"the judge's own process failed: {error}") from None
            return Round(self.statement, failure=error.failure)
        return heard

    def _start(self) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="lanewise-", ignore_cleanup_errors=True)
        control, settings = nursery(), {"TMPDIR": self._scratch.name}
        self._referee = referee = Child(control, REFEREE, control.fileno(), ["triton"], settings)
        try:
            self.statement = self._ask(Statement, Limits(), "locate", self.assignment)
        except FailedError as error:
            why = (referee.output or str(error)).strip().rpartition("\n")[2]
            raise UnsupportedError(f"the judge cannot start: {why}") from None
        try:
            self.statement = self._ask(Statement, self._limits, "state")
        except FailedError as error:
            self.flaw = f"{'its code fails: ' * (error.failure.cause != 'problem')}{error}"

    def _ask(self, kind: type[T], limits: Limits, method: str, *arguments: object) -> T:
        try:
            if not (referee := self._referee):
                raise UnsupportedError("the judge was closed")
            return referee.ask(kind, limits, method, *arguments)
        except BaseException as error:
            self.close()
            if isinstance(error, FailedError) and not error.failure.cause:
                message, _, fix = error.failure.reason.partition("\n  fix: ")
                raised = InputError if error.failure.exit_status == 2 else UnsupportedError
                raise raised(message, fix=fix or None) from None
            raise


def _require_sensible(terms: Terms) -> None:
    if not 1 <= terms.processes <= MOST_PROCESSES:
        raise InputError(f"--processes takes from 1 to {MOST_PROCESSES}, not {terms.processes}")
    for flag, limit in (("--timeout", terms.timeout_s), ("--memory", terms.memory_gib)):
        if limit is not None and not 0 < limit < math.inf:
            raise InputError(f"{flag} {limit} is not a positive number")
