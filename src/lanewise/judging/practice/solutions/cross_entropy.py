"""One pass over a row, with a running maximum. The probabilities are never stored."""

import torch
import triton
import triton.language as tl

BLOCK = 2048  # tune: 256..8192
NUM_WARPS = 4  # tune: 1..16


@triton.jit
def row_loss(
    logits: tl.tensor, labels: tl.tensor, loss: tl.tensor, classes: int, BLOCK: tl.constexpr
) -> None:
    row = tl.program_id(0).to(tl.int64)
    logits += row * classes
    peak, sums = -3.4e38, tl.zeros((BLOCK,), tl.float32)
    for first in range(0, classes, BLOCK):
        c = first + tl.arange(0, BLOCK)
        values = tl.load(logits + c, mask=c < classes, other=-float("inf")).to(tl.float32)
        risen = tl.maximum(peak, tl.max(values))
        peak, sums = risen, sums * tl.exp(peak - risen) + tl.exp(values - risen)
    chosen = tl.load(logits + tl.load(labels + row)).to(tl.float32)
    tl.store(loss + row, peak - chosen + tl.log(tl.sum(sums)))


def solve(
    logits: torch.Tensor, labels: torch.Tensor, loss: torch.Tensor, rows: int, classes: int
) -> None:
    row_loss[(rows,)](logits, labels, loss, classes, BLOCK, num_warps=NUM_WARPS)
