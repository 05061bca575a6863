"""A program makes one tile of the output, and Triton stages and pipelines its loads."""

import torch
import triton
import triton.language as tl

BLOCK_M = 128  # tune: 32..256
BLOCK_N = 128  # tune: 32..256
BLOCK_K = 32  # tune: 32..128
NUM_WARPS = 8  # tune: 4..16
NUM_STAGES = 3  # tune: 1, 2, 3, 4


@triton.jit
def multiply(
    a: tl.tensor,
    b: tl.tensor,
    out: tl.tensor,
    m: int,
    n: int,
    k: int,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
) -> None:
    i = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    j = tl.program_id(1) * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    sums = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for first in range(0, k, BLOCK_K):
        steps = first + tl.arange(0, BLOCK_K)
        a_tile = tl.load(a + i * k + steps[None, :], mask=(i < m) & (steps[None, :] < k), other=0.0)
        b_tile = tl.load(b + steps[:, None] * n + j, mask=(steps[:, None] < k) & (j < n), other=0.0)
        sums = tl.dot(a_tile, b_tile, sums, input_precision="ieee")  # the default may be TF32
    tl.store(out + i * n + j, sums, mask=(i < m) & (j < n))


def solve(a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, m: int, n: int, k: int) -> None:
    grid = triton.cdiv(m, BLOCK_M), triton.cdiv(n, BLOCK_N)
    block_k = BLOCK_K * 2 // a.itemsize  # the same bytes, in any type
    blocks = BLOCK_M, BLOCK_N, block_k
    multiply[grid](a, b, out, m, n, k, *blocks, num_warps=NUM_WARPS, num_stages=NUM_STAGES)
