"""What the estimates that rank a kernel's tilings have in common."""

from __future__ import annotations

from typing import Any

import numpy as np

MAX_OFFERED = 8
# An estimate is good to about 4%. A tuning table may overrule it only between close rivals,
# because a tiling that fills the chip at one size can leave half of it idle at the next.
RIVAL_WITHIN = 1.06


def slowest(power: float, *times: Any) -> Any:
    """A smooth maximum: limits that are nearly equal get in each other's way."""
    return sum(time**power for time in times) ** (1 / power)


def near_the_best(times: Any) -> list[int]:
    """Their indices, the shortest first."""
    times = np.asarray(times)
    (near,) = np.nonzero(times <= times.min() * RIVAL_WITHIN)
    return [int(at) for at in near[np.argsort(times[near], kind="stable")][:MAX_OFFERED]]
