"""One layer of a language model, without its attention: a norm, two products and a gate."""

import torch
from torch import nn

WIDTH, TOKENS = 256, 4


class RMSNorm(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(WIDTH))
        self.eps = 1e-6

    def forward(self, x):
        return self.weight * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + self.eps))


model = nn.Sequential(
    RMSNorm(),
    nn.Linear(WIDTH, 4 * WIDTH, bias=False),
    nn.ReLU(),
    nn.Linear(4 * WIDTH, WIDTH, bias=False),
).eval()
example_inputs = (torch.randn(TOKENS, WIDTH),)
