"""What is remembered of a tensor that an operator was given: enough to draw another like it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from lanewise.models.tensors import type_name

SAMPLE = 1 << 16


class Spread(NamedTuple):
    """Of the ordinary values in a sample: a mask's infinities are left out."""

    low: float
    high: float
    mean: float
    deviation: float


@dataclass(frozen=True)
class Operand:
    """`order` lists its dimensions from the one of the longest stride to that of the shortest."""

    dtype: torch.dtype
    shape: tuple[int, ...]
    order: tuple[int, ...]
    size_bytes: int
    spread: Spread | None = None

    @classmethod
    def of(cls, tensor: Tensor, with_spread: bool = False) -> Operand:
        if tensor.is_nested or tensor.layout != torch.strided:
            return cls(tensor.dtype, (), (), 0)
        shape, strides = tuple(tensor.shape), tensor.stride()
        order = list(range(len(shape)))
        if not tensor.is_contiguous() and all(strides):
            order.sort(key=lambda at: -strides[at])
        distinct = math.prod(size for size, stride in zip(shape, strides, strict=True) if stride)
        spread = _spread(tensor) if with_spread else None
        return cls(tensor.dtype, shape, tuple(order), distinct * tensor.element_size(), spread)

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    def __repr__(self) -> str:
        return f"{type_name(self.dtype)}{list(self.shape)}"

    def resized(self, shape: Sequence[int]) -> Operand:
        return replace(self, shape=tuple(shape))

    def draw(self, device: torch.device) -> Tensor:
        """For floating types. It is centred on zero, so that no sum drowns its own terms."""
        drawn = torch.randn([self.shape[at] for at in self.order], device=device)
        scale = (self.spread.deviation if self.spread else 0) or 1.0
        return (scale * drawn).to(self.dtype).permute(self.axes)

    @property
    def axes(self) -> list[int]:
        """The permutation that makes it of a dense array whose dimensions are in `order`."""
        return [self.order.index(at) for at in range(len(self.order))]


def mapped(value: Any, kind: type, change: Any) -> Any:
    """An operator's arguments, with each of that kind changed."""
    if isinstance(value, kind):
        return change(value)
    if isinstance(value, list | tuple):
        return [mapped(it, kind, change) for it in value]
    if isinstance(value, dict):
        return {name: mapped(it, kind, change) for name, it in value.items()}
    return value


def found_in(value: Any, kind: type) -> list[Any]:
    found: list[Any] = []
    mapped(value, kind, found.append)
    return found


def _spread(tensor: Tensor) -> Spread | None:
    if tensor.is_complex() or tensor.is_quantized or tensor.is_meta:
        return None
    sample = tensor.detach()
    while sample.numel() > SAMPLE:
        longest = max(range(sample.ndim), key=lambda at: sample.shape[at])
        sample = sample[(*[slice(None)] * longest, slice(None, None, 2))]
    values = sample.to("cpu", torch.float64).flatten()
    if tensor.is_floating_point():
        values = values[values.abs() < torch.finfo(tensor.dtype).max]
    if not values.numel():
        return None
    figures = values.min(), values.max(), values.mean(), values.std(correction=0)
    return Spread(*map(float, figures))
