"""Copies and fills. One that would leave its allocation is reported, and not performed."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass

from lanewise.programs.api.codes import ApiError, Code
from lanewise.programs.api.dispatch import operation
from lanewise.programs.api.native import write_bytes
from lanewise.programs.api.runtime import Runtime
from lanewise.programs.api.state import Stream, Work, WorkKind
from lanewise.results.findings import Finding

# hipMemcpyKind -> whether it says that the source, and the destination, are on the device.
DIRECTIONS = {0: (False, False), 1: (False, True), 2: (True, False), 3: (True, True)}
INFERRED_DIRECTIONS = (4, 1024)
SIDES = {False: "Host", True: "Device"}


@dataclass(frozen=True)
class Box:
    """`depth` slices of `height` rows of `width` bytes. Slices are `slice_rows` rows apart."""

    address: int
    pitch: int
    slice_rows: int
    width: int
    height: int
    depth: int

    @property
    def size_bytes(self) -> int:
        return self.width * self.height * self.depth

    @property
    def span_bytes(self) -> int:
        return ((self.depth - 1) * self.slice_rows + self.height - 1) * self.pitch + self.width

    def rows(self, start: int) -> Iterator[int]:
        for z in range(self.depth):
            for y in range(self.height):
                yield start + (z * self.slice_rows + y) * self.pitch


@dataclass(frozen=True)
class Place:
    """Where a box's bytes really are. `kind` is None for ordinary host memory."""

    host_address: int
    kind: str | None

    @property
    def on_device(self) -> bool:
        return self.kind not in (None, "pinned", "registered")


@operation
def copy(
    runtime: Runtime,
    to: int,
    to_pitch: int,
    to_slice_rows: int,
    source: int,
    source_pitch: int,
    source_slice_rows: int,
    width: int,
    height: int,
    depth: int,
    kind: int,
    stream: Stream,
) -> None:
    if kind not in DIRECTIONS and kind not in INFERRED_DIRECTIONS:
        raise ApiError(Code.InvalidMemcpyDirection, f"{kind} is not a hipMemcpyKind")
    into = Box(to, to_pitch, to_slice_rows, width, height, depth)
    out_of = Box(source, source_pitch, source_slice_rows, width, height, depth)

    def run() -> None:
        if not into.size_bytes:
            return
        target, origin = _locate(runtime, into, "writes"), _locate(runtime, out_of, "reads")
        _check_direction(runtime, kind, origin, target)
        if into.span_bytes == out_of.span_bytes == into.size_bytes:
            ctypes.memmove(target.host_address, origin.host_address, into.size_bytes)
            runtime.memory.define(to, into.size_bytes, copied_from=source)
        else:
            rows = zip(
                into.rows(target.host_address), out_of.rows(origin.host_address), strict=True
            )
            for to_row, from_row in rows:
                ctypes.memmove(to_row, from_row, width)
            if runtime.memory.tracks_definedness:
                for to_row, from_row in zip(into.rows(to), out_of.rows(source), strict=True):
                    runtime.memory.define(to_row, width, copied_from=from_row)
        if origin.on_device and not target.on_device:
            runtime.bytes_to_host += into.size_bytes
        chip = runtime.target
        within_device = origin.on_device and target.on_device
        _spend(runtime, into.size_bytes, chip.dram_gbs / 2 if within_device else chip.host_link_gbs)

    runtime.submit(stream, Work(WorkKind.COPY, run))


@operation
def fill(
    runtime: Runtime,
    to: int,
    pitch: int,
    slice_rows: int,
    value: int,
    value_bytes: int,
    width: int,
    height: int,
    depth: int,
    stream: Stream,
) -> None:
    if value_bytes not in (1, 2, 4):
        raise ApiError(Code.InvalidValue, f"elements have 1, 2 or 4 bytes, not {value_bytes}")
    box = Box(to, pitch, slice_rows, width, height, depth)
    pattern = value.to_bytes(8, "little")[:value_bytes]

    def run() -> None:
        if not box.size_bytes:
            return
        place = _locate(runtime, box, "writes")
        if place.kind is None:
            message = f"{runtime.api} is given ordinary host memory, which the device cannot reach"
            raise ApiError(
                Code.InvalidValue, Finding("invalid-copy", "error", message, "use memset")
            )
        for row in box.rows(place.host_address):
            if len(set(pattern)) == 1:
                ctypes.memset(row, pattern[0], width)
            else:
                write_bytes(row, pattern * (width // value_bytes))
            runtime.memory.define(to + row - place.host_address, width)
        _spend(runtime, box.size_bytes, runtime.target.dram_gbs)

    runtime.submit(stream, Work(WorkKind.FILL, run))


def _spend(runtime: Runtime, size_bytes: int, speed_gbs: float) -> None:
    runtime.machine.clock_us += runtime.target.launch_us + size_bytes / (speed_gbs * 1e3)


def _locate(runtime: Runtime, box: Box, verb: str) -> Place:
    if not box.address:
        raise ApiError(Code.InvalidValue, f"it {verb} through a null pointer")
    if box.width > box.pitch and box.size_bytes > box.width:
        why = f"rows of {box.width:,} bytes do not fit a pitch of {box.pitch:,}"
        raise ApiError(Code.InvalidPitchValue, why, fix="give the width and the pitch in bytes")
    found = runtime.memory.nearest(box.address)
    if found is None:
        if box.span_bytes >= 2**63:
            raise ApiError(Code.InvalidValue, "the size is a negative number")
        return Place(box.address, None)

    offset = box.address - found.address
    name = found.name or f"{found.kind} memory"
    if found.freed:
        finding = Finding("use-after-free", "error", f"{runtime.api} {verb} {name} that is freed")
    elif offset < 0 or offset + box.span_bytes > found.size_bytes:
        finding = Finding(
            "out-of-bounds",
            "error",
            f"{runtime.api} {verb} past the bounds of {name}, so it is not performed\n"
            f"it asks for {box.span_bytes:,} bytes from offset {offset:,}, "
            f"and the allocation has {found.size_bytes:,}",
            "sizes are in bytes: check this call's and the allocation's",
        )
    else:
        return Place(found.host_address + offset, found.kind)
    raise ApiError(Code.InvalidValue, finding, address=found.address)


def _check_direction(runtime: Runtime, kind: int, origin: Place, target: Place) -> None:
    """Pinned and managed memory may stand on either side."""
    if kind not in DIRECTIONS:
        return
    sides = list(zip(DIRECTIONS[kind], (origin, target), strict=True))
    lacks_device = any(said and place.kind is None for said, place in sides)
    if not lacks_device and not any(not said and place.kind == "device" for said, place in sides):
        return
    said = "hipMemcpy{}To{}".format(*(SIDES[side] for side in DIRECTIONS[kind]))
    real = f"from {SIDES[origin.on_device].lower()} to {SIDES[target.on_device].lower()} memory"
    message = f"{runtime.api} is told {said}, but its pointers lead {real}"
    fix = "the destination comes first, then the source; check them and the direction"
    # AMD's runtime goes by the pointers, unless neither is one that it knows.
    if lacks_device and (runtime.target.vendor == "nvidia" or origin.kind is target.kind is None):
        raise ApiError(Code.InvalidValue, Finding("invalid-copy", "error", message, fix))
    runtime.report(Finding("invalid-copy", "warning", message, fix))
