"""A profiler's counters beside the simulator's."""

from __future__ import annotations

from dataclasses import dataclass

from lanewise.results.kernels import LaunchShape


@dataclass(frozen=True)
class CounterPair:
    """`metric` is the profiler's name for it. A side that could not count it is None."""

    name: str
    metric: str
    measured: float | None
    simulated: float | None


@dataclass(frozen=True)
class ProfiledKernel:
    name: str
    full_name: str
    shape: LaunchShape
    counters: tuple[CounterPair, ...]


@dataclass(frozen=True)
class Profiled:
    """`simulator` is spelled as `--device` takes it, and is None if no chip is near enough."""

    tool: str
    simulator: str | None
    kernels: tuple[ProfiledKernel, ...]
    notes: tuple[str, ...]
