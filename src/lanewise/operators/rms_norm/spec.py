"""out[row, i] = x[row, i] / sqrt(mean(x[row] ** 2) + eps) * weight[i]"""

from __future__ import annotations

import math
from random import Random
from typing import TYPE_CHECKING

from lanewise.devices.interface import Device
from lanewise.operators.hip import ELEMENT_TYPES, HipFile
from lanewise.operators.rms_norm import fastest
from lanewise.operators.rms_norm.fastest import EPS
from lanewise.operators.rowwise.rungs import launch_rung
from lanewise.operators.spec import FLOAT32_EPSILON, Case, Operator, draw_size

if TYPE_CHECKING:
    from torch import Tensor

# Head sizes, for the norms of queries and keys, and then the widths of models.
WIDTHS = (64, 128, 256, 768, 896, 1152, 1536, 2048, 2560, 2880, 3584, 4096, 5120, 7168, 8192, 16384)
MAX_ELEMENTS = 1 << 27


def reference(x: Tensor, weight: Tensor, eps: float = EPS) -> Tensor:
    import torch

    return torch.nn.functional.rms_norm(x, x.shape[-1:], weight, eps)


def tolerance(x: Tensor, weight: Tensor, eps: float = EPS) -> Tensor:
    """Relative to each element. The rounding of a float32 sum grows with the root of its length."""
    return reference(x, weight, eps).abs_().mul_((4 + math.sqrt(x.shape[-1]) / 2) * FLOAT32_EPSILON)


def draw_case(random: Random) -> Case:
    dtype = random.choice(["bfloat16", "bfloat16", "float16", "float32"])
    columns = random.choice(WIDTHS) if random.random() < 0.6 else draw_size(random, 256, 32768)
    return Case((draw_size(random, 1, min(MAX_ELEMENTS // columns, 1 << 18)), columns), dtype)


def launch_hip(
    rung: HipFile, device: Device, x: Tensor, weight: Tensor, out: Tensor, eps: float = EPS
) -> None:
    launch_rung(fastest.RMS_NORM, rung, device, x, weight, out, eps)


OPERATOR = Operator(
    name="rms_norm",
    dimensions=("rows", "columns"),
    dtypes=tuple(ELEMENT_TYPES),
    reference=reference,
    input_shapes=lambda shape: (shape, shape[1:]),
    tolerance=tolerance,
    elements_moved=lambda shape: 2 * math.prod(shape) + shape[1],
    flops=lambda shape, **_: 4 * math.prod(shape),  # square, add, scale, weigh
    cases=(
        Case((32768, 1024), "bfloat16"),
        Case((16384, 4096), "bfloat16"),
        Case((4096, 32768), "bfloat16"),
    ),
    simulated_cases=(Case((1024, 1024), "float32"), Case((8, 65536), "float32")),
    edge_shapes=((67, 61), (3, 1032), (2, 65601)),
    launch_hip=launch_hip,
    fastest=fastest.rms_norm,
    draw_case=draw_case,
)
