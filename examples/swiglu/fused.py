"""One Triton kernel in place of PyTorch's two."""

import torch
import triton
import triton.language as tl

BLOCK = 1024


@triton.jit
def swiglu(gate, up, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(gate + at, mask=at < n).to(tl.float32)
    tl.store(out + at, x * tl.sigmoid(x) * tl.load(up + at, mask=at < n), mask=at < n)


class ModelNew(torch.nn.Module):
    def forward(self, gate, up):
        assert gate.is_cuda
        out = torch.empty_like(gate)
        swiglu[(triton.cdiv(out.numel(), BLOCK),)](gate, up, out, out.numel(), BLOCK)
        return out
