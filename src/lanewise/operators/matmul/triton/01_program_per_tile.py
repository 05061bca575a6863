# Give each program one small tile of the output.
# Now:    it walks along k, and tl.dot multiplies, on the matrix cores if the type has 16 bits.
# Watch:  an element that is loaded serves only 32 products, so the caches are the limit.

import torch
import triton
import triton.language as tl

BLOCK_M, BLOCK_N, BLOCK_K = 32, 32, 16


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
    grid = (triton.cdiv(m, BLOCK_M) * triton.cdiv(n, BLOCK_N),)
    matmul[grid](a, b, out, m, n, k, BLOCK_M, BLOCK_N, BLOCK_K, num_warps=2, num_stages=1)
