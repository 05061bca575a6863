"""`lw.ops.sum`: the top rung for dense memory, and a kernel that follows strides elsewhere."""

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
from lanewise.operators.operands import (
    Layout,
    address_of,
    device_of,
    empty,
    read,
)
from lanewise.operators.plans import Plans
from lanewise.operators.scratch import SCRATCH_FLOATS, zero_scratch
from lanewise.operators.walks import walk_together
from lanewise.results.kernels import LaunchShape

PACKED = HipFile(Path(__file__).parent / "hip" / "08_streaming.hip")
STRIDED = HipFile(Path(__file__).parent / "strided.hip")

_plans = Plans()


def sum(x: Any, simulator: Device | None = None) -> Any:
    if (out := _plans.repeat((x,))) is not None:
        return out

    given = (x,)
    x, address, layout = read(x, "x")
    launch = _with_scratch(_plan(device_of(layout.gpu, simulator), layout), layout.gpu)
    out = empty(x, ())
    launch(address, address_of(out))
    _plans.remember(given, out, layout.gpu, launch)
    return out if layout.library == "torch" else out[()]


def _with_scratch(launch: Launch, gpu: int) -> Launch:
    def launch_on_scratch(x: int, out: int) -> None:
        scratch = zero_scratch(gpu)
        launch(x, address_of(scratch), out)

    return launch_on_scratch


def plan_rung(rung: HipFile, device: Device, x: Layout) -> tuple[Launch, Launch | None]:
    """A rung has `sum<T>(x, scratch, out, n)`, and may have `finish<T>(scratch, out, blocks)`."""
    n, results = math.prod(x.shape), _result_extents(x.dtype)
    kernels, shape = rung.kernels(device, x.dtype), rung.shape_for(n, x.dtype)
    extents = [Extent(n * ELEMENT_BYTES[x.dtype]), *results]
    first = prepare(kernels["sum"], shape, x.gpu, extents, [index_bytes(n)])
    if "finish" not in kernels:
        return first, None
    one_block = LaunchShape((1, 1, 1), shape.block)
    return first, prepare(kernels["finish"], one_block, x.gpu, results, [index_bytes(shape.blocks)])


def _plan(device: Device, x: Layout) -> Launch:
    n = math.prod(x.shape)
    if n == 0 or (walk := walk_together(x.shape, x.strides)[0]).is_dense:
        return plan_rung(PACKED, device, x)[0]
    return prepare(
        STRIDED.kernels(device, x.dtype, walk.rank)["sum"],
        STRIDED.shape_for(n, x.dtype),
        x.gpu,
        extents=[Extent.of_walk(walk, x.dtype), *_result_extents(x.dtype)],
        values=[index_bytes(n), walk.packed()],
    )


def _result_extents(dtype: str) -> list[Extent]:
    scratch_bytes = SCRATCH_FLOATS * ELEMENT_BYTES["float32"]
    return [Extent(scratch_bytes, writable=True), Extent(ELEMENT_BYTES[dtype], writable=True)]
