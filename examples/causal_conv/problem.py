"""Mamba's short causal convolution and its SiLU: each channel has four taps of its own."""

import torch
import torch.nn.functional as F

batch = 4
channels = 2048
length = 2048


class Model(torch.nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.conv = torch.nn.Conv1d(
            channels, channels, kernel_size=4, padding=3, groups=channels, dtype=torch.bfloat16
        )

    def forward(self, x):
        return F.silu(self.conv(x)[..., : x.shape[-1]])


def get_inputs():
    return [torch.randn(batch, channels, length, dtype=torch.bfloat16)]


def get_init_inputs():
    return [channels]
