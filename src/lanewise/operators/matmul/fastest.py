"""`lw.ops.matmul`: checks a call, copies what no kernel can read in place, and picks a kernel."""

from __future__ import annotations

import math
from typing import Any

from lanewise.devices.interface import Device
from lanewise.operators.chips import chip_of
from lanewise.operators.hip import Launch
from lanewise.operators.matmul import kernels, variants
from lanewise.operators.matmul.problem import ACTIVATIONS, Problem
from lanewise.operators.matmul.views import Rows, View, fold, product_shape
from lanewise.operators.operands import (
    Layout,
    address_of,
    device_of,
    empty,
    read,
    require_same_kind,
)
from lanewise.operators.padding import on_padded_copies
from lanewise.operators.plans import Plans
from lanewise.operators.tables import choose
from lanewise.results.errors import InputError

_plans = Plans()


def matmul(
    a: Any, b: Any, bias: Any = None, activation: str | None = None, simulator: Device | None = None
) -> Any:
    if (out := _plans.repeat((a, b, bias), activation)) is not None:
        return out

    given = a, b, bias
    a, a_address, a_layout = read(a, "a")
    b, b_address, b_layout = read(b, "b")
    bias, bias_address, bias_layout = (None, 0, None) if bias is None else read(bias, "bias")
    require_same_kind(a=a_layout, b=b_layout, bias=bias_layout)
    shape = product_shape(a_layout.shape, b_layout.shape)
    n = b_layout.shape[-1] if len(b_layout.shape) > 1 else 1
    if bias_layout and tuple(bias_layout.shape) != (n,):
        raise InputError(
            f"bias has the shape {tuple(bias_layout.shape)}, but b's {n} columns need {(n,)}"
        )
    if not isinstance(activation, str | None) or activation not in ACTIVATIONS:
        choices = ", ".join(map(repr, ACTIVATIONS))
        raise InputError(f"activation is {activation!r}, not one of {choices}")

    out = empty(a, shape)
    if 0 not in shape:
        device, number = device_of(a_layout.gpu, simulator), ACTIVATIONS.index(activation)
        if a_layout.shape[-1]:
            launch = _plan(device, *fold(a_layout, b_layout), bias_layout is not None, number)
        else:
            launch = kernels.plan_empty_sums(device, a_layout, math.prod(shape), n, number)
        is_dense = not bias_layout or n == 1 or bias_layout.strides == (1,)
        launch = on_padded_copies(device, launch, [None, None, None if is_dense else bias_layout])
        launch(a_address, b_address, bias_address, address_of(out))
        _plans.remember(given, out, a_layout.gpu, launch, key=activation)
    return out


def _plan(device: Device, a: View, b: View, has_bias: bool, activation: int) -> Launch:
    chip, gpu, dtype = chip_of(device), a.layout.gpu, a.layout.dtype
    sizes = a.batch, a.lines, b.lines, a.layout.shape[-1]
    is_skinny = min(a.lines, b.lines) <= variants.MAX_SKINNY_LINES

    def pose(rows: Rows) -> tuple[Problem, list[Layout | None]]:
        (a_copy, a_matrix), (b_copy, b_matrix) = a.readable(rows), b.readable(rows)
        problem = Problem(gpu, dtype, *sizes, a_matrix, b_matrix, has_bias, activation)
        return problem, [a_copy, b_copy]

    if "hopper" in chip.features and dtype != "float32":
        from lanewise.operators.matmul import hopper

        problem, copies = pose("aligned")
        # A skinny product reads its wide operand only once, so a copy would treble its time.
        if not (is_skinny and any(copies)) and (launch := hopper.plan(device, problem)):
            return on_padded_copies(device, launch, copies)

    needs_packs = variants.takes_fragments(chip, dtype) and not is_skinny
    problem, copies = pose("whole packs" if needs_packs else "any")
    variant = choose(
        "matmul", chip, f"{dtype} {problem.layouts}", sizes, variants.offered(problem, chip)
    )
    return on_padded_copies(device, kernels.plan_variant(device, problem, variant), copies)
