"""Random weights under which every layer matters to the output.

A fresh model's own hide faults: its biases are zero, its norms' scales are one, and its matrices
are so small that a layer adds little to what passes it by.
"""

from __future__ import annotations

import collections
import math
import statistics
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

SEED = 0
SAMPLE = 1 << 14
OFFSETS = 0.2  # the deviation of biases, of norms' scales about one, and of running means

_BatchNorm = nn.modules.batchnorm._BatchNorm


def randomise(model: nn.Module, run: Callable[[nn.Module], object]) -> None:
    """In place. `run` calls the model once, to fit its batch norms to what reaches them."""
    with torch.no_grad(), torch.random.fork_rng([]):
        torch.manual_seed(SEED)
        weights = {
            id(weight): (module, name, weight)
            for module in model.modules()
            for name, weight in module.named_parameters(recurse=False)
            if weight.is_floating_point() and weight.ndim and weight.numel()
        }.values()
        sizes = collections.defaultdict(list)
        for _, _, weight in weights:
            sizes[weight.shape].append(_size(weight))
        for module, name, weight in weights:
            _draw(module, name, weight, usual_size=statistics.median(sizes[weight.shape]))
        norms = [it for it in model.modules() if isinstance(it, _BatchNorm)]
        hooks = [it.register_forward_pre_hook(_fit) for it in norms if it.running_var is not None]
        try:
            if hooks:
                run(model)
        finally:
            for hook in hooks:
                hook.remove()


def _size(tensor: Tensor, sample: int | None = SAMPLE) -> float:
    return float(tensor.flatten()[:sample].float().square().mean().sqrt())


def _draw(module: nn.Module, name: str, weight: Tensor, usual_size: float) -> None:
    """A matrix keeps its input's size, unless the model made it far smaller than its like.

    T5 does so with its queries, in place of scaling its attention's scores.
    """
    if weight.ndim == 1:
        is_scale = "bias" not in name and (name == "weight" or bool((weight == weight[0]).all()))
        weight.normal_(float(is_scale), OFFSETS)
        return
    fan_in = math.prod(weight.shape[1:])
    if type(module).__name__ == "Conv1D":  # GPT-2's linear layer, which is stored transposed
        fan_in = weight.shape[0]
    elif weight.ndim == 3 and not isinstance(module, nn.modules.conv._ConvNd):
        fan_in = weight.shape[-1]  # a stack of matrices or of embeddings
    own_size = _size(weight)
    gain = own_size / usual_size if 0 < own_size < usual_size / 4 else 1.0
    weight.normal_(0, gain / math.sqrt(fan_in))


def _fit(norm: Any, inputs: tuple[Tensor, ...]) -> None:
    """One size for all channels. Each channel's own mean would make a deep net chaotic."""
    size = _size(inputs[0], sample=None) or 1.0
    norm.running_mean.normal_(0, OFFSETS * size)
    norm.running_var.uniform_(0.7, 1.4).mul_(size**2)
