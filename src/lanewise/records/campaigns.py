"""A campaign's entries, and the history that they add up to.

The live campaign, a resumed one and a replay all get their state from `advanced`, so they cannot
differ. It trusts nothing, because a ledger may have been imported.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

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
from lanewise.results.plain import from_plain
from lanewise.results.records import Entry, StoredRun
from lanewise.results.verdicts import Statement

KIND = "optimize"
FORMAT = 1
MAX_ATTEMPTS = 10_000
MAX_FILES = 200
MAX_SOURCE_BYTES = 1 << 20
SUFFIXES = (".py", ".hip", ".cu", ".cpp")

_PART = re.compile(r"[^/\\:\x00-\x1f\ud800-\udfff]+")


@dataclass(frozen=True)
class Opening:
    format: int
    task: Task
    statement: Statement
    seed: int
    rules: Rules


@dataclass(frozen=True)
class Ending:
    reason: StopReason
    best: int | None


def history_of(run: StoredRun) -> History:
    for history in histories_of(run):  # noqa: B007  the last is wanted
        pass
    return history


def histories_of(run: StoredRun) -> Iterator[History]:
    """As it stood after each entry."""
    name = "this run" if run.id is None else f"run {run.id}"
    if run.record.kind != KIND or not run.ledger:
        fix = f"`lanewise runs list --kind {KIND}` shows the campaigns"
        raise InputError(f"{name} is no campaign: it was made by `{run.record.kind}`", fix=fix)
    if type(version := run.ledger[0].body.get("format")) is int and version > FORMAT:
        raise InputError(f"{name} is from a newer Lanewise", fix="upgrade Lanewise")
    at = 0
    try:
        yield (history := _opened(run.id, run.ledger[0]))
        for at, entry in enumerate(run.ledger[1:], 1):  # noqa: B007  for the message
            yield (history := advanced(history, entry.kind, entry.body))
    except InputError as error:
        raise InputError(
            f"the ledger of {name} is damaged at entry {at}: {error.message}"
        ) from error


def advanced(history: History, kind: str, body: Mapping[str, Any]) -> History:
    seconds = from_plain(float, body.get("seconds"))
    _require(seconds >= 0, "`seconds` is negative")
    history = replace(history, seconds=seconds, stopped=None)
    match kind:
        case "sitting":
            return replace(history, sittings=(*history.sittings, from_plain(Sitting, body)))
        case "proposal":
            return _proposed(history, from_plain(Proposal, body))
        case "hearing":
            return _heard(history, from_plain(Hearing, body))
        case "final":
            return _retimed(history, from_plain(Hearing, body))
        case "baseline":
            return _compared(history, from_plain(Hearing, body))
        case "ending":
            return replace(history, stopped=from_plain(Ending, body).reason)
    raise InputError(f"no entry is of the kind {kind[:40]!r}")


def check_task(task: Task) -> None:
    """Its files are written out to be judged, so each must stay inside the folder."""
    _require(PurePosixPath(task.name).suffix in SUFFIXES, "`task.name` is no candidate's name")
    _check_paths([task.name, *task.companions])
    _check_paths(task.assignment.files)
    loader = task.assignment.loader
    _require(loader is None or loader.startswith("lanewise."), "its loader is not one of ours")


def _check_paths(paths: Iterable[str]) -> None:
    paths = list(paths)
    _require(len(paths) <= MAX_FILES, f"it has more than the limit of {MAX_FILES} files")
    for path in paths:
        is_inside = len(path) < 1000 and all(
            _PART.fullmatch(it) and it not in (".", "..") and len(it.encode()) < 250
            for it in path.split("/")
        )
        _require(is_inside, f"{path[:80]!r} is not a plain path inside the campaign's folder")
    folders = {str(folder) for path in paths for folder in PurePosixPath(path).parents}
    _require(folders.isdisjoint(paths), "one path names both a file and a folder")


def _opened(run_id: int | None, entry: Entry) -> History:
    _require(entry.kind == "opening", "it does not begin with an opening")
    opening = from_plain(Opening, entry.body)
    check_task(opening.task)
    _require(1 <= opening.rules.final_processes <= 100, "`final_processes` is beyond belief")
    facts = opening.task, opening.statement, opening.seed, opening.rules
    return History(run_id, *facts, identity=entry.digest)


def _proposed(history: History, proposal: Proposal) -> History:
    count = len(history.attempts)
    _require(count < MAX_ATTEMPTS, f"it has more than the limit of {MAX_ATTEMPTS:,} attempts")
    _require(proposal.parent is None or 1 <= proposal.parent <= count, "its parent is unknown")
    _require(proposal.suffix in (None, *SUFFIXES), "`suffix` is no candidate's")
    _require(len(proposal.source or "") <= MAX_SOURCE_BYTES, "its source is over the limit")
    return replace(history, attempts=(*history.attempts, Attempt(count + 1, proposal)))


def _heard(history: History, hearing: Hearing) -> History:
    attempt = _subject(history, hearing)
    _require(attempt.is_pending, f"attempt {attempt.number} was not waiting to be judged")
    history = _with(history, replace(attempt, hearings=(*attempt.hearings, hearing)))
    if hearing.decision.outcome == "first":  # a HIP file may have chosen the problem's type
        history = replace(history, statement=hearing.verdict.statement)
    if hearing.decision.outcome in ("first", "won"):
        return replace(history, winners=(*history.winners, hearing.number))
    return history


def _retimed(history: History, hearing: Hearing) -> History:
    attempt = replace(_subject(history, hearing), final=hearing)
    _require(attempt.number in history.winners, f"attempt {attempt.number} had not won")
    winners = tuple(it for it in history.winners if it != attempt.number or not attempt.is_refuted)
    return replace(_with(history, attempt), winners=winners)


def _compared(history: History, hearing: Hearing) -> History:
    """To be slower than the baseline refutes nothing, but to fail beside it does."""
    if not hearing.verdict.is_correct:
        return _retimed(history, hearing)
    _subject(history, hearing)
    return replace(history, versus_baseline=hearing)


def _subject(history: History, hearing: Hearing) -> Attempt:
    known = range(1, len(history.attempts) + 1)
    _require(hearing.number in known, f"there is no attempt {hearing.number}")
    _require(hearing.rival is None or hearing.rival in known, "its rival is unknown")
    times_us = [hearing.verdict.time_us or 0, hearing.verdict.baseline_us or 0]
    for it in hearing.verdict.samples:
        _require(len(it.candidate_us) == len(it.baseline_us) > 0, "its samples are not in pairs")
        times_us += [*it.candidate_us, *it.baseline_us]
    _require(all(it == 0 or it > 1e-9 for it in times_us), "a time is negative, or beyond belief")
    return history.attempt(hearing.number)


def _with(history: History, attempt: Attempt) -> History:
    before, after = history.attempts[: attempt.number - 1], history.attempts[attempt.number :]
    return replace(history, attempts=(*before, attempt, *after))


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise InputError(otherwise)
