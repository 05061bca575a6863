"""A program takes a tile of queries past the keys that they see, with a running softmax."""

import torch
import triton
import triton.language as tl

BLOCK_QUERIES = 128  # tune: 32..256
BLOCK_KEYS = 32  # tune: 16..128
NUM_WARPS = 8  # tune: 4..16
NUM_STAGES = 2  # tune: 1, 2, 3, 4


@triton.jit
def attend(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    out: tl.tensor,
    length: int,
    rate: float,
    CAUSAL: tl.constexpr,
    SIZE: tl.constexpr,
    PADDED: tl.constexpr,
    BLOCK_QUERIES: tl.constexpr,
    BLOCK_KEYS: tl.constexpr,
) -> None:
    start, d = tl.program_id(1).to(tl.int64) * length * SIZE, tl.arange(0, PADDED)[None, :]
    top = (tl.num_programs(0) - 1 - tl.program_id(0)) * BLOCK_QUERIES  # the longest go first
    rows = top + tl.arange(0, BLOCK_QUERIES)[:, None]
    in_rows = (rows < length) & (d < SIZE)
    queries = tl.load(q + start + rows * SIZE + d, mask=in_rows, other=0.0)

    peaks = tl.full((BLOCK_QUERIES, 1), -float("inf"), tl.float32)
    totals = tl.zeros((BLOCK_QUERIES, 1), tl.float32)
    sums = tl.zeros((BLOCK_QUERIES, PADDED), tl.float32)
    for first in range(
        0, tl.minimum(top + BLOCK_QUERIES, length) if CAUSAL else length, BLOCK_KEYS
    ):
        keys = first + tl.arange(0, BLOCK_KEYS)
        at, in_keys = start + keys[:, None] * SIZE + d, (keys[:, None] < length) & (d < SIZE)
        scores = tl.dot(queries, tl.load(k + at, mask=in_keys, other=0.0).T) * rate
        scores = tl.where(keys[None, :] < (rows + 1 if CAUSAL else length), scores, -float("inf"))
        risen = tl.maximum(peaks, tl.max(scores, 1, keep_dims=True))
        shrink, weights = tl.exp2(peaks - risen), tl.exp2(scores - risen)
        peaks, totals = risen, totals * shrink + tl.sum(weights, 1, keep_dims=True)
        values = tl.load(v + at, mask=in_keys, other=0.0)
        sums = tl.dot(weights.to(values.dtype), values, sums * shrink)
    tl.store(out + start + rows * SIZE + d, sums / totals, mask=in_rows)


def solve(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, out: torch.Tensor, causal: bool
) -> None:
    batch, heads, length, size = q.shape
    grid = triton.cdiv(length, BLOCK_QUERIES), batch * heads
    rate = 1.44269504 / size**0.5  # log2(e), since exp2 is the hardware's own
    constants = bool(causal), size, max(16, triton.next_power_of_2(size)), BLOCK_QUERIES, BLOCK_KEYS
    attend[grid](q, k, v, out, length, rate, *constants, num_warps=NUM_WARPS, num_stages=NUM_STAGES)
