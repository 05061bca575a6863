"""The most that a device can do, and so the least time that some work can take."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Limit:
    time_us: float
    bound: Literal["memory", "compute"]


@dataclass(frozen=True)
class Peaks:
    """`tflops` is by type, and for 16-bit ones is the matrix units'. `origin` says whose they are.

    `dram_gbs` is the best of any kind of traffic, and `copy_gbs` that of a plain copy.
    """

    dram_gbs: float
    tflops: Mapping[str, float]
    origin: str
    copy_gbs: float | None = None

    def limit(self, bytes_moved: int, flops: int | None, dtype: str) -> Limit | None:
        """The roofline. None if the work may be bound by a rate that is not known."""
        memory_us, tflops = bytes_moved / self.dram_gbs / 1e3, self.tflops.get(dtype)
        if flops and not tflops and flops > bytes_moved:
            return None
        compute_us = flops / tflops / 1e6 if flops and tflops else 0.0
        return (
            Limit(compute_us, "compute") if compute_us > memory_us else Limit(memory_us, "memory")
        )
