"""How a decoding step's kernels divide their work. Fields are in their templates' order.

The numbers are the quickest timed on an H100 or H200, for layers of Llama 3's 1B and 8B sizes.
AMD's differ where those would spill registers, and have not been timed.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from lanewise.models.llm.network import Network
from lanewise.operators.chips import Chip
from lanewise.operators.hip import ELEMENT_BYTES, PACK_BYTES
from lanewise.operators.matmul.variants import takes_fragments
from lanewise.targets.rounding import round_up

MOST_SCALAR_SEQUENCES = 4
MATRIX_SEQUENCES = range(3, 17)
MATRIX_LINES = 16
SHORT_CACHE = 1024  # tokens in all. Up to here, attention's time is latency and not traffic.
MAX_SPLITS = 16


class Projection(NamedTuple):
    """`Tiling` of hip/dots.h."""

    on_matrix_cores: bool
    batch: int
    depth: int
    width: int
    threads: int
    lines: int
    runs: int


class Attention(NamedTuple):
    head_size: int
    width: int
    lanes: int
    heads: int
    threads: int
    keys: int


def most_fused(chip: Chip, network: Network) -> int:
    """The largest batch that hip/project.hip serves. Past it, `lw.ops.matmul` is quicker."""
    return MATRIX_SEQUENCES[-1] if _suits_matrix_cores(chip, network) else MOST_SCALAR_SEQUENCES


def projection(chip: Chip, network: Network, batch: int, lines: int, depth: int) -> Projection:
    width = math.gcd(depth, network.alignment)
    if batch in MATRIX_SEQUENCES and _suits_matrix_cores(chip, network):
        if not chip.card:
            threads, runs = round_up(batch * MATRIX_LINES, chip.wave_size), 2
        elif chip.is_amd:
            threads, runs = 256, 2
        elif lines <= MATRIX_LINES * chip.multiprocessors:
            threads, runs = 512, 2
        else:
            threads, runs = 256, 4 if depth >= 4096 else 2
        return Projection(True, batch, depth, width, threads, MATRIX_LINES, runs)
    if not chip.card:  # the simulator's time goes on instructions, and a lone wave runs the fewest
        return Projection(False, batch, depth, width, chip.wave_size, 8, 1)
    threads = min(256 if batch <= 2 else 128, round_up(depth // width, chip.wave_size))
    fills_chip = lines >= 8 * 4 * chip.multiprocessors
    return Projection(False, batch, depth, width, threads, 8 if fills_chip or batch > 1 else 4, 1)


def attention(chip: Chip, network: Network, batch: int, capacity: int) -> tuple[Attention, int]:
    """And the most splits of the keys."""
    size, group = network.head_size, network.heads // network.kv_heads
    width = math.gcd(size, PACK_BYTES // ELEMENT_BYTES[network.dtype])
    lanes = min(32, 1 << (size // width - 1).bit_length())
    runs_in_flight = 2 if not chip.card else 4 if chip.is_amd else 8
    keys = max(1, runs_in_flight // -(-size // (lanes * width)))
    is_short = batch * capacity <= SHORT_CACHE
    heads = 1 if is_short else max(it for it in range(1, 5) if group % it == 0)
    blocks = batch * network.heads // heads
    threads = 256 if blocks <= chip.multiprocessors else 128
    if is_short and batch == 1 and 256 // lanes * keys < capacity:
        threads = 512
    tiling = Attention(size, width, lanes, heads, threads if chip.card else chip.wave_size, keys)
    rounds = -(-capacity // (tiling.threads // lanes * keys))
    at_once = chip.multiprocessors * (2 if heads <= 2 and threads <= 256 else 1)
    return tiling, max(1, min(rounds, MAX_SPLITS, at_once // blocks))


def _suits_matrix_cores(chip: Chip, network: Network) -> bool:
    layer = network.layers[0]
    width = math.gcd(layer.q.depth, layer.o.depth, layer.down.depth, network.alignment)
    is_packed = width * ELEMENT_BYTES[network.dtype] == PACK_BYTES
    return network.dtype == "bfloat16" and is_packed and takes_fragments(chip, network.dtype)
