"""Makes torch take a simulated chip for its GPU, whichever build of torch is installed.

A "cuda" tensor is a CPU tensor whose storage carries a mark (`sides`). What Python sees of devices
is patched (`tensors`, `cuda`, `streams`), and a dispatch mode carries the mark through operators
(`operators`). Importing any of these imports torch.
"""

from collections.abc import Callable


class Clock:
    """The predicted time for which the chip has worked, which is what events read."""

    def __init__(self, on_reading: Callable[[], object]):
        self._now_us, self._on_reading = 0.0, on_reading

    def advance(self, time_us: float) -> None:
        self._now_us += time_us

    def read_us(self) -> float:
        self._on_reading()
        return self._now_us
