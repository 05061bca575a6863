"""Sum each chunk, and then scan each chunk from the sum of those before it.

x is read twice, so this reaches two thirds of the limit at most.
"""

import torch
import triton
import triton.language as tl

BLOCK = 2048  # tune: 256..8192
MAX_CHUNKS = 1024  # tune: 256..4096
NUM_WARPS = 8  # tune: 1..16


@triton.jit
def sum_chunk(x: tl.tensor, totals: tl.tensor, n: int, chunk: int, BLOCK: tl.constexpr) -> None:
    sums = tl.zeros((BLOCK,), tl.float32)
    for first in range(0, chunk, BLOCK):
        i = tl.program_id(0).to(tl.int64) * chunk + first + tl.arange(0, BLOCK)
        sums += tl.load(x + i, mask=i < n, other=0.0)
    tl.store(totals + tl.program_id(0), tl.sum(sums))


@triton.jit
def scan_chunk(
    x: tl.tensor,
    totals: tl.tensor,
    out: tl.tensor,
    n: int,
    chunk: int,
    BLOCK: tl.constexpr,
    MAX_CHUNKS: tl.constexpr,
) -> None:
    earlier = tl.arange(0, MAX_CHUNKS)
    carry = tl.sum(tl.load(totals + earlier, mask=earlier < tl.program_id(0), other=0.0))
    for first in range(0, chunk, BLOCK):
        i = tl.program_id(0).to(tl.int64) * chunk + first + tl.arange(0, BLOCK)
        values = tl.load(x + i, mask=i < n, other=0.0)
        tl.store(out + i, carry + tl.cumsum(values), mask=i < n)
        carry += tl.sum(values)


def solve(x: torch.Tensor, out: torch.Tensor, n: int) -> None:
    chunk = triton.cdiv(n, MAX_CHUNKS * BLOCK) * BLOCK
    chunks = triton.cdiv(n, chunk)
    totals = x.new_empty(chunks)
    sum_chunk[(chunks,)](x, totals, n, chunk, BLOCK, num_warps=NUM_WARPS)
    scan_chunk[(chunks,)](x, totals, out, n, chunk, BLOCK, MAX_CHUNKS, num_warps=NUM_WARPS)
