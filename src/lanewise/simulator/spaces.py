"""Everything that one launch may address, as the table that the wave code searches."""

from __future__ import annotations

import ctypes
import mmap
import struct
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from lanewise.results.kernels import LaunchShape
from lanewise.simulator.memory import Allocation, Memory
from lanewise.simulator.wave import kernel
from lanewise.simulator.wave.kernel import Area, KernelPlan
from lanewise.simulator.wave.state import REGION, Space, Writable
from lanewise.simulator.workers import BlockLayout, Words, wave_bytes
from lanewise.targets.rounding import round_up

_Row = tuple[int, int, int, int, int, int, int]
_SHIFT, _WRITABLE, _SHADOW = (REGION.index[name] for name in ("shift", "writable", "shadow"))


class AllocationTable:
    """The rows for global memory, kept from one launch to the next."""

    def __init__(self, memory: Memory):
        self.memory = memory
        self._version = -1
        self._rows = _table([])

    def rows(self) -> Words:
        if self._version != self.memory.version:
            self._version = self.memory.version
            self._rows = _table(list(map(_allocation_row, self.memory.live())))
        return self._rows


class AddressSpace:
    """In a rehearsal, an allocation is copied when it is first written, and the copy is dropped."""

    def __init__(
        self,
        allocations: AllocationTable,
        plan: KernelPlan,
        shape: LaunchShape,
        arguments: Sequence[bytes],
        is_rehearsal: bool = False,
    ):
        self.is_rehearsal = is_rehearsal
        self._copies: dict[int, Words] = {}
        self._allocated: set[Allocation] = set()
        self.memory = allocations.memory
        self._allocations = allocations
        self._plan, self._arguments = plan, arguments
        self.shape = shape
        self.lds_bytes = kernel.static_lds_bytes(plan.lds) + shape.dynamic_lds_bytes
        packed = bytearray(plan.argument_offsets[-1])
        for offset, argument in zip(plan.argument_offsets, arguments, strict=False):
            packed[offset : offset + len(argument)] = argument
        self.argument_bytes = len(packed)
        self._buffers = {
            kernel.ARGUMENTS_ADDRESS: bytes(packed),
            kernel.DISPATCH_ADDRESS: _dispatch_packet(shape, self.lds_bytes),
            kernel.IMPLICIT_ADDRESS: _implicit_arguments(shape),
        }
        self.arguments_address = _address_of(self._buffers[kernel.ARGUMENTS_ADDRESS])
        self._own_rows = _table(sorted(set(self._own_regions())))
        self.refresh()

    def refresh(self) -> None:
        self.table = np.concatenate([self._allocations.rows(), self._own_rows])
        if self.is_rehearsal:
            rows = self.table[: -len(self._own_rows)]
            rows[:, _SHADOW] = 0
            rows[:, _WRITABLE] *= np.uint64(Writable.AFTER_COPYING)
            for at in (
                np.flatnonzero(np.isin(rows[:, 0], list(self._copies))) if self._copies else ()
            ):
                self.copy_region(int(at))

    def copy_region(self, at: int) -> None:
        row = self.table[at]
        start, size, shift = map(int, row[:3])
        if start not in self._copies:
            self.memory.check_host_has(size)
            self._copies[start] = np.frombuffer(
                mmap.mmap(-1, size // 8 * 8 + 24, mmap.MAP_PRIVATE), np.uint64
            )
            if self._is_behind(self._plan.read_arguments, self.memory.nearest(start)):
                ctypes.memmove(self._copy_address(start), (start + shift) % 2**64, size)
        row[_SHIFT], row[_WRITABLE] = (self._copy_address(start) - start) % 2**64, Writable.YES

    def _copy_address(self, start: int) -> int:
        return int(self._copies[start].ctypes.data) + start % 16

    def allocate(self, size_bytes: int) -> Allocation:
        self._allocated.add(allocation := self.memory.allocate(size_bytes))
        return allocation

    def free(self, allocation: Allocation) -> None:
        if not self.is_rehearsal:
            self.memory.free(allocation)

    def end_rehearsal(self) -> None:
        self._copies.clear()
        for allocation in self._allocated:
            self.memory.free(allocation)

    def may_be_written(self) -> NDArray[np.bool_]:
        """For each row of the table."""
        is_writable: NDArray[np.bool_] = self.table[:, _WRITABLE] != Writable.NO
        for at, allocation in enumerate(self.memory.live()):
            is_writable[at] &= self._is_behind(self._plan.written_arguments, allocation)
        return is_writable

    def _is_behind(self, arguments: frozenset[int] | None, allocation: Allocation | None) -> bool:
        """Variables, which have names, are reached with no argument."""
        if arguments is None or allocation is None or allocation.name is not None:
            return True
        addresses = (int.from_bytes(self._arguments[at][:8], "little") for at in arguments)
        return any(self.memory.nearest(address) is allocation for address in addresses)

    def size_of(self, area: Area) -> int:
        return self.shape.dynamic_lds_bytes if area.size_bytes is None else area.size_bytes

    def read(self, address: int, most_bytes: int, bases: Sequence[int], lane: int) -> bytes | None:
        """What a lane sees there, up to its region's end. `bases` are its worker's, by Space."""
        at = int(np.searchsorted(self.table[:, 0], np.uint64(address), "right")) - 1
        start, size, shift, space, lane_stride, *_ = map(int, self.table[max(at, 0)])
        if not start <= address < start + size:
            return None
        host = (address + shift + bases[space] + lane * lane_stride) % (1 << 64)
        return ctypes.string_at(host, min(most_bytes, start + size - address))

    def _own_regions(self) -> list[_Row]:
        plan = self._plan
        rows = [
            _row(address, len(data), _address_of(data), writable=False)
            for address, data in self._buffers.items()
        ]
        rows.append(_row(kernel.WHOLE_LDS_ADDRESS, self.lds_bytes, 0, Space.LDS))
        rows += [
            _row(it.address, self.size_of(it), it.offset, Space.LDS) for it in plan.lds.values()
        ]
        for area in plan.private:
            size = self.size_of(area)
            rows.append(_row(area.address, size, area.offset, Space.PRIVATE, round_up(size, 8)))
        if plan.checked:
            shadow = BlockLayout(plan, self.shape, self.lds_bytes).size_bytes
            rows = [(*row[:-1], shadow * (row[3] != Space.GLOBAL)) for row in rows]
        if plan.has_stack:
            size = kernel.STACK_BYTES
            offset = wave_bytes(plan) - size * plan.target.wave_size
            rows.append(_row(kernel.STACK_ADDRESS, size, offset, Space.PRIVATE, size))
        return rows


def _row(
    start: int,
    size: int,
    host: int,
    space: Space = Space.GLOBAL,
    lane_stride: int = 0,
    writable: bool = True,
) -> _Row:
    return start, size, (host - start) % (1 << 64), space, lane_stride, writable, 0


def _allocation_row(it: Allocation) -> _Row:
    shadow = it.shadow_address and (it.shadow_address - it.host_address) % 2**64
    return *_row(it.address, it.size_bytes, it.host_address, writable=it.writable)[:-1], shadow


def _table(rows: Sequence[_Row]) -> Words:
    return np.array(rows, np.uint64).reshape(-1, REGION.words)


def _address_of(data: bytes) -> int:
    return ctypes.cast(ctypes.c_char_p(data), ctypes.c_void_p).value or 0


def _dispatch_packet(shape: LaunchShape, lds_bytes: int) -> bytes:
    """HSA's, from which AMD code reads the grid's size in threads."""
    threads = (
        blocks * size % (1 << 32) for blocks, size in zip(shape.grid, shape.block, strict=True)
    )
    return struct.pack("<2H3HH3I2I32x", 0, 3, *shape.block, 0, *threads, 0, lds_bytes)


def _implicit_arguments(shape: LaunchShape) -> bytes:
    """The hidden arguments of AMD's code object version 5: counts of blocks, then their size."""
    return struct.pack("<3I3H46xH190x", *shape.grid, *shape.block, 3)
