"""out[i, j] = a[i, 0] * b[0, j] + ... + a[i, k - 1] * b[k - 1, j]"""

from __future__ import annotations

import math
from collections.abc import Callable
from random import Random
from typing import TYPE_CHECKING

from lanewise.devices.interface import Device
from lanewise.operators.hip import ELEMENT_TYPES, HipFile, Launch, index_bytes, prepare
from lanewise.operators.matmul import fastest, kernels
from lanewise.operators.matmul.problem import Matrix, Problem
from lanewise.operators.operands import read
from lanewise.operators.padding import on_padded_copies, padded
from lanewise.operators.spec import FLOAT32_EPSILON, Case, Operator, Peer, draw_size
from lanewise.results.kernels import LaunchShape

if TYPE_CHECKING:
    from torch import Tensor

WIDTHS = (512, 768, 896, 1024, 1280, 1536, 2048, 2560, 3072, 3584, 4096, 5120, 8192)
INNER_WIDTHS = (2048, 3072, 4096, 4864, 5632, 8192, 11008, 13824, 14336, 18944, 28672)
VOCABULARIES = (1000, 30522, 32000, 50257, 128256, 151936)
MAX_DRAWN_PRODUCTS, MAX_DRAWN_ELEMENTS = 1 << 38, 1 << 28


def reference(a: Tensor, b: Tensor) -> Tensor:
    return a @ b


def tolerance(a: Tensor, b: Tensor) -> Tensor:
    """What one float32 total may lose on terms of mixed sign. TF32 loses far more."""
    spread = (a.square() @ b.square()).sqrt_()
    return spread.mul_(FLOAT32_EPSILON * (8 + 4 * math.sqrt(a.shape[-1])))


def draw_case(random: Random) -> Case:
    """A layer of a transformer, forward or backward, or now and then three arbitrary sizes."""
    dtype = random.choice(["bfloat16", "bfloat16", "float16", "float32"])
    while True:
        m, width = draw_size(random, 1, 16384), random.choice(WIDTHS)
        other = random.choice(random.choice([WIDTHS, INNER_WIDTHS, INNER_WIDTHS]))
        layer = random.sample([width, other], 2)
        shape, transposed = random.choice(
            [
                ((m, *layer), (1,)),
                ((m, *layer), (1,)),
                ((m, *layer), ()),
                ((m, random.choice(VOCABULARIES), width), (1,)),
                ((*layer, max(m, 256)), (0,)),
                (tuple(random.randint(100, 6000) for _ in "mnk"), ()),
            ]
        )
        largest = math.prod(shape) // min(shape)
        if math.prod(shape) <= MAX_DRAWN_PRODUCTS and largest <= MAX_DRAWN_ELEMENTS:
            return Case(shape, dtype, transposed=transposed)


def without_tf32(multiply: Callable[..., Tensor]) -> Callable[..., Tensor]:
    import torch

    torch.set_float32_matmul_precision("highest")
    return multiply


def plan_rung(rung: HipFile, device: Device, problem: Problem) -> Launch:
    """A rung has `matmul<T>(a, b, out, sizes)`, on a grid of (columns, rows) of tiles."""
    if rung.path.suffix == ".cu":
        from lanewise.operators.matmul import hopper

        with_bias = hopper.launch_rung(rung, device, problem)
        return lambda a, b, out: with_bias(a, b, 0, out)
    constants, (a, b, _, out) = rung.constants, kernels.extents(problem, reads_padding=True)
    grid = -(-problem.n // constants["BLOCK_N"]), -(-problem.m // constants["BLOCK_M"]), 1
    sizes = problem.m, problem.n, problem.k, problem.a.line_stride, problem.b.k_stride
    return prepare(
        rung.kernel(device, "matmul", problem.dtype),
        LaunchShape(grid, (constants["THREADS"], 1, 1)),
        problem.gpu,
        [a, b, out],
        [b"".join(map(index_bytes, sizes))],
    )


def launch_hip(rung: HipFile, device: Device, *arrays: Tensor) -> None:
    """Rungs may load whole packs, so rows that do not end on one are padded first."""
    _, addresses, (a, b, _) = zip(*map(read, arrays, ("a", "b", "out")), strict=True)
    (m, k), n = a.shape, b.shape[1]
    a_stride, b_stride = padded(a).strides[0], padded(b).strides[0]
    matrices = Matrix(0, a_stride, 1, is_aligned=True), Matrix(0, 1, b_stride, is_aligned=True)
    launch = plan_rung(rung, device, Problem(a.gpu, a.dtype, 1, m, n, k, *matrices))
    copies = [None if a_stride == k else a, None if b_stride == n else b]
    on_padded_copies(device, launch, copies)(*addresses)


OPERATOR = Operator(
    name="matmul",
    dimensions=("m", "n", "k"),
    dtypes=tuple(ELEMENT_TYPES),
    reference=reference,
    input_shapes=lambda shape: ((shape[0], shape[2]), (shape[2], shape[1])),
    tolerance=tolerance,
    elements_moved=lambda shape: sum(math.prod(shape) // size for size in shape),
    flops=lambda shape: 2 * math.prod(shape),
    cases=(
        Case((4096, 4096, 4096), "float32"),
        Case((1024, 1024, 1024), "bfloat16"),
        Case((4096, 4096, 4096), "bfloat16"),
        Case((8192, 8192, 8192), "bfloat16"),
        Case((16, 14336, 4096), "bfloat16"),
    ),
    simulated_cases=(Case((512, 512, 256), "float32"), Case((512, 512, 256), "bfloat16")),
    edge_shapes=((3, 5, 7), (131, 139, 75)),
    launch_hip=launch_hip,
    fastest=fastest.matmul,
    peers=(Peer("cuBLAS", without_tf32),),
    errs_like_torch=True,
    draw_case=draw_case,
)
