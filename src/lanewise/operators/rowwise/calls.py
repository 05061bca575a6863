"""A call of `lw.ops` that no plan serves yet: its checks, and the choice of its kernel."""

from __future__ import annotations

import math
from typing import Any

from lanewise.devices.interface import Device
from lanewise.operators.chips import chip_of
from lanewise.operators.copies import dense_strides, plan_copy
from lanewise.operators.hip import ELEMENT_BYTES, Launch
from lanewise.operators.operands import (
    Layout,
    address_of,
    device_of,
    empty,
    read,
    require_same_kind,
)
from lanewise.operators.rowwise.launches import plan_variant
from lanewise.operators.rowwise.problem import Problem, RowOperator
from lanewise.operators.rowwise.variants import variants
from lanewise.operators.tables import choose
from lanewise.operators.workspaces import with_workspace
from lanewise.results.errors import InputError


def first_call(
    operator: RowOperator, x: Any, weight: Any, eps: float, simulator: Device | None
) -> tuple[Any, int, Launch | None]:
    """The output; the GPU; and, unless there are no elements, a launch of (x, weight or 0, out)."""
    x, x_address, x_layout = read(x, "x")
    weight, weight_address, weight_layout = (
        (None, 0, None) if weight is None else read(weight, "weight")
    )
    require_same_kind(x=x_layout, weight=weight_layout)
    if weight_layout and (not x_layout.shape or weight_layout.shape != x_layout.shape[-1:]):
        raise InputError(
            f"x has the shape {tuple(x_layout.shape)}, but weight has {tuple(weight_layout.shape)}",
            fix="weight needs one dimension, as long as the last of x",
        )
    out = empty(x, x_layout.shape)
    if 0 in x_layout.shape:
        return out, x_layout.gpu, None
    if not x_layout.shape:
        x_layout = x_layout._replace(shape=(1,), strides=(1,))
    launch = _plan(device_of(x_layout.gpu, simulator), operator, [x_layout, weight_layout], eps)
    launch(x_address, weight_address, address_of(out))
    return out, x_layout.gpu, launch


def _plan(device: Device, operator: RowOperator, inputs: list[Any], eps: float) -> Launch:
    """An input whose columns are not neighbours is copied first."""
    for at, layout in enumerate(inputs):
        if layout and layout.shape[-1] > 1 and layout.strides[-1] != 1:
            inputs[at] = layout._replace(strides=dense_strides(layout.shape), is_aligned=True)
            return _after_copy(device, layout, at, _plan(device, operator, inputs, eps))
    problem, chip = Problem(operator, inputs[0], inputs[1], eps), chip_of(device)
    kind = f"{problem.x.dtype} {'ragged' if problem.loose else 'whole'}"
    sizes = problem.rows, problem.columns
    variant = choose(operator.name, chip, kind, sizes, variants(problem, chip))
    return plan_variant(device, problem, variant)


def _after_copy(device: Device, layout: Layout, at: int, then: Launch) -> Launch:
    copy = plan_copy(device, layout, dense_strides(layout.shape))

    def launch(dense: int, *addresses: int) -> None:
        copy(addresses[at], dense)
        then(*addresses[:at], dense, *addresses[at + 1 :])

    return with_workspace(layout.gpu, math.prod(layout.shape) * ELEMENT_BYTES[layout.dtype], launch)
