"""Each program adds one stretch. With several elements to a lane, Triton loads 16 bytes at once."""

import torch
import triton
import triton.language as tl

BLOCK = 1024  # tune: 256..8192
NUM_WARPS = 4  # tune: 1..16


@triton.jit
def add_stretch(a: tl.tensor, b: tl.tensor, out: tl.tensor, n: int, BLOCK: tl.constexpr) -> None:
    i = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(a + i, mask=i < n) + tl.load(b + i, mask=i < n), mask=i < n)


def solve(a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, n: int) -> None:
    add_stretch[(triton.cdiv(n, BLOCK),)](a, b, out, n, BLOCK, num_warps=NUM_WARPS)
