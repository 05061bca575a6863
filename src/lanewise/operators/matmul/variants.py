"""The settings of the portable kernels that suit a problem, in the order of a rule's estimates."""

from __future__ import annotations

import math
from collections.abc import Iterator

from lanewise.operators.chips import Chip
from lanewise.operators.matmul.kernels import (
    K_GRANULE,
    FragmentTiles,
    ScalarTiles,
    Setup,
    Skinny,
    Variant,
)
from lanewise.operators.matmul.problem import Problem
from lanewise.operators.padding import pack_size
from lanewise.targets.rounding import round_up

MAX_OFFERED = 12
MAX_SKINNY_LINES = 4
SPLITS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32, 48, 64, 128, 256)
MIN_K_PER_SPLIT = 64
MAX_PARTIALS_BYTES = 256 << 20
DRAM_BYTES_PER_NS = 3400

Estimates = list[tuple[float, Variant]]
"""In nanoseconds, for each way to split k with one tile."""

# Each tile with the multiply-adds that a multiprocessor does in a nanosecond. NVIDIA's scalar rates
# and the constants of `_estimate_ns` are fitted to 140 shapes on an H200. The rest are estimates.
_SCALAR: dict[str, dict[Variant, float]] = {
    "nvidia": {
        ScalarTiles(128, 256, 16, 8, 16, 3, 1): 251,
        ScalarTiles(128, 128, 16, 8, 8, 3, 2): 231,
        ScalarTiles(64, 128, 16, 8, 8, 3, 3): 242,
        ScalarTiles(128, 64, 16, 8, 8, 3, 3): 235,
        ScalarTiles(64, 64, 16, 8, 4, 3, 4): 219,
        ScalarTiles(32, 256, 16, 8, 8, 3, 3): 236,
        ScalarTiles(32, 128, 16, 8, 4, 4, 4): 204,
        ScalarTiles(128, 32, 16, 8, 4, 4, 4): 200,
        ScalarTiles(16, 128, 16, 4, 4, 4, 4): 164,
        ScalarTiles(128, 16, 16, 4, 4, 4, 4): 155,
    },
    "amd": {
        ScalarTiles(128, 128, 8, 8, 8, 2, 2): 230,
        ScalarTiles(64, 64, 16, 4, 4, 2, 2): 160,
        ScalarTiles(16, 128, 16, 4, 4, 2, 2): 140,
    },
}
_FRAGMENTS: dict[str, dict[Variant, float]] = {
    "nvidia": {
        FragmentTiles(128, 256, 64, 64, 64, 3): 1700,
        FragmentTiles(128, 256, 32, 64, 64, 3): 1500,
        FragmentTiles(128, 128, 32, 64, 64, 3): 1400,
        FragmentTiles(64, 64, 64, 32, 32, 3): 900,
        FragmentTiles(16, 128, 64, 16, 32, 3): 400,
    },
    "amd": {
        FragmentTiles(128, 256, 32, 64, 64, 2): 1500,
        FragmentTiles(128, 128, 32, 64, 32, 2): 1400,
        FragmentTiles(64, 64, 32, 32, 32, 2): 900,
        FragmentTiles(16, 128, 64, 16, 32, 2): 400,
    },
}


def takes_fragments(chip: Chip, dtype: str) -> bool:
    """Whether include/fragments.h has matrix instructions for them."""
    if chip.arch.startswith("sm_"):
        has_cores = chip.card is not None and int(chip.arch[3:].rstrip("af")) >= 80
    else:
        has_cores = "wmma" in chip.features or chip.arch in ("gfx90a", "gfx942", "gfx950")
    return has_cores and dtype != "float32"


def offered(problem: Problem, chip: Chip) -> list[Variant]:
    """At most two ways to split k for each tile, so that several tiles are on offer."""
    is_skinny = min(problem.m, problem.n) <= MAX_SKINNY_LINES
    ranked = (
        each
        for timed in (_skinny if is_skinny else _tiled)(problem, chip)
        for each in sorted(timed)[:2]
    )
    return [variant for _, variant in sorted(ranked)[:MAX_OFFERED]]


def _tiled(problem: Problem, chip: Chip) -> Iterator[Estimates]:
    tiles = _FRAGMENTS if takes_fragments(chip, problem.dtype) else _SCALAR
    for tile, rate in tiles["amd" if chip.is_amd else "nvidia"].items():
        setup = tile.setup(problem, chip)
        if setup.lds_bytes <= chip.max_lds_bytes:
            yield [
                (_estimate_ns(problem, chip, setup, rate, splits), tile._replace(splits=splits))
                for splits in _splits(problem)
            ]


def _splits(problem: Problem) -> list[int]:
    most = min(problem.k // MIN_K_PER_SPLIT, MAX_PARTIALS_BYTES // problem.partials_bytes(1))
    return [each for each in SPLITS if each <= max(most, 1)]


def _estimate_ns(problem: Problem, chip: Chip, setup: Setup, rate: float, splits: int) -> float:
    """Good only for ranking. It knows the cost of a last round of blocks that is part empty."""
    blocks = -(-setup.tiles(problem) * splits // chip.multiprocessors)  # on the busiest
    # Each round of resident blocks has stalls that no other block covers, and more with few waves.
    stalls = -(-blocks // setup.resident) * 1.2 * chip.wave_size / setup.threads
    turned = setup.block_m * problem.a.runs_along_k + setup.block_n * problem.b.runs_along_k
    step_ns = (setup.block_m * setup.block_n + 6.6 * turned) / rate
    multiply_ns = (blocks + stalls) * (round_up(-(-problem.k // splits), K_GRANULE) + 37) * step_ns
    read_ns = problem.input_bytes / DRAM_BYTES_PER_NS
    return math.hypot(multiply_ns, read_ns) + _end_ns(problem, splits)


def _end_ns(problem: Problem, splits: int) -> float:
    """For writing the sums, which is slower one by one, and for the launch that joins splits."""
    bytes_per_ns = 2300 if problem.n % 4 else 5600
    return problem.partials_bytes(splits + (splits > 1)) / bytes_per_ns + 3100 * (splits > 1)


def _skinny(problem: Problem, chip: Chip) -> Iterator[Estimates]:
    """What counts is to have enough bytes in flight. Where that is equal, the first span wins."""
    rows = 1 << (min(problem.m, problem.n) - 1).bit_length()
    blocks_each = 1.9  # that keep a multiprocessor's share of the bandwidth busy
    if (problem.a if problem.m > problem.n else problem.b).runs_along_k:
        best_span = problem.k / (4 * pack_size(problem.dtype))  # four loads along each line
        spans = sorted((32, 64, 128, 256), key=lambda span: abs(math.log(span / best_span)))
    elif Skinny.loads_packs(problem):
        spans, blocks_each = [16, 32, 64, 128], 0.9 if rows <= 2 else blocks_each
    else:
        spans = [8, 16, 32]
    full_blocks = blocks_each * chip.multiprocessors
    read_ns = problem.input_bytes / DRAM_BYTES_PER_NS
    for rank, span in enumerate(spans):
        fill = Skinny(rows, span).setup(problem, chip).tiles(problem) / full_blocks
        yield [
            (read_ns / min(1, fill * n) + _end_ns(problem, n) + rank, Skinny(rows, span, n))
            for n in _splits(problem)
        ]
