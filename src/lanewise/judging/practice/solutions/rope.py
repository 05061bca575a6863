"""A program turns several heads of one token, which share one load of its cos and sin."""

import torch
import triton
import triton.language as tl

BLOCK_HEADS = 8  # tune: 1..32
NUM_WARPS = 4  # tune: 1..16


@triton.jit
def turn(
    x: tl.tensor,
    cos: tl.tensor,
    sin: tl.tensor,
    out: tl.tensor,
    heads: int,
    pairs: int,
    BLOCK_HEADS: tl.constexpr,
    PAIRS: tl.constexpr,
) -> None:
    token = tl.program_id(0).to(tl.int64)
    head = tl.program_id(1) * BLOCK_HEADS + tl.arange(0, BLOCK_HEADS)[:, None]
    i = tl.arange(0, PAIRS)[None, :]
    cosines = tl.load(cos + token * pairs + i, mask=i < pairs).to(tl.float32)
    sines = tl.load(sin + token * pairs + i, mask=i < pairs).to(tl.float32)

    at, inside = (token * heads + head) * 2 * pairs + i, (head < heads) & (i < pairs)
    a = tl.load(x + at, mask=inside).to(tl.float32)
    b = tl.load(x + at + pairs, mask=inside).to(tl.float32)
    tl.store(out + at, a * cosines - b * sines, mask=inside)
    tl.store(out + at + pairs, b * cosines + a * sines, mask=inside)


def solve(
    x: torch.Tensor,
    cos: torch.Tensor,
    sin: torch.Tensor,
    out: torch.Tensor,
    tokens: int,
    heads: int,
    pairs: int,
) -> None:
    grid, padded = (tokens, triton.cdiv(heads, BLOCK_HEADS)), triton.next_power_of_2(pairs)
    turn[grid](x, cos, sin, out, heads, pairs, BLOCK_HEADS, padded, num_warps=NUM_WARPS)
