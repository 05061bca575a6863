# Keep the row in registers between the passes.
# Before: a row is read twice, a block at a time.
# Now:    one block covers it, and it is read once.
# Watch:  a third fewer loads. A row too long for one program's registers is left to the rung below.

import importlib

import torch
import triton
import triton.language as tl

MAX_BLOCK = 32768
ELEMENTS_PER_WAVE = 512
MAX_WAVES = 16  # of 64 lanes, that is the largest block


@triton.jit
def rms_norm(
    x: tl.tensor, weight: tl.tensor, out: tl.tensor, columns: int, eps: float, BLOCK: tl.constexpr
) -> None:
    start = tl.program_id(0).to(tl.int64) * columns
    i = tl.arange(0, BLOCK)
    values = tl.load(x + start + i, mask=i < columns, other=0.0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(values * values) / columns + eps)
    weights = tl.load(weight + i, mask=i < columns, other=0.0).to(tl.float32)
    tl.store(out + start + i, values * scale * weights, mask=i < columns)


def launch(x: torch.Tensor, weight: torch.Tensor, out: torch.Tensor, eps: float = 1e-6) -> None:
    rows, columns = x.shape
    block = triton.next_power_of_2(columns)
    if block > MAX_BLOCK:
        importlib.import_module(".01_two_passes", __package__).launch(x, weight, out, eps)
        return
    waves = min(triton.cdiv(block, ELEMENTS_PER_WAVE), MAX_WAVES)
    rms_norm[(rows,)](x, weight, out, columns, eps, block, num_warps=waves)
