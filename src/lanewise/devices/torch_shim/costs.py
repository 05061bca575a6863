"""A torch operator's roofline time: a launch, then the longer of its traffic and its arithmetic."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from lanewise.analysis.performance.summary import roofs
from lanewise.analysis.performance.timing import launch_us
from lanewise.targets import Target
from lanewise.targets.performance import load_speeds

# The position of the left factor.
PRODUCTS = {"mm": 0, "bmm": 0, "_int_mm": 0, "_scaled_mm": 0, "addmm": 1, "baddbmm": 1}
_ATTENTION = "_scaled_dot_product_flash_attention_for_cpu"
# They read only as much of their first argument as they return.
_LOOK_UPS = frozenset("embedding gather index index_select take".split())


class Roofline:
    def __init__(self, target: Target):
        speeds = load_speeds(target.name)
        bandwidth_gbs, self._compute_tflops = roofs(target, speeds)
        self.launch_us = launch_us(target, speeds)
        self._dram_gbs, self._link_gbs = bandwidth_gbs["dram"], target.host_link_gbs

    def transfer_us(self, tensor: Tensor) -> float:
        return self.launch_us + _size_bytes(tensor) / self._link_gbs / 1e3

    def operator_us(
        self, name: str, args: Sequence[Any], read: Sequence[Tensor], written: Sequence[Tensor]
    ) -> float:
        read_bytes = [_size_bytes(tensor) for tensor in read]
        written_bytes = sum(map(_size_bytes, written))
        if name in _LOOK_UPS:
            read_bytes[0] = min(read_bytes[0], written_bytes)
        busy_us = (sum(read_bytes) + written_bytes) / self._dram_gbs / 1e3
        if work := flops(name, args, written):
            busy_us = max(busy_us, work / self._roof_tflops(read[-1].dtype) / 1e6)
        return self.launch_us + busy_us

    def _roof_tflops(self, dtype: torch.dtype) -> float:
        tflops = self._compute_tflops
        if dtype.itemsize <= 2:
            return tflops.get("matrix") or tflops["fp16"]
        return tflops["fp32" if dtype.itemsize == 4 else "fp64"]


def flops(name: str, args: Sequence[Any], written: Sequence[Tensor]) -> int:
    """Of the operators that arithmetic can limit. For all others, traffic takes longer."""
    if name in PRODUCTS:
        return 2 * written[0].numel() * int(args[PRODUCTS[name]].shape[-1])
    if name == "convolution":
        image, weight, is_transposed = args[0], args[1], args[6]
        points = (image if is_transposed else written[0]).numel()
        return int(2 * points * math.prod(weight.shape[1:]))
    if name == "convolution_backward":
        gradient, image, weight, is_transposed, wanted = *args[:3], args[7], args[-1]
        points = (image if is_transposed else gradient).numel()
        return int(2 * points * math.prod(weight.shape[1:]) * sum(wanted[:2]))
    if name == _ATTENTION:
        return _attention_flops(args[0], args[1], products=2, is_causal=any(args[4:5]))
    if name == f"{_ATTENTION}_backward":
        return _attention_flops(args[1], args[2], products=5, is_causal=args[7])
    return 0


def _attention_flops(q: Tensor, k: Tensor, products: int, is_causal: bool) -> int:
    return 2 * products * q.numel() * k.shape[-2] // (2 if is_causal else 1)


def _size_bytes(tensor: Tensor) -> int:
    """A broadcast dimension is read once."""
    if tensor.layout != torch.strided or tensor.is_nested:
        return 0
    sizes = (size for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if stride)
    return math.prod(sizes) * tensor.element_size()
