# Give each row a program, which walks along it.
# Now:    it reads the row twice: for the sum of the squares, and for the result.
# Watch:  the second read, which comes from DRAM once the rows in flight outgrow the cache.

import torch
import triton
import triton.language as tl

BLOCK = 1024


@triton.jit
def rms_norm(
    x: tl.tensor, weight: tl.tensor, out: tl.tensor, columns: int, eps: float, BLOCK: tl.constexpr
) -> None:
    start = tl.program_id(0).to(tl.int64) * columns

    squares = tl.zeros((BLOCK,), tl.float32)
    for first in range(0, columns, BLOCK):
        i = first + tl.arange(0, BLOCK)
        values = tl.load(x + start + i, mask=i < columns, other=0.0).to(tl.float32)
        squares += values * values
    scale = tl.rsqrt(tl.sum(squares) / columns + eps)

    for first in range(0, columns, BLOCK):
        i = first + tl.arange(0, BLOCK)
        values = tl.load(x + start + i, mask=i < columns, other=0.0).to(tl.float32)
        weights = tl.load(weight + i, mask=i < columns, other=0.0).to(tl.float32)
        tl.store(out + start + i, values * scale * weights, mask=i < columns)


def launch(x: torch.Tensor, weight: torch.Tensor, out: torch.Tensor, eps: float = 1e-6) -> None:
    rows, columns = x.shape
    rms_norm[(rows,)](x, weight, out, columns, eps, BLOCK)
