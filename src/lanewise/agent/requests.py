"""What a command line asks of `optimize`, and the campaign and the proposer that answer it."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from lanewise.agent.campaign import Campaign
from lanewise.agent.knobs.detection import find_space
from lanewise.agent.knobs.sampling import load_optuna
from lanewise.agent.knobs.search import KnobSearch
from lanewise.agent.proposer import Proposer
from lanewise.agent.replay import resumable
from lanewise.agent.tasks import default_start, make_task
from lanewise.agent.workers import Workers
from lanewise.agent.workers.gpus import workers_for
from lanewise.judging.assignments import portable
from lanewise.judging.judge import read_candidate
from lanewise.records.campaigns import KIND, history_of
from lanewise.records.exchange import IMPORTED
from lanewise.records.secrets import REDACTED, redacted
from lanewise.records.store import Selection, Store
from lanewise.results.campaigns import Budget, History, Rules, Sitting
from lanewise.results.errors import InputError
from lanewise.results.plain import from_plain
from lanewise.results.verdicts import Assignment, PeerName, Source

USUAL_CANDIDATES = 30
MOST_SEARCHED = 200

Tell = Callable[[str], object]

_SECONDS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}


@dataclass(frozen=True)
class Request:
    """What is None or empty was not said. `resume` may name a run; `model` has ModelSettings."""

    problem: str | None
    start: str | None = None
    budget: Budget = field(default_factory=Budget)
    resume: bool | str = False
    kernel: str | None = None
    arguments: tuple[str, ...] = ()
    device: str | None = None
    ray: str | None = None
    settings: tuple[str, ...] = ()
    dtype: str | None = None
    baseline: PeerName | None = None
    fixed_shapes: bool = False
    fixed_values: bool = False
    timeout_s: float | None = None
    memory_gib: float | None = None
    roofline_percent: int | None = None
    seed: int | None = None
    knobs: tuple[str, ...] = ()
    model: Mapping[str, Any] = field(default_factory=dict)


def begin(request: Request, tell: Tell) -> tuple[Campaign, Proposer]:
    """Nothing is stored until all that can be refused at once has been."""
    if request.kernel and (request.start or request.settings or request.dtype or request.ray):
        raise InputError(
            "--kernel takes its start, its sizes and its types from the script, on this machine",
            fix="leave out --start, --set, --dtype and --ray",
        )
    earlier = _to_resume(request, tell) if request.resume else None
    if earlier is None and request.problem is None:
        raise InputError("name a problem", fix="`lanewise problems` lists the built-in ones")
    proposer = _proposer(request, earlier, tell)
    is_search = isinstance(proposer, KnobSearch)
    budget = _budget(request.budget, earlier, spends_tokens=not is_search)
    sitting = Sitting(proposer.name, budget, proposer.options)
    with contextlib.ExitStack() as on_failure:
        device = request.device or (earlier.task.assignment.device if earlier else None)
        workers = open_workers(device, request.ray)
        on_failure.callback(workers.close)
        if earlier:
            assert earlier.id is not None
            campaign = Campaign.resume(earlier.id, sitting, workers=workers)
        else:
            campaign = _open(request, sitting, workers, is_search, tell)
        on_failure.pop_all()
    return campaign, proposer


def open_workers(device: str | None, ray: str | None) -> Workers:
    if ray is None:
        return workers_for(device)
    from lanewise.agent.workers.cluster import RayWorkers

    return RayWorkers(ray, device)


def parse_seconds(word: str) -> float:
    found = re.fullmatch(r"\s*([0-9]{1,9}(?:\.[0-9]*)?|\.[0-9]+)\s*([a-z]*)\s*", word.lower())
    if not found or found[2] not in _SECONDS or not float(found[1]):
        raise InputError(f"--time {word[:80]!r} is no length of time", fix="write 90s, 10m or 2h")
    return float(found[1]) * _SECONDS[found[2]]


def _open(
    request: Request, sitting: Sitting, workers: Workers, is_search: bool, tell: Tell
) -> Campaign:
    assignment, start = _problem(request, workers.device, tell)
    baseline = request.baseline or "eager"
    task, text = make_task(
        assignment,
        start,
        baseline=baseline,
        timeout_s=request.timeout_s,
        memory_gib=request.memory_gib,
    )
    task = replace(task, script=_script(request))
    if is_search and text is None:
        workers.describe(task.assignment)  # what is wrong with the problem comes first
        raise InputError(
            f"{request.problem} has no kernel whose knobs could be searched",
            fix="give one with --start FILE, or let a --model write one",
        )
    if is_search and text and (request.knobs or "tune:" in text):
        find_space(Source(str(start), text), request.knobs)
    if redacted(texts := [text, *task.companions.values()]) != texts:
        tell(f"{task.name} holds what looks like a key, which is {REDACTED} in all that follows")
    percent = request.roofline_percent
    rules = Rules() if percent is None else Rules(roofline_share=percent / 100 or None)
    return Campaign.open(task, sitting, text, seed=request.seed or 0, rules=rules, workers=workers)


def _problem(request: Request, device: str | None, tell: Tell) -> tuple[Assignment, Path | None]:
    assert request.problem is not None
    if request.kernel:
        from lanewise.agent.scripts import prepare

        return prepare(request.problem, request.kernel, request.arguments, device, tell)
    assignment = Assignment(
        request.problem,
        device,
        request.settings,
        request.dtype,
        other_shapes=not request.fixed_shapes,
        other_values=not request.fixed_values,
    )
    if request.start is not None:
        return assignment, Path(request.start)
    if start := default_start(request.problem, device):
        tell(f"starting from the problem's own {start.name}; --start names another")
    return assignment, start


def _script(request: Request) -> tuple[str, ...]:
    return (request.problem or "", request.kernel, *request.arguments) if request.kernel else ()


def _proposer(request: Request, earlier: History | None, tell: Tell) -> Proposer:
    """A resumed campaign keeps its own, unless the command names another."""
    last = earlier.sittings[-1] if earlier and earlier.sittings else Sitting("")
    keeps_model = last.proposer == "model" and not request.knobs and "model" not in request.model
    settings = {**(last.options if keeps_model else {}), **request.model}
    if not settings:
        load_optuna()
        return KnobSearch(request.knobs or last.options.get("knobs", ()), tell)
    if "model" not in settings:
        raise InputError("those flags are for a language model", fix="name one with --model")
    if request.knobs:
        raise InputError("--knob is for the search, and a --model takes its place")
    from lanewise.agent.language.proposer import LanguageProposer
    from lanewise.agent.language.settings import ModelSettings

    proposer = LanguageProposer(from_plain(ModelSettings, settings))
    tell(proposer.notice)
    return proposer


def _budget(asked: Budget, earlier: History | None, spends_tokens: bool) -> Budget:
    """One that is asked for replaces the whole of the one before. Something always ends it."""
    budget = earlier.budget if earlier and asked == Budget() else asked
    is_bounded = budget.candidates or budget.seconds or (budget.tokens and spends_tokens)
    return budget if is_bounded else replace(budget, candidates=USUAL_CANDIDATES)


def _to_resume(request: Request, tell: Tell) -> History | None:
    """The one that is named, or else the latest that the rest of the command could have begun."""
    store, asked = Store(), _asked(request)
    if isinstance(request.resume, str):
        history = resumable(store.find(request.resume))
        if differences := _differences(asked, history):
            raise InputError(
                f"campaign {history.id} was begun with another {' and '.join(differences)}",
                fix=f"give only --resume {history.id}, and a budget",
            )
        return history
    for run_id, *_ in store.list(Selection(MOST_SEARCHED, KIND)):
        run = store.load(run_id)
        if not run.record.method.get(IMPORTED) and not _differences(asked, history_of(run)):
            return resumable(run)
    if request.problem is None:
        raise InputError("there is no campaign to resume", fix="name a problem, to begin one")
    tell("there is no such campaign to resume, so this is a new one")
    return None


def _asked(request: Request) -> dict[str, object]:
    """Those of `_differences`' facts that the command gives."""
    is_problem = request.problem is not None and not request.kernel
    assignment = portable(Assignment(request.problem or "")) if is_problem else None
    facts = {
        "problem": assignment and (assignment.problem, assignment.files),
        "script": _script(request) or None,
        "--start": request.start and read_candidate(Path(request.start)).text,
        "--set": request.settings or None,
        "--dtype": request.dtype,
        "--baseline": request.baseline,
        "--fixed-shapes": request.fixed_shapes or None,
        "--fixed-values": request.fixed_values or None,
        "--timeout": request.timeout_s,
        "--memory": request.memory_gib,
        "--roofline": request.roofline_percent,
        "--seed": request.seed,
    }
    return {name: it for name, it in facts.items() if it is not None}


def _differences(asked: Mapping[str, object], history: History) -> list[str]:
    task = history.task
    facts = {
        "problem": (task.assignment.problem, task.assignment.files),
        "script": task.script,
        "--start": history.attempts[0].source if history.attempts else None,
        "--set": task.assignment.settings,
        "--dtype": task.assignment.dtype,
        "--baseline": task.baseline,
        "--fixed-shapes": not task.assignment.other_shapes,
        "--fixed-values": not task.assignment.other_values,
        "--timeout": task.timeout_s,
        "--memory": task.memory_gib,
        "--roofline": round(100 * (history.rules.roofline_share or 0)),
        "--seed": history.seed,
    }
    return [name for name, it in asked.items() if it != facts[name]]
