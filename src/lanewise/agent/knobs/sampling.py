"""Optuna's tree-structured Parzen estimator, kept from ever trying a point twice."""

from __future__ import annotations

import hashlib
import itertools
import math
import random
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from lanewise.agent.knobs.space import Point, Space
from lanewise.results.errors import UnsupportedError

RANDOM_TRIALS = 6
DRAWS = 24

# What is known of a point: its time; or infinity if it failed or was pruned; or None if pending.
Known = Mapping[Point, float | None]


def next_point(space: Space, known: Known, seed: int) -> Point | None:
    """It depends on nothing else, so a resumed search goes on as if it had never stopped."""
    if len(known) >= space.size:
        return None
    if space.origin not in known:
        return space.origin
    seed = int.from_bytes(hashlib.sha256(f"{seed} {len(known)}".encode()).digest()[:4])
    return _nearest_untried(space, _suggested(space, known, seed), known, random.Random(seed))


def load_optuna() -> Any:
    try:
        import optuna
    except ImportError as error:
        fix = "pip install 'lanewise[agent]'"
        raise UnsupportedError(f"the search over knobs needs Optuna: {error}", fix=fix) from error
    return optuna


def _suggested(space: Space, known: Known, seed: int) -> Point:
    optuna = load_optuna()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    # A knob is searched by the rank of its value, so that neighbours in a list are near.
    ranges = {
        it.name: optuna.distributions.IntDistribution(0, len(it.values) - 1) for it in space.knobs
    }
    sampler = optuna.samplers.TPESampler(
        n_startup_trials=RANDOM_TRIALS,
        n_ei_candidates=DRAWS,
        multivariate=True,
        seed=seed,
    )
    study = optuna.create_study(sampler=sampler)
    for point, time_us in known.items():
        ranks = space.named(_ranks(space, point))
        value = math.inf if time_us is None else time_us  # so that workers spread out
        study.add_trial(optuna.trial.create_trial(params=ranks, distributions=ranges, value=value))
    ranks = study.ask(ranges).params
    return tuple(it.values[ranks[it.name]] for it in space.knobs)


def _nearest_untried(
    space: Space, point: Point, tried: Collection[Point], chance: random.Random
) -> Point:
    ring, seen = [point], {point}
    while not (untried := [it for it in ring if it not in tried]):
        ring = sorted({it for each in ring for it in _neighbours(space, each)} - seen)
        seen.update(ring)
    return chance.choice(untried)


def _neighbours(space: Space, point: Point) -> Iterator[Point]:
    for (at, rank), step in itertools.product(enumerate(_ranks(space, point)), (-1, 1)):
        if 0 <= rank + step < len(values := space.knobs[at].values):
            yield (*point[:at], values[rank + step], *point[at + 1 :])


def _ranks(space: Space, point: Point) -> Point:
    return tuple(it.values.index(value) for it, value in zip(space.knobs, point, strict=True))
