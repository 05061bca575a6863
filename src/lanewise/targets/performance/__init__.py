"""How fast a chip's parts are, read from its file beside this one.

A figure that nobody has measured or published is None, and the time model then leaves it out.
"""

from __future__ import annotations

import functools
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from lanewise.results.profiles import Resource
from lanewise.targets.performance.calibrations import load_calibration

Replacement = Literal["lru", "random"]


@dataclass(frozen=True)
class Cache:
    """A miss takes a whole line's room and fetches `fetch_bytes` of it.

    There are `copies` caches of `size_bytes`, which take blocks in turn. Under "lru", a cyclic
    sweep stops hitting once it is `spread` larger than the cache. The two prices are for each line
    of a request, where those cost more than its bytes do.
    """

    name: Resource
    size_bytes: int
    line_bytes: int
    fetch_bytes: int
    latency_cycles: float
    copies: int = 1
    replacement: Replacement = "lru"
    spread: float = 0.5
    gbs: float | None = None
    store_gbs: float | None = None
    load_line_ps: float = 0
    store_line_ps: float = 0


@dataclass(frozen=True)
class LoadStoreUnit:
    """What serves requests to the L1 and to LDS. One multiprocessor has `count` of them.

    `read_phases` and `write_phases` give, by bytes a lane, the lanes that LDS serves together: so
    many neighbours, or the sets themselves. With `merges_pairs`, two phases of a read become one
    when each lane shares its address with a neighbour. `is_shared` says that the L1 and LDS are
    one memory, with one set of banks.
    """

    count: int
    bytes_per_cycle: int
    lines_per_cycle: int
    lds_latency_cycles: float
    read_phases: Mapping[str, int | list[list[int]]]
    write_phases: Mapping[str, int | list[list[int]]]
    is_shared: bool = False
    merges_pairs: bool = False
    l2_sector_cycles: float = 0
    barrier_cycles: float = 0
    barrier_wave_cycles: float = 0


@dataclass(frozen=True)
class Dram:
    """`turnaround` is the extra time taken when reads and writes are equal.

    `line_ps` and `page_ps` are the least that touching 128 and 256 bytes costs. A load waits
    `queue_ns` x u / (1 - u) at utilisation u, and `behind_writes_ns` x the writes' utilisation. The
    three `slowest` figures are added for each factor of e in the amount that is awaited together.
    """

    read_gbs: float
    write_gbs: float
    latency_cycles: float
    turnaround: float = 0
    line_ps: float = 0
    page_ps: float = 0
    queue_ns: float = 0
    behind_writes_ns: float = 0
    slowest_behind_writes_ns: float = 0
    slowest_cycles: float = 0
    slowest_scattered_cycles: float = 0
    fills_partial_sectors: bool = False
    keeps_writes_cached: bool = False


@dataclass(frozen=True)
class Atomics:
    """Times are for a turn: one lane on each of a sector's addresses.

    `sector_ns` is the whole chip's rate, `slice_ns` that of 512 neighbouring bytes, and
    `float_address_ns` that of one floating-point number.
    """

    sector_ns: float | None = None
    slice_ns: float | None = None
    float_address_ns: float | None = None
    lds_float_passes: float = 1
    counts_lds_increments_at_once: bool = False


@dataclass(frozen=True)
class Blocks:
    """`life_cycles`, and `wave_cycles` for each wave, are a block's life if it does nothing."""

    launch_us: float | None = None
    dispatch_ns: float | None = None
    life_cycles: float = 0
    wave_cycles: float = 0


@dataclass(frozen=True)
class Cost:
    """The cycles for which an instruction takes its pipe, and those until its result is ready."""

    cycles: float
    latency_cycles: float


@dataclass(frozen=True)
class Speeds:
    """`caches` start with the L1. `pipes` are for waves of `pipe_lanes`.

    A function's cost in `functions` is in basic instructions of its precision. `borrowed` says,
    for each resource whose figures were not measured on this chip, where they come from.
    `matrix_rates` are those of other inputs, in multiples of the rate of 16-bit floats.
    """

    caches: tuple[Cache, ...]
    load_store: LoadStoreUnit
    dram: Dram
    atomics: Atomics
    blocks: Blocks
    pipe_lanes: int
    pipes: Mapping[str, Cost]
    functions: Mapping[str, Cost]
    matrix_flops_per_cycle: float | None
    matrix_rates: Mapping[str, float]
    borrowed: Mapping[Resource, str]


@functools.cache
def load_speeds(name: str) -> Speeds:
    facts = _facts(name)
    if calibration := load_calibration(name):
        facts = _overlaid(facts, calibration.facts())
        borrowed = facts.get("borrowed", {}).items()
        facts["borrowed"] = {part: it for part, it in borrowed if part not in ("dram", "launch")}
    return Speeds(
        caches=tuple(Cache(level, **it) for level, it in facts["caches"].items()),
        load_store=LoadStoreUnit(**facts["load_store"]),
        dram=Dram(**facts["dram"]),
        atomics=Atomics(**facts.get("atomics", {})),
        blocks=Blocks(**facts.get("blocks", {})),
        pipe_lanes=facts["pipe_lanes"],
        pipes={pipe: Cost(*it) for pipe, it in facts["pipes"].items()},
        functions={function: Cost(*it) for function, it in _facts("functions").items()},
        matrix_flops_per_cycle=facts.get("matrix_flops_per_cycle"),
        matrix_rates=facts.get("matrix_rates", {}),
        borrowed=facts.get("borrowed", {}),
    )


def _facts(name: str) -> dict[str, Any]:
    """A file that is `like` another gives only what differs."""
    facts = tomllib.loads((Path(__file__).parent / f"{name}.toml").read_text(encoding="utf-8"))
    return _overlaid(_facts(facts["like"]), facts) if "like" in facts else facts


def _overlaid(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: _overlaid(base.get(key, {}), value) if isinstance(value, dict) else value
        for key, value in changes.items()
    }
