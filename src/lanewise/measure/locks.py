"""Keeps one process's work off a GPU while another is timing on it."""

from __future__ import annotations

import contextlib
import fcntl
from collections.abc import Iterator

from lanewise.targets.home import home


@contextlib.contextmanager
def gpu_lock(index: int, alone: bool) -> Iterator[None]:
    """Any number may hold it that are not `alone`.

    It goes by the card's UUID, since each process may number the cards in its own way.
    """
    import torch

    file = home() / "locks" / str(torch.cuda.get_device_properties(index).uuid)
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # a read-only home, or a file system with no locks
            file.parent.mkdir(parents=True, exist_ok=True)
            held = stack.enter_context(file.open("a+"))
            fcntl.flock(held, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        yield
