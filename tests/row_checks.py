"""Inputs and checks for the tests of softmax and RMSNorm."""

import torch

import lanewise as lw
from lanewise.operators.spec import load_operator

NAMES = ["softmax", "rms_norm"]


def inputs_for(name, x):
    return [x] if name == "softmax" else [x, torch.randn(x.shape[-1], device=x.device).to(x.dtype)]


def assert_right(name, *inputs):
    """Each element's error is at most twice PyTorch's largest, or 3 last places; all relative."""
    reference, limits = load_operator(name).reference, torch.finfo(inputs[0].dtype)
    truth = reference(*(each.double() for each in inputs))
    last_place = truth.abs().clamp(min=limits.smallest_normal) * limits.eps
    torch.full_like(truth, torch.nan, dtype=inputs[0].dtype)  # the output may get this memory
    out = getattr(lw.ops, name)(*inputs)
    assert (out.shape, out.dtype, out.is_contiguous()) == (truth.shape, inputs[0].dtype, True)
    ours, theirs = (((it - truth).abs() / last_place).max() for it in (out, reference(*inputs)))
    few = 3 if limits.bits == 32 else 0.6
    assert ours <= max(2 * theirs, few), (truth.shape, inputs[0].stride(), ours, theirs)


def hard_rows(columns, dtype, device):
    x, largest = torch.randn(12, columns).to(dtype), torch.finfo(dtype).max
    x[0] = -torch.inf
    x[1, :-1] = -torch.inf
    x[2, columns // 3 :] = -torch.inf
    x[3, columns // 2] = torch.inf
    x[4, -1] = torch.nan
    x[5, columns // 2] = torch.nan
    x[6] = -largest
    x[7, ::2], x[7, 1::2] = largest, -largest
    x[8] = 0
    x[9] += 10_000
    x[10] = torch.nan
    return x.to(device)


def assert_like_torch(name, *inputs):
    """As on the CPU. On a GPU, torch's RMSNorm of infinities varies with the length of the row."""
    expected = load_operator(name).reference(*(each.cpu() for each in inputs))
    limits = torch.finfo(expected.dtype)
    rtol, atol = max(limits.eps, 1e-5), limits.smallest_normal * limits.eps
    out = getattr(lw.ops, name)(*inputs).cpu()
    torch.testing.assert_close(out, expected, rtol=rtol, atol=atol, equal_nan=True)
