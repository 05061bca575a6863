"""Chooses the blocks to rehearse, and scales what they did up to the whole launch.

A launch that is too large is observed in three parts. Its first blocks run in order, and their
second half shows how data is reused once the caches have filled. Its last block, which is often a
partial one, stands for itself. Blocks spread over the rest stand for the rest.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lanewise.analysis.performance.loops import requests, reuse
from lanewise.analysis.performance.loops.reuse import Reals
from lanewise.analysis.performance.observation import Access, Geometry, Observation, Reuse
from lanewise.analysis.performance.recorder import Recorder, Totals
from lanewise.results.kernels import LaunchShape
from lanewise.simulator.machine import Kernel, Machine
from lanewise.simulator.memory import Memory

GROWTH = 16  # early blocks may be idle ones, so an estimate is checked before it is trusted far
MOST_SPREAD_BLOCKS = 256
BLOCKS_THAT_MAKE_A_HOT_SPOT = 4
_GOLDEN_FRACTION = 0.6180339887


@dataclass(frozen=True)
class Budget:
    """In events or their equal. A launch of more than `whole` work gets a `share` of it.

    `spread` is how many blocks are taken from the rest, for each one that warms the caches.
    """

    whole: float
    share: float
    least: float
    most: float
    spread: float
    table_groups: int


QUICK = Budget(8_000, 1 / 64, 1_500, 400_000, 1 / 6, 256)
NORMAL = Budget(1_500_000, 1 / 8, 300_000, 3_000_000, 1, 2048)
THOROUGH = Budget(math.inf, 1, math.inf, math.inf, 0, 2048)
# Triton's programs are alike, and each does the work of several blocks of a HIP kernel.
FOR_TRITON = {
    QUICK: QUICK,
    NORMAL: Budget(30_000, 1 / 8, 8_000, 1_000_000, 1, 512),
    THOROUGH: replace(THOROUGH, table_groups=512),
}


def prepare(kernel: Kernel) -> None:
    """Compiles or loads all that observing the kernel needs, so that no launch pays for it."""
    plan = kernel.native.plan
    Recorder(plan, [Geometry(128, 128, 1, True)], 1, 1).load_native_code()


def observe(
    machine: Machine,
    kernel: Kernel,
    shape: LaunchShape,
    arguments: Sequence[bytes],
    geometries: Mapping[str, Geometry],
    resident_blocks: int,
    budget: Budget,
) -> Observation:
    plan = kernel.native.plan
    recorder = Recorder(plan, set(geometries.values()), resident_blocks, budget.table_groups)
    sample = _Sample(recorder, shape.blocks, budget)
    may_all_wait = plan.polls or any(site.kind == "grid barrier" for site in plan.sites)
    if budget.share == 1 or (may_all_wait and shape.blocks <= resident_blocks):
        ranges = iter([range(shape.blocks)])
    else:
        ranges = sample.ranges(may_skip=not may_all_wait)
    rehearsal = machine.rehearse(kernel, shape, arguments, recorder, ranges)
    done = rehearsal.blocks_done if rehearsal.is_whole else sample.started or shape.blocks
    seen = recorder.totals(done, rehearsal.counts)
    whole = sample.scaled(seen)
    accesses = _accesses(recorder, whole.tallies, machine.memory)
    tracked = (sample.head or seen).blocks / shape.blocks
    reuses = {
        key: Reuse(_filled(whole.histograms[key], key, accesses), tracker.mean_gaps() * tracked)
        for key, tracker in recorder.trackers.items()
    }
    hot_turns = whole.hot[:, requests.HOT_TURNS].max(axis=1).tolist()
    return Observation(
        plan=plan,
        shape=shape,
        observed_blocks=done,
        is_cut_short=not rehearsal.is_whole,
        counts=whole.counts,
        accesses=accesses,
        reuse={name: reuses[geometry] for name, geometry in geometries.items()},
        hot_slice_turns=hot_turns[requests.BY_SLICE],
        hot_float_turns=hot_turns[requests.BY_FLOAT],
        most_cycles=rehearsal.most_cycles,
        work=recorder.work(rehearsal.counts),
    )


class _Sample:
    """`warm`, `head` and `exact` are totals: after half the head, the head and the last block."""

    def __init__(self, recorder: Recorder, blocks: int, budget: Budget):
        self._recorder, self._blocks, self._budget = recorder, blocks, budget
        self.started = 0
        self.warm: Totals | None = None
        self.head: Totals | None = None
        self.exact: Totals | None = None

    def ranges(self, may_skip: bool) -> Iterator[range]:
        blocks = self._blocks
        yield self._up_to(1)
        while self.started < (wanted := self._warm_up_blocks()):
            yield self._up_to(min(wanted, GROWTH * self.started))
        spread = min(max(int(self.started * self._budget.spread), 4), MOST_SPREAD_BLOCKS)
        if 2 * (self.started + spread) >= blocks:
            yield from filter(None, [self._up_to(blocks)])
            return
        self.warm = self._totals()
        yield self._up_to(2 * self.started)
        self.head = self._totals()
        if not may_skip:
            return
        self._recorder.tracks_reuse = False
        first, rest = self.started, blocks - 1 - self.started
        yield self._only(blocks - 1)
        self.exact = self._totals()
        for part in range(spread):  # off the middle of each part, so as not to keep to one column
            low, high = rest * part // spread, rest * (part + 1) // spread
            yield self._only(first + low + int((0.5 + part * _GOLDEN_FRACTION) % 1 * (high - low)))

    def scaled(self, seen: Totals) -> Totals:
        blocks, warm, head = self._blocks, self.warm, self.head
        if not warm or not head:
            return seen
        exact = self.exact if self.exact and self.exact.blocks < seen.blocks else warm
        weight = (blocks - seen.blocks) / (seen.blocks - exact.blocks)
        steady = (blocks - head.blocks) / (head.blocks - warm.blocks)
        # Atomics of the unseen blocks queue only where those of several seen ones do.
        hot = seen.hot - exact.hot
        is_shared = hot[:, requests.HOT_BLOCKS, None] >= BLOCKS_THAT_MAKE_A_HOT_SPOT
        return Totals(
            blocks,
            seen.counts + weight * (seen.counts - exact.counts),
            seen.tallies + weight * (seen.tallies - exact.tallies),
            seen.hot + weight * hot * is_shared,
            {key: it + steady * (it - warm.histograms[key]) for key, it in head.histograms.items()},
        )

    def _warm_up_blocks(self) -> int:
        """Half of the blocks that the budget pays for, or all if it pays for the whole launch."""
        budget = self._budget
        work = self._recorder.work(self._recorder.view.counts()) * self._blocks / self.started
        if work <= budget.whole:
            return self._blocks
        allowed = min(max(work * budget.share, budget.least), budget.most)
        return math.ceil(self._blocks * allowed / work / 2)

    def _up_to(self, stop: int) -> range:
        first, self.started = self.started, stop
        return range(first, stop)

    def _only(self, block: int) -> range:
        self.started += 1
        return range(block, block + 1)

    def _totals(self) -> Totals:
        return self._recorder.totals(self.started, self._recorder.view.counts())


def _accesses(recorder: Recorder, tallies: Reals, memory: Memory) -> tuple[Access, ...]:
    view, accesses = recorder.view, []
    for row in np.flatnonzero(tallies[:, requests.REQUESTS]).tolist():
        number, is_lds = divmod(row, 2)
        site, mark = view.plan.sites[number], recorder.marks[row].tolist()
        sums: dict[str, Any] = dict(zip(requests.TALLIES, tallies[row].tolist(), strict=True))
        is_regular = sums.pop("regular") > sums["requests"] / 2
        address = mark[requests.FIRST] % 2**64
        allocation = None if is_lds else memory.nearest(address)
        is_constant = allocation is not None and allocation.kind == "constant"
        kind: Any = site.kind
        accesses.append(
            Access(
                site=number,
                kind=kind,
                space="lds" if is_lds else "constant" if is_constant else "global",
                where=site.where,
                size_bytes=int(recorder.sites[number, requests.WIDTH]),
                is_float=bool(recorder.sites[number, requests.IS_FLOAT]),
                is_uniform=site.is_uniform,
                place=view.places.find(address, site),
                first_address=address,
                low=mark[requests.LOW],
                high=mark[requests.HIGH],
                stride_bytes=mark[requests.STRIDE] if is_regular else None,
                longest=mark[requests.LONGEST],
                **sums,
            )
        )
    return tuple(accesses)


def _filled(histograms: Reals, geometry: Geometry, accesses: Sequence[Access]) -> Reals:
    """Scales each site's sample to the lines that it touched. With none, they were all new."""
    touched = np.zeros(len(histograms))
    followed = histograms[:, reuse.LINES].sum(axis=1)
    filled = histograms.copy()
    for it in accesses:
        if it.space != "global" or (it.kind != "load" and not geometry.sees_stores):
            continue
        touched[it.site] = it.lines
        if not followed[it.site]:
            size_bytes = it.sectors / it.lines * requests.SECTOR_BYTES
            moved = size_bytes if it.kind == "store" else max(size_bytes, geometry.fetch_bytes)
            filled[it.site, :, reuse.FIRST_TOUCH] = 1, moved, moved * (it.kind == "store")
            followed[it.site] = 1
    scaled: Reals = filled * (touched / np.maximum(followed, 1))[:, None, None]
    return scaled
