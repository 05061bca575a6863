"""The largest number of each group of 4, with two choices of what stands in for the tail."""

import torch
import triton
import triton.language as tl


@triton.jit
def padded_with_zero(out, x, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    group = tl.load(x + offsets, mask=offsets < n, other=0.0)
    tl.store(out + tl.program_id(0), tl.max(group))


@triton.jit
def padded_with_lowest(out, x, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    group = tl.load(x + offsets, mask=offsets < n, other=-float("inf"))
    tl.store(out + tl.program_id(0), tl.max(group))


for n in (6, 10):
    x = -torch.arange(1.0, n + 1, device="cuda")  # -1, -2, ... AMD's GPUs are "cuda" too
    programs = triton.cdiv(n, 4)
    print(f"n = {n}")
    for program in range(programs):  # what each program computes, spelled out on the CPU
        offsets = program * 4 + torch.arange(4)
        print(f"  program {program}: offsets {offsets.tolist()}, mask {(offsets < n).tolist()}")
    for kernel in (padded_with_zero, padded_with_lowest):
        out = torch.empty(programs, device="cuda")
        kernel[(programs,)](out, x, n, BLOCK=4)
        print(f"  {kernel.__name__}: {out.tolist()}")
