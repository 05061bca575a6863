# Find the maximum and the sum in one pass.
# Before: the sum must wait for the maximum, so a row is read three times.
# Now:    the program sums against its maximum so far, and shrinks its sum whenever that rises.
# Watch:  a third fewer loads, which tells on the rows that are too long to stay in the cache.

import torch
import triton
import triton.language as tl

BLOCK = 1024
LOWEST = tl.constexpr(-3.4028234e38)  # minus infinity would make a NaN of a stretch that is masked


@triton.jit
def softmax(x: tl.tensor, out: tl.tensor, columns: int, BLOCK: tl.constexpr) -> None:
    start = tl.program_id(0).to(tl.int64) * columns

    row_max = tl.full((), LOWEST, tl.float32)
    sums = tl.zeros((BLOCK,), tl.float32)
    for first in range(0, columns, BLOCK):
        i = first + tl.arange(0, BLOCK)
        values = tl.load(x + start + i, mask=i < columns, other=-float("inf")).to(tl.float32)
        risen = tl.maximum(row_max, tl.max(values))
        sums = sums * tl.exp(row_max - risen) + tl.exp(values - risen)
        row_max = risen
    scale = 1 / tl.sum(sums)

    for first in range(0, columns, BLOCK):
        i = first + tl.arange(0, BLOCK)
        values = tl.load(x + start + i, mask=i < columns, other=0.0).to(tl.float32)
        tl.store(out + start + i, tl.exp(values - row_max) * scale, mask=i < columns)


def launch(x: torch.Tensor, out: torch.Tensor) -> None:
    rows, columns = x.shape
    softmax[(rows,)](x, out, columns, BLOCK)
