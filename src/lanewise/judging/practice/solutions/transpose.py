"""Load a tile along its rows and store it along its columns. Triton turns it through LDS."""

import torch
import triton
import triton.language as tl

BLOCK_ROWS = 64  # tune: 16..128
BLOCK_COLUMNS = 64  # tune: 16..128
NUM_WARPS = 8  # tune: 1..16


@triton.jit
def turn_tile(
    x: tl.tensor,
    out: tl.tensor,
    rows: int,
    columns: int,
    BLOCK_ROWS: tl.constexpr,
    BLOCK_COLUMNS: tl.constexpr,
) -> None:
    r = tl.program_id(0).to(tl.int64) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    c = tl.program_id(1).to(tl.int64) * BLOCK_COLUMNS + tl.arange(0, BLOCK_COLUMNS)[None, :]
    inside = (r < rows) & (c < columns)
    tl.store(out + c * rows + r, tl.load(x + r * columns + c, mask=inside), mask=inside)


def solve(x: torch.Tensor, out: torch.Tensor, rows: int, columns: int) -> None:
    grid = triton.cdiv(rows, BLOCK_ROWS), triton.cdiv(columns, BLOCK_COLUMNS)
    turn_tile[grid](x, out, rows, columns, BLOCK_ROWS, BLOCK_COLUMNS, num_warps=NUM_WARPS)
