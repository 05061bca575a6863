"""The memory in which a host thread runs a launch's blocks, laid out as wave/state.py says."""

from __future__ import annotations

import contextlib
import functools
import time
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from lanewise.results.kernels import Dim3, LaunchShape
from lanewise.simulator.native import Entry
from lanewise.simulator.wave import state
from lanewise.simulator.wave.kernel import STACK_BYTES, KernelPlan
from lanewise.simulator.wave.state import (
    BLOCK,
    COUNT,
    EVENT,
    REGION,
    TALLY,
    WAVE,
    WORKER,
    Fault,
    Status,
)
from lanewise.targets.rounding import round_up

Words = NDArray[np.uint64]

EVENTS_AT_A_TIME = 1024
_CACHE_LINE = 64


def aligned_words(size_bytes: int) -> Words:
    """Zeros that start on a cache line, and share their last line with nothing."""
    padded = np.zeros((size_bytes + 2 * _CACHE_LINE) // 8, np.uint64)
    first = -padded.ctypes.data % _CACHE_LINE // 8
    return padded[first : first + -(-size_bytes // 8)]


def wave_bytes(plan: KernelPlan) -> int:
    """A wave's record, its values and local arrays, and last its lanes' stacks."""
    stacks = plan.has_stack * STACK_BYTES * plan.target.wave_size
    return round_up(plan.wave_bytes, _CACHE_LINE) + stacks


class BlockLayout:
    """A block's record, its waves and its LDS. In a checked build, their shadow follows."""

    def __init__(self, plan: KernelPlan, shape: LaunchShape, lds_bytes: int):
        self.heads = _wave_heads(shape.block, plan.target.wave_size)
        self.waves, self.wave_bytes = len(self.heads), wave_bytes(plan)
        self.size_bytes = round_up(BLOCK.size + self.waves * self.wave_bytes + lds_bytes, 64)
        self.copies = 1 + plan.checked


@functools.lru_cache(256)
def _wave_heads(block: Dim3, lanes: int) -> Words:
    """How each wave starts: its record, then its threads' coordinates."""
    width, height, depth = block
    count = width * height * depth
    threads = np.arange(round_up(count, lanes), dtype=np.uint32).reshape(-1, lanes)
    records = np.zeros((len(threads), WAVE.words), np.uint64)
    records[:, WAVE.index["first_thread"]] = threads[:, 0]
    records[:, WAVE.index["lanes"]] = (1 << lanes) - 1
    records[-1, WAVE.index["lanes"]] = (2 << (count - 1) % lanes) - 1
    axes = [threads % width, threads // width % height, threads // (width * height)]
    return np.hstack([records, np.hstack(axes).view(np.uint64)])


class BlockMemory:
    """Room for one resident block at a time."""

    def __init__(self, layout: BlockLayout, slot: int):
        self.words = aligned_words(layout.size_bytes * layout.copies)
        self.words[BLOCK.index["slot"]] = slot
        self.address: int = self.words.ctypes.data
        self.status = Status.READY
        end = BLOCK.words + layout.waves * layout.wave_bytes // 8
        self._waves = self.words[BLOCK.words : end].reshape(layout.waves, -1)
        self._waves[:, : layout.heads.shape[1]] = layout.heads

    def __getitem__(self, field: str) -> int:
        return int(self.words[BLOCK.index[field]])

    def of_waves(self, field: str) -> Words:
        return self._waves[:, WAVE.index[field]]

    def leave_grid_barrier(self) -> None:
        statuses = self.of_waves("status")
        statuses[statuses == Status.AT_GRID_BARRIER] = Status.READY
        self.status = Status.READY


class Worker:
    def __init__(self, plan: KernelPlan, fields: Mapping[str, int]):
        self.words = aligned_words(WORKER.size + len(plan.sites) * state.SITE_BYTES)
        self.address: int = self.words.ctypes.data
        self.counts = aligned_words(len(plan.blocks) * COUNT.size).reshape(-1, COUNT.words)
        self.cpu_seconds = 0.0
        self._event_words = EVENT.words + 2 * plan.target.wave_size
        self._events = np.empty((0, self._event_words), np.uint64)
        sites = self.words[WORKER.words :].reshape(-1, state.SITE_BYTES // 8)
        self.last_regions = sites[:, : REGION.words]
        self.tallies = sites[:, REGION.words :].reshape(len(sites), len(Fault), TALLY.words)
        for field, value in {**fields, "counts": self.counts.ctypes.data}.items():
            self[field] = value

    def __getitem__(self, field: str) -> int:
        return int(self.words[WORKER.index[field]])

    def __setitem__(self, field: str, value: int) -> None:
        self.words[WORKER.index[field]] = value

    def run(self, entry: Entry, block: BlockMemory) -> Status:
        block.status = Status(entry(self.address, block.address))
        return block.status

    @contextlib.contextmanager
    def timed(self) -> Iterator[None]:
        started = time.thread_time()
        yield
        self.cpu_seconds += time.thread_time() - started

    def start_recording(self) -> None:
        self._events = np.empty((EVENTS_AT_A_TIME, self._event_words), np.uint64)
        self["next_event"] = self._events.ctypes.data
        self["last_event"] = self._events[-1].ctypes.data

    def stop_recording(self) -> None:
        self["next_event"] = 0

    def take_events(self) -> Words:
        if not self["next_event"]:
            return self._events[:0]
        first = self._events.ctypes.data
        count, self["next_event"] = (self["next_event"] - first) // (8 * self._event_words), first
        return self._events[:count]
