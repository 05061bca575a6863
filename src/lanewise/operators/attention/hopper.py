"""Launches hopper.cu."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable
from pathlib import Path

from lanewise.devices.interface import Device
from lanewise.operators.attention.hopper_tilings import Packing, Tiling, offered, pack
from lanewise.operators.attention.problem import Problem, Strides
from lanewise.operators.chips import Chip, chip_of
from lanewise.operators.divisors import divisors
from lanewise.operators.hip import HipFile, Launch, prepare
from lanewise.operators.scratch import zero_scratch
from lanewise.operators.tables import choose
from lanewise.operators.tensor_maps import (
    BOX_ROW_BYTES,
    BOX_WIDTH,
    MAX_STRIDE,
    boxes_across,
    tensor_map,
)
from lanewise.operators.workspaces import with_workspace
from lanewise.results.kernels import LaunchShape
from lanewise.targets.rounding import round_up

KERNEL = HipFile(Path(__file__).with_suffix(".cu"))

MAX_COUNT = 1 << 29  # of rows and of keys, which the kernel counts in 32 bits
MIN_SCALE, MAX_SCALE = 1e-20, 1e20  # the maximum is taken before the scores are scaled
LOG2_E = math.log2(math.e)
AMPLE_SLOTS, MAX_SLOTS = 5, 8
BARRIER_BYTES = 256
RESERVED_BYTES = 1024  # of LDS, by the driver, for each block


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
    return plan_tiling(
        device, problem, choose("attention", chip, kind, sizes, offered(problem, chip))
    )


def plan_tiling(device: Device, problem: Problem, tiling: Tiling) -> Launch:
    chip, gpu, packing = chip_of(device), problem.gpu, pack(problem, tiling.rows)
    width = round_up(problem.head_size, 16)
    row_bytes = boxes_across(width) * BOX_ROW_BYTES
    q_bytes, slot_bytes = tiling.rows * row_bytes, tiling.block_keys * row_bytes
    room_bytes = (chip.max_lds_bytes + RESERVED_BYTES) // tiling.resident
    room_bytes -= RESERVED_BYTES + BARRIER_BYTES
    # Short tiles end before the next one's queries could arrive in the same slot.
    q_slots = 2 if 2 * q_bytes + AMPLE_SLOTS * slot_bytes <= room_bytes else 1
    slots = min(MAX_SLOTS, (room_bytes - q_slots * q_bytes) // slot_bytes)
    lds_bytes = q_slots * q_bytes + slots * slot_bytes + BARRIER_BYTES
    kernel = KERNEL.kernel(
        device,
        "attention",
        problem.dtype,
        *(width, tiling.rows, tiling.block_keys, q_slots, slots),
        *(tiling.q_in_registers, tiling.resident, tiling.splits > 1),
    )
    tiles = packing.strands * packing.strand_tiles * tiling.splits
    blocks = min(tiles, chip.multiprocessors * tiling.resident)
    threads = 2 * tiling.rows + 128
    shape = LaunchShape((blocks, 1, 1), (threads, 1, 1), lds_bytes)
    sizes = _sizes(problem, packing, tiling.splits, chip)
    attend = prepare(kernel, shape, gpu, (), [sizes])

    q_map = _query_map(device, problem, packing.queries, packing.heads)
    last_width = (problem.head_size - 1) % BOX_WIDTH + 1
    k_whole, k_last, v_whole, v_last = (
        _key_map(device, problem, strides, box_width, tiling.block_keys)
        for strides in (problem.k, problem.v)
        for box_width in (BOX_WIDTH, last_width)
    )
    is_uneven = problem.causal and packing.strand_tiles > 1 and tiles > blocks

    def launch(q: int, k: int, v: int, out: int) -> None:
        counter = zero_scratch(gpu) if is_uneven else None
        maps = q_map(q), k_whole(k) + k_last(k), v_whole(v) + v_last(v)
        attend(*maps, out, 0 if counter is None else counter.data_ptr())

    if tiling.splits == 1:
        return launch
    rows = problem.batch * problem.heads * problem.q_length
    partials_bytes = rows * tiling.splits * (width + 4) * 4  # `Partial` rows
    shape = chip.starting_early(LaunchShape((rows, 1, 1), (problem.head_size, 1, 1)))
    kernel = KERNEL.kernel(device, "combine", problem.dtype, width)
    combine = prepare(kernel, shape, gpu, (), [sizes])

    def launch_split(partials: int, q: int, k: int, v: int, out: int) -> None:
        launch(q, k, v, partials)
        combine(partials, out)

    return with_workspace(gpu, partials_bytes, launch_split)


def _sizes(problem: Problem, packing: Packing, splits: int, chip: Chip) -> bytes:
    strands, strand_tiles = packing.strands * splits, packing.strand_tiles
    kv_heads_in_l2 = max(1, chip.l2_bytes // 3 // (4 * problem.kv_length * problem.head_size))
    sections = -(-strands // (kv_heads_in_l2 * problem.group // packing.heads * splits))
    section = -(-strands // sections)
    last_section_at, before_last_strand = divmod(strands - 1, section)
    return struct.pack(
        "8i21If",
        *(problem.q_length, problem.kv_length, problem.head_size, _reach(problem)),
        *(packing.heads, strand_tiles, strands * strand_tiles, last_section_at),
        *divisors(problem.heads, problem.group, packing.queries, splits),
        *divisors(section * strand_tiles, section, before_last_strand + 1),
        problem.scale * LOG2_E,
    )


def _reach(problem: Problem) -> int:
    return problem.kv_length - problem.q_length * problem.causal


def _query_map(
    device: Device, problem: Problem, queries: int, heads: int
) -> Callable[[int], bytes]:
    sizes = problem.head_size, problem.q_length, problem.heads, problem.batch
    return tensor_map(device, sizes, problem.q[::-1], (BOX_WIDTH, queries, heads))


def _key_map(
    device: Device, problem: Problem, strides: Strides, width: int, keys: int
) -> Callable[[int], bytes]:
    sizes = problem.head_size, problem.kv_length, problem.kv_heads, problem.batch
    return tensor_map(device, sizes, strides[::-1], (width, keys))


def launch_rung(rung: HipFile, device: Device, problem: Problem) -> Launch:
    """A rung has `attention<T, HEAD>(q, k, v, out, sizes)`, and the LDS of hip/boxes.h."""
    head = boxes_across(problem.head_size) * BOX_WIDTH
    queries, keys = 128, 128 if head <= 128 else 64
    lds_bytes = (queries + 4 * keys) * head * 2 + BARRIER_BYTES
    grid = -(-problem.q_length // queries), problem.heads, problem.batch
    sizes = struct.pack(
        "5if",
        *(problem.group, problem.q_length, problem.kv_length, problem.head_size, _reach(problem)),
        problem.scale * LOG2_E,
    )
    kernel = rung.kernel(device, "attention", problem.dtype, head)
    launch = prepare(kernel, LaunchShape(grid, (384, 1, 1), lds_bytes), problem.gpu, (), [sizes])
    q_map = _query_map(device, problem, queries, heads=1)
    k_map, v_map = (_key_map(device, problem, it, BOX_WIDTH, keys) for it in (problem.k, problem.v))
    return lambda q, k, v, out: launch(q_map(q), k_map(k), v_map(v), out)
