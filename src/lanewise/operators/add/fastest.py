"""`lw.ops.add`: the top rungs where packs fit, and a kernel that follows strides elsewhere."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

from lanewise.devices.interface import Device
from lanewise.operators.hip import (
    ELEMENT_BYTES,
    Extent,
    HipFile,
    Launch,
    index_bytes,
    prepare,
)
from lanewise.operators.operands import Layout, device_of, empty_like, read, require_alike
from lanewise.operators.plans import Plans
from lanewise.operators.walks import walk_together

SHORT = HipFile(Path(__file__).parent / "hip" / "04_streaming.hip")
LONG = HipFile(Path(__file__).parent / "hip" / "05_fewer_in_flight.hip")
STRIDED = HipFile(Path(__file__).parent / "strided.hip")

# Of one input. On an H200, streaming loads break even at 32 MiB and cost 4% at 256 MiB.
MAX_SHORT_BYTES = 24 << 20

_plans = Plans()


def add(a: Any, b: Any, simulator: Device | None = None) -> Any:
    if (out := _plans.repeat((a, b))) is not None:
        return out

    given = a, b
    a, a_address, a_layout = read(a, "a")
    b, b_address, b_layout = read(b, "b")
    require_alike(a_layout, b_layout)
    out, out_address, out_layout = read(empty_like(a), "the output")
    if 0 not in out_layout.shape:
        launch = _plan(device_of(a_layout.gpu, simulator), a_layout, b_layout, out_layout)
        launch(a_address, b_address, out_address)
        _plans.remember(given, out, a_layout.gpu, launch)
    return out


def plan_rung(rung: HipFile, device: Device, a: Layout) -> Launch:
    """A rung has the kernel `add<T>(a, b, out, n)`, for arrays that are dense and aligned."""
    n = math.prod(a.shape)
    size_bytes = n * ELEMENT_BYTES[a.dtype]
    extents = (Extent(size_bytes), Extent(size_bytes), Extent(size_bytes, writable=True))
    kernel = rung.kernels(device, a.dtype)["add"]
    return prepare(kernel, rung.shape_for(n, a.dtype), a.gpu, extents, [index_bytes(n)])


def _plan(device: Device, a: Layout, b: Layout, out: Layout) -> Launch:
    n = math.prod(a.shape)
    _, a_walk, b_walk = walk_together(a.shape, out.strides, a.strides, b.strides)
    if a_walk.is_dense and b_walk.is_dense and a.is_aligned and b.is_aligned and out.is_aligned:
        return plan_rung(
            SHORT if n * ELEMENT_BYTES[a.dtype] <= MAX_SHORT_BYTES else LONG, device, a
        )
    out_extent = Extent(n * ELEMENT_BYTES[a.dtype], writable=True)
    return prepare(
        STRIDED.kernels(device, a.dtype, a_walk.rank)["add"],
        STRIDED.shape_for(n, a.dtype),
        a.gpu,
        extents=[Extent.of_walk(a_walk, a.dtype), Extent.of_walk(b_walk, a.dtype), out_extent],
        values=[index_bytes(n), a_walk.packed(), b_walk.packed()],
    )
