"""Gathers dispatches into kernels, keeping eight bytes of each."""

from __future__ import annotations

import math
import re
import statistics
import unicodedata
from array import array
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

from lanewise.compiler.vendor.symbols import SourceName, source_name
from lanewise.results.errors import InputError
from lanewise.results.profiles import whole_if_exact
from lanewise.results.records import Measurement

MAX_KERNELS = 100_000
MAX_DISPATCHES = 20_000_000
MAX_NAMED_COUNTERS = 6

_DESCRIPTOR = re.compile(r" ?(\[clone \.kd\]|\(\.kd\)|\.kd)$", re.IGNORECASE)


@dataclass
class _Counter:
    total: float = 0
    dispatches: int = 0
    last_dispatch: Hashable = None


@dataclass
class Kernel:
    """`size` is a launch's threads, and those of a block, where the tally tells sizes apart."""

    source: SourceName
    size: tuple[int, int] | None = None
    launches: int = 0
    samples_us: array[float] = field(default_factory=lambda: array("d"))
    facts: dict[str, Any] = field(default_factory=dict)
    counters: dict[str, _Counter] = field(default_factory=dict)

    def count(self, name: str, value: float, dispatch: Hashable = None) -> None:
        """Values in a row for one `dispatch` come from copies of a hardware block, and add up."""
        counter = self.counters.get(name) or self.counters.setdefault(name, _Counter())
        counter.total += value
        counter.dispatches += dispatch is None or dispatch != counter.last_dispatch
        counter.last_dispatch = dispatch


class Tally:
    """What a profiler's file says. `tool` names the profiler and the kind of file."""

    def __init__(self, by_size: bool = False):
        self.by_size = by_size
        self.tool = ""
        self.product: str | None = None
        self.trusts_zeros = False
        self.notes: list[str] = []
        self._by_spelling: dict[tuple[str, tuple[int, int] | None], Kernel] = {}
        self._kernels: dict[tuple[SourceName, tuple[int, int] | None], Kernel] = {}
        self._dispatches = 0

    def kernel(self, name: str, size: tuple[int, int] | None = None) -> Kernel:
        if kernel := self._by_spelling.get((name, size)):
            return kernel
        if len(self._by_spelling) == MAX_KERNELS:
            raise InputError(f"the file names more than the limit of {MAX_KERNELS:,} kernels")
        spelled = " ".join(unicodedata.normalize("NFC", name).split())
        source = source_name(_DESCRIPTOR.sub("", spelled))
        kernel = self._kernels.setdefault((source, size), Kernel(source, size))
        self._by_spelling[name, size] = kernel
        return kernel

    def launch(self, kernel: Kernel, time_us: float | None) -> None:
        self._dispatches += 1
        if self._dispatches > MAX_DISPATCHES:
            raise InputError(f"the file has more than the limit of {MAX_DISPATCHES:,} dispatches")
        kernel.launches += 1
        if time_us is not None:
            kernel.samples_us.append(time_us)

    @property
    def kernels(self) -> Sequence[Kernel]:
        return list(self._kernels.values())

    def unavailable(self) -> list[str]:
        """The counters that are zero in every dispatch, as a Radeon's are when switched off."""
        counters = [each for kernel in self.kernels for each in kernel.counters.items()]
        working = {name for name, counter in counters if counter.total}
        if self.trusts_zeros and working:
            return []
        return [name for name in dict(counters) if name not in working]

    def counters(self) -> list[dict[str, float | None]]:
        """For each kernel, the mean of a dispatch."""
        unavailable = set(self.unavailable())
        return [
            {
                name: None if name in unavailable else whole_if_exact(it.total / it.dispatches)
                for name, it in kernel.counters.items()
            }
            for kernel in self.kernels
        ]

    def remarks(self) -> list[str]:
        names = self.unavailable()
        if not names:
            return self.notes
        more = len(names) - MAX_NAMED_COUNTERS
        listed = ", ".join(names[:MAX_NAMED_COUNTERS]) + f" and {more} more" * (more > 0)
        remedy = (
            "Check that ncu may read this GPU's counters, and profile again."
            if self.trusts_zeros
            else "RDNA 3 and 4 switch many counters off at their default power level: run "
            "`sudo amd-smi set -g N -l stable_std` for GPU N, and profile again. If they stay "
            "zero, the chip lacks them or the kernels do none of what they count."
        )
        return [*self.notes, f"Unavailable, being zero in every dispatch: {listed}. {remedy}"]

    def measurements(self) -> tuple[Measurement, ...]:
        """Those that take the most time come first."""
        uses = Counter(kernel.source.full_name for kernel in self.kernels)
        found = [
            _measurement(kernel, counters, is_overloaded=uses[kernel.source.full_name] > 1)
            for kernel, counters in zip(self.kernels, self.counters(), strict=True)
        ]
        return tuple(sorted(found, key=lambda it: -(it.details["total_us"] or 0)))


def _measurement(
    kernel: Kernel, counters: dict[str, float | None], is_overloaded: bool
) -> Measurement:
    source, samples_us = kernel.source, kernel.samples_us
    details = {"short_name": source.name, "total_us": None, **kernel.facts}
    median_us = details.pop("median_us", None)
    if samples_us:
        median_us, total_us = statistics.median(samples_us), math.fsum(samples_us)
        details |= {"total_us": total_us, "mean_us": total_us / len(samples_us)}
        details |= {"min_us": min(samples_us), "max_us": max(samples_us)}
    return Measurement(
        source.full_name + (source.parameters or "") * is_overloaded,
        time_us=median_us,
        time_is="measured",
        samples_us=samples_us,
        launches=kernel.launches,
        details={**details, "counters": counters or None},
    )
