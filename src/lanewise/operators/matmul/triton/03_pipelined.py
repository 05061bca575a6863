# Fetch the next tiles while this one is multiplied.
# Before: a program loads a tile, waits for it, and multiplies.
# Now:    with more stages, the compiler moves each load some rounds ahead of its use.
# Watch:  LDS grows with the stages, and the waits for global memory go.

import torch
import triton
import triton.language as tl

BLOCK_M, BLOCK_N = 128, 128
STAGES = 3


@triton.jit
def matmul(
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
    across = tl.cdiv(n, BLOCK_N)
    tile_row, tile_column = tl.program_id(0) // across, tl.program_id(0) % across
    rows = tile_row.to(tl.int64) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    columns = tile_column.to(tl.int64) * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    steps = tl.arange(0, BLOCK_K)
    a_tile = a + rows * k + steps[None, :]
    b_tile = b + steps[:, None].to(tl.int64) * n + columns

    sums = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for first in range(0, k, BLOCK_K):
        in_k = steps < k - first
        a_values = tl.load(a_tile, mask=(rows < m) & in_k[None, :], other=0.0)
        b_values = tl.load(b_tile, mask=in_k[:, None] & (columns < n), other=0.0)
        sums = tl.dot(a_values, b_values, sums, input_precision="ieee")  # the default is TF32
        a_tile += BLOCK_K
        b_tile += BLOCK_K * tl.cast(n, tl.int64)
    tl.store(out + rows * n + columns, sums, mask=(rows < m) & (columns < n))


def launch(a: torch.Tensor, b: torch.Tensor, out: torch.Tensor) -> None:
    (m, k), n = a.shape, b.shape[1]
    block_k, waves = (16, 16) if a.dtype == torch.float32 else (32, 8)  # so that no chip spills
    grid = (triton.cdiv(m, BLOCK_M) * triton.cdiv(n, BLOCK_N),)
    matmul[grid](a, b, out, m, n, k, BLOCK_M, BLOCK_N, block_k, num_warps=waves, num_stages=STAGES)
