"""Makes a recorded launch again, with the original kernel or with a candidate."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
import triton
from torch import Tensor

from lanewise.agent.scripts.recording import Launch
from lanewise.agent.scripts.values import draw_tensors, unpacked
from lanewise.results.errors import InputError


def bound(
    folder: Path, launch: Launch, tensors: Sequence[Tensor], defined: Mapping[str, Any]
) -> Callable[[], object]:
    """`defined` are the globals of the excerpt, or of a changed copy of it."""
    triton.set_allocator(_allocate)
    try:
        return functools.partial(
            defined[launch.function], *unpacked(folder, launch, tensors, defined)
        )
    except KeyError as error:
        raise InputError(f"it does not define {error.args[0]}, as the start does") from None


def written_views(folder: Path, launch: Launch, defined: Mapping[str, Any]) -> tuple[int, ...]:
    memory = torch.device("cuda" if any(it.on_device for it in launch.views) else "cpu")
    before, after = (draw_tensors(folder, launch, memory, seed=0) for _ in range(2))
    bound(folder, launch, after, defined)()
    pairs = enumerate(zip(before, after, strict=True))
    return tuple(at for at, (old, new) in pairs if not torch.equal(_bytes(old), _bytes(new)))


def _bytes(tensor: Tensor) -> Tensor:
    return tensor.clone(memory_format=torch.contiguous_format).view(-1).view(torch.uint8)


def _allocate(size: int, _alignment: int, _stream: int | None) -> Tensor:
    """For a kernel that makes tensor descriptors. The script's own allocator is not here."""
    return torch.empty(size, dtype=torch.int8, device="cuda")
