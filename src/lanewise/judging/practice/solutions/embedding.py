"""A program copies one stretch of one token's row."""

import torch
import triton
import triton.language as tl

BLOCK = 1024  # tune: 256..8192
NUM_WARPS = 4  # tune: 1..16


@triton.jit
def copy_row(
    table: tl.tensor, ids: tl.tensor, out: tl.tensor, width: int, BLOCK: tl.constexpr
) -> None:
    token = tl.program_id(0).to(tl.int64)
    row = tl.load(ids + token).to(tl.int64)
    i = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(table + row * width + i, mask=i < width)
    tl.store(out + token * width + i, values, mask=i < width)


def solve(
    table: torch.Tensor, ids: torch.Tensor, out: torch.Tensor, tokens: int, width: int
) -> None:
    grid = tokens, triton.cdiv(width, BLOCK)
    copy_row[grid](table, ids, out, width, BLOCK, num_warps=NUM_WARPS)
