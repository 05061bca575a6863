"""Tries changes to a launch on the time model, and words the ones that pay.

Every change moves or regroups work. None drops a condition or a barrier.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from lanewise.analysis.performance import changes
from lanewise.analysis.performance.loops.requests import BANKS, SECTOR_BYTES
from lanewise.analysis.performance.observation import Access
from lanewise.analysis.performance.timing import Timing, predict
from lanewise.analysis.performance.workload import Arithmetic, Workload
from lanewise.results.findings import Location
from lanewise.results.profiles import Advice, Counters, Resource
from lanewise.results.resources import Occupancy
from lanewise.targets import Target
from lanewise.targets.performance import Speeds

MOST_ADVICE = 3
LEAST_SPEEDUP = 1.1  # a smaller gain is within the model's error
ARRAYS_TRIED = 3

_FRACTIONS = {2: "half", 3: "a third", 4: "a quarter", 6: "a sixth", 8: "an eighth"}
_FAST_FORMS = {it: f"__{it}f" for it in ("sin", "cos", "tan", "exp", "exp10", "log", "log2", "pow")}
_FAST_FORMS["fdiv"] = "__fdividef"


@dataclass(frozen=True)
class Case:
    target: Target
    speeds: Speeds
    work: Workload
    timing: Timing
    totals: Counters
    lines: dict[Location, Counters]
    occupancy: Occupancy | None
    is_triton: bool

    @property
    def lds(self) -> str:
        return "LDS" if self.target.vendor == "amd" else "shared memory"

    def matters(self, *resources: Resource) -> bool:
        """Whether any of them takes enough of the time to be worth trying a change for."""
        busiest = max(self.timing.resource_us.get(it, 0) for it in resources)
        return busiest > self.timing.time_us / 4

    def accesses(self, space: str, *kinds: str) -> list[Access]:
        return [it for it in self.work.accesses if it.space == space and it.kind in kinds]


class Change(NamedTuple):
    kind: str
    where: Location | None
    message: str
    work: Workload


def advise(case: Case) -> tuple[Advice, ...]:
    if case.timing.limited_by == "launch" and (small := _too_small(case)).speedup > 2:
        return (small,)  # nothing inside the kernel is worth its author's time
    found = [_too_small(case)] if case.timing.limited_by == "launch" else []
    for change in (each for rule in _RULES[case.is_triton] for each in rule(case)):
        speedup = case.timing.time_us / predict(change.work, case.target, case.speeds).time_us
        found.append(Advice(change.kind, change.where, change.message, round(speedup, 2)))
    found.sort(key=lambda it: -it.speedup)
    best: dict[tuple[str, Location | None], Advice] = {}
    for advice in (it for it in found if it.speedup >= LEAST_SPEEDUP):
        best.setdefault((advice.kind, advice.where), advice)
    return tuple(best.values())[:MOST_ADVICE]


def _too_small(case: Case) -> Advice:
    """Its gain is for each piece of work, when ten share a launch."""
    work = case.work
    larger = replace(
        changes.with_arithmetic(work, lambda it: changes.thinned(it, 10)),
        blocks=10 * work.blocks,
        accesses=tuple(changes.scaled(it, 10) for it in work.accesses),
        traffic={site: it.scaled(10) for site, it in work.traffic.items()},
        chain_cycles=work.chain_cycles,
    )
    each_us = predict(larger, case.target, case.speeds).time_us / 10
    message = (
        "the launch is too small to pay for starting it; fuse it with its neighbours, or give one "
        "launch ten times the work"
    )
    return Advice("launch-size", None, message, round(case.timing.time_us / each_us, 2))


def _coalescing(case: Case) -> Iterator[Change]:
    def waste(it: Access) -> float:
        return it.sectors - max(it.lanes * it.size_bytes / SECTOR_BYTES, it.requests)

    scattered = [
        it for it in case.accesses("global", "load", "store") if waste(it) > it.sectors / 3
    ]
    for group in _by_array(scattered, waste):
        worst = group[0]
        stride = abs(worst.stride_bytes or 0)
        start = f"{_line(worst.where)} {_verb(worst)} {_name(worst)}"
        if worst.stride_bytes is None or stride <= worst.size_bytes:
            useful = worst.useful_bytes / worst.sectors / SECTOR_BYTES
            message = (
                f"{start} at scattered addresses, using {useful:.0%} of each sector; order the "
                "data or the indices so that neighbouring lanes touch neighbouring elements"
            )
        elif stride <= SECTOR_BYTES and max(it.longest for it in group) == 1:
            moved = _FRACTIONS.get(round(stride / worst.size_bytes), "a fraction")
            message = (
                f"{start} with a stride of {stride} bytes; separate arrays would move {moved} of "
                "the bytes in each request"
            )
        else:
            fix = f"let threadIdx.x run along {_name(worst)}, or turn a tile of it in {case.lds}"
            if case.is_triton:
                fix = f"use a 2-D tile, one of whose axes runs along {_name(worst)} with stride 1"
            message = f"{start} with a stride of {stride:,} bytes between neighbouring lanes; {fix}"
        yield Change(
            "coalescing", worst.where, message, changes.coalesced(case.work, _sites(group))
        )


def _bank_conflicts(case: Case) -> Iterator[Change]:
    def replays(it: Access) -> float:
        return it.passes - it.ideal_passes

    conflicted = [it for it in case.accesses("lds", "load", "store") if replays(it) > 0]
    for group in _by_array(conflicted, replays):
        worst, place = group[0], group[0].place
        fix = "index it so that neighbouring lanes touch neighbouring words"
        if place and len(place.dimensions) > 1:
            length, more = (
                place.dimensions[-1],
                max(max(worst.size_bytes, 4) // place.element_bytes, 1),
            )
            if (worst.stride_bytes or 0) % (length * place.element_bytes) == 0:
                fix = f"pad its rows from {length} to {length + more} elements"
        elif worst.stride_bytes and abs(worst.stride_bytes) >= 2 * BANKS:
            stride, more = abs(worst.stride_bytes), max(worst.size_bytes, 4)
            fix = f"its lanes are {stride} bytes apart, so pad each row to {stride + more} bytes"
        message = (
            f"{_line(worst.where)} {_verb(worst)} {_name(worst)} with "
            f"{worst.passes / worst.ideal_passes:.2g}-way bank conflicts; {fix}"
        )
        work = changes.with_accesses(
            case.work, _sites(group), lambda it: replace(it, passes=it.ideal_passes)
        )
        yield Change("bank-conflicts", worst.where, message, work)


def _staging(case: Case) -> Iterator[Change]:
    def reuse(loads: Sequence[Access]) -> float:
        fetched = sum(case.work.traffic[it.site].moved_bytes[0] for it in loads)
        return sum(it.lanes * it.size_bytes for it in loads) / max(fetched, 1)

    groups = _by_array(case.accesses("global", "load"), lambda it: it.passes)
    reused = [it for group in groups if reuse(group) >= 4 for it in group]
    if reused and case.matters("l1", "latency"):
        names = " and ".join(dict.fromkeys(map(_name, reused)))
        message = (
            f"{_line(reused[0].where)} loads each element of {names} about {reuse(reused):,.0f} "
            f"times in a block; stage tiles in {case.lds} and read them from there"
        )
        yield Change("staging", reused[0].where, message, changes.staged(case.work, _sites(reused)))


def _register_tiles(case: Case) -> Iterator[Change]:
    reads = case.accesses("lds", "load")
    words = sum(it.lanes * it.size_bytes / 4 for it in reads)
    written = sum(it.lanes * it.size_bytes / 4 for it in case.accesses("lds", "store"))
    is_product = len({it.array for it in reads}) > 1 and words / 2 <= case.totals.flops <= 4 * words
    if is_product and words > 4 * written and case.matters("lds"):
        worst = max(reads, key=lambda it: it.passes)
        message = (
            f"{_line(worst.where)} reads {case.lds} for every few operations; let each thread "
            "compute a tile of results twice as wide and tall, so that each value read is used "
            "twice as often"
        )
        work = changes.with_accesses(case.work, _sites(reads), lambda it: changes.scaled(it, 0.5))
        yield Change("register-tiles", worst.where, message, work)


def _more_per_thread(case: Case) -> Iterator[Change]:
    work, loads = case.work, case.accesses("global", "load")
    moves = case.accesses("global", "load", "store")
    if not moves or not case.matters("latency", "dispatch", "lds", "arithmetic"):
        return
    worst = max(loads or moves, key=lambda it: it.useful_bytes)
    chip_blocks = work.blocks_per_unit * case.target.multiprocessor.count
    is_dense = worst.stride_bytes == worst.size_bytes
    start = f"{_line(worst.where)} {_verb(worst)}"
    if worst.longest > 1 and is_dense and not work.barriers and loads:
        message = (
            f"{start} {_name(worst)} and waits for it before the next load; load four elements at "
            "a time, by a wider type or by unrolling with __restrict__ pointers"
        )
        yield Change("wider-loads", worst.where, message, changes.batched(work, 4))
    elif worst.longest == 1 and is_dense and work.blocks >= 4 * chip_blocks:
        fewer = changes.batched(changes.regrouped(work, work.blocks / 4), 4)
        stored = case.totals.global_store_useful_bytes
        if work.barriers and stored < case.totals.global_load_useful_bytes / 16:
            in_lds = {it.site for it in work.accesses if it.space == "lds" or it.kind == "atomic"}
            fewer = changes.with_accesses(fewer, in_lds, lambda it: changes.scaled(it, 0.25))
            fewer = changes.with_arithmetic(fewer, lambda it: changes.thinned(it, 0.25))
            message = (
                f"{start} one element of {_name(worst)} for each thread; let each thread combine "
                "four in registers first, so that the block's shared steps run a quarter as often"
            )
            yield Change(
                "work-per-thread", worst.where, message, replace(fewer, barriers=work.barriers)
            )
        elif not work.barriers and worst.size_bytes <= 4:
            message = (
                f"{start} {worst.size_bytes} byte{'s' * (worst.size_bytes > 1)} of {_name(worst)} "
                f"for each thread; move {4 * worst.size_bytes} at a time, in a quarter of the "
                "threads"
            )
            yield Change("wider-loads", worst.where, message, fewer)


def _larger_tiles(case: Case) -> Iterator[Change]:
    """In Triton, a thread gets more work from a larger tile or from fewer waves."""
    for change in _more_per_thread(case):
        fix = "make the tile four times as large, and leave num_warps as it is"
        yield change._replace(message=f"{change.message.partition(';')[0]}; {fix}")


def _block_size(case: Case) -> Iterator[Change]:
    work, waves = case.work, 256 // case.target.wave_size
    if work.waves_per_block < waves and case.matters("dispatch") and not work.barriers:
        factor = waves / work.waves_per_block
        slots = case.target.multiprocessor.wave_slots_per_simd * case.target.multiprocessor.simds
        resident = min(work.blocks_per_unit, slots // waves)
        larger = replace(
            work, blocks=work.blocks / factor, waves_per_block=waves, blocks_per_unit=resident
        )
        message = "the chip cannot start such small blocks fast enough; use "
        message += (
            f"num_warps={waves} and a larger tile" if case.is_triton else "blocks of 256 threads"
        )
        yield Change("block-size", None, message, larger)


def _occupancy(case: Case) -> Iterator[Change]:
    work, unit = case.work, case.target.multiprocessor
    room = work.blocks_per_unit * unit.count
    turns = max([1, *(it.longest for it in work.accesses), work.chain_cycles / 256])
    blocks = math.floor(min(room, work.blocks * turns))
    if blocks >= 2 * work.blocks:
        message = (
            f"the launch has {work.blocks:,.0f} block{'s' * (work.blocks > 1)} and the chip has "
            f"room for {room:,}; if the turns of a thread's loop are independent, share them among "
            f"{blocks:,} blocks"
        )
        if case.is_triton:
            message = (
                f"the launch has {work.blocks:,.0f} program{'s' * (work.blocks > 1)} and the chip "
                f"has room for {room:,}; use smaller tiles, or share a program's loop among several"
            )
        yield Change("more-blocks", None, message, changes.regrouped(work, blocks))
    remedies = (
        [it for it in case.occupancy.remedies if it.limiter != "grid"] if case.occupancy else []
    )
    if remedies and case.matters("latency"):
        best = max(remedies, key=lambda it: it.waves_per_simd)
        resident = max(round(best.waves_per_simd * unit.simds / work.waves_per_block), 1)
        message = f"too few waves are resident to hide latency. {best.message.rstrip('.')}"
        yield Change("occupancy", None, message, replace(work, blocks_per_unit=resident))


def _atomics(case: Case) -> Iterator[Change]:
    work, atomics = case.work, case.accesses("global", "atomic")
    if not atomics or not case.matters("atomics"):
        return
    worst = max(atomics, key=lambda it: it.sector_turns)
    span_bytes = worst.high - worst.low
    # As many blocks as the chip holds each send one update for every sector.
    blocks = min(work.blocks, work.blocks_per_unit * case.target.multiprocessor.count)
    left = blocks * math.ceil(span_bytes / SECTOR_BYTES) / worst.sector_turns
    if left < 1 and span_bytes <= case.target.limits.lds_bytes:
        if span_bytes <= worst.size_bytes:
            how = "one address; combine the values in each block first"
        else:
            count = span_bytes // worst.size_bytes
            how = f"{count:,} addresses; keep each block's own copy in {case.lds}"
        message = (
            f"{_line(worst.where)} makes {worst.lanes:,.0f} atomic updates of {_name(worst)}, on "
            f"{how}, and send one update from each of at most {blocks:,.0f} blocks"
        )
        if case.is_triton:
            message = (
                f"{message.partition(';')[0]}; reduce each tile first, and loop over tiles in at "
                f"most {blocks:,.0f} programs that each send one update"
            )
        changed = changes.with_accesses(work, {worst.site}, lambda it: changes.scaled(it, left))
        in_lds = replace(worst, space="lds", is_float=False, passes=worst.turns)
        changed = replace(
            changed,
            accesses=(*changed.accesses, in_lds),
            traffic={**work.traffic, worst.site: work.traffic[worst.site].scaled(left)},
            hot_slice_turns=work.hot_slice_turns * left,
            hot_float_turns=min(work.hot_float_turns, blocks),
        )
        yield Change("atomics", worst.where, message, changed)


def _double_precision(case: Case) -> Iterator[Change]:
    doubles = [it for it in case.work.arithmetic if it.pipe in ("fp64", "convert64")]
    if not doubles or not case.matters("arithmetic"):
        return
    worst = max(doubles, key=lambda it: it.pipe_cycles)
    converts = any(it.pipe == "convert64" and it.where == worst.where for it in doubles)
    if converts and not case.is_triton:
        fix = (
            "converts to double and back; write its constants as 0.5f and call the float functions"
        )
    else:
        fix = "computes in double, which is slower; use float if that is precise enough"

    def edit(it: Arithmetic) -> Arithmetic:
        if it.pipe == "convert64":
            return changes.thinned(it, 0)
        return replace(it, pipe="basic", pipe_cycles=it.issue_cycles) if it.pipe == "fp64" else it

    work = changes.with_arithmetic(case.work, edit)
    yield Change("fp64", worst.where, f"{_line(worst.where)} {fix}", work)


def _slow_functions(case: Case) -> Iterator[Change]:
    if not case.matters("arithmetic", "latency"):
        return
    basic, special = (case.speeds.pipes[it].cycles for it in ("basic", "special"))
    calls = [it for it in case.work.arithmetic if it.function in _FAST_FORMS and it.pipe == "basic"]
    if calls and not case.is_triton:
        calls.sort(key=lambda it: -it.pipe_cycles)
        forms = " and ".join(dict.fromkeys(_FAST_FORMS[it.function] for it in calls))
        message = (
            f"{_line(calls[0].where)} spends its time in exact maths functions; use {forms} if a "
            "few bits of precision can go"
        )

        def fast(it: Arithmetic) -> Arithmetic:
            cycles = {"pipe_cycles": it.waves * special, "issue_cycles": 2 * it.waves * basic}
            return (
                Arithmetic(it.where, "special", "", it.waves, it.lanes, **cycles)
                if it in calls
                else it
            )

        yield Change(
            "fast-maths", calls[0].where, message, changes.with_arithmetic(case.work, fast)
        )
    if divisions := [it for it in case.work.arithmetic if it.function == "division"]:
        where = max(divisions, key=lambda it: it.pipe_cycles).where
        message = (
            f"{_line(where)} divides by an integer that is not a constant, which takes dozens of "
            "instructions; make it a constant, or use a shift or a mask for a power of two"
        )
        work = changes.with_arithmetic(
            case.work, lambda it: changes.thinned(it, 0.2) if it in divisions else it
        )
        yield Change("integer-division", where, message, work)


def _divergence(case: Case) -> Iterator[Change]:
    lanes, totals = case.target.wave_size, case.totals
    active = totals.lane_instructions / max(totals.wave_instructions * lanes, 1)
    if active > 0.75 or not totals.divergent_branches or not case.matters("arithmetic", "lds"):
        return
    where = max(case.lines, key=lambda it: case.lines[it].divergent_branches)
    message = (
        f"the condition on {_line(where)} parts the lanes of a wave, and {active:.0%} of them are "
        "active on average; give work that takes the same path to neighbouring threads"
    )
    work = changes.with_arithmetic(
        case.work, lambda it: changes.thinned(it, it.lanes / (it.waves * lanes))
    )
    yield Change("divergence", where, message, work)


_Rule = Callable[[Case], Iterator[Change]]
_SHARED_RULES = (_block_size, _occupancy, _atomics, _double_precision, _slow_functions)
# By whether the kernel is Triton's, whose compiler decides what goes in LDS and in each lane.
_RULES: dict[bool, tuple[_Rule, ...]] = {
    False: (
        *(_coalescing, _bank_conflicts, _staging, _register_tiles, _more_per_thread),
        *(*_SHARED_RULES, _divergence),
    ),
    True: (_coalescing, _larger_tiles, *_SHARED_RULES),
}


def _by_array(accesses: Iterable[Access], cost: Callable[[Access], float]) -> list[list[Access]]:
    """The costliest arrays, each with its costliest access first."""
    groups: defaultdict[int, list[Access]] = defaultdict(list)
    for access in sorted(accesses, key=cost, reverse=True):
        groups[access.array].append(access)
    return sorted(groups.values(), key=lambda it: -sum(map(cost, it)))[:ARRAYS_TRIED]


def _sites(accesses: Iterable[Access]) -> set[int]:
    return {it.site for it in accesses}


def _line(where: Location | None) -> str:
    return f"line {where.line}" if where else "library code"


def _name(access: Access) -> str:
    return access.place.name if access.place else "memory"


def _verb(access: Access) -> str:
    return "reads" if access.kind == "load" else "writes"
