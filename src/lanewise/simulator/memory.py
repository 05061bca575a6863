"""The simulated chip's memory.

Allocations lie far apart and their addresses are not reused, so an overrun or a stale pointer never
lands in a neighbour. Those addresses are in a part of the host's address space that Linux leaves
empty: host code that touches device memory faults, and what both sides share is mapped there.
"""

from __future__ import annotations

import bisect
import ctypes
import errno
import functools
import mmap
import re
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lanewise.results.errors import OutOfMemoryError
from lanewise.targets.rounding import round_up

Kind = Literal["device", "managed", "pinned", "registered", "array", "variable", "constant"]

# Above where mappings start under `ulimit -s unlimited`, and below where executables are loaded.
ARENA = range(0x30 << 40, 0x54 << 40)
MAX_REMEMBERED_FREES = 100_000

_LENT = ("registered", "array")  # their bytes, and their shadows, are the caller's
_GRANULE = 1 << 16
_MAP_FIXED_NOREPLACE = 0x100000
_HUGE_PAGE = 2 << 20

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = _libc.calloc.restype = _libc.memchr.restype = ctypes.c_void_p
_libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
_libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
_libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
_libc.calloc.argtypes = [ctypes.c_size_t] * 2
_libc.free.argtypes = [ctypes.c_void_p]
_libc.memchr.argtypes = [ctypes.c_void_p, ctypes.c_int, ctypes.c_size_t]
_FAILED = (0, ctypes.c_void_p(-1).value)


@dataclass(eq=False)
class Allocation:
    """`address` is what the program sees, and `host_address` is where the bytes are.

    While some of them may be undefined, `shadow_address` leads to a byte for each: 1 if defined.
    """

    address: int
    size_bytes: int
    host_address: int
    kind: Kind
    name: str | None = None
    writable: bool = True
    freed: bool = False
    shadow_address: int = 0
    known_defined_bytes: int = 0
    reach_bytes: int = 0  # outside the arena, how far off an address still counts as its overrun
    views: tuple[range, ...] = ()  # the addresses that each argument in it spans

    @property
    def end(self) -> int:
        return self.address + self.size_bytes

    @property
    def is_partly_passed(self) -> bool:
        return bool(self.views) and max(map(len, self.views)) < self.size_bytes

    def distance(self, address: int) -> int:
        return max(self.address - address, address - self.end + 1, 0)


class Memory:
    def __init__(self, capacity_bytes: int, tracks_definedness: bool = False):
        self.tracks_definedness = tracks_definedness
        self.capacity_bytes = capacity_bytes
        self.used_bytes = 0
        self.version = 0  # changes whenever `live()` does
        self._owned_bytes = 0
        self._host_budget = 0
        self._next = ARENA.start
        self._known: list[Allocation] = []  # by address, with the freed ones that we remember
        self._live: set[Allocation] = set()
        self._freed: deque[Allocation] = deque()
        # An array that is passed again keeps its address, so that the caches still hold it.
        self._array_address = functools.lru_cache(256)(self._new_array_address)

    def live(self) -> list[Allocation]:
        return sorted(self._live, key=_start)

    def allocate(self, size_bytes: int, kind: Kind = "device") -> Allocation:
        """It starts as zeros, as fresh GPU memory mostly does."""
        if kind != "pinned" and self.used_bytes + size_bytes > self.capacity_bytes:
            free = self.capacity_bytes - self.used_bytes
            raise OutOfMemoryError(f"{size_bytes:,} bytes do not fit: the chip has {free:,} free")
        self.check_host_has(size_bytes)
        while True:
            address = self._fresh_address(size_bytes)
            host = _host_memory(kind, size_bytes, address)
            # Another simulated chip in this process may have shared memory at that address.
            if host not in _FAILED or ctypes.get_errno() != errno.EEXIST:
                break
        if host in _FAILED:
            raise OutOfMemoryError(f"this machine refused to allocate {size_bytes:,} bytes")
        if size_bytes >= _HUGE_PAGE:
            _libc.madvise(host, size_bytes, mmap.MADV_HUGEPAGE)
        self._owned_bytes += size_bytes
        self.used_bytes += size_bytes * (kind != "pinned")
        allocation = Allocation(address, size_bytes, host, kind)
        if self.tracks_definedness and kind == "device" and size_bytes:
            allocation.shadow_address = _libc.calloc(size_bytes, 1) or 0
        return self._add(allocation)

    def define(self, address: int, size_bytes: int, copied_from: int | None = None) -> None:
        """The host has filled these bytes, or copied them from that address."""
        target = self.nearest(address)
        if target is None or not target.shadow_address:
            return
        shadow = target.shadow_address + address - target.address
        source = self.nearest(copied_from) if copied_from else None
        if copied_from and source and source.shadow_address:
            ctypes.memmove(shadow, source.shadow_address + copied_from - source.address, size_bytes)
            target.known_defined_bytes = 0
        elif size_bytes == target.size_bytes:
            self._drop_shadow(target)
        else:
            ctypes.memset(shadow, 1, size_bytes)
            self.settle(target)

    def settle(self, allocation: Allocation) -> None:
        """Drop its shadow if all of it has been written, which makes its accesses faster."""
        if shadow := allocation.shadow_address:
            known = allocation.known_defined_bytes
            if gap := _libc.memchr(shadow + known, 0, allocation.size_bytes - known):
                allocation.known_defined_bytes = gap - shadow
            else:
                self._drop_shadow(allocation)

    def _drop_shadow(self, allocation: Allocation) -> None:
        if allocation.kind not in _LENT:
            _libc.free(allocation.shadow_address)
        allocation.shadow_address = 0
        self.version += 1

    def attach(self, host_address: int, size_bytes: int, kind: Kind = "registered") -> Allocation:
        """Let kernels reach the host's own memory: an "array" by another address, as if copied."""
        address = self._array_address(host_address, size_bytes) if kind == "array" else host_address
        return self._add(Allocation(address, size_bytes, host_address, kind))

    def adopt(
        self, address: int, size_bytes: int, host_address: int | None, keeps_address: bool
    ) -> Allocation:
        """A real GPU's allocation, whose bytes the caller holds. With none, it had been freed."""
        if not keeps_address:
            address = self._fresh_address(size_bytes + _GRANULE) + address % _GRANULE
        allocation = self._add(Allocation(address, size_bytes, host_address or 0, "device"))
        allocation.reach_bytes = _HUGE_PAGE
        if host_address is None:
            allocation.freed = True
            self._live.remove(allocation)
        return allocation

    def free(self, allocation: Allocation) -> None:
        kind, size_bytes = allocation.kind, allocation.size_bytes
        self._live.remove(allocation)
        self._drop_shadow(allocation)
        allocation.freed = True
        if kind in _LENT:
            self._forget(allocation)
            return
        if _is_mapped(kind, size_bytes):
            _libc.munmap(allocation.host_address, max(size_bytes, 1))
        else:
            _libc.free(allocation.host_address)
        self._owned_bytes -= size_bytes
        self.used_bytes -= size_bytes * (kind != "pinned")
        self._freed.append(allocation)
        if len(self._freed) > MAX_REMEMBERED_FREES:
            self._forget(self._freed.popleft())

    def nearest(self, address: int) -> Allocation | None:
        """The allocation, live or freed, that holds the address or that it strayed from."""
        at = bisect.bisect_right(self._known, address, key=_start)
        neighbours = self._known[max(at - 1, 0) : at + 1]
        found = min(neighbours, key=lambda it: it.distance(address), default=None)
        is_near = found and (address in ARENA or found.distance(address) <= found.reach_bytes)
        return found if is_near else None

    def _add(self, allocation: Allocation) -> Allocation:
        bisect.insort(self._known, allocation, key=_start)
        self._live.add(allocation)
        self.version += 1
        return allocation

    def _forget(self, allocation: Allocation) -> None:
        first = bisect.bisect_left(self._known, allocation.address, key=_start)
        del self._known[self._known.index(allocation, first)]

    def _new_array_address(self, host_address: int, size_bytes: int) -> int:
        return self._fresh_address(size_bytes) + host_address % 16  # a view stays misaligned

    def _fresh_address(self, size_bytes: int) -> int:
        # Gaps start at 128 GiB, past any 32-bit index, and shrink so that they never sum to more
        # than half of the arena. Should the rest run out, the addresses of the freed are reused.
        gap = max((1 << 51) // (len(self._known) + 128) ** 2, _GRANULE)
        while True:
            address = round_up(self._next + gap, _GRANULE)
            self._next = address + size_bytes
            if self._next + gap > ARENA.stop:
                while self._freed:
                    self._forget(self._freed.popleft())
                self._array_address.cache_clear()
                self._next, gap = ARENA.start, max(gap // 2, _GRANULE)
                continue
            at = bisect.bisect_left(self._known, self._next + _GRANULE, key=_start)
            if not at or self._known[at - 1].end < address:
                return address
            self._next = self._known[at - 1].end

    def check_host_has(self, size_bytes: int) -> None:
        """Linux grants more than it has, and kills the process that goes on to use it."""
        if self._owned_bytes + size_bytes > self._host_budget:
            free, resident = _host_bytes()
            self._host_budget = free + min(resident, self._owned_bytes)
        if self._owned_bytes + size_bytes > self._host_budget:
            spare = max(self._host_budget - self._owned_bytes, 0)
            raise OutOfMemoryError(
                f"{size_bytes:,} bytes do not fit: this machine has {spare:,} free"
            )


def _start(allocation: Allocation) -> int:
    return allocation.address


def _is_mapped(kind: Kind, size_bytes: int) -> bool:
    return kind in ("managed", "pinned") or size_bytes >= _HUGE_PAGE


def _host_memory(kind: Kind, size_bytes: int, address: int) -> int:
    ctypes.set_errno(0)
    if not _is_mapped(kind, size_bytes):
        return _libc.calloc(max(size_bytes, 1), 1) or 0
    is_shared = kind in ("managed", "pinned")
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_FIXED_NOREPLACE * is_shared
    access = mmap.PROT_READ | mmap.PROT_WRITE
    return _libc.mmap(address * is_shared, max(size_bytes, 1), access, flags, -1, 0) or 0


def _host_bytes() -> tuple[int, int]:
    """What this process may still take, within its container's limit, and what it holds."""

    def figure(path: str, pattern: str) -> int | None:
        try:
            found = re.search(pattern, Path(path).read_text(), re.MULTILINE)
        except OSError:
            return None
        return int(found[1]) if found else None

    free = (figure("/proc/meminfo", r"^MemAvailable:\s+(\d+)") or 1 << 40) * 1024
    resident = (figure("/proc/self/status", r"^RssAnon:\s+(\d+)") or 0) * 1024
    for limit_file in ("memory.max", "memory/memory.limit_in_bytes"):
        if limit := figure(f"/sys/fs/cgroup/{limit_file}", r"^(\d+)"):
            free = min(free, limit - resident)
    return free, resident
