"""Records a few blocks of a launch, step by step, by rehearsing them."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from lanewise.results.findings import Location
from lanewise.results.kernels import LaunchShape
from lanewise.results.traces import Array, Step, StepKind, Trace, WaveTrace
from lanewise.simulator.events import ADDRESSES, BLOCK, FIRST_THREAD, MASK, SITE, LaunchView
from lanewise.simulator.machine import Kernel, Machine
from lanewise.simulator.places import Place
from lanewise.simulator.wave.kernel import SPACING, WHOLE_LDS_ADDRESS, Site, static_lds_bytes
from lanewise.simulator.workers import Words

STEPS_PER_WAVE = 400
STEPS_PER_BLOCK = 3000
# The first block and the last are always recorded, and others until there are this many steps.
STEPS_PER_TRACE = 3000
MOST_BLOCKS = 32
# A wave runs to its barrier before the next one starts, so a long loop must be sat through.
EVENTS_PER_BLOCK = 300_000

_ACCESSES: dict[str, StepKind] = {"load": "load", "store": "store", "atomic": "atomic"}
_NOWHERE = Array("unknown memory", "global", 0, 0, 0, 1)
_LOW_BITS = (1 << 16) - 1


def record_trace(
    machine: Machine, kernel: Kernel, shape: LaunchShape, arguments: Sequence[bytes]
) -> Trace:
    """It changes nothing, so it goes before the real launch."""
    lanes = machine.target.wave_size
    recorder = _Recorder(lanes, waves=-(-shape.threads_per_block // lanes))
    chosen = _telling_blocks(shape.blocks)
    while recorder.wants_more(chosen):
        begun = len(recorder.blocks)
        blocks = recorder.in_turn(chosen)
        rehearsal = machine.rehearse(kernel, shape, arguments, recorder, blocks, steps=True)
        recorder.end(list(recorder.blocks)[begun:][: rehearsal.blocks_done], rehearsal.is_whole)
        if len(recorder.blocks) == begun:
            break
    recorded = {
        number: tuple(WaveTrace(tuple(wave.steps), wave.is_whole) for wave in waves)
        for number, waves in recorder.blocks.items()
    }
    return Trace(machine.target.name, lanes, tuple(recorder.arrays), recorded)


def _telling_blocks(blocks: int) -> list[int]:
    """The two ends, where bounds go wrong; then the middle, and the first block's neighbours."""
    wanted = [0, blocks - 1, blocks // 2, *range(min(blocks, MOST_BLOCKS))]
    return list(dict.fromkeys(wanted))[:MOST_BLOCKS]


@dataclass
class _Wave:
    """`ahead` is the lines of the running basic block that no event has vouched for yet."""

    room: int
    steps: list[Step] = field(default_factory=list)
    ahead: list[Step] = field(default_factory=list)
    is_cut: bool = False
    is_whole: bool = False

    def enter(self, lines: list[Step]) -> None:
        for step in self.ahead:
            self._add(step)
        self.ahead = lines

    def access(self, access: Step) -> None:
        lines = [step.where if step.kind == "compute" else None for step in self.ahead]
        if access.where and access.where in lines:
            at = lines.index(access.where)
            passed, self.ahead = self.ahead[:at], self.ahead[at + 1 :]
            for step in passed:
                self._add(step)
        elif self.ahead and self.ahead[0].kind == "barrier":
            self._add(self.ahead.pop(0))
        self._add(access)

    def _add(self, step: Step) -> None:
        last = self.steps[-1] if self.steps else None
        if last and (last.where, last.mask) == (step.where, step.mask):
            if step.kind == "compute":
                return
            if (last.kind, step.kind) == ("compute", "barrier"):  # the fence that comes with it
                self.steps.pop()
        self.is_cut = len(self.steps) == self.room
        if not self.is_cut:
            self.steps.append(step)


class _Recorder:
    wants_compilers_lds = True

    def __init__(self, lanes: int, waves: int):
        self.blocks: dict[int, list[_Wave]] = {}
        self.arrays: list[Array] = [_NOWHERE]
        self._lanes, self._waves = lanes, waves
        self._origins = [0]  # the address of each array's element 0
        self._numbers: dict[tuple[int, Array], int] = {}
        self._last_array: dict[int, int] = {}
        self._lines: dict[int, list[tuple[StepKind, Location]]] = {}
        self._events_left = 0

    def wants_more(self, chosen: Sequence[int]) -> bool:
        steps = sum(len(wave.steps) for waves in self.blocks.values() for wave in waves)
        begun = len(self.blocks)
        return begun < len(chosen) and (begun < 2 or steps < STEPS_PER_TRACE)

    def in_turn(self, chosen: Sequence[int]) -> Iterator[range]:
        room = min(STEPS_PER_WAVE, STEPS_PER_BLOCK // self._waves)
        while self.wants_more(chosen):
            number = chosen[len(self.blocks)]
            self.blocks[number] = [_Wave(room) for _ in range(self._waves)]
            self._events_left = EVENTS_PER_BLOCK
            yield range(number, number + 1)

    def end(self, finished: Sequence[int], were_all_heard: bool) -> None:
        """Of a rehearsal that was stopped, the last block's final events may have gone unheard.

        And blocks that wait for each other end in any order, so none of those is sure to be whole.
        """
        if not were_all_heard:
            finished = () if self._view.plan.needs_one_schedule else finished[:-1]
        for number in finished:
            for wave in self.blocks[number]:
                if not wave.is_cut:
                    wave.enter([])
                wave.is_whole = not wave.is_cut

    def begin(self, view: LaunchView) -> None:
        self._view = view

    def consume(self, events: Words) -> bool:
        self._events_left -= len(events)
        # Events come in long runs from one wave, and those of a wave that is full are skipped.
        owners = events[:, [BLOCK, FIRST_THREAD]]
        changes = np.flatnonzero((owners[1:] != owners[:-1]).any(axis=1)) + 1
        for start, stop in itertools.pairwise([0, *changes.tolist(), len(events)]):
            block, first_thread = owners[start].tolist()
            wave = self.blocks[block][first_thread // self._lanes]
            for event in events[start:stop]:
                if wave.is_cut:
                    break
                self._note(wave, event)
        newest = next(reversed(self.blocks.values()))
        return self._events_left > 0 and not all(wave.is_cut for wave in newest)

    def _note(self, wave: _Wave, event: Words) -> None:
        number, mask = int(event[SITE]), int(event[MASK])
        site = self._view.plan.sites[number]
        if mask and site.kind == "step":
            wave.enter([Step(kind, where, mask) for kind, where in self._lines_of(site.block)])
        elif mask and site.kind in _ACCESSES:
            words = event[ADDRESSES:].tolist()
            active = [lane for lane in range(self._lanes) if mask >> lane & 1]
            addresses = [words[lane] for lane in active]
            arrays = self._arrays_of(number, site, addresses)
            offsets = tuple(
                at - self._origins[it] for at, it in zip(addresses, arrays, strict=True)
            )
            size_bytes = site.size_bytes or words[self._lanes + active[0]]
            wave.access(Step(_ACCESSES[site.kind], site.where, mask, size_bytes, arrays, offsets))

    def _lines_of(self, basic_block: int) -> list[tuple[StepKind, Location]]:
        if basic_block not in self._lines:
            block = self._view.plan.blocks[basic_block]
            # A plain jump or a merge of values carries the line of a brace, or of an earlier `if`.
            worked = (it.where for it in block.operations if it.name not in ("br", "phi"))
            lines = [where for where in dict.fromkeys([*worked, block.branch]) if where]
            self._lines[basic_block] = [
                ("barrier" if at == 0 and block.starts_with_barrier else "compute", where)
                for at, where in enumerate(lines)
            ]
        return self._lines[basic_block]

    def _arrays_of(self, number: int, site: Site, addresses: list[int]) -> tuple[int, ...]:
        """Naming an address is slow, and a site mostly stays in the array that it last touched."""
        if number not in self._last_array:
            self._last_array[number] = self._array_of(addresses[0], site)
        last = self._last_array[number]
        array, origin = self.arrays[last], self._origins[last]
        if min(addresses) >= origin and max(addresses) < origin + array.end:
            return (last,) * len(addresses)
        arrays = tuple(self._array_of(address, site) for address in addresses)
        self._last_array[number] = arrays[0]
        return arrays

    def _array_of(self, address: int, site: Site) -> int:
        place = self._view.places.find(address, site) or self._in_unnamed_lds(address)
        if place is None:
            return 0
        origin = address - place.offset + place.origin
        is_lds = origin >> 56 == WHOLE_LDS_ADDRESS >> 56
        array = Array(
            name=place.name,
            space="lds" if is_lds else "global",
            address=origin & _LOW_BITS,
            start=-place.origin,
            end=-place.origin + (0 if place.is_freed else place.size_bytes),
            element_bytes=place.element_bytes,
            dimensions=place.dimensions,
        )
        if (origin, array) not in self._numbers:
            self._numbers[origin, array] = len(self.arrays)
            self.arrays.append(array)
            self._origins.append(origin)
        return self._numbers[origin, array]

    def _in_unnamed_lds(self, address: int) -> Place | None:
        """A pointer that has been through an integer no longer says which array it came from."""
        view, offset = self._view, address - WHOLE_LDS_ADDRESS
        size_bytes = static_lds_bytes(view.plan.lds) + view.shape.dynamic_lds_bytes
        return Place("LDS", offset, size_bytes, 4) if 0 <= offset < SPACING // 2 else None
