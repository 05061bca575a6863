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
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from lanewise.judging.counting import storage_id
from lanewise.targets.rounding import round_up

ALIGNMENT = 512
SHARED_FILES = Path("/dev/shm")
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
            at, dtype, offset, shape, strides = description
            made: Tensor = storages[at].new_empty(0, dtype=dtype)
            made.set_(storages[at].untyped_storage(), offset, shape, strides)
            return made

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


def room_for(sizes: Sequence[int]) -> int:
    return sum(round_up(it, ALIGNMENT) for it in sizes)


class Tray:
    """The referee makes one with no `file`, and uses it for one booth after another."""

    def __init__(self, file: int | None = None, gpu: int | None = None):
        self.file, self.gpu, self.handle = _new_file() if file is None else file, gpu, Handle(0)
        self._bytes = torch.empty(0, dtype=torch.uint8)
        self._earlier: list[object] = []

    def reserve(self, size_bytes: int) -> None:
        if size_bytes <= self.handle.size_bytes and bool(self.handle.on_gpu) == (
            self.gpu is not None
        ):
            return
        if self.gpu is not None:
            try:
                return self._share(round_up(size_bytes + 1, SEGMENT_BYTES))
            except RuntimeError:
                self.gpu = None
        size_bytes = round_up(size_bytes + 1, mmap.PAGESIZE)
        os.ftruncate(self.file, max(size_bytes, os.fstat(self.file).st_size))
        return self.open(Handle(size_bytes))

    def wipe(self) -> None:
        self._bytes.zero_()

    def open(self, handle: Handle) -> None:
        if handle == self.handle:
            return
        if handle.on_gpu:
            self._earlier.append(self._bytes)  # to let go of it, torch would want its file
            # Without torch's event: both sides synchronise anyway.
            storage = torch.UntypedStorage._new_shared_cuda(*handle.on_gpu[:-1], False)
            self._bytes = torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)
        else:
            mapping = mmap.mmap(self.file, handle.size_bytes)
            self._bytes = torch.frombuffer(mapping, dtype=torch.uint8)
        self.handle = handle

    def slots(self, sizes: Sequence[int], start: int = 0) -> Iterator[Tensor]:
        for size in sizes:
            yield self._bytes[start : start + size]
            start += round_up(size, ALIGNMENT)

    def _share(self, size_bytes: int) -> None:
        """A pool of its own keeps the answers out of the segment that is shared."""
        self._earlier.append(pool := torch.cuda.MemPool())
        with torch.cuda.use_mem_pool(pool):
            self._bytes = torch.zeros(size_bytes, dtype=torch.uint8, device=f"cuda:{self.gpu}")
        shared = self._bytes.untyped_storage()._share_cuda_()  # type: ignore[no-untyped-call]
        self.handle = Handle(size_bytes, shared)
        # torch's count of users and its event have files, which would outlast a killed process.
        events = SHARED_FILES.glob(f"cuda.shm.*.{os.getpid():x}.*")
        for file in (SHARED_FILES / os.fsdecode(shared[4]).lstrip("/"), *events):
            file.unlink(missing_ok=True)


def _new_file() -> int:
    """Sealed, so that the other side cannot pull the memory from under this one."""
    file = os.memfd_create("lanewise-tray", os.MFD_ALLOW_SEALING | os.MFD_CLOEXEC)
    with contextlib.suppress(OSError):
        fcntl.fcntl(file, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_SEAL)
    return file
