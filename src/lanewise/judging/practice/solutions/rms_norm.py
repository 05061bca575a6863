"""A program reads its row twice, and the second time finds it in the cache."""

import torch
import triton
import triton.language as tl

MAX_BLOCK = 4096  # tune: 512..8192
NUM_WARPS = 8  # tune: 1..16


@triton.jit
def normalise(
    x: tl.tensor, weight: tl.tensor, out: tl.tensor, columns: int, eps: float, BLOCK: tl.constexpr
) -> None:
    start = tl.program_id(0).to(tl.int64) * columns
    squares = tl.zeros((BLOCK,), tl.float32)
    for first in range(0, columns, BLOCK):
        c = first + tl.arange(0, BLOCK)
        values = tl.load(x + start + c, mask=c < columns, other=0.0).to(tl.float32)
        squares += values * values
    scale = tl.rsqrt(tl.sum(squares) / columns + eps)

    for first in range(0, columns, BLOCK):
        c = first + tl.arange(0, BLOCK)
        scaled = tl.load(x + start + c, mask=c < columns).to(tl.float32) * scale
        tl.store(out + start + c, scaled * tl.load(weight + c, mask=c < columns), mask=c < columns)


def solve(
    x: torch.Tensor, weight: torch.Tensor, out: torch.Tensor, rows: int, columns: int, eps: float
) -> None:
    block = min(triton.next_power_of_2(columns), MAX_BLOCK)
    normalise[(rows,)](x, weight, out, columns, eps, block, num_warps=NUM_WARPS)
