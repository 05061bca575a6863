# Keep the row in registers between the passes.
# Before: a row is read twice, a block at a time.
# Now:    one block covers it, and it is read once.
# Watch:  loads halve. A row too long for one program's registers is left to the rung below.

import importlib

import torch
import triton
import triton.language as tl

MAX_BLOCK = 32768
ELEMENTS_PER_WAVE = 1024
MAX_WAVES = 16  # of 64 lanes, that is the largest block


@triton.jit
def softmax(x: tl.tensor, out: tl.tensor, columns: int, BLOCK: tl.constexpr) -> None:
    start = tl.program_id(0).to(tl.int64) * columns
    i = tl.arange(0, BLOCK)
    values = tl.load(x + start + i, mask=i < columns, other=-float("inf")).to(tl.float32)
    terms = tl.exp(values - tl.max(values))
    tl.store(out + start + i, terms * (1 / tl.sum(terms)), mask=i < columns)


def launch(x: torch.Tensor, out: torch.Tensor) -> None:
    rows, columns = x.shape
    block = triton.next_power_of_2(columns)
    if block > MAX_BLOCK:
        importlib.import_module(".02_online", __package__).launch(x, out)
        return
    waves = min(triton.cdiv(block, ELEMENTS_PER_WAVE), MAX_WAVES)
    softmax[(rows,)](x, out, columns, block, num_warps=waves)
