"""How Triton spreads a tile's elements over the threads of a program."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from lanewise.results.findings import Location

Steps = tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class Tile:
    """Each bit of a register's, a lane's and a wave's number has a step through the tile.

    The element that they hold is the exclusive or of the steps of their bits. A step of zero
    makes a copy.
    """

    kind: Literal["load", "store", "atomic", "dot"]
    where: Location | None
    shape: tuple[int, ...]
    dtype: str
    register_steps: Steps
    lane_steps: Steps
    wave_steps: Steps
