"""The observer: it feeds events to the native counters, and keeps their totals."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from lanewise.analysis.performance.loops import requests, reuse
from lanewise.analysis.performance.loops.requests import Integers
from lanewise.analysis.performance.loops.reuse import Reals
from lanewise.analysis.performance.observation import Geometry
from lanewise.simulator.events import LaunchView
from lanewise.simulator.wave.kernel import KernelPlan, Site
from lanewise.simulator.workers import Words
from lanewise.targets.performance import load_speeds

WIDEST_ACCESS_BYTES = 16
TOUCHES_AT_A_TIME = 8192
INSTRUCTIONS_PER_EVENT = 16  # that take as long to simulate as an event takes to count

_KINDS = {"load": requests.LOAD, "store": requests.STORE, "atomic": requests.ATOMIC}


@dataclass(frozen=True)
class Totals:
    """All that adds up from block to block, after so many `blocks`."""

    blocks: int
    counts: Reals
    tallies: Reals
    hot: Reals
    histograms: Mapping[Geometry, Reals]


class Tracker:
    def __init__(self, geometry: Geometry, sites: int, resident_blocks: int, groups: int):
        sectors = (size // requests.SECTOR_BYTES for size in geometry[:2])
        self._geometry = np.array([*sectors, *geometry[2:], resident_blocks])
        self._keys = np.zeros((groups, reuse.WAYS), np.int64)
        self._entries = np.empty((groups * reuse.WAYS, reuse.ENTRY_WORDS))
        self._state = np.zeros(4)
        self.histograms = np.zeros((sites, 3, reuse.BINS))
        self._gaps = np.zeros((2, reuse.BINS))

    def add(self, touches: Integers, sites: Integers) -> None:
        tables = self._keys, self._entries, self._state, self.histograms, self._gaps
        reuse.track_reuse(touches, sites, self._geometry, *tables)

    def mean_gaps(self) -> Reals:
        """As a share of the time that the blocks seen so far take."""
        last = self._state[reuse.BLOCK_STEPS] / self._geometry[reuse.RESIDENT_BLOCKS]
        duration = self._state[reuse.BLOCK_START] + last or 1.0
        means: Reals = self._gaps[reuse.GAP_SUM] / np.maximum(self._gaps[reuse.GAP_WEIGHT], 1)
        return means / float(duration)


class Recorder:
    """`table_groups` sizes the trackers. They hear of touches for as long as `tracks_reuse`."""

    view: LaunchView
    wants_compilers_lds = True

    def __init__(
        self,
        plan: KernelPlan,
        geometries: Iterable[Geometry],
        resident_blocks: int,
        table_groups: int,
    ):
        count = len(plan.sites)
        self.tracks_reuse = True
        self.trackers = {it: Tracker(it, count, resident_blocks, table_groups) for it in geometries}
        self.sites = _site_table(plan)
        self.marks = np.zeros((2 * count, requests.MARKS), np.int64)
        self._chip, self._phases = _chip_tables(plan.target.name, plan.target.wave_size)
        self._tallies = np.zeros((2 * count, len(requests.TALLIES)), np.int64)
        self._hot = np.zeros((2, 3, requests.HOT_SLOTS), np.int64)
        self._touches = np.empty((TOUCHES_AT_A_TIME, requests.TOUCH_SECTORS + 1), np.int64)
        self._state = np.zeros(requests.STEPS + requests.MAX_WAVES, np.int64)
        self._scratch = np.zeros(requests.SCRATCH_SHAPE, np.int64)
        self._lengths = np.array([len(block.operations) for block in plan.blocks])
        self._events = 0

    def begin(self, view: LaunchView) -> None:
        self.view = view

    def consume(self, events: Words) -> bool:
        self._events += len(events)
        rows, done = events.view(np.int64), 0
        while done < len(rows):
            done = self._count(rows, done)
            touches = self._touches[: self._state[requests.TOUCHED]]
            for tracker in self.trackers.values() if self.tracks_reuse and len(touches) else ():
                tracker.add(touches, self.sites)
        return True

    def load_native_code(self) -> None:
        self._count(np.zeros((0, 0), np.int64), 0)
        for tracker in self.trackers.values():
            tracker.add(self._touches[:0], self.sites)

    def _count(self, events: Integers, first: int) -> int:
        facts = self.sites, self._chip, self._phases
        tables = self._tallies, self.marks, self._hot, self._touches, self._state, self._scratch
        return requests.count_requests(events, first, *facts, *tables)

    def work(self, counts: Words) -> float:
        """What the rehearsal has cost, in a measure that is the same on every machine."""
        return self._events + float(counts[:, 0] @ self._lengths) / INSTRUCTIONS_PER_EVENT

    def totals(self, blocks: int, counts: Words) -> Totals:
        histograms = {key: tracker.histograms.copy() for key, tracker in self.trackers.items()}
        sums = (it.astype(float) for it in (counts, self._tallies, self._hot))
        return Totals(blocks, next(sums), next(sums), next(sums), histograms)


def _site_table(plan: KernelPlan) -> Integers:
    is_amd = plan.target.vendor == "amd"

    def row(site: Site) -> list[int]:
        # A copy of a computed size is taken to go a word at a time.
        width = min(site.size_bytes, WIDEST_ACCESS_BYTES) or 4
        is_float = site.kind == "atomic" and site.note.startswith("f")
        # Compilers add up a wave's values for one address, but nvcc keeps the order of floats.
        is_combined = site.is_uniform and site.note not in ("cmpxchg", "xchg")
        is_combined &= is_amd or not is_float
        kind = _KINDS.get(site.kind, requests.OTHER)
        return [kind, site.size_bytes, width, is_combined, is_float, site.block]

    return np.array([row(site) for site in plan.sites], np.int64).reshape(-1, 6)


@functools.cache
def _chip_tables(name: str, lanes: int) -> tuple[Integers, Integers]:
    unit = load_speeds(name).load_store

    def order(phases: int | list[list[int]]) -> list[int]:
        """A wave's upper half is served as its lower half is."""
        half = range(32) if isinstance(phases, int) else [it for each in phases for it in each]
        return [start + lane for start in range(0, lanes, 32) for lane in half]

    tables = (unit.read_phases, unit.write_phases)
    orders = [[order(table[width]) for width in ("4", "8", "16")] for table in tables]
    facts = [lanes, unit.bytes_per_cycle, unit.lines_per_cycle, unit.is_shared, unit.merges_pairs]
    return np.array(facts, np.int64), np.array(orders, np.int64)
