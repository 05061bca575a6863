"""`lw.ops.attention`: checks a call, copies what no kernel can read in place, and picks one."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from lanewise.devices.arrays import ArgumentError
from lanewise.devices.interface import Device
from lanewise.operators.attention import kernels
from lanewise.operators.attention.problem import Problem, Strides
from lanewise.operators.chips import chip_of
from lanewise.operators.copies import dense_strides, plan_copy
from lanewise.operators.hip import ELEMENT_BYTES, Launch
from lanewise.operators.operands import (
    Layout,
    address_of,
    device_of,
    empty,
    read,
    read_number,
    require_same_kind,
)
from lanewise.operators.padding import on_padded_copies, pack_size, padded
from lanewise.operators.plans import Plans
from lanewise.operators.tables import choose
from lanewise.operators.workspaces import with_workspace
from lanewise.results.errors import InputError
from lanewise.targets.rounding import round_up

DTYPES = ("bfloat16", "float16")
MAX_HEAD_SIZE = 256
MAX_LENGTH = 2**29  # so that sums of a few lengths fit in 32 bits

_plans = Plans()


def attention(
    q: Any,
    k: Any,
    v: Any,
    causal: bool = False,
    scale: float | None = None,
    simulator: Device | None = None,
) -> Any:
    if (out := _plans.repeat((q, k, v), (causal, scale))) is not None:
        return out

    given = q, k, v
    held, addresses, layouts = zip(*map(read, given, "qkv"), strict=True)
    _check(*layouts)
    if getattr(causal, "ndim", 0) or causal not in (True, False):
        raise ArgumentError(
            f"causal is a {type(causal).__name__}, not True or False",
            fix="there is no argument for a mask of your own",
        )
    causal, scale = bool(causal), None if scale is None else read_number(scale, "scale")

    gpu, shape = layouts[0].gpu, layouts[0].shape
    out = empty(held[0], shape)
    if 0 not in shape:
        device = device_of(gpu, simulator)
        launch = plan_in_packs(device, layouts, causal, scale, _plan)
        launch(*addresses, address_of(out))
        _plans.remember(given, out, gpu, launch, key=(causal, scale))
    return out


def plan_in_packs(
    device: Device,
    layouts: tuple[Layout, ...],
    causal: bool,
    scale: float | None,
    plan: Callable[[Device, Problem], Launch],
) -> Launch:
    """Lets `plan` assume all that a `Problem` promises, by copying the arrays that break it."""
    q, k, _ = layouts
    (batch, heads, q_length, head_size), (_, kv_heads, kv_length, _) = q.shape, k.shape
    in_place = [_strides_in_place(each) for each in layouts]
    q_strides, k_strides, v_strides = (
        its or Strides(*padded(layout).strides[:3])
        for its, layout in zip(in_place, layouts, strict=True)
    )
    padded_size = round_up(head_size, pack_size(q.dtype))
    sizes = batch, heads, kv_heads, q_length, kv_length, padded_size
    scale = head_size**-0.5 if scale is None else scale
    problem = Problem(q.gpu, q.dtype, *sizes, q_strides, k_strides, v_strides, causal, scale)
    launch = plan(device, problem)
    if padded_size != head_size:
        launch = _through_padded_output(device, launch, q)
    copies = [
        None if its or 0 in layout.shape else layout
        for its, layout in zip(in_place, layouts, strict=True)
    ]
    return on_padded_copies(device, launch, copies)


def _plan(device: Device, problem: Problem) -> Launch:
    chip = chip_of(device)
    if "hopper" in chip.features and problem.kv_length and math.isfinite(problem.scale):
        from lanewise.operators.attention import hopper

        if launch := hopper.plan(device, problem):
            return launch
    kind = f"{problem.dtype} head {kernels.compiled_head(problem)}" + " causal" * problem.causal
    sizes = problem.batch * problem.kv_heads, problem.q_length * problem.group, problem.kv_length
    variant = choose("attention", chip, kind, sizes, kernels.offered(problem, chip))
    return kernels.plan_variant(device, problem, variant)


def _strides_in_place(layout: Layout) -> Strides | None:
    """None unless each row is whole packs. A dimension of one element takes a dense stride."""
    pack, shape = pack_size(layout.dtype), layout.shape
    *steps, step = (
        stride if size > 1 else dense
        for size, stride, dense in zip(shape, layout.strides, dense_strides(shape), strict=True)
    )
    is_packed = all(each >= 0 and each % pack == 0 for each in (*steps, shape[-1]))
    return Strides(*steps) if layout.is_aligned and is_packed and step == 1 and steps[-1] else None


def _through_padded_output(device: Device, launch: Launch, q: Layout) -> Launch:
    wide = padded(q)
    wide_bytes = q.shape[0] * wide.strides[0] * ELEMENT_BYTES[q.dtype]
    narrow = plan_copy(device, wide, dense_strides(q.shape))

    def launch_and_narrow(wide_out: int, q: int, k: int, v: int, out: int) -> None:
        launch(q, k, v, wide_out)
        narrow(wide_out, out)

    return with_workspace(q.gpu, wide_bytes, launch_and_narrow)


def _check(q: Layout, k: Layout, v: Layout) -> None:
    require_same_kind(q=q, k=k, v=v)
    if q.dtype not in DTYPES:
        raise ArgumentError(f"q is {q.dtype}, not {' or '.join(DTYPES)}", fix="convert it first")
    for name, layout in zip("qkv", (q, k, v), strict=True):
        if len(layout.shape) != 4:
            raise InputError(
                f"{name} has the shape {tuple(layout.shape)}, not [batch, heads, length, head size]"
            )
    if k.shape != v.shape:
        raise InputError(f"k has the shape {tuple(k.shape)}, but v has {tuple(v.shape)}")
    (batch, heads, q_length, head_size), (kv_batch, kv_heads, kv_length, kv_size) = q.shape, k.shape
    shapes = f"q has the shape {tuple(q.shape)} and k has {tuple(k.shape)}"
    if batch != kv_batch:
        raise InputError(
            f"{shapes}: their batches are {batch} and {kv_batch}",
            fix="to share k and v, expand them first, which copies nothing",
        )
    if head_size != kv_size:
        raise InputError(f"{shapes}: their head sizes are {head_size} and {kv_size}")
    if heads % kv_heads if kv_heads else heads:
        raise InputError(
            f"{shapes}: {heads} heads of queries do not share {kv_heads} of keys evenly",
            fix="for arrays of [batch, length, heads, head size], pass .transpose(1, 2)",
        )
    if head_size > MAX_HEAD_SIZE:
        raise InputError(f"the head size is {head_size}, and the limit is {MAX_HEAD_SIZE}")
    if max(q_length * (heads // max(kv_heads, 1)), kv_length) > MAX_LENGTH:
        raise InputError(f"{shapes}: a head of keys may have at most 2^29 keys and 2^29 queries")
