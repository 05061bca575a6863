"""Python's side of the calls that wave code makes: printf, malloc, free and its own requests."""

from __future__ import annotations

import ctypes
import itertools
from collections.abc import Callable, Sequence

import numpy as np

from lanewise.results.errors import OutOfMemoryError
from lanewise.simulator import printf
from lanewise.simulator.spaces import AddressSpace
from lanewise.simulator.wave.kernel import KernelPlan
from lanewise.simulator.wave.state import BLOCK, LAUNCH, TALLY, WAVE, Fault, Request, Space
from lanewise.simulator.workers import Words, Worker
from lanewise.targets.rounding import round_up

# Real runtimes keep a megabyte or so, and drop the rest silently.
MAX_PRINTED_BYTES = 64 << 20

_SERVICE = ctypes.CFUNCTYPE(None, *[ctypes.c_uint64] * 4)


class Calls:
    """In a rehearsal nothing is printed, and nothing is freed but what it allocated."""

    def __init__(
        self, plan: KernelPlan, space: AddressSpace, take_events: Callable[[Worker], None]
    ):
        self.dropped_output = False
        self.failure: BaseException | None = None
        self._plan = plan
        self._space = space
        self._take_events = take_events
        self._workers: dict[int, Worker] = {}
        self._printed: list[tuple[int, bytes]] = []
        self._printed_bytes = 0
        self._entry = _SERVICE(self._answer)

    def serve(self, worker: Worker) -> None:
        self._workers[worker.address] = worker
        worker["service"] = ctypes.cast(self._entry, ctypes.c_void_p).value or 0
        self._show_regions(worker)

    def printed(self) -> bytes:
        """In order of block, however the blocks were shared among the workers."""
        return b"".join(text for _, text in sorted(self._printed, key=lambda pair: pair[0]))

    def _show_regions(self, worker: Worker) -> None:
        worker["regions"] = self._space.table.ctypes.data
        worker["region_count"] = len(self._space.table)
        worker.last_regions[:] = 0

    def _answer(self, worker_address: int, number: int, first: int, second: int) -> None:
        worker = self._workers[worker_address]
        try:
            if number == Request.TAKE_EVENTS:
                self._take_events(worker)
            elif number == Request.COPY_REGION:
                self._space.copy_region(first)
                worker.last_regions[:] = 0
            else:
                self._call(worker, number, first, second)
        except BaseException as error:  # it cannot pass through the wave code, so it waits here
            self.failure = error
            worker.stop_recording()
            ctypes.c_uint64.from_address(worker["launch"] + 8 * LAUNCH.index["cancelled"]).value = 1

    def _call(self, worker: Worker, number: int, mask: int, rows_address: int) -> None:
        site, width = self._plan.sites[number], self._plan.target.wave_size
        buffer = (ctypes.c_uint64 * (site.size_bytes * width)).from_address(rows_address)
        rows = np.ctypeslib.as_array(buffer).reshape(-1, width)
        serve = {"printf": self._printf, "malloc": self._malloc, "free": self._free}[site.kind]
        for lane in (lane for lane in range(width) if mask >> lane & 1):
            rows[0, lane] = serve(worker, number, lane, rows[:, lane])
        if site.kind != "printf":
            self._space.refresh()
            self._show_regions(worker)
            worker["changed_memory"] = 1

    def _printf(self, worker: Worker, site: int, lane: int, words: Words) -> int:
        if self._space.is_rehearsal or self._printed_bytes > MAX_PRINTED_BYTES:
            self.dropped_output = True
            return 0
        bases = [worker[f"{space.name.lower()}_base"] for space in Space]

        def read(address: int, most_bytes: int) -> bytes:
            data = self._space.read(address, most_bytes, bases, lane)
            if data is None:
                _tally(worker, site, lane, address)
            return data or b""

        def string_at(address: int) -> bytes:
            return (
                read(address, printf.MAX_FIELD_BYTES).partition(b"\0")[0] if address else b"(null)"
            )

        pattern, *arguments = map(int, words)
        is_packed = self._plan.sites[site].note == "vprintf"
        next_word = _packed(read, arguments[0]) if is_packed else _listed(arguments)
        text = printf.formatted(string_at(pattern), next_word, string_at)
        self._printed.append((_field(worker["block"], BLOCK.index["index"]), text))
        self._printed_bytes += len(text)
        return len(text)

    def _malloc(self, _worker: Worker, _site: int, _lane: int, words: Words) -> int:
        try:
            return self._space.allocate(int(words[0])).address
        except OutOfMemoryError:
            return 0

    def _free(self, worker: Worker, site: int, lane: int, words: Words) -> int:
        address = int(words[0])
        found = self._space.memory.nearest(address)
        if found and found.address == address and found.kind == "device" and not found.freed:
            self._space.free(found)
        elif address:
            _tally(worker, site, lane, address)
        return 0


def _listed(words: Sequence[int]) -> Callable[[int], int]:
    remaining = itertools.chain(words, itertools.repeat(0))
    return lambda _size: next(remaining)


def _packed(read: Callable[[int, int], bytes], address: int) -> Callable[[int], int]:
    """NVIDIA's vprintf takes the arguments in memory, each aligned to its size."""

    def next_word(size: int) -> int:
        nonlocal address
        address = round_up(address, size) + size
        return int.from_bytes(read(address - size, size), "little")

    return next_word


def _field(record_address: int, index: int) -> int:
    return ctypes.c_uint64.from_address(record_address + 8 * index).value


def _tally(worker: Worker, site: int, lane: int, address: int) -> None:
    tally = worker.tallies[site, Fault.REFUSED]
    if not tally[TALLY.index["count"]]:
        thread = _field(worker["wave"], WAVE.index["first_thread"]) + lane
        tally[:] = 0, _field(worker["block"], BLOCK.index["index"]), thread, address
    tally[TALLY.index["count"]] += 1
