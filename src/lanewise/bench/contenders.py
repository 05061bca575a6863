"""Everything that computes a problem in one place: rungs, `lw.ops`, candidates and the peers."""

from __future__ import annotations

import fnmatch
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from lanewise.bench.request import Request
from lanewise.judging.candidates import is_python, load_candidate
from lanewise.judging.places import Place
from lanewise.judging.problems import Problem
from lanewise.judging.trials import Trial
from lanewise.measure.timer import Work
from lanewise.operators.ladder import Rung, ladder
from lanewise.operators.spec import Case, Operator, Peer
from lanewise.results.bench import Row
from lanewise.results.errors import InputError


@dataclass(frozen=True)
class Contender:
    """`row` is its line with nothing filled in. `obstacle` says why it cannot run a case."""

    row: Row
    prepare: Callable[[Trial], Work]
    obstacle: Callable[[Case], str | None] = lambda _case: None
    is_users_python: bool = False


def contenders(problem: Problem, request: Request, place: Place) -> list[Contender]:
    """Beside candidates the ladder is left out, unless `--only` or `--baseline` asks for a rung."""
    ours = list(_built_in(problem.operator, place)) if problem.operator else []
    others = [*_candidates(request.candidates, problem, place)]
    others += [_from_peer(peer, place) for peer in problem.peers]
    names = [it.row.name for it in (*ours, *others)]
    only, skipped = (_matching(it, names) for it in (request.only, request.skip))
    baseline = baseline_among(names, request)

    def is_wanted(it: Contender) -> bool:
        return it.row.name in only if only else not (request.candidates and it.row.is_rung)

    return [
        it
        for it in (*ours, *others)
        if it.row.name == baseline
        or (it.row.name not in skipped and (it in others or is_wanted(it)))
    ]


def baseline_among(names: Sequence[str], request: Request) -> str | None:
    word = request.baseline
    if word is None or word in names:
        return word
    found = _matching([Path(word).name if word in request.candidates else word], names)
    if len(found) > 1:
        raise InputError(f"--baseline {word} could be {' or '.join(found)}")
    return found[0]


def from_rung(rung: Rung, place: Place) -> Contender:
    launcher = functools.cache(lambda: rung.launcher(place.device))

    def prepare(trial: Trial) -> Work:
        launch, out, keywords = launcher(), trial.poisoned_output(), trial.keywords
        scratch = [out.new_zeros(n, dtype=torch.float32) for n in rung.operator.scratch_floats]
        is_simulated = rung.language == "triton" and place.gpu is None

        def work() -> object:
            launch(*trial.inputs, *scratch, out, **keywords)
            return out

        return _inside(place, work) if is_simulated else work

    def obstacle(case: Case) -> str | None:
        if case.transposed:
            return "rungs take no transposed inputs"
        no_triton = place.triton_obstacle if rung.language == "triton" else None
        return rung.obstacle(place.device, case.dtype) or no_triton

    return Contender(Row(rung.name, rung.language, rung.language, rung.idea), prepare, obstacle)


def bound(function: Callable[..., object], trial: Trial) -> Work:
    return functools.partial(function, *trial.inputs, **trial.keywords)


def _built_in(operator: Operator, place: Place) -> Iterator[Contender]:
    yield from (from_rung(rung, place) for rung in ladder(operator))
    simulator = place.device if place.gpu is None else None
    fastest = functools.partial(operator.fastest, simulator=simulator)
    yield Contender(Row(f"lw.ops.{operator.name}", "op", "hip"), functools.partial(bound, fastest))


def _candidates(files: Sequence[str], problem: Problem, place: Place) -> Iterator[Contender]:
    """Each goes by its file's name, or its whole path if that is shared, or else a number too."""
    paths = [Path(file) for file in files]
    for at, path in enumerate(paths):
        name = str(path) if any(it.name == path.name and it != path for it in paths) else path.name
        name += f" #{paths[: at + 1].count(path)}" * (path in paths[:at])
        candidate = load_candidate(path, problem)
        yield Contender(
            Row(name, "candidate", candidate.language),
            functools.partial(candidate.prepare, place=place),
            is_users_python=is_python(path),
        )


def _from_peer(peer: Peer, place: Place) -> Contender:
    obstacle = place.triton_obstacle if peer.needs_triton else None
    return Contender(
        Row(peer.name, "peer", "torch"),
        lambda trial: bound(peer.build(trial.reference), trial),
        lambda _case: "PyTorch's kernels need a GPU" if place.gpu is None else obstacle,
    )


def _inside(place: Place, work: Work) -> Work:
    def simulated() -> object:
        with place.running_triton():
            return work()

    return simulated


def _matching(patterns: Sequence[str], names: Sequence[str]) -> list[str]:
    """A pattern matches from the start of any word in a name: `ops`, `hip/0[12]`, `compile`."""
    found: list[str] = []
    for pattern in (word.strip() for text in patterns for word in text.split(",")):
        matches = [
            name
            for name in names
            if any(
                fnmatch.fnmatch(name[word.start() :].lower(), f"{pattern.lower()}*")
                for word in re.finditer(r"[^\W_]+", name)
            )
        ]
        if not matches:
            raise InputError(f"no row matches {pattern!r}", fix=f"they are {', '.join(names)}")
        found += matches
    return list(dict.fromkeys(found))
