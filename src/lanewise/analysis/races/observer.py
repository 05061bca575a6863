"""The race detector's memory, and its conflicts as plain records."""

from __future__ import annotations

import contextlib
import mmap

import numpy as np

from lanewise.analysis.races import detector, order
from lanewise.analysis.races.messages import Conflict, Party, race_findings
from lanewise.analysis.races.order import Table
from lanewise.results.findings import Finding
from lanewise.simulator.events import LaunchView
from lanewise.simulator.wave.kernel import KernelPlan, Site
from lanewise.simulator.wave.state import REGION, Space
from lanewise.simulator.workers import Words

MAX_PUBLICATIONS = 1 << 26
MAX_RESIDENT_BLOCKS = 1 << 14
MAX_CONFLICTS = 1024
MAX_GRAIN = 4

_PLANES = 3
_HUGE_PAGE = 2 << 20
_NO_RESERVE = 0x4000
_KINDS = {
    "load": detector.READ,
    "store": detector.WRITE,
    "atomic": detector.WRITE,
    "fence": detector.FENCE,
    "barrier": detector.BARRIER,
    "grid barrier": detector.GRID_BARRIER,
}
_SCOPES = {"wave": order.WAVE_SCOPE, "block": order.BLOCK_SCOPE}
_TRAITS = {
    "volatile": detector.VOLATILE,
    "polls": detector.POLLS,
    "steers": detector.STEERS,
    "acquires": detector.ACQUIRES,
    "release": detector.RELEASES,
    "guess": detector.GUESS,
}


class RaceObserver:
    """For one launch."""

    wants_compilers_lds = False  # Triton orders its own

    def __init__(self) -> None:
        self.events = 0

    def begin(self, view: LaunchView) -> None:
        self._view, plan, blocks = view, view.plan, view.shape.blocks
        safe = _blocks_with_no_writer(plan)
        self._sites = np.array([_site_row(it, it.block in safe) for it in plan.sites], np.int64)
        has_atomics = any(site.scope and site.kind in ("store", "atomic") for site in plan.sites)
        block_shift = detector.SITE_SHIFT + len(plan.sites).bit_length()
        self._settings = np.zeros(detector.SETTINGS, np.int64)
        clock_shift = min(block_shift + blocks.bit_length(), 63)
        self._settings[:4] = plan.target.wave_size, block_shift, clock_shift, has_atomics

        # What is only read cannot race. A first row of nothing keeps the table from being empty.
        table = view.regions.view(np.int64)
        table = table[view.may_be_written() & (table[:, REGION.index["space"]] != Space.PRIVATE)]
        start, size, space = (table[:, REGION.index[it]] for it in ("start", "size", "space"))
        self._regions = np.zeros((len(table) + 1, detector.REGION_FIELDS), np.int64)
        for at, column in enumerate([start, start + size, space == Space.LDS, detector.NO_CELLS]):
            self._regions[1:, at] = column
        # Room for every region at every grain, of which only what is touched takes memory.
        self._pages = _pages(2 * _PLANES * int(np.sum(size + 16)) + 1)
        self._cells = np.frombuffer(self._pages, np.int64)
        self._cells_used = 0
        self._slots = _sparse(
            (MAX_RESIDENT_BLOCKS if plan.needs_one_schedule else 1, order.SLOT_FIELDS)
        )
        self._log = _sparse((MAX_PUBLICATIONS, order.LOG_FIELDS))
        self._heads, self._released = _sparse(blocks), _sparse(1 << 20)
        self._conflicts = np.zeros((MAX_CONFLICTS, detector.CONFLICT_FIELDS), np.int64)
        self._homes = np.zeros(plan.target.wave_size, np.int64)

    def consume(self, events: Words) -> bool:
        self.events += len(events)
        tables = (self._sites, self._regions, self._cells, self._slots, self._log, self._heads)
        rest = (self._released, self._conflicts, self._settings, self._homes)
        done = 0
        while (
            0
            <= (done := detector.detect(events.view(np.int64), done, *tables, *rest))
            < len(events)
        ):
            self._refine(*self._settings[[detector.WANTED_REGION, detector.WANTED_GRAIN]].tolist())
        return done != detector.FULL

    def findings(self) -> list[Finding]:
        rows = self._conflicts[self._conflicts[:, detector.KEY] != 0].tolist()
        conflicts = [
            Conflict(self._party(old), self._party(new), address, key & 3, bool(key & 4), count)
            for key, count, address, old, new in rows
        ]
        return race_findings(conflicts, self._view)

    def _refine(self, number: int, multiple: int) -> None:
        """Give the region granules that divide `multiple`, keeping what the old ones held."""
        region = self._regions[number]
        start, end, _, old_grain, old_first, old_count = region.tolist()
        grain = min((multiple & -multiple).bit_length() - 1, MAX_GRAIN)
        count, first = (end - start + 15 >> 4) << 4 - grain, self._cells_used
        self._cells_used += _PLANES * count
        if 8 * count >= _HUGE_PAGE:  # page faults would cost more than the detector does
            with contextlib.suppress(OSError):
                offset = 8 * first // mmap.PAGESIZE * mmap.PAGESIZE
                self._pages.madvise(mmap.MADV_HUGEPAGE, offset, 8 * _PLANES * count)
        if old_count:
            old = self._cells[old_first : old_first + _PLANES * old_count]
            new = self._cells[first : first + _PLANES * count].reshape(-1, 1 << old_grain - grain)
            used = np.flatnonzero(old)
            new[used] = old[used, None]
        region[detector.GRAIN :] = grain, first, count

    def _party(self, cell: int) -> Party:
        block_shift, clock_shift = self._settings[1:3].tolist()
        site = cell % (1 << block_shift) >> detector.SITE_SHIFT
        block = cell % (1 << clock_shift) >> block_shift
        return Party(site, self._view.plan.sites[site], block, cell % (1 << detector.THREAD_BITS))


def _blocks_with_no_writer(plan: KernelPlan) -> set[int]:
    """The basic blocks that run only between two barriers with no write between them."""
    writers = {site.block for site in plan.sites if _KINDS.get(site.kind) == detector.WRITE}
    starts = [0, *(at for at, block in enumerate(plan.blocks) if block.starts_with_barrier)]
    stretches = [plan.until_barrier([start]) for start in starts] if not plan.has_stack else []
    unsafe = set().union(*(stretch for stretch in stretches if stretch & writers))
    return set().union(*stretches) - unsafe


def _site_row(site: Site, has_no_writer: bool) -> tuple[int, ...]:
    flags = sum(_TRAITS[trait] for trait in site.traits) + detector.ATOMIC * bool(site.scope)
    flags += detector.SAFE_IN_LDS * has_no_writer
    scope = _SCOPES.get(site.scope or "", order.DEVICE_SCOPE)
    return _KINDS.get(site.kind, detector.OTHER), site.size_bytes, scope, flags, site.copies.spare


def _pages(words: int) -> mmap.mmap:
    """Zeros that take memory only where they are written."""
    return mmap.mmap(-1, 8 * words, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _NO_RESERVE)


def _sparse(shape: int | tuple[int, int]) -> Table:
    return np.frombuffer(_pages(int(np.prod(shape))), np.int64).reshape(shape)
