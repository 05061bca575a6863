"""Counts the arithmetic in a user's reference, for the roofline."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import FlopCounterMode

from lanewise.judging.trials import tensors_in

_REDUCING = re.compile(
    r"softmax|norm|pool|loss|^(cum.*|a?(arg)?m(ax|in)|sum|mean|prod|var|std|logsumexp)$"
)


def with_flops(reference: Callable[..., Any], inputs: Sequence[Any]) -> tuple[Any, int | None]:
    """Its output, and a lower bound: products in full, and one an element for other arithmetic."""
    with FlopCounterMode(display=False) as products, _Elements() as others:  # type: ignore[no-untyped-call]
        output = reference(*inputs)
    return output, (products.get_total_flops() + others.count) or None


class _Elements(TorchDispatchMode):  # type: ignore[no-untyped-call]
    count = 0

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        output = func(*args, **kwargs or {})
        name = func.overloadpacket.__name__
        if (torch.Tag.pointwise in func.tags and name != "clone") or _REDUCING.search(name):
            self.count += max((it.numel() for it in tensors_in([args, output])), default=0)
        elif name == "_scaled_dot_product_flash_attention_for_cpu":  # torch counts only the GPU's
            self.count += 4 * args[0].numel() * args[1].shape[-2]
        return output
