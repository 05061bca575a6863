"""Counts the arithmetic and the traffic in a user's reference, for the roofline."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry

from lanewise.judging.trials import bytes_in, tensors_in

_REDUCING = re.compile(
    r"softmax|norm|pool|loss|^(cum.*|a?(arg)?m(ax|in)|sum|mean|prod|var|std|logsumexp)$"
)


class Counted(NamedTuple):
    """`flops` is a lower bound: products in full, and one an element for other arithmetic.

    `bytes_moved` counts once each input that was used, and each output that is not an input.
    """

    outputs: list[Tensor]
    flops: int | None
    bytes_moved: int


def run_counted(reference: Callable[..., Any], inputs: Sequence[Any]) -> Counted:
    parameters = list(reference.parameters()) if isinstance(reference, torch.nn.Module) else []
    with _Counting() as counting:
        outputs = tensors_in(reference(*inputs))
    given = tensors_in([inputs, parameters])
    # A kernel that is not torch's shows no use of anything.
    used = [it for it in given if _storage(it) in counting.used] or given
    new = [it for it in outputs if _storage(it) not in set(map(_storage, used))]
    return Counted(outputs, counting.flops or None, bytes_in([used, new]))


def _storage(tensor: Tensor) -> int:
    return int(tensor.untyped_storage()._cdata) if tensor.layout == torch.strided else id(tensor)


class _Counting(TorchDispatchMode):  # type: ignore[no-untyped-call]
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.flops, self.used = 0, set[int]()

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # skipping it means importing it, which takes seconds

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        output = func(*args, **kwargs or {})
        self.used.update(map(_storage, tensors_in([args, kwargs])))
        name = func.overloadpacket.__name__
        if formula := flop_registry.get(func.overloadpacket):
            self.flops += formula(*args, **kwargs or {}, out_val=output)
        elif name == "_scaled_dot_product_flash_attention_for_cpu":  # torch has only the GPU's
            self.flops += 4 * args[0].numel() * args[1].shape[-2]
        elif (torch.Tag.pointwise in func.tags and name != "clone") or _REDUCING.search(name):
            self.flops += max((it.numel() for it in tensors_in([args, output])), default=0)
        return output
