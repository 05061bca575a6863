"""A launch's values on disk: each storage's bytes once, and a pickle of all that is no tensor."""

from __future__ import annotations

import functools
import io
import pickle
import types
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from lanewise.agent.scripts.kernels import function_of
from lanewise.agent.scripts.recording import Launch, View

FLOATS = ("float64", "float32", "float16", "bfloat16")
JITTER = 0.25


class Packed(pickle.Pickler):
    """Raises PicklingError for what another process could not load. `kernels` are left as names."""

    def __init__(self, values: Mapping[str, Any]):
        self._stream = io.BytesIO()
        super().__init__(self._stream)
        self.views: list[View] = []
        self.kernels: dict[str, Any] = {}
        self._storages: dict[int, Tensor] = {}
        for name, value in values.items():
            try:
                self.dump(value)
            except (pickle.PicklingError, TypeError, AttributeError, RuntimeError) as error:
                raise pickle.PicklingError(f"{name}, a {type(value).__name__}") from error

    @property
    def size_bytes(self) -> int:
        return sum(it.untyped_storage().nbytes() for it in self._storages.values())

    def persistent_id(self, value: Any) -> int | str | None:
        if isinstance(value, Tensor):
            if (view := self._view(value)) not in self.views:
                self.views.append(view)
            return self.views.index(view)
        if function := function_of(value):
            self.kernels[function.__name__] = value
            return function.__name__
        if isinstance(value, type | types.FunctionType) and value.__module__ == "__main__":
            raise pickle.PicklingError(value)
        return None

    def save(self, folder: Path, key: str) -> None:
        (folder / f"{key}.values").write_bytes(self._stream.getvalue())
        for at, tensor in enumerate(self._storages.values()):
            whole = tensor.untyped_storage().nbytes() // tensor.element_size()
            flat = tensor.detach().as_strided((whole,), (1,), 0)
            flat.cpu().view(torch.uint8).numpy().tofile(folder / f"{key}.{at}")

    def _view(self, tensor: Tensor) -> View:
        address = tensor.untyped_storage().data_ptr()
        self._storages.setdefault(address, tensor)
        return View(
            list(self._storages).index(address),
            str(tensor.dtype).removeprefix("torch."),
            tuple(tensor.shape),
            tuple(tensor.stride()),
            int(tensor.storage_offset()),
            tensor.is_cuda,
        )


def unpacked(
    folder: Path, launch: Launch, tensors: Sequence[Tensor], defined: Mapping[str, Any]
) -> list[Any]:
    """The arguments of the launch's function, with these tensors and the kernels of `defined`."""

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, key: int | str) -> Any:
            return tensors[key] if isinstance(key, int) else defined[key]

    stream = io.BytesIO(pickled := (folder / f"{launch.key}.values").read_bytes())
    unpickler, values = Unpickler(stream), []
    while stream.tell() < len(pickled):
        values.append(unpickler.load())
    return values


def draw_tensors(folder: Path, launch: Launch, memory: torch.device, seed: int) -> list[Tensor]:
    """New values near the captured ones, in tensors that overlap just as those did.

    Integers may be indices or lengths, and so stay as they were. Each float keeps its sign, and a
    zero or an infinity stays what it is, since it may be a mask or the start of a sum. But an input
    of nothing but zeros, such as a new bias, would pass a kernel that ignores it.
    """
    generator = torch.Generator(memory).manual_seed(seed)
    storages, written = [], {launch.views[it].storage for it in launch.outputs}
    for at, original in enumerate(_storages(folder, launch, memory)):
        views = [it for it in launch.views if it.storage == at]
        storage = original.clone()
        if len({it.dtype for it in views}) == 1 and views[0].dtype in FLOATS:
            values = storage.view(getattr(torch, views[0].dtype))
            if at in written:  # what torch.empty left there may stay, beside what is written
                values.masked_fill_(values.isnan(), 0)
            elif written and not values.any():
                values.normal_(generator=generator)
            values *= torch.empty_like(values).uniform_(1 - JITTER, 1, generator=generator)
        storages.append(storage if views[0].on_device else storage.cpu())
    return [_viewed(storages[it.storage], it) for it in launch.views]


@functools.lru_cache(1)
def _storages(folder: Path, launch: Launch, memory: torch.device) -> list[Tensor]:
    """Kept, since every timed call has a draw of its own."""
    numbers = sorted({it.storage for it in launch.views})
    raws = (bytearray((folder / f"{launch.key}.{at}").read_bytes() or 8) for at in numbers)
    return [torch.frombuffer(it, dtype=torch.uint8).to(memory) for it in raws]


def _viewed(storage: Tensor, view: View) -> Tensor:
    dtype = getattr(torch, view.dtype)
    whole = storage[: len(storage) // dtype.itemsize * dtype.itemsize].view(dtype)
    return whole.as_strided(view.shape, view.strides, view.offset)
