"""A Gaussian process over the points that were tried, to choose among a few that were not.

Optuna's own needs SciPy and torch, and fits its scales, which a dozen points cannot settle.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

LENGTH = 2.0  # over which times stay alike, where a knob's whole range is 1
NOISE = 0.02
CURIOSITY = 0.5  # standard deviations
NEAR_THE_BEST = 0.15  # a time's distance from the best counts on a logarithmic scale, down to this

Array = NDArray[np.float64]


def most_promising(tried: ArrayLike, times_us: ArrayLike, untried: ArrayLike) -> int:
    """The index of the one that could be fastest. An infinite time counts as the worst so far."""
    known, asked = np.asarray(tried, float), np.asarray(untried, float)
    costs = np.log(np.asarray(times_us, float))
    finite = costs[np.isfinite(costs)] if np.isfinite(costs).any() else np.zeros(1)
    costs = np.log(np.minimum(costs, finite.max() + NEAR_THE_BEST) - finite.min() + NEAR_THE_BEST)
    costs = (costs - costs.mean()) / (costs.std() or 1)
    likeness = _matern(known, asked)
    weights = np.linalg.solve(_matern(known, known) + NOISE * np.eye(len(known)), likeness)
    doubt = np.sqrt(np.maximum(1 - (weights * likeness).sum(axis=0), 0))
    # Rounded, so that another machine's arithmetic breaks a tie in the same way.
    return int(np.argmin(np.round(costs @ weights - CURIOSITY * doubt, 9)))


def _matern(one: Array, other: Array) -> Array:
    distance = np.sqrt(5 * ((one[:, None] - other[None]) ** 2).sum(axis=-1)) / LENGTH
    likeness: Array = (1 + distance + distance**2 / 3) * np.exp(-distance)
    return likeness
