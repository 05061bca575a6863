"""Gives random values to the weights that start as constants, in a reference and a candidate.

Other weights are not copied: as in KernelBench, both models are made from one seed.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

_STATISTICS = ("running_mean", "running_var")


class Drawn(NamedTuple):
    name: str
    constant: float
    values: Tensor


def draw_constants(model: nn.Module, seed: int) -> list[Drawn]:
    """Each lies within a half of its constant, so that a variance stays positive."""
    generator, drawn = torch.Generator().manual_seed(seed), []
    statistics = ((name, it) for name, it in model.named_buffers() if name.endswith(_STATISTICS))
    for name, weight in (*model.named_parameters(), *statistics):
        constant = _constant_in(weight)
        if constant is not None and (weight.numel() > 1 or constant in (0, 1)):
            shifts = torch.rand(weight.shape, generator=generator, device="cpu") - 0.5
            drawn.append(Drawn(name, constant, constant + shifts))
    return drawn


def put_constants(drawn: Sequence[Drawn], model: nn.Module) -> None:
    """A weight's twin has its size and constant, and its name, or else the nearest to it."""
    free = {name: it for name, it in _tensors(model) if _constant_in(it) is not None}
    for is_exact in (True, False):
        waiting = []
        for each in drawn:
            twins = [
                name
                for name, it in free.items()
                if (it.numel(), _constant_in(it)) == (each.values.numel(), each.constant)
                and (name == each.name or not is_exact)
            ]
            ending = each.name.rpartition(".")[2]
            if name := min(twins, key=lambda it: not it.endswith(ending), default=None):
                twin = free.pop(name)
                twin.detach().copy_(each.values.view(twin.shape))
            else:
                waiting.append(each)
        drawn = waiting


def _tensors(model: nn.Module) -> Iterator[tuple[str, Tensor]]:
    yield from model.named_parameters()
    yield from model.named_buffers()
    for prefix, layer in model.named_modules():
        plain = ((name, it) for name, it in vars(layer).items() if isinstance(it, Tensor))
        yield from ((f"{prefix}.{name}".lstrip("."), it) for name, it in plain)


def _constant_in(weight: Tensor) -> float | None:
    if weight.is_meta or not weight.is_floating_point() or not weight.numel():
        return None
    least, most = map(float, weight.detach().aminmax())
    return least if least == most else None
