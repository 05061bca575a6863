"""The ways in which hopper.cu can cut up a product, and which of them should be fastest.

There are thousands, so they are weighed all at once: a field may be a number or an array.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lanewise.operators.chips import Chip
from lanewise.operators.estimates import near_the_best, slowest
from lanewise.operators.matmul.problem import Problem
from lanewise.operators.tensor_maps import BOX_ROW_BYTES, BOX_WIDTH

# As in hopper.cu.
BLOCK_K = 64
WGMMA_M = 64
MAX_STAGES = 12
RING_BYTES = 1024
ONE_TILE, MANY_TILES, GATHERED = range(3)

MAX_CLUSTER = 8
# What the registers hold, by the groups of 64 rows: of one tile, and of one beside the last.
MAX_COLUMNS = np.array([[0, 0], [256, 256], [256, 256], [192, 160], [128, 96]])


class Tiling(NamedTuple):
    """A block's tile, and the shape of a cluster."""

    rows: Any
    columns: Any
    down: Any = 1
    across: Any = 1
    splits: Any = 1
    swapped: Any = False


class Work(NamedTuple):
    """What a tiling makes of a problem. Tiles are those of whole clusters."""

    down: Any
    across: Any
    tiles: Any
    resident: Any
    ending: Any
    loaded_columns: Any
    stages: Any
    lds_bytes: Any
    is_possible: Any


def cut(tiling: Tiling, problem: Problem, chip: Chip, resident_clusters: Sequence[int]) -> Work:
    rows, columns, swapped = tiling.rows, tiling.columns, tiling.swapped
    down = -(-np.where(swapped, problem.n, problem.m) // (rows * tiling.down))
    across = -(-np.where(swapped, problem.m, problem.n) // (columns * tiling.across))
    tiles = problem.batch * down * across
    resident = np.take(resident_clusters, tiling.down * tiling.across * tiling.splits)
    is_gathered = (tiling.splits > 1) | (problem.n % 8 != 0)
    has_many = (tiles > resident) & np.logical_not(is_gathered)
    ending = np.where(is_gathered, GATHERED, np.where(has_many, MANY_TILES, ONE_TILE))

    y_runs_along_k = np.where(swapped, problem.a.runs_along_k, problem.b.runs_along_k)
    loaded = np.where(y_runs_along_k, columns, -(-columns // BOX_WIDTH) * BOX_WIDTH)
    stage_bytes = (rows + loaded) * BOX_ROW_BYTES
    other_bytes = RING_BYTES + has_many * rows * BOX_ROW_BYTES
    stages = np.minimum(MAX_STAGES, (chip.max_lds_bytes - other_bytes) // stage_bytes)

    is_possible = (
        (columns <= MAX_COLUMNS[rows // 64, has_many * 1])
        & (resident > 0)
        & (tiling.splits * BLOCK_K < problem.k + BLOCK_K)
        & (is_gathered | swapped | (columns >= BOX_WIDTH))
        & (stages * stage_bytes >= is_gathered * (rows + 4) * (columns + 8) * 4)
    )
    lds_bytes = other_bytes + stages * stage_bytes
    return Work(down, across, tiles, resident, ending, loaded, stages, lds_bytes, is_possible)


class Costs(NamedTuple):
    """In microseconds, fitted to timings of about 9 tilings each of 55 products on an H200.

    The blocks of a single wave ask L2 for the same lines in step, and then a line costs so little
    that a cluster seldom repays its start.
    """

    start: float = 2.58
    product: float = 1.50e-5
    lds_line: float = 5.55e-4
    l2_line: float = 1.08e-5
    l2_line_in_step: float = 5.06e-6
    l2_line_straddling: float = 1.31e-5
    straddling_request: float = 7.50e-4
    port_line: float = 6.43e-4
    dram_line: float = 2.96e-5
    latency: float = 0.952
    tile: float = 0.572
    any_cluster: float = 0.137
    cluster: float = 0.0559
    sharer: float = 9.91e-4
    gather: float = 0.826
    gathered_sum: float = 1.16e-4
    stored_sum: float = 5.81e-5
    blend: float = 7.35
    dram_blend: float = 1.38


COSTS = Costs()


def straddles_lines(problem: Problem) -> bool:
    """Whether the rows of some boxes lie across two of L2's lines, which doubles the requests."""
    return any(it.leading_stride % BOX_WIDTH for it in (problem.a, problem.b))


def estimate_us(tiling: Tiling, work: Work, problem: Problem, costs: Costs = COSTS) -> Any:
    """A line is the 128 bytes that a row of x or a column of y brings to one step."""
    rows, columns, loaded = tiling.rows, tiling.columns, work.loaded_columns
    cluster = tiling.down * tiling.across * tiling.splits
    waves = -(-work.tiles // np.maximum(work.resident, 1))
    blocks = work.tiles * cluster / waves
    steps = -(-problem.k // (BLOCK_K * tiling.splits))
    l2_line: Any = np.where(work.ending == ONE_TILE, costs.l2_line_in_step, costs.l2_line)
    request = 0.0
    if straddles_lines(problem):
        l2_line, request = costs.l2_line_straddling, costs.straddling_request
    step = slowest(
        costs.blend,
        costs.product * rows * columns,
        costs.lds_line * rows / 64 * (64 + columns),
        l2_line * blocks * (rows / tiling.across + loaded / tiling.down),
        request * (rows / tiling.across + loaded / tiling.down),
        costs.port_line * (rows + loaded),
        costs.latency / np.maximum(work.stages - 1, 0.1),
    )
    step += costs.sharer * (tiling.down + tiling.across - 2)
    is_gathered = work.ending == GATHERED
    each_tile = costs.tile + is_gathered * (costs.gather + costs.gathered_sum * rows * columns)
    elements = problem.batch * ((problem.m + problem.n) * problem.k + problem.m * problem.n)
    busy = slowest(
        costs.dram_blend, waves * (steps * step + each_tile), costs.dram_line * elements / 64
    )
    meeting = costs.any_cluster * (cluster > 1) + costs.cluster * np.log2(cluster)
    return costs.start + meeting + busy + costs.stored_sum * rows * columns


def offered(problem: Problem, chip: Chip, resident_clusters: Sequence[int]) -> list[Tiling]:
    tilings = every_tiling()
    work = cut(tilings, problem, chip, resident_clusters)
    times_us = np.where(work.is_possible, estimate_us(tilings, work, problem), np.inf)
    return [Tiling(*(field[at].item() for field in tilings)) for at in near_the_best(times_us)]


@functools.cache
def every_tiling() -> Tiling:
    clusters = [
        (down, across, splits)
        for down, across, splits in itertools.product(
            (1, 2, 3, 4), (1, 2, 3, 4), (1, 2, 3, 4, 6, 8)
        )
        if down * across * splits <= MAX_CLUSTER
    ]
    tilings = [
        (rows, columns, *cluster, swapped)
        for swapped in (False, True)
        for rows in (64, 128, 192, 256)
        for columns in range(16, 257, 16)
        for cluster in clusters
    ]
    return Tiling(*map(np.array, zip(*tilings, strict=True)))
