"""Launches hopper.cu."""

from __future__ import annotations

import math
import struct
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from lanewise.devices.interface import Device
from lanewise.operators.attention.problem import Problem, Strides
from lanewise.operators.chips import Chip, chip_of
from lanewise.operators.hip import HipFile, Launch, prepare
from lanewise.operators.operands import workspace
from lanewise.operators.scratch import stream_scratch
from lanewise.operators.tables import choose
from lanewise.operators.tensor_maps import BOX_ROW_BYTES, MAX_STRIDE, boxes_across, tensor_map
from lanewise.results.kernels import LaunchShape

KERNEL = HipFile(Path(__file__).with_suffix(".cu"))

MAX_COUNT = 1 << 29  # of rows and of keys, which the kernel counts in 32 bits
MIN_SCALE, MAX_SCALE = 1e-20, 1e20  # the maximum is taken before the scores are scaled
MAX_SLOTS = 8
MAX_SPLITS = 64
BARRIER_BYTES = 256


class Tiling(NamedTuple):
    rows: int
    block_keys: int
    q_in_registers: bool = False
    takes_turns: bool = True
    splits: int = 1


def plan(device: Device, problem: Problem) -> Launch | None:
    """A launch that takes the addresses of q, k, v and the output. None past its limits."""
    rows = problem.batch * problem.heads * problem.q_length
    if (
        not MIN_SCALE <= problem.scale <= MAX_SCALE
        or max(rows, problem.kv_length) > MAX_COUNT
        or max(*problem.q, *problem.k, *problem.v) >= MAX_STRIDE
    ):
        return None
    chip = chip_of(device)
    kind = f"hopper {problem.head_size}" + " causal" * problem.causal
    sizes = problem.batch * problem.kv_heads, problem.group, problem.q_length, problem.kv_length
    return plan_tiling(device, problem, choose("attention", chip, kind, sizes, offered(problem, chip)))


def offered(problem: Problem, chip: Chip) -> list[Tiling]:
    return [Tiling(128, 128 if problem.head_size <= 128 else 80)]


def packing(problem: Problem, rows: int) -> tuple[int, int]:
    """The heads of a group, and the queries of each, that fill a tile's rows in the fewest tiles."""
    ways = [
        (heads, min(rows // heads, problem.q_length))
        for heads in range(1, min(rows, problem.group) + 1)
        if problem.group % heads == 0
    ]
    return min(ways, key=lambda way: problem.group // way[0] * -(-problem.q_length // way[1]))


def plan_tiling(device: Device, problem: Problem, tiling: Tiling, section_bytes: int = 0) -> Launch:
    chip, gpu = chip_of(device), problem.gpu
    width = -(-problem.head_size // 16) * 16
    row_bytes = boxes_across(width) * BOX_ROW_BYTES
    fixed_bytes, slot_bytes = tiling.rows * row_bytes + BARRIER_BYTES, tiling.block_keys * row_bytes
    slots = min(MAX_SLOTS, (chip.max_lds_bytes - fixed_bytes) // slot_bytes)

    tile_heads, tile_queries = packing(problem, tiling.rows)
    strands = problem.batch * problem.heads // tile_heads * tiling.splits
    strand_tiles = -(-problem.q_length // tile_queries)
    kv_head_bytes = 4 * problem.kv_length * problem.head_size
    kv_heads_in_l2 = max(1, (section_bytes or chip.l2_bytes // 3) // kv_head_bytes)
    section = kv_heads_in_l2 * problem.group // tile_heads * tiling.splits
    section = -(-strands // -(-strands // section))
    sizes = struct.pack(
        "12if",
        *(problem.heads, problem.group, problem.q_length, problem.kv_length, problem.head_size),
        problem.kv_length - problem.q_length * problem.causal,
        *(tile_heads, tile_queries, tiling.splits, strands, strand_tiles, section),
        problem.scale * math.log2(math.e),
    )

    kernel = KERNEL.kernel(
        device,
        "attention",
        problem.dtype,
        *(width, tiling.rows, tiling.block_keys, slots),
        *(tiling.q_in_registers, tiling.takes_turns and tiling.rows > 64, tiling.splits > 1),
    )
    tiles = strands * strand_tiles
    grid, block = (min(tiles, chip.multiprocessors), 1, 1), (2 * tiling.rows + 128, 1, 1)
    shape = LaunchShape(grid, block, fixed_bytes + slots * slot_bytes)
    attend = prepare(kernel, shape, gpu, (), [sizes])
    q_map, k_map, v_map = tensor_maps(device, problem, tile_queries, tile_heads, tiling.block_keys)
    on_gpu = sys.modules["torch"].empty(0, device=gpu) if tiles > grid[0] else None

    def launch(q: int, k: int, v: int, out: int) -> None:
        counter = None if on_gpu is None else stream_scratch(on_gpu)
        attend(q_map(q), k_map(k), v_map(v), out, 0 if counter is None else counter.data_ptr())

    if tiling.splits == 1:
        return launch
    rows = problem.batch * problem.heads * problem.q_length
    allocate = workspace(gpu, rows * tiling.splits * (width + 4) * 4)
    shape = LaunchShape((rows, 1, 1), (problem.head_size, 1, 1))
    combine = prepare(KERNEL.kernel(device, "combine", problem.dtype, width), shape, gpu, (), [sizes])

    def launch_split(q: int, k: int, v: int, out: int) -> None:
        partials = allocate()
        launch(q, k, v, partials.data_ptr())
        combine(partials.data_ptr(), out)

    return launch_split


def tensor_maps(
    device: Device, problem: Problem, tile_queries: int, tile_heads: int, block_keys: int
) -> list[Callable[[int], bytes]]:
    """Of q, k and v."""

    def of(strides: Strides, length: int, heads: int, *box: int) -> Callable[[int], bytes]:
        sizes = problem.head_size, length, heads, problem.batch
        return tensor_map(device, sizes, strides[::-1], box)

    keys = problem.kv_length, problem.kv_heads, block_keys
    queries = problem.q_length, problem.heads, tile_queries, tile_heads
    return [of(problem.q, *queries), of(problem.k, *keys), of(problem.v, *keys)]
