"""What a launch did, what it is predicted to cost, and what would make it faster."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Literal

from lanewise.results.findings import Location

# "l1" is the first vector cache, which AMD calls L0. "dispatch" is the rate of starting blocks.
Resource = Literal[
    "launch",
    "dispatch",
    "dram",
    "infinity-cache",
    "l2",
    "l1",
    "lds",
    "arithmetic",
    "atomics",
    "latency",
]
Precision = Literal["fp32", "fp64", "fp16", "matrix"]


@dataclass(frozen=True)
class Counters:
    """Counts for one launch, or for one line of it. docs/performance.md defines each.

    They are whole numbers unless they were scaled up from a sample or averaged over launches.
    The traffic of a cache that the chip does not have is None.
    """

    global_load_requests: float = 0
    global_load_sectors: float = 0
    global_store_requests: float = 0
    global_store_sectors: float = 0
    shared_load_requests: float = 0
    shared_load_passes: float = 0
    shared_store_requests: float = 0
    shared_store_passes: float = 0
    global_load_useful_bytes: float = 0
    global_store_useful_bytes: float = 0
    shared_conflict_passes: float = 0  # the passes that bank conflicts added
    global_atomic_requests: float = 0
    shared_atomic_requests: float = 0
    atomic_lanes: float = 0
    atomic_turns: float = 0  # the most lanes of a request on one address, summed over requests
    wave_instructions: float = 0
    lane_instructions: float = 0
    branches: float = 0
    divergent_branches: float = 0
    barriers: float = 0
    shuffles: float = 0
    integer_operations: float = 0
    special_operations: float = 0
    fp16_flops: float = 0
    fp32_flops: float = 0
    fp64_flops: float = 0
    matrix_flops: float = 0
    l1_bytes: float = 0
    l2_bytes: float = 0
    infinity_cache_bytes: float | None = None
    dram_bytes: float = 0

    @property
    def flops(self) -> float:
        return self.fp16_flops + self.fp32_flops + self.fp64_flops + self.matrix_flops

    @property
    def useful_fraction(self) -> float | None:
        """The share of the bytes in the sectors touched that some lane asked for."""
        useful_bytes = self.global_load_useful_bytes + self.global_store_useful_bytes
        return _ratio(useful_bytes, 32 * (self.global_load_sectors + self.global_store_sectors))

    @property
    def bank_conflict_ways(self) -> float | None:
        """LDS passes for each one that is needed: 1 without conflicts."""
        passes = self.shared_load_passes + self.shared_store_passes
        return _ratio(passes, passes - self.shared_conflict_passes)

    @property
    def atomic_contention(self) -> float | None:
        """How many lanes of a request queue for its busiest address: 1 without contention."""
        return _ratio(self.atomic_turns, self.global_atomic_requests + self.shared_atomic_requests)


@dataclass(frozen=True)
class LineProfile:
    """`time_share` is the line's part of the kernel's predicted work; the lines' shares add to 1.

    `limited_by` is the resource that the line takes most of.
    """

    where: Location
    counters: Counters
    active_lane_fraction: float | None
    time_share: float
    limited_by: Resource | None


@dataclass(frozen=True)
class Roofline:
    """The kernel's point, and the roofs over it. `tflops` is predicted.

    `flops_per_byte` is against DRAM traffic, and None if there is none. The roofs are what the
    chip can sustain, for the levels and precisions of which that is known. `precision` is the one
    in which the kernel does most of its arithmetic.
    """

    flops_per_byte: float | None
    tflops: float
    dram_gbs: float
    precision: Precision
    bandwidth_roofs_gbs: Mapping[Resource, float]
    compute_roofs_tflops: Mapping[Precision, float]


@dataclass(frozen=True)
class WavePhase:
    """A wave issues for `issue_cycles`, then waits `stall_cycles` for what `waits_for` names."""

    issue_cycles: float
    stall_cycles: float
    waits_for: Literal["memory", "lds", "barrier", "arithmetic"]
    where: Location | None


@dataclass(frozen=True)
class WaveModel:
    """A typical wave's life, for drawing how the waves of one SIMD hide each other's stalls.

    A SIMD issues for one wave at a time. `phases` is the start of that life, in order, and
    `is_whole` says whether it reaches the end. The two totals cover all of it.
    """

    resident_waves_per_simd: float
    max_waves_per_simd: int
    phases: tuple[WavePhase, ...]
    is_whole: bool
    issue_cycles: float
    stall_cycles: float


@dataclass(frozen=True)
class Advice:
    """`speedup` comes from running the model again with the change made. `kind` is a stable id."""

    kind: str
    where: Location | None
    message: str
    speedup: float


@dataclass(frozen=True)
class Profile:
    """`time_us` and all that follows from it are predictions.

    `resource_us` is how long each resource would take if nothing else held the kernel back; one
    of which the target lacks the facts is left out, and `notes` say so, in whole sentences.
    `verdict` is one sentence on what limits the kernel. `advice` is best first, three at most; it
    is empty when `is_near_limit`, and also when nothing that the model knows of would help.
    """

    counters: Counters
    active_lane_fraction: float | None
    lines: tuple[LineProfile, ...]
    observed_blocks: int
    blocks: int
    caches: Literal["cold", "warm"]
    time_us: float
    limited_by: Resource
    resource_us: Mapping[Resource, float]
    verdict: str
    is_near_limit: bool
    advice: tuple[Advice, ...]
    roofline: Roofline
    waves: WaveModel
    notes: tuple[str, ...] = ()

    @property
    def is_sampled(self) -> bool:
        return self.observed_blocks < self.blocks


@dataclass(frozen=True)
class Prediction:
    """One launch's time. `profile` is None if an earlier launch's answer was used again."""

    time_us: float
    profile: Profile | None
    cpu_seconds: float


def combined(profiles: Sequence[Profile]) -> Profile:
    """Several launches as one: the counters are their means, and the rest is the median launch's.

    Of two middle launches the faster is taken, because a warm one stands for all its repeats.
    """
    median = sorted(profiles, key=lambda it: it.time_us)[(len(profiles) - 1) // 2]
    by_line: dict[Location, list[LineProfile]] = {}
    for profile in profiles:
        for line in profile.lines:
            by_line.setdefault(line.where, []).append(line)
    typical = {line.where: line for line in median.lines}
    lines = [
        replace(
            typical.get(where) or replace(group[0], time_share=0.0),
            counters=_mean([line.counters for line in group], len(profiles)),
        )
        for where, group in by_line.items()
    ]
    return replace(
        median,
        counters=_mean([it.counters for it in profiles], len(profiles)),
        lines=tuple(sorted(lines, key=lambda it: (it.where.file, it.where.line))),
        observed_blocks=min(it.observed_blocks for it in profiles),
    )


def whole_if_exact(count: float) -> float:
    """A count that prints as 16, not 16.0."""
    return int(count) if count == int(count) else count


def _mean(group: Sequence[Counters], launches: int) -> Counters:
    names = [it.name for it in fields(Counters) if getattr(group[0], it.name) is not None]
    totals = {name: sum(getattr(it, name) for it in group) for name in names}
    return Counters(**{name: whole_if_exact(total / launches) for name, total in totals.items()})


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
