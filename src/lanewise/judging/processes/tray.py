"""Memory that the referee shares with one booth: inputs go one way in it, and outputs the other.

On a GPU it is the GPU's, where the driver can share that. Else it is the host's.
"""

from __future__ import annotations

import contextlib
import fcntl
import io
import mmap
import os
import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from lanewise.judging.counting import storage_id
from lanewise.targets.rounding import round_up

ALIGNMENT = 512
# torch gives a block of this size a segment of its own, and a driver shares whole segments.
SEGMENT_BYTES = 20 << 20


@dataclass(frozen=True)
class Handle:
    """`on_gpu` is what torch opens another process's storage by."""

    size_bytes: int
    on_gpu: tuple[Any, ...] | None = None


@dataclass(frozen=True)
class Parcel:
    """Any picklable value, whose tensors' storages lie on the tray: each size, and if on a GPU."""

    pickled: bytes
    storages: tuple[tuple[int, bool], ...]

    def opened(self, storages: Sequence[Tensor]) -> Any:
        def tensor(description: Any) -> Tensor:
            at, dtype, *layout = description
            return (
                storages[at].new_empty(0, dtype=dtype).set_(storages[at].untyped_storage(), *layout)
            )

        unpickler = _Unpickler(io.BytesIO(self.pickled))
        unpickler.persistent_load = tensor  # type: ignore[method-assign]
        return unpickler.load()


class _Unpickler(pickle.Unpickler):
    """Unlike its base, it takes attributes."""


def parcel_of(value: object) -> tuple[Parcel, list[Tensor]]:
    """With the bytes of each storage. Strides, offsets and aliases arrive as they were."""
    storages: dict[int, Tensor] = {}

    class Packer(pickle.Pickler):
        def persistent_id(self, obj: Any) -> Any:
            if not isinstance(obj, Tensor):
                return None
            key = storage_id(obj)
            storages.setdefault(
                key, obj.new_empty(0, dtype=torch.uint8).set_(obj.untyped_storage())
            )
            place = list(storages).index(key)
            return place, obj.dtype, obj.storage_offset(), tuple(obj.shape), obj.stride()

    Packer(stream := io.BytesIO()).dump(value)
    contents = list(storages.values())
    return Parcel(stream.getvalue(), tuple((len(it), it.is_cuda) for it in contents)), contents


def new_file() -> int:
    """Sealed, so that the other side cannot pull the memory from under this one."""
    file = os.memfd_create("lanewise-tray", os.MFD_ALLOW_SEALING | os.MFD_CLOEXEC)
    with contextlib.suppress(OSError):
        fcntl.fcntl(file, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_SEAL)
    return file


def room_for(sizes: Sequence[int]) -> int:
    return sum(round_up(it, ALIGNMENT) for it in sizes)


class Tray:
    def __init__(self, file: int):
        self.file, self.handle = file, Handle(0)
        self._bytes = torch.empty(0, dtype=torch.uint8)
        self._pool: object = None

    def reserve(self, size_bytes: int, gpu: int | None) -> None:
        """For the referee. A pool of its own keeps the answers out of the shared segment."""
        if size_bytes <= self.handle.size_bytes and (gpu is None) == (not self.handle.on_gpu):
            return
        size_bytes = round_up(size_bytes + 1, mmap.PAGESIZE if gpu is None else SEGMENT_BYTES)
        if gpu is not None:
            with contextlib.suppress(RuntimeError):
                pool = torch.cuda.MemPool()
                with torch.cuda.use_mem_pool(pool):
                    self._bytes = torch.zeros(size_bytes, dtype=torch.uint8, device=f"cuda:{gpu}")
                self._pool = pool
                self.handle = Handle(size_bytes, self._bytes.untyped_storage()._share_cuda_())  # type: ignore[no-untyped-call]
                return
        os.ftruncate(self.file, max(size_bytes, os.fstat(self.file).st_size))
        self.open(Handle(size_bytes))

    def open(self, handle: Handle) -> None:
        if handle == self.handle:
            return
        if handle.on_gpu:
            storage = torch.UntypedStorage._new_shared_cuda(*handle.on_gpu)
            self._bytes = torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)
        else:
            mapping = mmap.mmap(self.file, handle.size_bytes)
            self._bytes = torch.frombuffer(mapping, dtype=torch.uint8)
        self.handle = handle

    def slots(self, sizes: Sequence[int], start: int = 0) -> Iterator[Tensor]:
        for size in sizes:
            yield self._bytes[start : start + size]
            start += round_up(size, ALIGNMENT)
