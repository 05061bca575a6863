"""A program takes a few rows, which share each load of x, and sums across its lanes only once."""

import torch
import triton
import triton.language as tl

BLOCK_ROWS = 4  # tune: 1..16
BLOCK_COLUMNS = 512  # tune: 128..2048
NUM_WARPS = 4  # tune: 1..16


@triton.jit
def dot_rows(
    a: tl.tensor,
    x: tl.tensor,
    out: tl.tensor,
    rows: int,
    columns: int,
    BLOCK_ROWS: tl.constexpr,
    BLOCK_COLUMNS: tl.constexpr,
) -> None:
    r = tl.program_id(0).to(tl.int64) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)
    sums = tl.zeros((BLOCK_ROWS, BLOCK_COLUMNS), tl.float32)
    for first in range(0, columns, BLOCK_COLUMNS):
        c = first + tl.arange(0, BLOCK_COLUMNS)[None, :]
        inside = (r[:, None] < rows) & (c < columns)
        tile = tl.load(a + r[:, None] * columns + c, mask=inside, other=0.0).to(tl.float32)
        sums += tile * tl.load(x + c, mask=c < columns, other=0.0).to(tl.float32)
    tl.store(out + r, tl.sum(sums, 1), mask=r < rows)


def solve(a: torch.Tensor, x: torch.Tensor, out: torch.Tensor, rows: int, columns: int) -> None:
    grid = (triton.cdiv(rows, BLOCK_ROWS),)
    dot_rows[grid](a, x, out, rows, columns, BLOCK_ROWS, BLOCK_COLUMNS, num_warps=NUM_WARPS)
