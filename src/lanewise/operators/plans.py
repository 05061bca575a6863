"""Remembers the launch that served some GPU tensors, so that the next like them skip the checks.

A short kernel runs for less time than Python takes to check its arguments. So they are compared,
and the output is allocated, by the native helpers that torch.compile's own code calls.
"""

from __future__ import annotations

import functools
import sys
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, ClassVar

from lanewise.operators.hip import HOST, PACK_BYTES, Launch

MAX_LENGTHS = 4096
MAX_PLANS_OF_A_LENGTH = 16


Plan = Callable[[Sequence[Any]], Any]
"""From the inputs to their output, or to None if they differ in what `operands.read` looks at."""


class Plans:
    """An input after the first may be None. `key` holds the arguments that are not tensors."""

    _all: ClassVar[weakref.WeakSet[Plans]] = weakref.WeakSet()

    def __init__(self) -> None:
        self.by_lengths: dict[tuple[Hashable, ...], list[Plan]] = {}  # the latest first
        self._all.add(self)

    def repeat(self, inputs: Sequence[Any], key: Hashable = None) -> Any:
        """The output of a remembered launch, or None if there is none for such inputs."""
        try:
            plans = self.by_lengths.get(_lengths(inputs, key), ())
        except (AttributeError, RuntimeError, TypeError):  # the checks will say what is wrong
            return None
        for plan in plans:
            if (out := plan(inputs)) is not None:
                return out
        return None

    def remember(
        self, inputs: Sequence[Any], output: Any, gpu: int, launch: Launch, key: Hashable = None
    ) -> None:
        """For inputs that have passed the checks as they are.

        `launch` takes their addresses, with 0 for None, and then the output's.
        """
        if gpu == HOST:
            return
        torch = sys.modules["torch"]
        plain = (torch.Tensor, torch.nn.Parameter)
        tensors = [it for it in inputs if it is not None]
        if any(type(it) not in plain or it.is_neg() for it in tensors):
            return
        if torch._C._cuda_getDevice() != gpu or not all(it.data_ptr() for it in tensors):
            return
        if len(self.by_lengths) >= MAX_LENGTHS:
            self.by_lengths.clear()
        lengths = _lengths(inputs, key)
        earlier = self.by_lengths.get(lengths, [])[: MAX_PLANS_OF_A_LENGTH - 1]
        self.by_lengths[lengths] = [_plan(torch, inputs, output, gpu, launch), *earlier]

    @classmethod
    def forget_all(cls) -> None:
        """For when the tuning that they followed has changed."""
        for plans in cls._all:
            plans.by_lengths.clear()


def _lengths(inputs: Sequence[Any], key: Hashable) -> tuple[Hashable, ...]:
    """Two arrays' lengths tell most calls apart."""
    second = inputs[1] if len(inputs) > 1 else None
    return key, inputs[0].numel(), None if second is None else second.numel()


def _plan(torch: Any, models: Sequence[Any], output: Any, gpu: int, launch: Launch) -> Plan:
    # A guard compares the class, type, device, shape, strides, requires_grad and dispatch keys.
    # Each input has its own, because one guard refuses the same tensor twice.
    guards = torch._C._dynamo.guards
    guard = functools.partial(
        guards.TensorGuards, dynamic_dims_sizes=None, dynamic_dims_strides=None
    )
    expected = [
        (at, None, 0) if it is None else (at, guard(it).check, it.data_ptr() % PACK_BYTES)
        for at, it in enumerate(models)
    ]
    requires_grad = any(it is not None and it.requires_grad for it in models)
    forward_ad, current_gpu = torch.autograd.forward_ad, torch._C._cuda_getDevice
    layout = tuple(output.shape), output.stride(), output.dtype
    new_output = functools.partial(guards._empty_strided_cuda, *layout)

    def run(inputs: Sequence[Any]) -> Any:
        addresses = []
        for at, is_alike, offset in expected:
            tensor = inputs[at]
            if is_alike is None:
                if tensor is not None:
                    return None
                address = 0
            elif not (is_alike(tensor) and (address := tensor.data_ptr())):
                return None
            if address % PACK_BYTES != offset:
                return None
            addresses.append(address)
        if forward_ad._current_level >= 0 or (requires_grad and torch.is_grad_enabled()):
            return None
        if current_gpu() != gpu:  # where the output would be allocated
            return None
        out = new_output()
        launch(*addresses, out.data_ptr())
        return out

    return run
