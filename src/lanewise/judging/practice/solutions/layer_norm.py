"""The first pass takes each stretch's mean and spread, and merges them with those so far.

So no large squares are subtracted from each other, and the row is still read only twice.
"""

import torch
import triton
import triton.language as tl

MAX_BLOCK = 4096  # tune: 512..8192
NUM_WARPS = 8  # tune: 1..16


@triton.jit
def normalise(
    x: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    out: tl.tensor,
    columns: int,
    eps: float,
    BLOCK: tl.constexpr,
) -> None:
    start = tl.program_id(0).to(tl.int64) * columns
    mean, spread = 0.0, 0.0  # spread: the sum of the squared distances from the mean
    for first in range(0, columns, BLOCK):
        c, count = first + tl.arange(0, BLOCK), tl.minimum(columns - first, BLOCK)
        values = tl.load(x + start + c, mask=c < columns, other=0.0).to(tl.float32)
        own_mean = tl.sum(values) / count
        distances = tl.where(c < columns, values - own_mean, 0.0)
        shift, share = own_mean - mean, count / (first + count)
        spread += tl.sum(distances * distances) + shift * shift * share * first
        mean += shift * share
    scale = tl.rsqrt(spread / columns + eps)

    for first in range(0, columns, BLOCK):
        c = first + tl.arange(0, BLOCK)
        normal = (tl.load(x + start + c, mask=c < columns).to(tl.float32) - mean) * scale
        weighed = normal * tl.load(weight + c, mask=c < columns)
        tl.store(out + start + c, weighed + tl.load(bias + c, mask=c < columns), mask=c < columns)


def solve(
    x: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor,
    out: torch.Tensor,
    rows: int,
    columns: int,
    eps: float,
) -> None:
    block = min(triton.next_power_of_2(columns), MAX_BLOCK)
    normalise[(rows,)](x, weight, bias, out, columns, eps, block, num_warps=NUM_WARPS)
