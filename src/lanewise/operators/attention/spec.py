"""out = softmax(q @ k.T / sqrt(head size)) @ v, for each batch and head"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from random import Random
from typing import TYPE_CHECKING, Any

from lanewise.devices.interface import Device
from lanewise.operators.attention import fastest, kernels
from lanewise.operators.attention.problem import Problem
from lanewise.operators.chips import chip_of
from lanewise.operators.hip import HipFile, Launch, prepare
from lanewise.operators.operands import read
from lanewise.operators.spec import FLOAT32_EPSILON, Case, Operator, Peer, Shape, draw_size
from lanewise.results.kernels import LaunchShape

if TYPE_CHECKING:
    from torch import Tensor

CAUSAL = (("causal", True),)
MAX_SCORES_AT_ONCE = 1 << 27
MAX_DRAWN_FLOPS, MAX_DRAWN_KEY_ELEMENTS = 1 << 40, 1 << 27
# Heads of queries, heads of keys, and head size, from language, image and diffusion models.
MODELS = (
    *[(12, 12, 64), (16, 16, 64), (20, 20, 64), (32, 8, 64), (64, 8, 64), (12, 12, 32)],
    *[(32, 32, 128), (32, 8, 128), (28, 4, 128), (64, 8, 128), (24, 24, 128), (16, 2, 128)],
    *[(16, 16, 72), (16, 16, 80), (32, 32, 96), (8, 8, 40), (8, 8, 160), (16, 8, 256), (8, 1, 256)],
)


def reference(q: Tensor, k: Tensor, v: Tensor, causal: bool = False) -> Tensor:
    """PyTorch writes out all the scores in float64, so there it takes a few queries at a time."""
    import torch

    (batch, heads, q_length, _), kv_length = q.shape, k.shape[2]
    attend = functools.partial(
        torch.nn.functional.scaled_dot_product_attention, enable_gqa=heads != k.shape[1]
    )
    step = max(1, MAX_SCORES_AT_ONCE // (batch * heads * kv_length))
    if q.dtype == torch.float64 and step < q_length:
        parts = []
        for first in range(0, q_length, step):
            end = min(first + step, q_length)
            seen = max(0, end + kv_length - q_length) if causal else kv_length
            queries, keys, values = q[:, :, first:end], k[:, :, :seen], v[:, :, :seen]
            parts.append(reference(queries, keys, values, causal) if seen else queries * 0)
        return torch.cat(parts, 2)
    if not causal or q_length in (1, kv_length):
        return attend(q, k, v, is_causal=causal and q_length > 1)
    if q.is_cuda and q.dtype != torch.float64 and q_length < kv_length:
        from torch.nn.attention.bias import causal_lower_right

        return attend(q, k, v, causal_lower_right(q_length, kv_length))
    mask = q.new_ones(q_length, kv_length, dtype=torch.bool).tril(kv_length - q_length)
    return attend(q, k, v, mask)


def tolerance(q: Tensor, k: Tensor, v: Tensor, causal: bool = False) -> Tensor:
    """Only float32's share. Rounding the weights to 16 bits is held to PyTorch's own error."""
    return 16 * FLOAT32_EPSILON * v.abs().max()


def input_shapes(shape: Shape) -> tuple[Shape, ...]:
    """The keys have the heads and the length of the queries, unless two more sizes give theirs."""
    batch, heads, length, head_size, *theirs = shape
    keys = batch, *(theirs or (heads, length)), head_size
    return (batch, heads, length, head_size), keys, keys


def flops(shape: Shape, causal: bool = False) -> int:
    """Those of the two products, on the pairs of a query and a key that the mask leaves."""
    (batch, heads, q_length, head_size), (_, _, kv_length, _), _ = input_shapes(shape)
    side = min(q_length, kv_length)
    pairs = side * kv_length - side * (side - 1) // 2 if causal else q_length * kv_length
    return 4 * batch * heads * pairs * head_size


def draw_case(random: Random) -> Case:
    """Self-attention, a step of decoding, or attention to another sequence."""
    dtype, (heads, kv_heads, head_size) = random.choice(fastest.DTYPES), random.choice(MODELS)
    use = random.choice(["self", "self", "self", "decoding", "cross"])
    while True:
        batch, kv_length = draw_size(random, 1, 64), draw_size(random, 128, 32768)
        q_length = {"self": kv_length, "decoding": 1}.get(use) or draw_size(random, 64, 4096)
        shape = batch, heads, q_length, head_size, kv_heads, kv_length
        key_elements = math.prod(input_shapes(shape)[1])
        if flops(shape) <= MAX_DRAWN_FLOPS and key_elements <= MAX_DRAWN_KEY_ELEMENTS:
            return Case(shape, dtype, CAUSAL if use == "self" and random.random() < 0.6 else ())


def on_back_end(name: str) -> Callable[[Callable[..., Tensor]], Callable[..., Tensor]]:
    def build(attend: Callable[..., Tensor]) -> Callable[..., Tensor]:
        from torch.nn.attention import SDPBackend, sdpa_kernel

        def attend_there(*inputs: Tensor, **options: Any) -> Tensor:
            with sdpa_kernel(getattr(SDPBackend, name)):
                return attend(*inputs, **options)

        return attend_there

    return build


def plan_rung(rung: HipFile, device: Device, problem: Problem) -> Launch:
    """A rung has `attention<T, HEAD>(q, k, v, out, problem)`, on a grid of (rows, heads, batch)."""
    if rung.path.suffix == ".cu":
        from lanewise.operators.attention import hopper

        return hopper.launch_rung(rung, device, problem)
    constants, head = rung.constants, kernels.compiled_head(problem)
    grid = -(-problem.q_length // constants["QUERIES"]), problem.heads, problem.batch
    if waves := constants.get("WAVES"):
        tile = kernels.Flash(waves, tiles=1, keys=32 if head <= 128 else 16)
        chip = chip_of(device)
        threads, lds_bytes = waves * chip.wave_size, tile.lds_bytes(problem, chip)
    else:
        threads, lds_bytes = constants["THREADS"], 0
    return prepare(
        rung.kernel(device, "attention", problem.dtype, head),
        LaunchShape(grid, (threads, 1, 1), lds_bytes),
        problem.gpu,
        kernels.extents(problem),
        [kernels.pack_problem(problem, problem.kv_length)],
    )


def launch_hip(rung: HipFile, device: Device, *arrays: Tensor, causal: bool = False) -> None:
    _, addresses, layouts = zip(*map(read, arrays, ("q", "k", "v", "out")), strict=True)
    plan = functools.partial(plan_rung, rung)
    fastest.plan_in_packs(device, layouts[:3], causal, None, plan)(*addresses)


OPERATOR = Operator(
    name="attention",
    dimensions=("batch", "heads", "length", "head_size"),
    dtypes=fastest.DTYPES,
    reference=reference,
    input_shapes=input_shapes,
    tolerance=tolerance,
    elements_moved=lambda shape: 2 * sum(map(math.prod, input_shapes(shape)[:2])),
    flops=flops,
    cases=(
        Case((4, 16, 4096, 128), "bfloat16"),
        Case((4, 16, 4096, 128), "bfloat16", CAUSAL),
        Case((16, 32, 1024, 64), "bfloat16", CAUSAL),
        Case((1, 16, 16384, 128), "bfloat16", CAUSAL),
    ),
    simulated_cases=(Case((1, 16, 256, 32), "bfloat16", CAUSAL),),
    edge_shapes=((2, 2, 3, 24, 1, 70), (1, 2, 137, 24, 1, 101)),
    launch_hip=launch_hip,
    fastest=fastest.attention,
    peers=(
        Peer("cuDNN", on_back_end("CUDNN_ATTENTION")),
        Peer("FlashAttention-2", on_back_end("FLASH_ATTENTION")),
    ),
    errs_like_torch=True,
    draw_case=draw_case,
)
