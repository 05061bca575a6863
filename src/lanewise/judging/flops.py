"""Counts the arithmetic in a user's reference, for the roofline."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry

from lanewise.judging.trials import tensors_in

_REDUCING = re.compile(
    r"softmax|norm|pool|loss|^(cum.*|a?(arg)?m(ax|in)|sum|mean|prod|var|std|logsumexp)$"
)


def with_flops(reference: Callable[..., Any], inputs: Sequence[Any]) -> tuple[Any, int | None]:
    """Its output, and a lower bound: products in full, and one an element for other arithmetic."""
    with _Counting() as counting:  # type: ignore[no-untyped-call]
        output = reference(*inputs)
    return output, counting.flops or None


class _Counting(TorchDispatchMode):  # type: ignore[no-untyped-call]
    flops = 0

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # skipping it means importing it, which takes seconds

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        output = func(*args, **kwargs or {})
        name = func.overloadpacket.__name__
        if formula := flop_registry.get(func.overloadpacket):
            self.flops += formula(*args, **kwargs or {}, out_val=output)
        elif name == "_scaled_dot_product_flash_attention_for_cpu":  # torch has only the GPU's
            self.flops += 4 * args[0].numel() * args[1].shape[-2]
        elif (torch.Tag.pointwise in func.tags and name != "clone") or _REDUCING.search(name):
            self.flops += max((it.numel() for it in tensors_in([args, output])), default=0)
        return output
