"""The sums take the bias and go through gelu while they are still in registers."""

import torch
import triton
import triton.language as tl

BLOCK_M = 128  # tune: 32..256
BLOCK_N = 128  # tune: 32..256
BLOCK_K = 32  # tune: 32..128
NUM_WARPS = 8  # tune: 4..16
NUM_STAGES = 3  # tune: 1, 2, 3, 4


@triton.jit
def linear_gelu(
    a: tl.tensor,
    b: tl.tensor,
    bias: tl.tensor,
    out: tl.tensor,
    m: int,
    n: int,
    k: int,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
) -> None:
    # Neighbouring programs lie along a row of tiles, and so share their rows of a.
    j = tl.program_id(0) * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    i = tl.program_id(1) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    across, down = tl.arange(0, BLOCK_K)[None, :], tl.arange(0, BLOCK_K)[:, None]
    a, b = a + i * k + across, b + down * n + j
    sums = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for left in range(k, 0, -BLOCK_K):
        a_tile = tl.load(a, mask=(i < m) & (across < left), other=0.0)
        b_tile = tl.load(b, mask=(down < left) & (j < n), other=0.0)
        sums = tl.dot(a_tile, b_tile, sums, input_precision="ieee")
        a, b = a + BLOCK_K, b + BLOCK_K * n
    sums += tl.load(bias + j, mask=j < n).to(tl.float32)
    gelu = 0.5 * sums * (1 + tl.erf(sums * 0.70710678))
    tl.store(out + i * n + j, gelu, mask=(i < m) & (j < n))


def solve(a: torch.Tensor, b: torch.Tensor, bias: torch.Tensor, out: torch.Tensor) -> None:
    (m, k), n = a.shape, b.shape[1]
    grid = triton.cdiv(n, BLOCK_N), triton.cdiv(m, BLOCK_M)
    block_k = BLOCK_K * 2 // a.itemsize  # the same bytes, in any type
    arguments = a, b, bias, out, m, n, k, BLOCK_M, BLOCK_N, block_k
    linear_gelu[grid](*arguments, num_warps=NUM_WARPS, num_stages=NUM_STAGES)
