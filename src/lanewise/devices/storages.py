"""Which bytes of torch's storages have been written, for all simulated devices of a process.

A storage that was never announced here counts as written.
"""

from __future__ import annotations

import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

_ATTRIBUTE = "_lanewise_record"


@dataclass(eq=False)
class Record:
    """It lives as long as its storage. `shadow` has a 1 for each written byte, until all are."""

    address: int
    size_bytes: int
    shadow: NDArray[np.uint8] | None


_records: weakref.WeakValueDictionary[int, Record] = weakref.WeakValueDictionary()
_unwritten: weakref.WeakSet[Record] = weakref.WeakSet()


def allocated(storage: Any, defined: bool) -> None:
    """A new storage is on the simulated device, or an old one has been resized."""
    address, size_bytes = storage.data_ptr(), storage.nbytes()
    shadow = None if defined or not size_bytes else np.zeros(size_bytes, np.uint8)
    record = _records[address] = Record(address, size_bytes, shadow)
    setattr(storage, _ATTRIBUTE, record)
    if shadow is not None:
        _unwritten.add(record)


def written(tensor: Any) -> None:
    """torch has written each element of this view."""
    record = getattr(tensor.untyped_storage(), _ATTRIBUTE, None)
    if record is None or record.shadow is None:
        return
    step = tensor.element_size()
    if tensor.is_contiguous() and tensor.numel() * step == record.size_bytes:
        wholly_written(record)
    elif tensor.untyped_storage().nbytes() != record.size_bytes:  # resized, and we were not told
        allocated(tensor.untyped_storage(), defined=True)
    elif tensor.numel():
        strides = [stride * step for stride in tensor.stride()]
        start = record.shadow[tensor.storage_offset() * step :]
        np.lib.stride_tricks.as_strided(start, (*tensor.shape, step), (*strides, 1))[...] = 1


def wholly_written(record: Record) -> None:
    record.shadow = None
    _unwritten.discard(record)


def unwritten_around(address: int, size_bytes: int) -> Record | None:
    """The storage that holds these bytes, if any of its own are yet to be written."""
    known = _records.get(address)
    for record in [known] if known else list(_unwritten):
        start = address - record.address
        if record.shadow is not None and 0 <= start <= record.size_bytes - size_bytes:
            return record
    return None


def live() -> list[Record]:
    return list(_records.values())
