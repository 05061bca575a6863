"""Signs of life in long work: a word of a slow build, and on a terminal a line of progress."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator

QUIET_S = 1.5
SLOW_BUILD_S = 4.0
STANDARD_ERROR = 2
# Drawn after the cursor without wrapping, and the cursor put back. So a half-written line of the
# program's is left as it is, and erasing to the end of the line removes all trace.
DRAW = "\x1b7\x1b[?7l\x1b[K\x1b[2m {}\x1b[0m\x1b[?7h\x1b8"
ERASE = "\x1b[K"


@contextlib.contextmanager
def telling_if_slow(tell: Callable[[str], object], news: str) -> Iterator[None]:
    timer = threading.Timer(SLOW_BUILD_S, tell, [news])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def _is_terminal() -> bool:
    return os.isatty(STANDARD_ERROR) and os.environ.get("TERM") != "dumb"


def _write(text: str) -> None:
    with contextlib.suppress(OSError):
        os.write(STANDARD_ERROR, text.encode(errors="replace"))


def erase_leftovers() -> None:
    """For the supervisor, after it has stopped a process that may have been drawing."""
    if _is_terminal():
        _write(ERASE)


class ProgressLine:
    def __init__(self) -> None:
        self._quiet_until = time.monotonic() + QUIET_S if _is_terminal() else float("inf")
        self._drawn = False

    def show(self, kernel: str, launch: int, done_blocks: int, total_blocks: int) -> None:
        if time.monotonic() > self._quiet_until and _is_terminal():
            blocks = f"{done_blocks:,} of {total_blocks:,} blocks"
            share = done_blocks * 100 // total_blocks
            _write(DRAW.format(f"simulating {kernel} (launch {launch:,}): {share}%, {blocks}"))
            self._drawn = True

    def erase(self) -> None:
        if self._drawn:
            _write(ERASE)
            self._drawn = False
