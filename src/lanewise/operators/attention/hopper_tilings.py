"""The ways in which hopper.cu can cut up a call, and which of them should be fastest."""

from __future__ import annotations

import functools
from typing import NamedTuple

from lanewise.operators.attention.problem import Problem
from lanewise.operators.chips import Chip
from lanewise.operators.estimates import near_the_best, slowest
from lanewise.targets.rounding import round_up

MAX_SPLITS = 64


class Tiling(NamedTuple):
    """`resident` blocks share a multiprocessor. The keys are cut into `splits` parts."""

    rows: int
    block_keys: int
    q_in_registers: bool = True
    resident: int = 1
    splits: int = 1


# By the largest head size, those that fit in the registers and were ever the fastest.
TILINGS = {
    64: (
        Tiling(128, 128),
        Tiling(192, 128, q_in_registers=False),
        Tiling(192, 96),
        Tiling(64, 128),
        Tiling(64, 128, resident=2),
        Tiling(64, 64, resident=2),
    ),
    96: (
        Tiling(128, 128),
        Tiling(128, 96),
        Tiling(192, 96, q_in_registers=False),
        Tiling(64, 128),
        Tiling(64, 64, resident=2),
    ),
    128: (Tiling(128, 128), Tiling(128, 96), Tiling(64, 128), Tiling(64, 64, resident=2)),
    192: (Tiling(128, 64), Tiling(128, 96, q_in_registers=False), Tiling(64, 64)),
    256: (Tiling(128, 80, q_in_registers=False), Tiling(64, 64, q_in_registers=False)),
}


class Packing(NamedTuple):
    """A tile's rows are `queries` queries of each of `heads` heads that share their keys.

    A strand is all the tiles of those heads.
    """

    heads: int
    queries: int
    strands: int
    strand_tiles: int


def pack(problem: Problem, rows: int) -> Packing:
    """In the fewest tiles."""

    def with_heads(heads: int) -> Packing:
        queries = min(rows // heads, problem.q_length)
        strands = problem.batch * problem.heads // heads
        return Packing(heads, queries, strands, -(-problem.q_length // queries))

    ways = map(with_heads, _divisors(problem.group, rows))
    return min(ways, key=lambda way: way.strands * way.strand_tiles)


class Costs(NamedTuple):
    """In microseconds, fitted to timings on an H100 and an H200."""

    start: float = 7.66
    product: float = 6.1e-7
    score: float = 5.72e-5
    q_from_lds: float = 1.18e-6
    chain: float = 0.193
    chain_product: float = 5.04e-6
    chain_score: float = 3.41e-3
    loaded: float = 4.16e-5
    tile: float = 0.63
    tail: float = 0.381
    dram_byte: float = 3e-7
    combine: float = 2.77
    combine_split: float = 0.12
    partial: float = 3.99e-6
    blend: float = 2.64
    dram_blend: float = 3.27


COSTS = Costs()


def estimate_us(
    tiling: Tiling, packing: Packing, problem: Problem, chip: Chip, costs: Costs = COSTS
) -> float:
    width, keys, splits = round_up(problem.head_size, 16), tiling.block_keys, tiling.splits
    tiles = packing.strands * packing.strand_tiles * splits
    waves = -(-tiles // chip.multiprocessors)
    together = min(waves, tiling.resident)
    rows = tiling.rows * together
    # The tensor cores, the exponentials, one warp group's chain of both, and the copy engine.
    block_us = slowest(
        costs.blend,
        rows * width * (costs.product * keys + costs.q_from_lds * (not tiling.q_in_registers)),
        rows * keys * costs.score,
        costs.chain + keys * (costs.chain_product * width + costs.chain_score),
        costs.loaded * keys * width * together,
    )

    most_blocks = mean_blocks = -(-problem.kv_length // keys) / splits
    if problem.causal and packing.strand_tiles > 1:
        first_keys = problem.kv_length - problem.q_length + packing.queries
        mean_blocks = (max(1, -(-first_keys // keys)) / splits + most_blocks) / 2
        rounds = tiles / (chip.multiprocessors * together) + costs.tail
    else:
        rounds = waves / together
    busy_us = max(
        -(-most_blocks // 1) * block_us + costs.tile,
        rounds * (max(1, mean_blocks) * block_us + costs.tile),
    )

    query_rows = problem.batch * problem.heads * problem.q_length
    key_rows = problem.batch * problem.kv_heads * problem.kv_length
    dram_us = costs.dram_byte * 4 * (query_rows + key_rows) * problem.head_size
    combine_us = costs.combine + splits * (costs.combine_split + costs.partial * query_rows * width)
    return float(
        costs.start + slowest(costs.dram_blend, busy_us, dram_us) + combine_us * (splits > 1)
    )


def offered(problem: Problem, chip: Chip) -> list[Tiling]:
    times_us = {}
    for whole in next(each for size, each in TILINGS.items() if problem.head_size <= size):
        packing = pack(problem, whole.rows)
        tiles = packing.strands * packing.strand_tiles
        most_splits = min(MAX_SPLITS, problem.kv_length // whole.block_keys)
        filling = {int(waves * chip.multiprocessors) // tiles for waves in (0.25, 0.5, 1, 2, 4, 8)}
        for splits in sorted({1} | {max(1, min(each, most_splits)) for each in filling}):
            tiling = whole._replace(splits=splits)
            times_us[tiling] = estimate_us(tiling, packing, problem, chip)
    tilings = list(times_us)
    return [tilings[at] for at in near_the_best(list(times_us.values()))]


@functools.cache
def _divisors(number: int, most: int) -> list[int]:
    return [each for each in range(1, min(number, most) + 1) if number % each == 0]
