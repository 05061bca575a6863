"""Sees what a candidate does in one call: its own launches, and what it leaves to torch."""

from __future__ import annotations

import contextlib
import re
import sys
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from lanewise.judging.counting import Counting
from lanewise.judging.places import Place
from lanewise.judging.processes.channel import FailedError
from lanewise.judging.processes.orders import Called
from lanewise.judging.trials import tensors_in

UNJOINED = (
    "it returned with work on a side stream that nothing waits for; "
    "make the current stream wait for that one"
)
_PRODUCTS = frozenset("mm addmm bmm baddbmm addbmm".split())
_BLANK = re.compile("empty|zero|ones|full|fill")


class Witness(ABC):
    place: Place

    @abstractmethod
    def watch(self, call: Callable[[], object]) -> Called:
        """All of the report but the outputs."""

    @contextlib.contextmanager
    def muting(self) -> Iterator[None]:
        """Inside, the candidate's kernels are not launched, as far as that can be arranged."""
        if not (triton := sys.modules.get("triton")):
            yield
            return
        run, triton.JITFunction.run = triton.JITFunction.run, lambda *_, **__: None
        try:
            yield
        finally:
            triton.JITFunction.run = run


class Delegation(Counting):  # type: ignore[no-untyped-call]
    """`after` hears each operator's name and output."""

    def __init__(self, after: Callable[[str, Any], object]):
        super().__init__()
        self._after, self._used_tf32 = after, False

    def ran(self, name: str, args: Sequence[Any], output: Any) -> None:
        if name in _PRODUCTS or name == "convolution":
            is_float32 = any(it.dtype == torch.float32 for it in tensors_in(args))
            self._used_tf32 |= is_float32 and _allows_tf32(name)
        self._after(name, output)

    def require_full_precision(self) -> None:
        if self._used_tf32:
            raise FailedError("rule", "it turned on TF32 in torch, which the baseline runs without")


class Leftovers(Counting):  # type: ignore[no-untyped-call]
    """The `latest` tensors of so many elements that torch has computed, or been handed."""

    def __init__(self, elements: int):
        super().__init__()
        self.elements, self.latest = elements, deque[torch.Tensor](maxlen=4)

    def ran(self, name: str, args: Sequence[Any], output: Any) -> None:
        if not _BLANK.search(name):
            self.latest += [it for it in tensors_in(output) if it.numel() == self.elements][:1]


def _allows_tf32(name: str) -> bool:
    backends: Any = torch.backends
    settings = backends.cudnn.conv if name == "convolution" else backends.cuda.matmul
    return bool(settings.fp32_precision == "tf32")
