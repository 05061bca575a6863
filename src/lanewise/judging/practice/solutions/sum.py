"""One kernel, launched twice: many programs leave a total each, and then one adds those."""

import torch
import triton
import triton.language as tl

BLOCK = 2048  # tune: 256..8192
MAX_PROGRAMS = 1024  # tune: 256..4096
NUM_WARPS = 8  # tune: 1..16


@triton.jit
def sum_share(x: tl.tensor, totals: tl.tensor, n: int, BLOCK: tl.constexpr) -> None:
    sums = tl.zeros((BLOCK,), tl.float32)
    for block in range(tl.program_id(0), tl.cdiv(n, BLOCK), tl.num_programs(0)):
        i = tl.cast(block, tl.int64) * BLOCK + tl.arange(0, BLOCK)
        sums += tl.load(x + i, mask=i < n, other=0.0).to(tl.float32)
    tl.store(totals + tl.program_id(0), tl.sum(sums))


def solve(x: torch.Tensor, out: torch.Tensor, n: int) -> None:
    programs = min(triton.cdiv(n, BLOCK), MAX_PROGRAMS)
    totals = x.new_empty(programs, dtype=torch.float32)
    sum_share[(programs,)](x, totals, n, BLOCK, num_warps=NUM_WARPS)
    sum_share[(1,)](totals, out, programs, BLOCK, num_warps=NUM_WARPS)
