"""How a decoding step's kernels divide their work. Fields are in their templates' order."""

from __future__ import annotations

import math
from typing import NamedTuple

from lanewise.models.llm.network import Network
from lanewise.operators.chips import Chip
from lanewise.operators.hip import ELEMENT_BYTES, PACK_BYTES
from lanewise.targets.rounding import round_up

MAX_FUSED_BATCH = 4  # past it, the matrix cores are quicker
MAX_SPLITS = 32


class Projection(NamedTuple):
    """`Tiling` of hip/dots.h."""

    batch: int
    depth: int
    width: int
    threads: int
    lines: int
    steps: int


class Attention(NamedTuple):
    head_size: int
    width: int
    lanes: int
    heads: int
    threads: int
    keys: int


def projection(chip: Chip, network: Network, batch: int, lines: int, depth: int) -> Projection:
    width = math.gcd(depth, network.alignment)
    if not chip.card:  # the simulator's time goes on instructions, and a lone wave runs the fewest
        return Projection(batch, depth, width, chip.wave_size, 8, 1)
    threads = min(256, round_up(depth // width, chip.wave_size))
    return Projection(batch, depth, width, threads, 8, 1)


def attention(chip: Chip, network: Network, batch: int, capacity: int) -> tuple[Attention, int]:
    """And the most splits of the keys."""
    size, group = network.head_size, network.heads // network.kv_heads
    width = math.gcd(size, PACK_BYTES // ELEMENT_BYTES[network.dtype])
    lanes = min(32, 1 << (size // width - 1).bit_length())
    is_short = batch * capacity <= 1024
    heads = 1 if is_short else max(it for it in range(1, 5) if group % it == 0)
    tiling = Attention(
        size,
        width,
        lanes,
        heads,
        256 if chip.card else chip.wave_size,
        8 if is_short and chip.card else 4,
    )
    rounds = -(-capacity // (tiling.threads // lanes * tiling.keys))
    blocks = batch * network.heads // heads
    return tiling, min(rounds, MAX_SPLITS, -(-2 * chip.multiprocessors // blocks))
