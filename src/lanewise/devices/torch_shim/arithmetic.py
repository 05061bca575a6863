"""Runs a GPU's operator on the CPU, where the two differ in what they accept or how they round."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from lanewise.devices.torch_shim.costs import PRODUCTS, flops
from lanewise.devices.torch_shim.sides import tensors_in

__tracebackhide__ = True  # from pytest

HALVES = (torch.float16, torch.bfloat16)
# A GPU sums these in float32, and a CPU with no such instructions is a hundred times slower in 16.
_SUMMED_IN_FLOAT32 = frozenset(
    [*PRODUCTS, "convolution", "convolution_backward", "embedding_dense_backward"]
) - {"_scaled_mm"}
# A GPU keeps their means and sums in float32 too. Autograd narrows a parameter's gradient itself.
_NORMS = ("native_layer_norm", "native_group_norm")
# In a benchmark, a product of more than this is given its time but not computed.
MOST_BENCHMARKED_FLOPS = 10**9


def compute(operator: Any, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    if name in PRODUCTS and operator._overloadname == "dtype":  # out_dtype=, which only GPUs have
        *factors, dtype = args
        return operator.overloadpacket(*_widened(factors), **kwargs).to(dtype)
    floats = [it for it in tensors_in(args) if it.is_floating_point()]
    half = next((it.dtype for it in floats if it.dtype in HALVES), None)
    if half is None:
        return operator(*args, **kwargs)
    if name in _SUMMED_IN_FLOAT32 and all(it.dtype == half for it in floats):
        return _in_float32(operator, args, kwargs, half)
    if name.startswith(_NORMS):
        first, *statistics = operator(*_widened(args), **kwargs)
        return first if first is None else first.to(args[0].dtype), *statistics
    try:
        return operator(*args, **kwargs)
    except RuntimeError as error:
        if "not implemented for" not in str(error) or operator._schema.is_mutable:
            raise
    return _in_float32(operator, args, kwargs, half)


def placeholder(operator: Any, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Zeros in place of a large product whose time is all that matters. None for anything else."""
    if name not in PRODUCTS or operator._overloadname != "default":
        return None
    shapes = tree_map_only(torch.Tensor, lambda it: it.to("meta"), (args, kwargs))
    result = operator(*shapes[0], **shapes[1])
    if flops(name, args, [result]) <= MOST_BENCHMARKED_FLOPS:
        return None
    return torch.zeros_like(result, device="cpu")


def _in_float32(
    operator: Any, args: Sequence[Any], kwargs: dict[str, Any], half: torch.dtype
) -> Any:
    if (out := kwargs.get("out")) is not None:
        rest = {name: value for name, value in kwargs.items() if name != "out"}
        result = operator.overloadpacket(*_widened(args), **rest)
        return out.resize_(result.shape).copy_(result)
    result = operator(*_widened(args), **_widened(kwargs))
    return tree_map_only(
        torch.Tensor, lambda it: it.to(half) if it.dtype == torch.float32 else it, result
    )


def _widened(values: Any) -> Any:
    return tree_map_only(torch.Tensor, lambda it: it.float() if it.dtype in HALVES else it, values)
