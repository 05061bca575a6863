"""Chooses the next point, and never one that has been tried.

Optuna's tree-structured Parzen estimator nominates points from the whole space, however large. A
trial is dear and a budget small, so a surrogate picks among those and the best point's neighbours.
"""

from __future__ import annotations

import hashlib
import itertools
import math
import random
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from lanewise.agent.extras import missing
from lanewise.agent.knobs.space import Point, Space

RANDOM_TRIALS = 4
NOMINEES = 8
MOST_MODELLED = 300  # of the fastest points; the surrogate's work grows as the cube

# What is known of a point: its time; or infinity if it failed or was pruned; or None if pending.
Known = Mapping[Point, float | None]


def next_point(space: Space, known: Known, seed: int) -> Point | None:
    """It depends on nothing else, so a resumed search goes on as if it had never stopped."""
    from lanewise.agent.knobs.surrogate import most_promising

    if len(known) >= space.size:
        return None
    middle = tuple(it.values[len(it.values) // 2] for it in space.knobs)
    if opening := [it for it in (space.origin, middle) if it not in known]:
        return opening[0]
    seed = int.from_bytes(hashlib.sha256(f"{seed} {len(known)}".encode()).digest()[:4])
    # A pending point counts as a failure, so that several workers spread out.
    times_us = {point: math.inf if it is None else it for point, it in known.items()}
    chance = random.Random(seed)
    pool = [_nearest_untried(space, it, known, chance) for it in _nominees(space, times_us, seed)]
    tried = sorted(times_us, key=times_us.__getitem__)[:MOST_MODELLED]
    pool += [it for it in _neighbours(space, tried[0]) if it not in known]
    places = [[_place(space, it) for it in points] for points in (tried, pool)]
    return pool[most_promising(places[0], [times_us[it] for it in tried], places[1])]


def load_optuna() -> Any:
    try:
        import optuna
    except ImportError as error:
        raise missing("Optuna, which the search over knobs needs,", error) from error
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return optuna


def _nominees(space: Space, times_us: Mapping[Point, float], seed: int) -> Iterator[Point]:
    """A knob is searched by the rank of its value, so that neighbours in its list are near."""
    optuna = load_optuna()
    ranges = {
        it.name: optuna.distributions.IntDistribution(0, len(it.values) - 1) for it in space.knobs
    }
    sampler = optuna.samplers.TPESampler(
        n_startup_trials=RANDOM_TRIALS, multivariate=True, constant_liar=True, seed=seed
    )
    study = optuna.create_study(sampler=sampler)
    for point, time_us in times_us.items():
        ranks = space.named(_ranks(space, point))
        trial = optuna.trial.create_trial(params=ranks, distributions=ranges, value=time_us)
        study.add_trial(trial)
    for _ in range(NOMINEES):
        ranks = study.ask(ranges).params
        yield tuple(it.values[ranks[it.name]] for it in space.knobs)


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


def _place(space: Space, point: Point) -> list[float]:
    ranks = zip(space.knobs, _ranks(space, point), strict=True)
    return [rank / max(len(it.values) - 1, 1) for it, rank in ranks]
