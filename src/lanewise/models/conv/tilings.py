"""How a block of kernels/convolution.hip shares a layer's work, and which way is the quickest."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from lanewise.models.conv.layers import Axis, Layer
from lanewise.operators.chips import Chip
from lanewise.operators.hip import PACK_BYTES
from lanewise.targets.rounding import round_up

SIDE = 16
SUMS_PADDING = 8
WAVE_TILES = 1, 2  # sixteens of pixels, and as many of filters
BLOCK_THREADS = 128, 256
# The larger leaves room beside a block for one of the next layer, which starts early.
LDS_BUDGETS = 54 << 10, 112 << 10, 168 << 10
RESIDENT_THREADS = 1024  # on a multiprocessor, with the smaller wave tile
# Least squares over the times of all tilings of YOLO11n's and ResNet-50's layers on an H200.
COSTS_NS = {
    "later chunks": 516,
    "a thread's fragments": 8.2,
    "a thread's outputs": 347,
    "a thread's gathers": 189,
    "waves": 56,
    "fragments": 1.58,
    "patch packs": 0.077,
    "partial sums": 0.23,
    "packs from L2": 0.27,
}


@dataclass(frozen=True)
class Tiling:
    """`chunk` counts the channels that LDS holds at once. A block's pixels are `rows` x `columns`
    in one image, unless the layer `is_flat`."""

    layer: Layer
    wave_tile: int
    waves_m: int
    waves_n: int
    waves_k: int
    chunk: int = 0

    @property
    def is_flat(self) -> bool:
        return self.layer.gathers or self.layer.taps == 1

    @property
    def taps(self) -> int:
        return 1 if self.layer.gathers else self.layer.taps

    @property
    def depth(self) -> int:
        return self.layer.channels * self.layer.taps // self.taps

    @property
    def step(self) -> int:
        return 2 * self.layer.pack

    @property
    def waves(self) -> int:
        return self.waves_m * self.waves_n * self.waves_k

    @property
    def block_m(self) -> int:
        return self.wave_tile * SIDE * self.waves_m

    @property
    def block_n(self) -> int:
        return self.wave_tile * SIDE * self.waves_n

    @property
    def out_packs(self) -> int:
        """The threads that share a pixel in the epilogue, a power of two."""
        packs = -(-min(self.block_n, self.layer.out_channels) // self.layer.pack)
        return 1 << (packs - 1).bit_length()

    @functools.cached_property
    def rectangle(self) -> tuple[int, int]:
        if self.is_flat:
            return 1, self.block_m
        return _rectangle(self.layer.y, self.layer.x, self.block_m)

    @property
    def patch(self) -> tuple[int, int]:
        rows, columns = self.rectangle
        if self.is_flat:
            return rows, columns
        return self.layer.y.span(rows), self.layer.x.span(columns)

    @property
    def patch_pixels(self) -> int:
        return self.patch[0] * self.patch[1]

    @property
    def tiles(self) -> tuple[int, int]:
        """Down and across one image."""
        rows, columns = self.rectangle
        return -(-self.layer.y.out_size // rows), -(-self.layer.x.out_size // columns)

    @property
    def grid(self) -> tuple[int, int, int]:
        layer, (down, across) = self.layer, self.tiles
        flat = -(-layer.out_pixels // self.block_m)
        of_pixels = flat if self.is_flat else layer.images * down * across
        return of_pixels, -(-layer.out_channels // self.block_n), layer.groups

    @property
    def chunks(self) -> int:
        return -(-self.depth // self.chunk)

    @property
    def tables_bytes(self) -> int:
        sources = (
            2 * round_up(self.depth, self.layer.pack) if self.layer.gathers else self.patch_pixels
        )
        return round_up(4 * (self.block_m + sources), PACK_BYTES)

    def stage_bytes(self, chunk: int) -> int:
        packs = chunk // self.layer.pack
        filters = self.block_n * (packs * self.taps + 1)
        return (filters + self.patch_pixels * (packs + 1)) * PACK_BYTES

    @property
    def lds_bytes(self) -> int:
        sums = 4 * self.waves_k * self.block_m * (self.block_n + SUMS_PADDING)
        return self.tables_bytes + max(sums, min(self.chunks, 2) * self.stage_bytes(self.chunk))

    def within(self, budget_bytes: int) -> Tiling | None:
        """With the fewest chunks that fit, each of which has work for all the waves."""
        whole = replace(self, chunk=round_up(self.depth, self.step))
        unit = self.step * self.waves_k
        if whole.chunk < unit:
            return None
        if whole.lds_bytes <= budget_bytes:
            return whole
        fixed = self.stage_bytes(0)
        room = (budget_bytes - self.tables_bytes) // 2 - fixed
        largest = room // (self.stage_bytes(unit) - fixed) * unit
        if largest <= 0:
            return None
        chunks = -(-self.depth // largest)
        split = replace(self, chunk=round_up(-(-self.depth // chunks), unit))
        return split if split.lds_bytes <= budget_bytes else None


@functools.cache
def _rectangle(y: Axis, x: Axis, pixels: int) -> tuple[int, int]:
    """The tile of at most that many pixels that covers an image with the least work and halo."""

    def work(tile: tuple[int, int]) -> float:
        rows, columns = tile
        tiles = -(-y.out_size // rows) * -(-x.out_size // columns)
        conflicts = 1.05 if columns % 8 else 1.0  # eight pixels in a row are in different banks
        return tiles * (4 * pixels * conflicts + y.span(rows) * x.span(columns))

    widths = range(1, min(pixels, x.out_size) + 1)
    return min(((min(pixels // width, y.out_size), width) for width in widths), key=work)


def tilings(layer: Layer, chip: Chip) -> Iterator[Tiling]:
    budgets = {min(budget, chip.max_lds_bytes) for budget in LDS_BUDGETS}
    for tile, threads in itertools.product(WAVE_TILES, BLOCK_THREADS):
        waves = threads // chip.wave_size
        for waves_m, waves_n in itertools.product((1, 2, 4, 8), repeat=2):
            if waves_m * waves_n > waves:
                continue
            shape = Tiling(layer, tile, waves_m, waves_n, waves // (waves_m * waves_n))
            if layer.gathers and shape.block_m > threads:
                continue
            if waves_n > 1 and shape.block_n >= 2 * layer.out_channels:
                continue
            yield from dict.fromkeys(filter(None, map(shape.within, sorted(budgets))))


def terms(tiling: Tiling, chip: Chip) -> dict[str, float]:
    """What a launch's time is a weighted sum of: a thread's chain of work, which it repeats for
    each round of blocks that a multiprocessor holds, and then the work of that multiprocessor."""
    layer, threads = tiling.layer, tiling.waves * chip.wave_size
    blocks = math.prod(tiling.grid) / chip.multiprocessors
    turns = math.ceil(blocks)
    by_registers = RESIDENT_THREADS // (2 if layer.gathers else tiling.wave_tile) // threads
    rounds = -(-turns // max(1, min(by_registers, chip.max_lds_bytes // (tiling.lds_bytes + 1024))))
    steps = -(-tiling.depth // (tiling.step * tiling.waves_k))
    fragments = 2 * tiling.wave_tile * steps * tiling.taps
    patch_packs = tiling.patch_pixels * tiling.depth / layer.pack
    packs = patch_packs + tiling.block_n * tiling.taps * tiling.depth / layer.pack
    out_packs = tiling.block_m * tiling.out_packs
    return {
        "later chunks": rounds * (tiling.chunks - 1),
        "a thread's fragments": rounds * fragments,
        "a thread's outputs": rounds * out_packs / threads,
        "a thread's gathers": rounds * layer.gathers * packs / threads,
        "waves": turns * tiling.waves,
        "fragments": turns * tiling.waves * fragments,
        "patch packs": turns * patch_packs,
        "partial sums": turns * out_packs * (tiling.waves_k - 1),
        "packs from L2": blocks * packs,
    }


def estimate_ns(tiling: Tiling, chip: Chip) -> float:
    return sum(COSTS_NS[name] * count for name, count in terms(tiling, chip).items())


@functools.lru_cache(4096)
def best_tiling(layer: Layer, chip: Chip) -> Tiling | None:
    """None if no patch fits in LDS."""
    return min(tilings(layer, chip), key=lambda it: estimate_ns(it, chip), default=None)
