"""The settings of the portable kernels that suit a problem, in the order of a rule's estimates."""

from __future__ import annotations

from lanewise.operators.chips import Chip
from lanewise.operators.matmul.kernels import FragmentTiles, ScalarTiles, Setup, Skinny, Variant
from lanewise.operators.matmul.problem import Problem

MAX_OFFERED = 12
SPLITS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32, 48, 64, 128, 256)
MIN_K_PER_SPLIT = 64
MAX_PARTIALS_BYTES = 256 << 20

# Each tile with the multiply-adds that a multiprocessor does in a nanosecond.
_SCALAR: dict[str, dict[Variant, float]] = {
    "nvidia": {
        ScalarTiles(128, 256, 16, 8, 16, 3, 1): 200,
        ScalarTiles(128, 128, 16, 8, 8, 3, 2): 190,
        ScalarTiles(64, 128, 16, 8, 8, 3, 4): 180,
        ScalarTiles(64, 64, 16, 4, 8, 3, 4): 150,
        ScalarTiles(32, 128, 16, 4, 8, 3, 4): 150,
        ScalarTiles(16, 128, 16, 4, 4, 4, 4): 100,
    },
    "amd": {
        ScalarTiles(128, 128, 8, 8, 8, 2, 1): 190,
        ScalarTiles(64, 64, 16, 4, 4, 2, 1): 130,
        ScalarTiles(16, 128, 16, 4, 4, 2, 1): 100,
    },
}
_FRAGMENTS: dict[str, dict[Variant, float]] = {
    "nvidia": {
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


def is_skinny(dtype: str, m: int, n: int) -> bool:
    return min(m, n) <= (8 if dtype == "float32" else 4)


def takes_fragments(chip: Chip, dtype: str) -> bool:
    """Whether include/fragments.h has matrix instructions for them."""
    if chip.arch.startswith("sm_"):
        has_cores = chip.card is not None and int(chip.arch[3:].rstrip("af")) >= 80
    else:
        has_cores = "wmma" in chip.features or chip.arch in ("gfx90a", "gfx942", "gfx950")
    return has_cores and dtype != "float32"


def offered(problem: Problem, chip: Chip) -> list[Variant]:
    """The best estimate of each tile comes before the second best of any."""
    if is_skinny(problem.dtype, problem.m, problem.n):
        return _skinny(problem, chip)
    tiles = _FRAGMENTS if takes_fragments(chip, problem.dtype) else _SCALAR
    ranked = []
    for tile, rate in tiles["amd" if chip.arch.startswith("gfx") else "nvidia"].items():
        setup = tile.setup(problem, chip)
        if setup.lds_bytes <= chip.max_lds_bytes:
            times = sorted(
                (_estimate_ns(problem, chip, setup, rate, n), n) for n in _splits(problem)
            )
            ranked += [(at, ns, tile._replace(splits=n)) for at, (ns, n) in enumerate(times)]
    return [variant for *_, variant in sorted(ranked)[:MAX_OFFERED]]


def _splits(problem: Problem) -> list[int]:
    most = min(problem.k // MIN_K_PER_SPLIT, MAX_PARTIALS_BYTES // problem.partials_bytes(1))
    return [each for each in SPLITS if each <= max(most, 1)]


def _estimate_ns(problem: Problem, chip: Chip, setup: Setup, rate: float, splits: int) -> float:
    turns = -(-setup.tiles(problem) * splits // chip.multiprocessors)
    block_ns = setup.block_m * setup.block_n * (problem.k / splits + 48) / rate
    waves = turns * setup.threads / chip.wave_size
    finish_ns = 2500 + problem.partials_bytes(splits) / 1500 if splits > 1 else 0
    return turns * block_ns * max(1, (8 / waves) ** 0.7) + finish_ns


def _skinny(problem: Problem, chip: Chip) -> list[Variant]:
    rows = 1 << (min(problem.m, problem.n) - 1).bit_length()
    wide = problem.a if problem.m > problem.n else problem.b
    variants: list[Variant] = []
    for span in (32, 64, 128, 256) if wide.runs_along_k else (32, 16, 8):
        tile = Skinny(rows, span)
        wanted = 2 * chip.multiprocessors / tile.setup(problem, chip).tiles(problem)
        variants.append(
            tile._replace(splits=max(n for n in _splits(problem) if n <= max(wanted, 1)))
        )
    return variants
