"""Each program counts its share by itself, and then makes one atomic addition for each bin."""

import torch
import triton
import triton.language as tl

BLOCK = 2048  # tune: 256..8192
MAX_PROGRAMS = 1024  # tune: 256..4096
NUM_WARPS = 4  # tune: 1..16
BINS = tl.constexpr(256)


@triton.jit
def count(values: tl.tensor, counts: tl.tensor, n: int, BLOCK: tl.constexpr) -> None:
    own = tl.zeros((BINS,), tl.int32)
    for block in range(tl.program_id(0), tl.cdiv(n, BLOCK), tl.num_programs(0)):
        i = tl.cast(block, tl.int64) * BLOCK + tl.arange(0, BLOCK)
        own += tl.histogram(tl.load(values + i, mask=i < n, other=0), BINS, mask=i < n)
    tl.atomic_add(counts + tl.arange(0, BINS), own, sem="relaxed")


def solve(values: torch.Tensor, counts: torch.Tensor, n: int) -> None:
    counts.zero_()
    grid = (min(triton.cdiv(n, BLOCK), MAX_PROGRAMS),)
    count[grid](values, counts, n, BLOCK, num_warps=NUM_WARPS)
