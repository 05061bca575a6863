# Give each row a program, which walks along it.
# Now:    it reads the row three times: for the maximum, for the sum, and for the result.
# Watch:  three loads for each store.

import torch
import triton
import triton.language as tl

BLOCK = 1024


@triton.jit
def softmax(x: tl.tensor, out: tl.tensor, columns: int, BLOCK: tl.constexpr) -> None:
    start = tl.program_id(0).to(tl.int64) * columns

    maxima = tl.full((BLOCK,), -float("inf"), tl.float32)
    for first in range(0, columns, BLOCK):
        i = first + tl.arange(0, BLOCK)
        values = tl.load(x + start + i, mask=i < columns, other=-float("inf")).to(tl.float32)
        maxima = tl.maximum(maxima, values)
    row_max = tl.max(maxima)

    sums = tl.zeros((BLOCK,), tl.float32)
    for first in range(0, columns, BLOCK):
        i = first + tl.arange(0, BLOCK)
        values = tl.load(x + start + i, mask=i < columns, other=-float("inf")).to(tl.float32)
        sums += tl.exp(values - row_max)
    scale = 1 / tl.sum(sums)

    for first in range(0, columns, BLOCK):
        i = first + tl.arange(0, BLOCK)
        values = tl.load(x + start + i, mask=i < columns, other=0.0).to(tl.float32)
        tl.store(out + start + i, tl.exp(values - row_max) * scale, mask=i < columns)


def launch(x: torch.Tensor, out: torch.Tensor) -> None:
    rows, columns = x.shape
    softmax[(rows,)](x, out, columns, BLOCK)
