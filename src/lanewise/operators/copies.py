"""Brings a view that an operator's kernels cannot read into a layout that they can."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path

from lanewise.devices.interface import Device
from lanewise.operators.hip import Extent, HipFile, Launch, index_bytes, prepare
from lanewise.operators.operands import Layout
from lanewise.operators.walks import Walk, walk_together
from lanewise.results.kernels import LaunchShape

COPY = HipFile(Path(__file__).parent / "copy.hip")
MIN_TRANSPOSED_SIDE = 16  # with less, most of a tile would be empty


def plan_copy(device: Device, source: Layout, target_strides: Sequence[int]) -> Launch:
    """A launch of (source, target), for a source that is not empty. Padding is left unwritten."""
    n, dtype = math.prod(source.shape), source.dtype
    target_walk, source_walk = walk_together(source.shape, target_strides, source.strides)
    target_extent = Extent.of_walk(target_walk, dtype)._replace(writable=True)
    extents = [Extent.of_walk(source_walk, dtype), target_extent]
    across = min(range(source_walk.rank), key=lambda at: abs(source_walk.strides[at]) or math.inf)
    sides = source_walk.sizes[0], source_walk.sizes[across]
    if across == 0 or min(sides) < MIN_TRANSPOSED_SIDE:
        kernel = COPY.kernel(device, "copy", dtype, source_walk.rank)
        values = [index_bytes(n), source_walk.packed(), target_walk.packed()]
        return prepare(kernel, COPY.shape_for(n, dtype), source.gpu, extents, values)

    tiles = n // math.prod(sides) * math.prod(-(-side // COPY.constants["TILE"]) for side in sides)
    return prepare(
        COPY.kernel(device, "transpose", dtype, source_walk.rank),
        LaunchShape((tiles, 1, 1), (COPY.constants["THREADS"], 1, 1)),
        source.gpu,
        extents,
        values=[_second(walk, across).packed() for walk in (source_walk, target_walk)],
    )


def _second(walk: Walk, dimension: int) -> Walk:
    order = [0, dimension, *(at for at in range(1, walk.rank) if at != dimension)]
    return Walk(tuple(walk.sizes[at] for at in order), tuple(walk.strides[at] for at in order))


def dense_strides(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(shape[at + 1 :]) for at in range(len(shape)))
