"""Gives kernels that load whole packs a copy of an operand that they could not load as it is."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from pathlib import Path

from lanewise.devices.interface import Device
from lanewise.operators.copies import dense_strides
from lanewise.operators.hip import (
    ELEMENT_BYTES,
    PACK_BYTES,
    Extent,
    HipFile,
    Launch,
    prepare,
)
from lanewise.operators.operands import Layout
from lanewise.operators.walks import walk_together
from lanewise.operators.workspaces import with_workspace
from lanewise.results.kernels import LaunchShape
from lanewise.targets.rounding import round_up

PAD = HipFile(Path(__file__).parent / "pad.hip")
COPY_ALIGNMENT_BYTES = 256
PADDED_ARRAYS = 3
ROW_PADDING = 8  # elements after each row of a tile in LDS, as in include/fragments.h


def pack_size(dtype: str) -> int:
    return PACK_BYTES // ELEMENT_BYTES[dtype]


def padded(layout: Layout) -> Layout:
    """The layout of the copy: dense but for the zeros that make each row whole packs."""
    *outer, columns = layout.shape
    strides = dense_strides((*outer, round_up(columns, pack_size(layout.dtype))))
    return layout._replace(strides=strides, is_aligned=True)


def on_padded_copies(device: Device, launch: Launch, sources: Sequence[Layout | None]) -> Launch:
    """Copies each of the launch's first three arrays that has a layout here, and passes it on."""
    copies = {at: _Copy(layout) for at, layout in enumerate(sources) if layout}
    if not copies:
        return launch
    first = next(iter(copies.values()))
    gpu, dtype = first.source.gpu, first.source.dtype
    rank = max(copy.rows.rank for copy in copies.values())
    threads = PAD.constants["THREADS"]
    packs_per_block = threads * PAD.constants["PACKS_PER_THREAD"]
    blocks = packs = 0
    offsets, values, extents = [], [], []
    for at in range(PADDED_ARRAYS):
        copy = copies.get(at)
        # The kernel reads only the first block of an array that it does not copy.
        values.append(struct.pack("2q", blocks, packs) + (copy or first).packed(rank))
        extents.append(copy.extent if copy else Extent(0))
        if copy:
            offsets.append((at, packs * PACK_BYTES))
            blocks += -(-copy.packs // packs_per_block)
            packs += round_up(copy.packs, COPY_ALIGNMENT_BYTES // PACK_BYTES)
    pad = prepare(
        PAD.kernel(device, "pad", dtype, rank),
        LaunchShape((blocks, 1, 1), (threads, 1, 1)),
        gpu,
        [*extents, Extent(packs * PACK_BYTES, writable=True)],
        values,
    )

    def copy_and_launch(workspace: int, *given: int) -> None:
        pad(*given[:PADDED_ARRAYS], workspace)
        addresses = list(given)
        for at, offset in offsets:
            addresses[at] = workspace + offset
        launch(*addresses)

    return with_workspace(gpu, packs * PACK_BYTES, copy_and_launch)


class _Copy:
    def __init__(self, source: Layout):
        self.source = source
        (*outer, columns), dtype = source.shape, source.dtype
        self.rows = walk_together(outer, dense_strides(outer), source.strides[:-1])[1]
        self.packs = math.prod(outer) * -(-columns // pack_size(dtype))
        self.extent = Extent.of_walk(walk_together(source.shape, source.strides)[0], dtype)

    def packed(self, rank: int) -> bytes:
        """The end of a `Copy` of pad.hip."""
        sizes = struct.pack("3q", self.packs, self.source.shape[-1], self.source.strides[-1])
        return sizes + self.rows.at_rank(rank).packed()
