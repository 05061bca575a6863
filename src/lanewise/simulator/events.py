"""What observers are told of a launch.

An event is a row of 64-bit words: the fields below, one address a lane, and one stored value a
lane. Only the lanes in its mask have meaningful addresses, and only loads, stores and atomics have
any. An access that was refused is still an event. Arguments and local arrays cause none.

A wave's events are in order, and a block's waves take turns from barrier to barrier. A barrier's
one event comes when the whole block has arrived. `SLOT` tells apart the blocks that are resident at
once; it is 0 unless blocks wait for each other.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from lanewise.results.kernels import LaunchShape
from lanewise.simulator.places import Places
from lanewise.simulator.wave.kernel import KernelPlan
from lanewise.simulator.wave.state import EVENT
from lanewise.simulator.workers import Words

SITE, BLOCK, FIRST_THREAD, MASK, SLOT = range(EVENT.words)
ADDRESSES = EVENT.words


@dataclass(frozen=True)
class LaunchView:
    """`regions` has a row for all that the launch may address, as state.REGION says, by start.

    `counts()` gives the basic blocks' counts so far, and `may_be_written()` a flag for each region.
    """

    plan: KernelPlan
    shape: LaunchShape
    regions: Words
    places: Places
    counts: Callable[[], Words]
    may_be_written: Callable[[], NDArray[np.bool_]]


class Observer(Protocol):
    @property
    def wants_compilers_lds(self) -> bool:
        """Whether to be told of the LDS accesses that Triton adds to a kernel."""

    def begin(self, view: LaunchView) -> None: ...

    def consume(self, events: Words) -> bool:
        """The array is reused after this returns. False asks to hear no more."""


@dataclass(frozen=True)
class Rehearsal:
    """`counts` has a row for each basic block, as state.COUNT says.

    `is_whole` is False if the observer stopped it, or if its blocks waited for ones left out.
    `most_cycles` is the longest that a block ran by its own clock, if the kernel reads one.
    """

    counts: Words
    blocks_done: int
    is_whole: bool
    most_cycles: int
