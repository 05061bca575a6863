"""A stronger baseline: the same operator as four shifted sums, which torch.compile can fuse."""

import torch
import torch.nn.functional as F


@torch.compile(dynamic=False)
def conv(x, weight, bias):
    length, padded = x.shape[-1], F.pad(x, (3, 0)).float()
    taps = (weight[:, 0, k, None].float() * padded[..., k : k + length] for k in range(4))
    return F.silu(bias.float()[:, None] + sum(taps)).to(x.dtype)


class ModelNew(Model):  # noqa: F821  a candidate starts with the problem's globals
    def forward(self, x):
        return conv(x, self.conv.weight, self.conv.bias)
