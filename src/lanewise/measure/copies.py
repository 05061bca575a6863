"""What makes work end to end: its inputs come from the host, and its outputs go back there."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from lanewise.measure.timer import Work


class HostCopies:
    """The host's side is pinned memory, which is shared by all the work on these inputs."""

    def __init__(self, inputs: Sequence[Tensor], tensors_in: Callable[[object], list[Tensor]]):
        self._inputs = [_pinned_like(it).copy_(it) for it in inputs]
        self._outputs: dict[object, Tensor] = {}
        self._tensors_in = tensors_in

    def around(self, work: Work, inputs: Sequence[Tensor]) -> Work:
        """`inputs` are those that the work reads. It still returns its output on the device."""

        def end_to_end() -> object:
            for on_device, on_host in zip(inputs, self._inputs, strict=True):
                on_device.copy_(on_host, non_blocking=True)
            output = work()
            for at, tensor in enumerate(self._tensors_in(output)):
                key = at, tensor.shape, tensor.stride(), tensor.dtype
                if key not in self._outputs:
                    self._outputs[key] = _pinned_like(tensor)
                self._outputs[key].copy_(tensor, non_blocking=True)
            return output

        return end_to_end


def _pinned_like(tensor: Tensor) -> Tensor:
    return torch.empty_like(tensor, device="cpu", pin_memory=True)
