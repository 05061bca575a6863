"""out[row, i] = exp(x[row, i]) / (exp(x[row, 0]) + ... + exp(x[row, columns - 1]))"""

from __future__ import annotations

import math
from random import Random
from typing import TYPE_CHECKING

from lanewise.devices.interface import Device
from lanewise.operators.hip import ELEMENT_TYPES, HipFile
from lanewise.operators.rowwise.rungs import launch_rung
from lanewise.operators.softmax import fastest
from lanewise.operators.spec import FLOAT32_EPSILON, Case, Operator, draw_size

if TYPE_CHECKING:
    from torch import Tensor

VOCABULARIES = (30522, 32000, 32128, 50257, 50304, 65024, 100352, 128256, 151936, 201088, 262144)
CLASSES = (8, 10, 60, 64, 128, 256, 1000, 21841)  # experts, or a classifier's labels
MAX_ELEMENTS = 1 << 27


def reference(x: Tensor) -> Tensor:
    return x.softmax(-1)


def tolerance(x: Tensor) -> Tensor:
    """Relative to each element, since any fixed error would pass zeros for a long row.

    An exponent's rounding grows with its size, and a float32 sum's with the root of its length.
    """
    roundings = (
        (x.amax(-1, keepdim=True) - x).nan_to_num_(0, 0).mul_(2).add_(8 + math.sqrt(x.shape[-1]))
    )
    return roundings.mul_(reference(x)).mul_(FLOAT32_EPSILON)


def draw_case(random: Random) -> Case:
    """Attention scores for half of the draws, and else logits."""
    dtype = random.choice(["bfloat16", "bfloat16", "float16", "float32"])
    if random.random() < 0.5:
        columns, fewest = draw_size(random, 64, 32768), 32
    else:
        columns, fewest = random.choice(random.choice([VOCABULARIES, VOCABULARIES, CLASSES])), 1
    return Case((draw_size(random, fewest, min(MAX_ELEMENTS // columns, 1 << 18)), columns), dtype)


def launch_hip(rung: HipFile, device: Device, x: Tensor, out: Tensor) -> None:
    launch_rung(fastest.SOFTMAX, rung, device, x, None, out)


OPERATOR = Operator(
    name="softmax",
    dimensions=("rows", "columns"),
    dtypes=tuple(ELEMENT_TYPES),
    reference=reference,
    input_shapes=lambda shape: (shape,),
    tolerance=tolerance,
    elements_moved=lambda shape: 2 * math.prod(shape),
    flops=lambda shape: 5 * math.prod(shape),  # compare, subtract, exponentiate, add, scale
    cases=(
        Case((32768, 1024), "bfloat16"),
        Case((16384, 4096), "bfloat16"),
        Case((4096, 32768), "float32"),
        Case((2048, 131072), "bfloat16"),
        Case((8, 50257), "float32"),
    ),
    simulated_cases=(Case((1024, 1024), "float32"), Case((8, 50257), "float32")),
    edge_shapes=((67, 61), (3, 1032), (2, 65601)),
    launch_hip=launch_hip,
    fastest=fastest.softmax,
    draw_case=draw_case,
)
