"""SwiGLU's gate, as a problem in KernelBench's convention."""

import torch

rows = 1024
columns = 2048


class Model(torch.nn.Module):
    def forward(self, gate, up):
        return torch.nn.functional.silu(gate) * up


def get_inputs():
    return [torch.randn(rows, columns), torch.randn(rows, columns)]


def get_init_inputs():
    return []
