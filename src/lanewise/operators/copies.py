"""Brings a view that an operator's kernels cannot read into a layout that they can."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path

from lanewise.devices.interface import Device
from lanewise.operators.hip import Extent, HipFile, Launch, index_bytes, prepare
from lanewise.operators.operands import Layout
from lanewise.operators.walks import walk_together

COPY = HipFile(Path(__file__).parent / "copy.hip")


def plan_copy(device: Device, source: Layout, target_strides: Sequence[int]) -> Launch:
    """A launch of (source, target), for a source that is not empty. Padding is left unwritten."""
    n, dtype = math.prod(source.shape), source.dtype
    target_walk, source_walk = walk_together(source.shape, target_strides, source.strides)
    target_extent = Extent.of_walk(target_walk, dtype)._replace(writable=True)
    return prepare(
        COPY.kernel(device, "copy", dtype, source_walk.rank),
        COPY.shape_for(n, dtype),
        source.gpu,
        extents=[Extent.of_walk(source_walk, dtype), target_extent],
        values=[index_bytes(n), source_walk.packed(), target_walk.packed()],
    )


def dense_strides(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(shape[at + 1 :]) for at in range(len(shape)))
