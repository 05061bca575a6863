"""Launches hopper.cu, for 16-bit operands that Hopper's copy engine can read."""

from __future__ import annotations

import functools
import math
import struct
from collections.abc import Callable
from pathlib import Path

from lanewise.devices.driver import HopperShape
from lanewise.devices.gpu import GpuDevice, GpuKernel
from lanewise.devices.interface import Device
from lanewise.operators.chips import chip_of
from lanewise.operators.divisors import divisors
from lanewise.operators.hip import HipFile, Launch, prepare
from lanewise.operators.matmul.hopper_tilings import (
    BLOCK_K,
    GATHERED,
    MANY_TILES,
    MAX_CLUSTER,
    ONE_TILE,
    RING_BYTES,
    WGMMA_M,
    Tiling,
    Work,
    cut,
    offered,
    straddles_lines,
)
from lanewise.operators.matmul.problem import Matrix, Problem
from lanewise.operators.tables import choose
from lanewise.operators.tensor_maps import (
    BOX_ROW_BYTES,
    BOX_WIDTH,
    MAX_STRIDE,
    NO_MAP,
    boxes_across,
    tensor_map,
)
from lanewise.results.kernels import LaunchShape
from lanewise.targets.rounding import round_up

KERNEL = HipFile(Path(__file__).with_suffix(".cu"))
MAX_SIZE = 2**31 - 2**12  # the kernel counts in 32 bits, up to the end of the last cluster


def plan(device: Device, problem: Problem) -> Launch | None:
    """A launch that takes the addresses of a, b, the bias and the output. None past its limits."""
    a, b, sizes = problem.a, problem.b, (problem.batch, problem.m, problem.n, problem.k)
    strides = a.batch_stride, a.leading_stride, b.batch_stride, b.leading_stride
    if max(sizes) > MAX_SIZE or max(strides) >= MAX_STRIDE:
        return None
    chip = chip_of(device)
    tilings = offered(problem, chip, resident_clusters(device))
    tiling = choose("matmul", chip, f"hopper {problem.layouts}", sizes, tilings)
    return plan_tiling(device, problem, tiling)


def resident_clusters(device: Device) -> tuple[int, ...]:
    """By the size of a cluster, how many run at once if each block fills a multiprocessor."""
    assert isinstance(device, GpuDevice)
    return _resident_clusters(device)


@functools.cache
def _resident_clusters(device: GpuDevice) -> tuple[int, ...]:
    chip, kernel = chip_of(device), KERNEL.kernel(device, "occupant", "float16")
    assert isinstance(kernel, GpuKernel)
    clusters = [(size, 1, 1) for size in range(2, MAX_CLUSTER + 1)]
    shapes = [HopperShape(it, (128, 1, 1), chip.max_lds_bytes, cluster=it) for it in clusters]
    return 0, chip.multiprocessors, *map(kernel.resident_clusters, shapes)


def plan_tiling(device: Device, problem: Problem, tiling: Tiling) -> Launch:
    work = Work(*map(int, cut(tiling, problem, chip_of(device), resident_clusters(device))))
    has_many = work.ending == MANY_TILES
    # As few clusters as take the same number of turns: the rest would only draw power.
    at_once = -(-work.tiles // -(-work.tiles // work.resident))
    shape = HopperShape(
        grid=((at_once if has_many else work.tiles) * tiling.down, tiling.across, tiling.splits),
        block=(2 * tiling.rows + 128, 1, 1),
        dynamic_lds_bytes=work.lds_bytes,
        cluster=(tiling.down, tiling.across, tiling.splits),
    )

    operands = (problem.a, problem.m), (problem.b, problem.n)
    (x, rows), (y, columns) = operands[::-1] if tiling.swapped else operands
    x_box, x_bytes = _boxes(x, rows, tiling.rows)
    y_box, y_bytes = _boxes(y, columns, tiling.columns)
    x_is_read_once, y_is_read_once = work.across == 1 < work.down, work.down == 1 < work.across
    # In a single wave, all that need a line ask for it at about the same time.
    is_one_wave = work.ending == ONE_TILE and not straddles_lines(problem)
    x_ranks = sum(1 << at * tiling.down for at in range(tiling.across))
    sizes = (
        *(problem.m, problem.n, work.stages, tiling.down),
        *_order(tiling, work, at_once),
        *divmod(-(-problem.k // BLOCK_K), tiling.splits),
        *(x_ranks, x_is_read_once or is_one_wave, x.batch_stride > 0),
        *((1 << tiling.down) - 1, y_is_read_once or is_one_wave, y.batch_stride > 0),
        x_bytes + y_bytes,
        max(0, round_up(rows, 8) - tiling.rows),
        max(0, round_up(columns, 8) - tiling.columns),
    )
    kernel = KERNEL.kernel(
        device,
        "matmul",
        problem.dtype,
        *(tiling.rows, tiling.columns, work.ending, tiling.swapped, x.runs_along_k, y.runs_along_k),
        *(problem.has_bias, problem.activation),
    )
    launch = prepare(kernel, shape, problem.gpu, (), [struct.pack(f"{len(sizes)}I", *sizes)])
    x_map = operand_map(device, problem, x, rows, x_box, fetches_ahead=x_is_read_once)
    y_map = operand_map(device, problem, y, columns, y_box, fetches_ahead=y_is_read_once)
    is_gathered = work.ending == GATHERED
    out_map = (lambda _: NO_MAP) if is_gathered else _output_map(device, problem, tiling)
    if tiling.swapped:
        return lambda a, b, bias, out: launch(x_map(b), y_map(a), out_map(out), bias, out)
    return lambda a, b, bias, out: launch(x_map(a), y_map(b), out_map(out), bias, out)


def _order(tiling: Tiling, work: Work, at_once: int) -> tuple[int, ...]:
    """What `place_of` needs. A band is as high as makes a square of the tiles at work together."""
    aspect = tiling.columns * tiling.across / (tiling.rows * tiling.down)
    band = -(-work.down // max(1, round(work.down / math.sqrt(at_once * aspect))))
    last_band_at, above_last_row = divmod(work.down - 1, band)
    counts = divisors(work.down * work.across, band * work.across, band, above_last_row + 1)
    return work.tiles, work.across, *counts, last_band_at


def operand_map(
    device: Device,
    problem: Problem,
    matrix: Matrix,
    lines: int,
    box_lines: int,
    fetches_ahead: bool = False,
) -> Callable[[int], bytes]:
    """A box holds BLOCK_K values of k."""
    order = 1 if matrix.runs_along_k else -1
    sizes = *(problem.k, lines)[::order], problem.batch if matrix.batch_stride else 1
    strides = matrix.leading_stride, matrix.batch_stride
    return tensor_map(device, sizes, strides, (BLOCK_K, box_lines)[::order], fetches_ahead)


def _boxes(matrix: Matrix, lines: int, tile_lines: int) -> tuple[int, int]:
    """The lines in each box of a `Slab`, and the bytes in them all."""
    if matrix.runs_along_k:
        count = 2 if tile_lines > BOX_WIDTH else 1
        box_lines = min(tile_lines // count, lines)
    else:
        count, box_lines = boxes_across(tile_lines), min(BOX_WIDTH, round_up(lines, 8))
    return box_lines, count * box_lines * BOX_ROW_BYTES


def _output_map(device: Device, problem: Problem, tiling: Tiling) -> Callable[[int], bytes]:
    """A box is a piece of `Finished`."""
    even_share = -(-tiling.columns // 16 // boxes_across(tiling.columns)) * 16
    sizes, strides = (problem.n, problem.m, problem.batch), (problem.n, problem.m * problem.n)
    return tensor_map(
        device, sizes, strides, [BOX_WIDTH, even_share if tiling.swapped else WGMMA_M]
    )


def launch_rung(rung: HipFile, device: Device, problem: Problem) -> Launch:
    """A rung has `matmul<T>(a, b, out, sizes)`. One that has a BAND walks over the tiles itself."""
    constants = rung.constants
    rows, columns = constants["BLOCK_M"], constants["BLOCK_N"]
    grid = -(-problem.n // columns), -(-problem.m // rows), 1
    if "BAND" in constants:
        cluster = constants.get("CLUSTER", 1)
        grid = chip_of(device).multiprocessors // cluster * cluster, 1, 1
    lds_bytes = constants["STAGES"] * (rows + columns) * BOX_ROW_BYTES + RING_BYTES
    launch = prepare(
        rung.kernel(device, "matmul", problem.dtype),
        LaunchShape(grid, (constants["THREADS"], 1, 1), lds_bytes),
        problem.gpu,
        (),
        [struct.pack("3i", problem.m, problem.n, problem.k)],
    )
    a_map = operand_map(device, problem, problem.a, problem.m, rows)
    b_map = operand_map(device, problem, problem.b, problem.n, BOX_WIDTH)
    return lambda a, b, _, out: launch(a_map(a), b_map(b), out)
