"""Puts a launch's counters, time and advice together as a profile."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Literal

from lanewise.analysis.performance.advice import Case, advise
from lanewise.analysis.performance.counters import counters, line_sums
from lanewise.analysis.performance.demands import resource_of
from lanewise.analysis.performance.instructions import BlockCode
from lanewise.analysis.performance.observation import Observation
from lanewise.analysis.performance.timing import Timing
from lanewise.analysis.performance.workload import Workload, busiest_repeats
from lanewise.results.findings import Location
from lanewise.results.profiles import (
    Counters,
    LineProfile,
    Precision,
    Profile,
    Resource,
    Roofline,
    WaveModel,
    WavePhase,
)
from lanewise.results.resources import Occupancy
from lanewise.targets import Target
from lanewise.targets.performance import Speeds

NEAR_LIMIT = 0.75  # of the time, for which the limiting resource is busy
MOST_PHASES = 48
MOST_REPEATS_DRAWN = 12

_NAMES: dict[Resource, str] = {
    "launch": "the cost of a launch",
    "dispatch": "the rate at which blocks start",
    "dram": "DRAM",
    "infinity-cache": "the Infinity Cache",
    "l2": "the L2 cache",
    "l1": "the L1 cache",
    "lds": "LDS",
    "arithmetic": "arithmetic",
    "atomics": "atomics",
    "latency": "latency",
}


def profile(
    observed: Observation,
    code: Mapping[int, BlockCode],
    work: Workload,
    timing: Timing,
    speeds: Speeds,
    occupancy: Occupancy | None,
    caches: Literal["cold", "warm"],
) -> Profile:
    target = observed.plan.target
    sums = line_sums(observed, code, work.traffic, speeds)
    totals = counters(speeds, *sums.values())
    lines = {where: counters(speeds, it) for where, it in sums.items() if where}
    case = Case(target, speeds, work, timing, totals, lines, occupancy, observed.plan.is_triton)
    advice, limit = () if observed.is_cut_short else advise(case), timing.limited_by
    busy = min(timing.resource_us[limit] / timing.time_us, 1)
    unknown = tuple(_unknowns(case))
    is_near_limit = not advice and busy >= NEAR_LIMIT and limit not in ("latency", "launch")
    is_near_limit &= not _has_unpriced_contention(case) and not observed.is_cut_short
    return Profile(
        counters=totals,
        active_lane_fraction=_active(totals, target),
        lines=_lines(case),
        observed_blocks=observed.observed_blocks,
        blocks=observed.shape.blocks,
        caches=caches,
        time_us=timing.time_us,
        limited_by=limit,
        resource_us=timing.resource_us,
        verdict=_verdict(case, busy, is_near_limit),
        is_near_limit=is_near_limit,
        advice=advice,
        roofline=_roofline(case),
        waves=_waves(observed, code, case),
        notes=(*unknown, *_caveats(observed, case)),
    )


def _active(counted: Counters, target: Target) -> float | None:
    slots = counted.wave_instructions * target.wave_size
    return min(counted.lane_instructions / slots, 1) if slots else None


def _name(resource: Resource, case: Case) -> str:
    is_amd = case.target.vendor == "amd"
    if resource == "l1" and is_amd and case.target.version[0] >= 10:
        return "the L0 cache"
    return case.lds if resource == "lds" else _NAMES[resource]


def _verdict(case: Case, busy: float, is_near_limit: bool) -> str:
    limit = case.timing.limited_by
    name = _name(limit, case)
    if is_near_limit:
        return f"This kernel is near its limit: {name} would be busy {busy:.0%} of the time."
    if limit == "launch":
        return f"Limited by {name}, which is {busy:.0%} of the time."
    if limit == "latency":
        return "Limited by latency: the resident waves cannot keep any part of the chip busy."
    return f"Limited by {name}, which would be busy {busy:.0%} of the time."


def _lines(case: Case) -> tuple[LineProfile, ...]:
    """A resource's time is shared among its lines, and counts for more as it nears the limit."""
    timing, work = case.timing, case.work
    by_line: defaultdict[Location | None, dict[Resource, float]] = defaultdict(dict)
    for (where, server), time_us in timing.demands.line_us.items():
        resource = resource_of(server)
        by_line[where][resource] = max(by_line[where].get(resource, 0), time_us)
    places = {it.site: it.where for it in work.accesses}
    waited = [
        stage.repeats * it.cycles for stage, it in zip(work.stages, timing.waits, strict=True)
    ]
    life_cycles = sum(waited) + work.chain_cycles or 1
    for stage, cycles in zip(work.stages, waited, strict=True):
        for site in stage.sites:
            share = cycles / len(stage.sites) / life_cycles
            times = by_line[places[site]]
            times["latency"] = times.get("latency", 0) + share * timing.resource_us["latency"]
    heat = {
        where: sum(
            it * timing.resource_us.get(resource, 0) for resource, it in by_line[where].items()
        )
        for where in case.lines
    }
    return tuple(
        LineProfile(
            where,
            counted,
            _active(counted, case.target),
            heat[where] / (sum(heat.values()) or 1),
            max(by_line[where], key=by_line[where].__getitem__, default=None),
        )
        for where, counted in sorted(case.lines.items(), key=lambda it: (it[0].file, it[0].line))
    )


def roofs(target: Target, speeds: Speeds) -> tuple[dict[Resource, float], dict[Precision, float]]:
    """The chip's bandwidths in GB/s, and its arithmetic in TFLOPS."""
    unit, load_store = target.multiprocessor, speeds.load_store
    unit_ghz = unit.count * target.clock_mhz / 1e3
    bandwidth: dict[Resource, float] = {
        "dram": speeds.dram.read_gbs,
        **{cache.name: cache.gbs for cache in speeds.caches if cache.gbs},
        "l1": unit_ghz * load_store.count * load_store.bytes_per_cycle,
    }
    simd_thz = unit_ghz * unit.simds / 1e3
    compute: dict[Precision, float] = {
        "fp32": 2 * target.lanes_per_clock * target.clock_mhz / 1e6,
        "fp64": 2 * simd_thz * speeds.pipe_lanes / speeds.pipes["fp64"].cycles,
        "fp16": 4 * simd_thz * speeds.pipe_lanes / speeds.pipes["basic"].cycles,
    }
    if speeds.matrix_flops_per_cycle:
        compute["matrix"] = simd_thz * speeds.matrix_flops_per_cycle
    return bandwidth, compute


def _roofline(case: Case) -> Roofline:
    totals, (bandwidth, compute) = case.totals, roofs(case.target, case.speeds)
    return Roofline(
        flops_per_byte=totals.flops / totals.dram_bytes if totals.dram_bytes else None,
        tflops=totals.flops / case.timing.time_us / 1e6,
        dram_gbs=totals.dram_bytes / case.timing.time_us / 1e3,
        precision=max(compute, key=lambda it: getattr(totals, f"{it}_flops")),
        bandwidth_roofs_gbs=bandwidth,
        compute_roofs_tflops=compute,
    )


def _waves(observed: Observation, code: Mapping[int, BlockCode], case: Case) -> WaveModel:
    """Basic blocks that repeat equally often, one after another, are drawn as one loop."""
    work, unit = case.work, case.target.multiprocessor
    repeats = busiest_repeats(observed, work.waves_per_block)
    places = {it.site: it.where for it in work.accesses}
    waits = iter(case.timing.waits)
    loops: list[tuple[int, list[WavePhase]]] = []
    issue_cycles = stall_cycles = 0.0
    for number, block in code.items():
        issue = sum(it.issue_cycles for it in block.instructions)
        part, source = issue / (len(block.stages) + 1), observed.plan.blocks[number]
        phases = [
            WavePhase(part, next(waits).cycles / block.turns_at_once, "memory", places[it[0]])
            for it in block.stages
        ]
        if source.starts_with_barrier:
            wait = case.speeds.load_store.barrier_cycles
            phases.insert(0, WavePhase(0, wait, "barrier", source.operations[0].where))
        slowest = max(block.instructions, key=lambda it: it.latency_cycles, default=None)
        if slowest:
            is_lds = slowest.pipe in ("memory", "lds")
            stall = max(block.chain_cycles - issue, 0)
            phases.append(WavePhase(part, stall, "lds" if is_lds else "arithmetic", slowest.where))
        issue_cycles += repeats[number] * issue
        stall_cycles += repeats[number] * sum(it.stall_cycles for it in phases)
        count = round(repeats[number])
        if loops and loops[-1][0] == count:
            loops[-1][1].extend(phases)
        elif count:
            loops.append((count, phases))
    drawn = [it for count, phases in loops for it in phases * min(count, MOST_REPEATS_DRAWN)]
    is_whole = len(drawn) <= MOST_PHASES and all(it <= MOST_REPEATS_DRAWN for it, _ in loops)
    blocks = min(work.blocks_per_unit, -(-work.blocks // unit.count))
    return WaveModel(
        resident_waves_per_simd=blocks * work.waves_per_block / unit.simds,
        max_waves_per_simd=unit.wave_slots_per_simd,
        phases=tuple(drawn[:MOST_PHASES]),
        is_whole=is_whole,
        issue_cycles=issue_cycles,
        stall_cycles=stall_cycles,
    )


def _has_unpriced_contention(case: Case) -> bool:
    is_priced = case.speeds.atomics.slice_ns or "atomics" in case.timing.resource_us
    return bool(case.totals.global_atomic_requests) and not is_priced


def _unknowns(case: Case) -> Iterator[str]:
    chip, speeds = case.target.name, case.speeds
    missing = [f"the bandwidth of {_NAMES[it.name]}" for it in speeds.caches[1:] if not it.gbs]
    missing += [] if speeds.blocks.dispatch_ns else [_NAMES["dispatch"]]
    if missing:
        yield f"No figure is known on {chip} for {' or '.join(missing)}: the time leaves that out."
    if _has_unpriced_contention(case):
        yield f"No figure is known on {chip} for these atomics: the time leaves them out."


def _caveats(observed: Observation, case: Case) -> Iterator[str]:
    limit = case.timing.limited_by
    if source := case.speeds.borrowed.get(limit):
        name = _name(limit, case)
        yield f"Figures for {name} were not measured on {case.target.name}: they are {source}."
    if case.occupancy is None:
        yield "The kernel's registers are unknown, so the time assumes that they never limit it."
    if observed.is_cut_short:
        yield "The rehearsal that counts did not finish, so counters and time cover only a part."
