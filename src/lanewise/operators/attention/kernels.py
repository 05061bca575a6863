"""The portable kernel of attention: its knobs, the settings that suit a problem, and its launch."""

from __future__ import annotations

import math
import struct
from pathlib import Path
from typing import NamedTuple

from lanewise.devices.interface import Device
from lanewise.operators.attention.problem import Problem, Strides
from lanewise.operators.chips import Chip, chip_of
from lanewise.operators.hip import (
    ELEMENT_BYTES,
    Extent,
    HipFile,
    Launch,
    float_bytes,
    int_bytes,
    prepare,
)
from lanewise.operators.padding import ROW_PADDING
from lanewise.operators.workspaces import with_workspace
from lanewise.results.kernels import LaunchShape
from lanewise.targets.rounding import round_up

FLASH = HipFile(Path(__file__).parent / "flash.hip")
MERGE = HipFile(Path(__file__).parent / "merge.hip")

HEAD_GRANULE = 32  # a kernel is compiled for each multiple of this
FRAGMENT_ROWS = 16
PARTIAL_EXTRA_FLOATS = 4  # as in problem.h
MIN_KEYS_PER_SPLIT = 128
BLOCKS_PER_MULTIPROCESSOR = (3, 1.5, 6)  # what splitting aims for, the rule's choice first
SMALLEST_RATE = 2.0**-126


class Flash(NamedTuple):
    """As the template arguments of flash.hip, and the number of splits of the keys."""

    waves: int
    tiles: int
    keys: int
    splits: int = 1

    @property
    def rows(self) -> int:
        return self.waves * self.tiles * FRAGMENT_ROWS

    def blocks(self, problem: Problem) -> int:
        """For one split."""
        row_blocks = -(-problem.q_length * problem.group // self.rows)
        return problem.batch * problem.kv_heads * row_blocks

    def lds_bytes(self, problem: Problem, chip: Chip) -> int:
        """AMD chips turn the values, which then have a padded row for each of their columns."""
        head = compiled_head(problem)
        padded_rows = self.rows + self.keys + (head if chip.is_amd else self.keys)
        elements = (self.rows + 2 * self.keys) * head + padded_rows * ROW_PADDING
        return elements * ELEMENT_BYTES[problem.dtype]


# Largest first, each with the largest head size whose sums fit its registers.
_TILES = {
    "nvidia": {
        Flash(4, 2, 64): 128,
        Flash(4, 1, 64): 256,
        Flash(4, 1, 32): 256,
        Flash(4, 1, 16): 256,
    },
    "amd": {Flash(4, 2, 32): 64, Flash(8, 1, 32): 128, Flash(4, 1, 32): 192, Flash(4, 1, 16): 256},
}


def offered(problem: Problem, chip: Chip) -> list[Flash]:
    """The rule takes the largest tile that the rows fill, and splits the keys to fill the chip."""
    fitting = [
        tile
        for tile, largest_head in _TILES["amd" if chip.is_amd else "nvidia"].items()
        if problem.head_size <= largest_head and tile.lds_bytes(problem, chip) <= chip.max_lds_bytes
    ]
    rows, fewest_rows = problem.q_length * problem.group, min(tile.rows for tile in fitting)

    def is_too_tall(tile: Flash) -> bool:
        is_wasteful = 2 * rows <= tile.rows or tile.blocks(problem) < chip.multiprocessors
        return is_wasteful and tile.rows > fewest_rows

    def splits(tile: Flash, per_multiprocessor: float) -> int:
        wanted = int(per_multiprocessor * chip.multiprocessors / tile.blocks(problem))
        return max(1, min(wanted, problem.kv_length // MIN_KEYS_PER_SPLIT))

    variants = [
        tile._replace(splits=splits(tile, aim))
        for tile in sorted(fitting, key=is_too_tall)
        for aim in BLOCKS_PER_MULTIPROCESSOR
    ]
    return list(dict.fromkeys(variants))


def plan_variant(device: Device, problem: Problem, variant: Flash) -> Launch:
    """A launch of (q, k, v, out). This kernel also takes a problem that has no keys."""
    keys = max(problem.kv_length, 1)
    keys_per_split = round_up(-(-keys // variant.splits), variant.keys)
    splits, packed = -(-keys // keys_per_split), pack_problem(problem, keys_per_split)
    rows = problem.batch * problem.heads * problem.q_length
    floats = rows * splits * (problem.head_size + PARTIAL_EXTRA_FLOATS)
    partials = Extent(floats * ELEMENT_BYTES["float32"], writable=True)
    chip = chip_of(device)
    block = (variant.waves * chip.wave_size, 1, 1)
    attend = prepare(
        FLASH.kernel(device, "attention", problem.dtype, compiled_head(problem), *variant[:-1]),
        LaunchShape((variant.blocks(problem), splits, 1), block, variant.lds_bytes(problem, chip)),
        problem.gpu,
        [*extents(problem), partials],
        [packed],
    )
    if splits == 1:
        return lambda q, k, v, out: attend(q, k, v, out, 0)

    merge = prepare(
        MERGE.kernel(device, "merge", problem.dtype),
        LaunchShape((rows, 1, 1), (MERGE.constants["THREADS"], 1, 1)),
        problem.gpu,
        [partials, extents(problem)[-1]],
        [packed, int_bytes(splits)],
    )

    def attend_and_merge(parts: int, q: int, k: int, v: int, out: int) -> None:
        attend(q, k, v, 0, parts)
        merge(parts, out)

    return with_workspace(problem.gpu, partials.size_bytes, attend_and_merge)


def compiled_head(problem: Problem) -> int:
    return round_up(problem.head_size, HEAD_GRANULE)


def extents(problem: Problem) -> list[Extent]:
    """Of q, k, v and the output."""
    size = ELEMENT_BYTES[problem.dtype]

    def extent(strides: Strides, *counts: int) -> Extent:
        last_row = sum((n - 1) * step for n, step in zip(counts, strides, strict=True))
        return Extent((last_row + problem.head_size) * size if all(counts) else 0)

    queries = problem.batch, problem.heads, problem.q_length
    keys = problem.batch, problem.kv_heads, problem.kv_length
    out = Extent(math.prod(queries) * problem.head_size * size, writable=True)
    return [extent(problem.q, *queries), extent(problem.k, *keys), extent(problem.v, *keys), out]


def pack_problem(problem: Problem, keys_per_split: int) -> bytes:
    """As `Problem` of problem.h."""
    scale = problem.scale
    sign, rate = (math.copysign(1, scale), abs(scale) / math.log(2)) if scale else (0, 1)
    heads, lengths = (problem.kv_heads, problem.group), (problem.q_length, problem.kv_length)
    sizes = *heads, *lengths, problem.head_size, problem.causal, keys_per_split
    whole_numbers = struct.pack("9q7i", *problem.q, *problem.k, *problem.v, *sizes)
    return whole_numbers + float_bytes(sign) + float_bytes(max(rate, SMALLEST_RATE)) + bytes(4)
