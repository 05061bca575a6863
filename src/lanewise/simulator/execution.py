"""Runs the blocks of one launch: on every core if they are independent, else in one fixed order."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from lanewise.results.kernels import LaunchShape
from lanewise.simulator.calls import Calls
from lanewise.simulator.events import Observer
from lanewise.simulator.native import NativeKernel
from lanewise.simulator.spaces import AddressSpace
from lanewise.simulator.threads import run_on_threads
from lanewise.simulator.wave.state import LAUNCH, REGION, Status
from lanewise.simulator.workers import BlockLayout, BlockMemory, Words, Worker, aligned_words
from lanewise.targets.occupancy import resident_blocks

Progress = Callable[[int, int], object]

# Workers take blocks in runs, small enough that they finish together.
RUNS_PER_WORKER = 32
# Waking a second worker costs more than a launch of this many threads is likely to take.
FEW_THREADS = 512
# Of a launch too long to observe whole, the last blocks are observed too: tails breed bugs.
MOST_TAIL_BLOCKS = 8


class Execution:
    """Afterwards `stuck` holds the blocks that could never finish."""

    def __init__(
        self,
        kernel: NativeKernel,
        shape: LaunchShape,
        space: AddressSpace,
        symbols: Sequence[int],
        first_cycle: int,
        progress: Progress | None,
    ):
        self.plan, self.shape, self.space = kernel.plan, shape, space
        self.stuck: list[BlockMemory] = []
        self.calls = Calls(self.plan, space, self._take_events)
        self.workers: list[Worker] = []
        self.observed_all = False
        self._kernel = kernel
        self._layout = BlockLayout(self.plan, shape, space.lds_bytes)
        self._shared = aligned_words(LAUNCH.size)
        self._symbols = np.array(symbols, np.uint64)
        self._fields = {
            "launch": self._shared.ctypes.data,
            "symbols": self._symbols.ctypes.data,
            "arguments": space.arguments_address,
            **{f"grid_{axis}": size for axis, size in zip("xyz", shape.grid, strict=True)},
            **{f"block_{axis}": size for axis, size in zip("xyz", shape.block, strict=True)},
            "waves": self._layout.waves,
            "wave_bytes": self._layout.wave_bytes,
            "own_shadow": self._layout.size_bytes,
            "global_shadowed": 2**64 - 1,
            "private_shadowed": 2**64 - 1,
            "lds_bytes": space.lds_bytes,
            "first_cycle": first_cycle,
        }
        self._observer: Observer | None = None
        self._when_sated: Callable[[], None] = self._cancel
        self._events_left = 0.0
        self._progress = progress

    @property
    def blocks_done(self) -> int:
        return sum(worker["blocks_done"] for worker in self.workers)

    @property
    def cpu_seconds(self) -> float:
        return sum(worker.cpu_seconds for worker in self.workers)

    def counts(self) -> Words:
        """A row for each basic block, as state.COUNT says."""
        total: Words = np.sum([worker.counts for worker in self.workers], axis=0)
        return total

    def shadowed_regions(self) -> set[int]:
        """The starts of the regions with shadows that were accessed last by some site."""
        rows = np.concatenate([worker.last_regions for worker in self.workers])
        is_shadowed = rows[:, REGION.index["shadow"]] != 0
        return set(rows[is_shadowed, REGION.index["start"]].tolist())

    def run(self, observer: Observer | None, most_events: float) -> None:
        """Run every block. The observer hears of the first ones, and perhaps the last."""
        blocks, tail = self.shape.blocks, 0
        if observer:
            self._when_sated = self._stop_observing
            self._observe(observer, [range(blocks)], most_events)
            tail = min(self.blocks_done // 4, MOST_TAIL_BLOCKS, blocks - self.blocks_done)
        if self.stuck or self._is_cancelled():
            return
        self._run_unobserved(range(self.blocks_done, blocks - tail))
        if observer and tail:
            self._when_sated = self.workers[0].stop_recording
            self._observe(observer, [range(blocks - tail, blocks)], most_events)
            self.observed_all = False

    def rehearse(self, observer: Observer, blocks: Iterable[range], steps: bool) -> None:
        """Run only these blocks, and only for as long as the observer wants."""
        self._worker(0)["records_steps"] = steps
        self._observe(observer, blocks, float("inf"))

    def _worker(self, number: int) -> Worker:
        while len(self.workers) <= number:
            self.workers.append(Worker(self.plan, self._fields))
            self.calls.serve(self.workers[-1])
        return self.workers[number]

    def _observe(self, observer: Observer, blocks: Iterable[range], most_events: float) -> None:
        worker = self._worker(0)
        self._observer, self._events_left, self.observed_all = observer, most_events, True
        worker["blocks_at_a_time"] = 1
        worker["records_lds"] = observer.wants_compilers_lds
        worker.start_recording()
        self._on_threads([worker], iter(blocks))
        self._events_left = float("inf")
        self._take_events(worker)
        worker.stop_recording()

    def _take_events(self, worker: Worker) -> None:
        if self._observer and len(events := worker.take_events()):
            self._events_left -= len(events)
            if not self._observer.consume(events) or self._events_left < 0:
                self.observed_all = False
                worker.stop_recording()
                self._when_sated()

    def _stop_observing(self) -> None:
        if not self.plan.needs_one_schedule:
            self.workers[0]["last_block"] = 0  # the other cores can join in after this block

    def _run_unobserved(self, blocks: range) -> None:
        if not blocks:
            return
        is_small = len(blocks) * self.shape.threads_per_block <= FEW_THREADS
        is_serial = self.plan.needs_one_schedule or is_small
        cores = 1 if is_serial else min(len(os.sched_getaffinity(0)), len(blocks))
        workers = [self._worker(number) for number in range(cores)]
        run_length = 1 if is_serial else max(len(blocks) // (cores * RUNS_PER_WORKER), 1)
        for worker in workers:
            worker["blocks_at_a_time"], worker["last_block"] = run_length, blocks.stop
        self._shared[LAUNCH.index["next_block"]] = blocks.start
        self._on_threads(workers, iter(()))

    def _on_threads(self, workers: Sequence[Worker], more: Iterator[range]) -> None:
        def tell() -> None:
            if self._progress:
                self._progress(self.blocks_done, self.shape.blocks)

        jobs = [lambda worker=worker: self._schedule(worker, more) for worker in workers]
        run_on_threads(jobs, tell, self._cancel)
        if self.calls.failure:
            raise self.calls.failure

    def _cancel(self) -> None:
        self._shared[LAUNCH.index["cancelled"]] = 1

    def _is_cancelled(self) -> bool:
        return bool(self._shared[LAUNCH.index["cancelled"]])

    def _schedule(self, worker: Worker, more: Iterator[range]) -> None:
        """Blocks that wait stay resident while others start, as far as the chip has room."""
        target = self.plan.target
        room = resident_blocks(target, self.shape.threads_per_block, self.space.lds_bytes)
        room = max(room, 1) * target.multiprocessor.count
        waiting: list[BlockMemory] = []
        spare: list[BlockMemory] = []
        with worker.timed():
            while not self._is_cancelled():
                if len(waiting) < room and self._has_unstarted_blocks(worker, more):
                    block = spare.pop() if spare else BlockMemory(self._layout, slot=len(waiting))
                    is_done = worker.run(self._kernel.start_blocks, block) == Status.DONE
                    (spare if is_done else waiting).append(block)
                elif not waiting:
                    break
                elif self._advance(worker, waiting, more):
                    spare += [block for block in waiting if block.status == Status.DONE]
                    waiting = [block for block in waiting if block.status != Status.DONE]
                else:
                    self.stuck = waiting
                    break

    def _has_unstarted_blocks(self, worker: Worker, more: Iterator[range]) -> bool:
        while int(self._shared[LAUNCH.index["next_block"]]) >= worker["last_block"]:
            self._take_events(worker)  # `more` may choose by what has been seen
            if self._is_cancelled() or (blocks := next(more, None)) is None:
                return False
            self._shared[LAUNCH.index["next_block"]] = blocks.start
            worker["last_block"] = min(blocks.stop, self.shape.blocks)
        return True

    def _advance(self, worker: Worker, waiting: list[BlockMemory], more: Iterator[range]) -> bool:
        """Give each block a turn. If that changes nothing at all, no later turn can."""
        running = [block for block in waiting if block.status != Status.AT_GRID_BARRIER]
        if not running and not self._has_unstarted_blocks(worker, more):
            for block in waiting:
                block.leave_grid_barrier()
            return True
        worker["changed_memory"] = 0
        has_changed = False
        for block in running:
            before = None if has_changed else block.words.copy()
            worker.run(self._kernel.resume_block, block)
            has_changed = before is None or not np.array_equal(before, block.words)
        return has_changed or bool(worker["changed_memory"])
