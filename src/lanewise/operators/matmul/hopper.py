"""Launches hopper.cu, for 16-bit operands that Hopper's copy engine can read."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable
from pathlib import Path

from lanewise.devices.interface import Device
from lanewise.operators.chips import chip_of
from lanewise.operators.hip import HipFile, Launch, prepare
from lanewise.operators.matmul.hopper_tilings import BLOCK_K, Tiling, offered
from lanewise.operators.matmul.problem import Matrix, Problem
from lanewise.operators.tables import choose
from lanewise.operators.tensor_maps import MAX_STRIDE, tensor_map
from lanewise.results.kernels import LaunchShape

KERNEL = HipFile(Path(__file__).with_suffix(".cu"))
MAX_SIZE = 1 << 30  # the kernel counts lines and tiles in 32 bits


def plan(device: Device, problem: Problem) -> Launch | None:
    """A launch that takes the addresses of a, b, the bias and the output. None past its limits."""
    a, b, sizes = problem.a, problem.b, (problem.batch, problem.m, problem.n, problem.k)
    strides = a.batch_stride, a.leading_stride, b.batch_stride, b.leading_stride
    if max(sizes) > MAX_SIZE or max(strides) >= MAX_STRIDE:
        return None
    chip = chip_of(device)
    layouts = "nt"[not a.runs_along_k] + "nt"[b.runs_along_k]
    tiling = choose("matmul", chip, f"hopper {layouts}", sizes, offered(problem, chip))
    return plan_tiling(device, problem, tiling)


def plan_tiling(device: Device, problem: Problem, tiling: Tiling, band: int = 0) -> Launch:
    chip = chip_of(device)
    (x, rows), (y, columns) = tiling.operands(problem)
    down, across = tiling.tiles(problem)
    tiles = problem.batch * down * across
    clusters = tiles if tiling.splits > 1 else min(tiles, chip.multiprocessors // tiling.cluster)
    # The band that makes a square of the tiles that are at work together.
    aspect = tiling.columns * tiling.across / (tiling.rows * tiling.down)
    band = band or max(1, round(math.sqrt(clusters * aspect)))
    band = -(-down // max(1, round(down / band)))

    stages, lds_bytes = tiling.stages(problem, chip)
    kernel = KERNEL.kernel(
        device,
        "matmul",
        problem.dtype,
        *(tiling.rows, tiling.columns, stages, tiling.down, tiling.across, tiling.splits),
        *(tiling.swapped, x.runs_along_k, y.runs_along_k, problem.has_bias, problem.activation),
    )
    threads = 2 * tiling.rows + 128
    shape = LaunchShape((clusters * tiling.cluster, 1, 1), (threads, 1, 1), lds_bytes)
    steps, is_batched = -(-problem.k // BLOCK_K), (bool(x.batch_stride), bool(y.batch_stride))
    sizes = struct.pack("9i", rows, columns, steps, down, across, tiles, band, *is_batched)
    launch = prepare(kernel, shape, problem.gpu, (), [sizes])
    x_map = operand_map(device, problem, x, rows, tiling.rows, tiling.across)
    y_map = operand_map(device, problem, y, columns, tiling.columns, tiling.down)
    if tiling.swapped:
        return lambda a, b, bias, out: launch(x_map(b), y_map(a), bias, out)
    return lambda a, b, bias, out: launch(x_map(a), y_map(b), bias, out)


def operand_map(
    device: Device, problem: Problem, matrix: Matrix, lines: int, tile_lines: int, sharers: int
) -> Callable[[int], bytes]:
    """With the boxes that `Slab::load` asks for."""
    batch = problem.batch if matrix.batch_stride else 1
    strides = matrix.leading_stride, matrix.batch_stride
    if matrix.runs_along_k:
        return tensor_map(device, (problem.k, lines, batch), strides, [tile_lines // sharers])
    return tensor_map(device, (lines, problem.k, batch), strides, [BLOCK_K // sharers])
