"""Which side of the bus a tensor is on. The mark is on its storage, so that views share it."""

from __future__ import annotations

import contextlib
import enum
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

from lanewise.devices import storages

GPU = torch.device("cuda", 0)
_MARK = "_lanewise_side"


class Side(enum.Enum):
    """torch's C++ asks for its temporaries on the CPU, which is where it thinks all tensors are.

    So they are `UNDECIDED`: they mix with either side, and take that of what is written to them.
    """

    HOST = enum.auto()
    PINNED = enum.auto()
    DEVICE = enum.auto()
    UNDECIDED = enum.auto()


class _Thread(threading.local):
    """`wanted` is where Python has asked for the results of the current call to be.

    While `is_unmasked`, tensors say where they really are. While `is_benchmarking`, only times
    matter. `captured` is a graph being recorded.
    """

    wanted: Side | None = None
    is_unmasked = False
    is_benchmarking = False
    captured: list[Callable[[], object]] | None = None


@dataclass
class Usage:
    allocated_bytes: int = 0
    peak_bytes: int = 0


class _Mark:
    """It lives as long as its storage does, which is how the device's memory is counted."""

    def __init__(self, side: Side, size_bytes: int):
        self.side, self._size_bytes, self._usage = side, size_bytes, usage
        usage.allocated_bytes += size_bytes
        usage.peak_bytes = max(usage.peak_bytes, usage.allocated_bytes)

    def __del__(self) -> None:
        self._usage.allocated_bytes -= self._size_bytes


thread = _Thread()
usage = Usage()


@contextlib.contextmanager
def setting(name: str, value: object) -> Iterator[None]:
    """One of this thread's fields, for a while."""
    before = getattr(thread, name)
    setattr(thread, name, value)
    try:
        yield
    finally:
        setattr(thread, name, before)


def storage_of(tensor: torch.Tensor) -> Any:
    """None for a tensor that has no single storage, such as a sparse one."""
    while torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        tensor = torch._C._functorch.get_unwrapped(tensor)
    return tensor.untyped_storage() if torch._C._has_storage(tensor) else None


def side_of_storage(storage: Any) -> Side:
    if storage is None:
        return Side.UNDECIDED
    mark: _Mark | None = getattr(storage, _MARK, None)
    return mark.side if mark else Side.HOST


def side_of(tensor: torch.Tensor) -> Side:
    return side_of_storage(storage_of(tensor))


def is_on_device(tensor: torch.Tensor) -> bool:
    """As the script is to see it. A backward pass is handed zeros that autograd itself made."""
    if thread.is_unmasked:
        return False
    side = side_of(tensor)
    return side is Side.DEVICE or (side is Side.UNDECIDED and _is_in_backward())


def place(storage: Any, side: Side) -> None:
    if storage is None or side_of_storage(storage) is side or storage.device.type != "cpu":
        return
    on_device = side is Side.DEVICE
    setattr(storage, _MARK, _Mark(side, storage.nbytes() * on_device))
    if on_device or side is Side.PINNED:
        storages.allocated(storage, defined=True)


def side_named(device: Any) -> Side | None:
    """The side that a `device=` argument means; None for a device that is neither, or no device."""
    if isinstance(device, int) and not isinstance(device, bool):
        device = f"cuda:{device}"
    if not isinstance(device, str | torch.device):
        return None
    device = torch.device(device)
    if device.type == "cuda" and device.index:
        raise RuntimeError(f"invalid device ordinal: {device}; the simulator has one GPU, {GPU}")
    return {"cuda": Side.DEVICE, "cpu": Side.HOST}.get(device.type)


def tensors_in(value: Any) -> list[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        return [value]
    if isinstance(value, list | tuple):
        return [tensor for each in value for tensor in tensors_in(each)]
    return []


def _is_in_backward() -> bool:
    return torch._C._current_graph_task_id() != -1
