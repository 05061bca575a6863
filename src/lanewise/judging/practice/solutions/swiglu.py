"""One pass over both arrays, as if each were one long row."""

import torch
import triton
import triton.language as tl

BLOCK = 1024  # tune: 256..8192
NUM_WARPS = 4  # tune: 1..16


@triton.jit
def gated(gate: tl.tensor, up: tl.tensor, out: tl.tensor, n: int, BLOCK: tl.constexpr) -> None:
    i = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    gates = tl.load(gate + i, mask=i < n).to(tl.float32)
    ups = tl.load(up + i, mask=i < n).to(tl.float32)
    tl.store(out + i, gates / (1 + tl.exp(-gates)) * ups, mask=i < n)


def solve(gate: torch.Tensor, up: torch.Tensor, out: torch.Tensor, rows: int, columns: int) -> None:
    n = rows * columns
    gated[(triton.cdiv(n, BLOCK),)](gate, up, out, n, BLOCK, num_warps=NUM_WARPS)
