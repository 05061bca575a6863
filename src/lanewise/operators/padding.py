"""Gives kernels that load whole packs a copy of an operand that they could not load as it is."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from lanewise.devices.interface import Device
from lanewise.operators.copies import dense_strides
from lanewise.operators.hip import (
    ELEMENT_BYTES,
    PACK_BYTES,
    Extent,
    HipFile,
    Launch,
    index_bytes,
    prepare,
)
from lanewise.operators.operands import Layout, address_of, workspace
from lanewise.operators.walks import walk_together
from lanewise.targets.rounding import round_up

PAD = HipFile(Path(__file__).parent / "pad.hip")
COPY_ALIGNMENT_BYTES = 256
ROW_PADDING = 8  # elements after each row of a tile in LDS, as in include/fragments.h


def pack_size(dtype: str) -> int:
    return PACK_BYTES // ELEMENT_BYTES[dtype]


def padded(layout: Layout) -> Layout:
    """The layout of the copy: dense but for the zeros that make each row whole packs."""
    *outer, columns = layout.shape
    strides = dense_strides((*outer, round_up(columns, pack_size(layout.dtype))))
    return layout._replace(strides=strides, is_aligned=True)


def on_padded_copies(device: Device, launch: Launch, sources: Sequence[Layout | None]) -> Launch:
    """Copies each of the launch's first arrays that has a layout here, and passes on the copy."""
    copied = {at: layout for at, layout in enumerate(sources) if layout}
    if not copied:
        return launch
    pads, sizes_bytes = zip(*(_plan_pad(device, each) for each in copied.values()), strict=True)
    *offsets, total_bytes = accumulate(
        (round_up(each, COPY_ALIGNMENT_BYTES) for each in sizes_bytes), initial=0
    )
    steps = list(zip(copied, pads, offsets, strict=True))
    allocate = workspace(next(iter(copied.values())).gpu, total_bytes)

    def copy_and_launch(*given: int) -> None:
        held, addresses = allocate(), list(given)
        base = address_of(held)
        for at, pad, offset in steps:
            addresses[at] = base + offset
            pad(given[at], base + offset)
        launch(*addresses)

    return copy_and_launch


def _plan_pad(device: Device, source: Layout) -> tuple[Launch, int]:
    """A launch of (source, target), and the target's bytes."""
    (*outer, columns), (*outer_strides, step), dtype = source.shape, source.strides, source.dtype
    whole = walk_together(source.shape, source.strides)[0]
    rows = walk_together(outer, dense_strides(outer), outer_strides)[1]
    extent = Extent.of_walk(whole, dtype)
    packs = math.prod(outer) * -(-columns // pack_size(dtype))
    launch = prepare(
        PAD.kernel(device, "pad", dtype, rows.rank),
        PAD.shape_for(packs * pack_size(dtype), dtype),
        source.gpu,
        extents=[extent, Extent(packs * PACK_BYTES, writable=True)],
        values=[*map(index_bytes, (packs, columns, step)), rows.packed()],
    )
    return launch, packs * PACK_BYTES
