"""The recurrence as one would first write it: a lane takes a channel, and walks along time."""

import torch
import triton
import triton.language as tl

BLOCK = 128


@triton.jit
def causal_conv(x, weight, bias, out, rows, channels, length, BLOCK: tl.constexpr):
    row = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = row < rows
    channel = row % channels
    w0 = tl.load(weight + channel * 4).to(tl.float32)
    w1 = tl.load(weight + channel * 4 + 1).to(tl.float32)
    w2 = tl.load(weight + channel * 4 + 2).to(tl.float32)
    w3 = tl.load(weight + channel * 4 + 3).to(tl.float32)
    b = tl.load(bias + channel).to(tl.float32)
    x0 = tl.zeros([BLOCK], tl.float32)
    x1 = tl.zeros([BLOCK], tl.float32)
    x2 = tl.zeros([BLOCK], tl.float32)
    for step in range(length):
        x3 = tl.load(x + row * length + step, mask=inside, other=0).to(tl.float32)
        y = b + w0 * x0 + w1 * x1 + w2 * x2 + w3 * x3
        tl.store(out + row * length + step, y * tl.sigmoid(y), mask=inside)
        x0, x1, x2 = x1, x2, x3


class ModelNew(torch.nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.conv = torch.nn.Conv1d(
            channels, channels, kernel_size=4, padding=3, groups=channels, dtype=torch.bfloat16
        )

    def forward(self, x):
        x = x.contiguous()
        batch, channels, length = x.shape
        rows, out = batch * channels, torch.empty_like(x)
        grid = (triton.cdiv(rows, BLOCK),)
        causal_conv[grid](x, self.conv.weight, self.conv.bias, out, rows, channels, length, BLOCK)
        return out
