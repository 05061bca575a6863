"""out = x[0] + x[1] + ... + x[n - 1]"""

from __future__ import annotations

from typing import TYPE_CHECKING

from lanewise.devices.interface import Device
from lanewise.operators.hip import ELEMENT_TYPES, HipFile
from lanewise.operators.operands import read
from lanewise.operators.scratch import SCRATCH_FLOATS
from lanewise.operators.spec import FLOAT32_EPSILON, Case, Operator
from lanewise.operators.sum import fastest

if TYPE_CHECKING:
    from torch import Tensor


def reference(x: Tensor) -> Tensor:
    return x.sum()


def tolerance(x: Tensor) -> Tensor:
    """Rounding errors scale with the terms, not with their sum, which may cancel to nothing.

    On terms of mixed sign, even one float32 total that takes them one by one stays well inside
    this. A total kept in 16 bits does not.
    """
    return 4 * FLOAT32_EPSILON * x.abs().sum()


def launch_hip(rung: HipFile, device: Device, x: Tensor, scratch: Tensor, out: Tensor) -> None:
    launch, finish = fastest.plan_rung(rung, device, read(x, "x")[2])
    launch(x.data_ptr(), scratch.data_ptr(), out.data_ptr())
    if finish:
        finish(scratch.data_ptr(), out.data_ptr())


OPERATOR = Operator(
    name="sum",
    dimensions=("n",),
    dtypes=tuple(ELEMENT_TYPES),
    reference=reference,
    input_shapes=lambda shape: (shape,),
    tolerance=tolerance,
    elements_moved=lambda shape: shape[0] + 1,
    flops=lambda shape: shape[0] - 1,
    cases=tuple(Case((n,), "float32") for n in (1 << 20, 1 << 24, 1 << 28)),
    simulated_cases=(Case((1 << 20,), "float32"),),
    edge_shapes=((1,), (61,), (16411,)),
    launch_hip=launch_hip,
    fastest=fastest.sum,
    scratch_floats=(SCRATCH_FLOATS,),
)
