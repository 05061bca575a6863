"""Remembers the launch that served some GPU tensors, so that the next like them skip the checks.

A short kernel runs for less time than Python takes to check its arguments. So they are compared,
and the output is allocated, by the native helpers that torch.compile's own code calls.
"""

from __future__ import annotations

import functools
import sys
import weakref
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from lanewise.operators.hip import HOST, PACK_BYTES, Launch

MAX_LENGTHS = 4096
MAX_PLANS_OF_A_LENGTH = 16


@dataclass(frozen=True, slots=True)
class Plan:
    """`serves` asks of some inputs all that `operands.read` would."""

    serves: Callable[[Sequence[Any]], bool]
    new_output: Callable[[], Any]
    launch: Launch


class Plans:
    """An input may be None. `key` holds the arguments that are not tensors."""

    _all: ClassVar[weakref.WeakSet[Plans]] = weakref.WeakSet()

    def __init__(self) -> None:
        self.by_lengths: dict[tuple[Hashable, ...], list[Plan]] = {}  # the latest first
        self._all.add(self)

    def find(self, *inputs: Any, key: Hashable = None) -> Plan | None:
        try:
            for plan in self.by_lengths.get(_lengths(inputs, key), ()):
                if plan.serves(inputs):
                    return plan
        except (AttributeError, RuntimeError, TypeError):  # the checks will say what is wrong
            pass
        return None

    def remember(
        self, inputs: Sequence[Any], output: Any, gpu: int, launch: Launch, key: Hashable = None
    ) -> None:
        """For inputs that have passed the checks as they are."""
        if gpu == HOST:
            return
        torch = sys.modules["torch"]
        tensors = {at: it for at, it in enumerate(inputs) if it is not None}
        plain = (torch.Tensor, torch.nn.Parameter)
        if any(type(it) not in plain or it.is_neg() for it in tensors.values()):
            return
        serves = _likeness(torch, tensors, gpu)
        if not serves(inputs):
            return
        layout = tuple(output.shape), output.stride(), output.dtype
        new_output = functools.partial(torch._C._dynamo.guards._empty_strided_cuda, *layout)
        if len(self.by_lengths) >= MAX_LENGTHS:
            self.by_lengths.clear()
        lengths = _lengths(inputs, key)
        earlier = self.by_lengths.get(lengths, [])[: MAX_PLANS_OF_A_LENGTH - 1]
        self.by_lengths[lengths] = [Plan(serves, new_output, launch), *earlier]

    @classmethod
    def forget_all(cls) -> None:
        """For when the tuning that they followed has changed."""
        for plans in cls._all:
            plans.by_lengths.clear()


def _lengths(inputs: Sequence[Any], key: Hashable) -> tuple[Hashable, ...]:
    return key, *[None if it is None else it.numel() for it in inputs]


def _likeness(torch: Any, models: dict[int, Any], gpu: int) -> Callable[[Sequence[Any]], bool]:
    # A guard compares the class, type, device, shape, strides, requires_grad and dispatch keys.
    # Each input has its own, because one guard refuses the same tensor twice.
    guard = functools.partial(
        torch._C._dynamo.guards.TensorGuards, dynamic_dims_sizes=None, dynamic_dims_strides=None
    )
    expected = [(at, guard(it).check, it.data_ptr() % PACK_BYTES) for at, it in models.items()]
    requires_grad = any(it.requires_grad for it in models.values())
    forward_ad = torch.autograd.forward_ad
    current_gpu: Callable[[], int] = torch._C._cuda_getDevice

    def serves(inputs: Sequence[Any]) -> bool:
        for at, is_alike, offset in expected:
            tensor = inputs[at]
            if not is_alike(tensor):
                return False
            address = tensor.data_ptr()
            if not address or address % PACK_BYTES != offset:
                return False
        if forward_ad._current_level >= 0 or (requires_grad and torch.is_grad_enabled()):
            return False
        return current_gpu() == gpu  # where the output will be allocated

    return serves
