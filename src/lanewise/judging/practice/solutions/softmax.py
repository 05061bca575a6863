"""One pass finds a row's maximum and its sum together, and a second one stores it."""

import torch
import triton
import triton.language as tl

MAX_BLOCK = 4096  # tune: 512..8192
NUM_WARPS = 4  # tune: 1..16


@triton.jit
def softmax_row(x: tl.tensor, out: tl.tensor, columns: int, BLOCK: tl.constexpr) -> None:
    x += tl.program_id(0).to(tl.int64) * columns
    out += tl.program_id(0).to(tl.int64) * columns
    peak, total = -3.4e38, 0.0  # with minus infinity, a masked stretch would make a NaN
    for first in range(0, columns, BLOCK):
        c = first + tl.arange(0, BLOCK)
        values = tl.load(x + c, mask=c < columns, other=-float("inf")).to(tl.float32)
        risen = tl.maximum(peak, tl.max(values))
        peak, total = risen, total * tl.exp(peak - risen) + tl.sum(tl.exp(values - risen))

    for first in range(0, columns, BLOCK):
        c = first + tl.arange(0, BLOCK)
        terms = tl.exp(tl.load(x + c, mask=c < columns).to(tl.float32) - peak)
        tl.store(out + c, terms * (1 / total), mask=c < columns)


def solve(x: torch.Tensor, out: torch.Tensor, rows: int, columns: int) -> None:
    block = min(triton.next_power_of_2(columns), MAX_BLOCK)
    softmax_row[(rows,)](x, out, columns, block, num_warps=NUM_WARPS)
