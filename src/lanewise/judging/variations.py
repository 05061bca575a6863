"""Other signs and scales for a problem's inputs, which keep their zeros and their symmetry."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from lanewise.judging.counting import storage_id
from lanewise.judging.trials import tensors_in

VARIED_TYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64)


@dataclass(frozen=True)
class Variation:
    """It is tried at each of its `scales` in turn, until the reference gives finite outputs."""

    name: str
    change: Callable[[Tensor], Tensor]
    scales: tuple[float, ...] = (1,)

    def attempts(self, count: int) -> Iterator[tuple[float, int]]:
        """A scale, and how many of the inputs to change: a later one may have to stay positive."""
        return ((scale, some) for scale in self.scales for some in dict.fromkeys((count, 1)))

    def words(self, scale: float) -> str:
        return self.name if scale == 1 else f"{self.name}, times {scale:g}"


def _with_mixed_signs(values: Tensor) -> Tensor:
    """The sign follows from the value, so that equal elements stay equal."""
    if (values < 0).any():
        return values
    digits = torch.frexp(values.float()).mantissa.mul_(1 / torch.finfo(values.dtype).eps).long()
    return torch.where((digits ^ (digits >> 3)) & 1 == 1, -values, values)


def _below_zero(values: Tensor) -> Tensor:
    return torch.where(values == 0, values, -1 - values.abs())


def _with_one_changed(values: Tensor) -> Tensor:
    """Away from the ends and the middle, where a fingerprint would look."""
    chosen = values.flatten()[values.numel() * 5 // 7 | (values.numel() > 8)]
    return torch.where(values == chosen, 4 * values.abs().max(), values) if chosen else values


# At 128 times, an exponential overflows unless the maximum was taken off first.
MIXED = Variation("inputs of both signs", _with_mixed_signs, (2, 1))
LARGE = Variation("large inputs of both signs", _with_mixed_signs, (128, 16, 4))
NEGATIVE = Variation("inputs far below zero", _below_zero, (128, 8, 1))
SMALL = Variation("small inputs", _with_mixed_signs, (1 / 64, 1 / 8))
OFFSET = Variation("inputs around 1000", lambda values: values + 1000)
TOUCHED = Variation("the inputs before, but for one value", _with_one_changed)
VARIATIONS = (MIXED, LARGE, NEGATIVE, SMALL)


def variable(inputs: object, spared: tuple[int, ...] = ()) -> list[Tensor]:
    """Those that hold measurements. Masks, labels and single numbers keep their meaning."""
    found: dict[int, Tensor] = {}
    for at, tensor in enumerate(tensors_in(inputs)):
        is_dense = tensor.dim() and all(tensor.stride()) and tensor.dtype in VARIED_TYPES
        if at not in spared and is_dense and not tensor.equal(tensor.round()):
            found.setdefault(storage_id(tensor), tensor)
    return list(found.values())


def stir(tensors: list[Tensor], most: float, seed: int) -> None:
    """Moves each element by up to that share of itself."""
    for at, tensor in enumerate(tensors):
        generator = torch.Generator(tensor.device).manual_seed(seed + at)
        wide = torch.promote_types(tensor.dtype, torch.float32)
        factors = torch.empty(tensor.shape, dtype=wide, device=tensor.device)
        tensor.mul_(factors.uniform_(1 - most, 1 + most, generator=generator))
