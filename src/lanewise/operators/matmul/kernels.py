"""The portable kernels of matmul: the knobs of each, and how a setting of them is launched."""

from __future__ import annotations

import struct
from pathlib import Path
from typing import NamedTuple

from lanewise.devices.interface import Device
from lanewise.operators.chips import Chip, chip_of
from lanewise.operators.hip import (
    ELEMENT_BYTES,
    Extent,
    HipFile,
    Launch,
    index_bytes,
    int_bytes,
    prepare,
)
from lanewise.operators.matmul.problem import Matrix, Problem
from lanewise.operators.operands import Layout
from lanewise.operators.padding import ROW_PADDING, pack_size
from lanewise.operators.workspaces import with_workspace
from lanewise.results.kernels import LaunchShape
from lanewise.targets.rounding import round_up

SCALAR_TILES = HipFile(Path(__file__).parent / "scalar_tiles.hip")
FRAGMENT_TILES = HipFile(Path(__file__).parent / "fragment_tiles.hip")
SKINNY = HipFile(Path(__file__).parent / "skinny.hip")
FINISH = HipFile(Path(__file__).parent / "finish.hip")

K_GRANULE = 16  # a split starts on a multiple of this, and so on a pack
MAX_K_PER_SPLIT = 2**30  # a block counts in 32 bits
MAX_STREAMED_BYTES = 256 << 20  # as for sum, whose last rung says why


class Setup(NamedTuple):
    """A kernel's template arguments between its type and its activation, and a block's needs."""

    file: HipFile
    arguments: tuple[int, ...]
    block_m: int
    block_n: int
    threads: int
    lds_bytes: int = 0
    resident: int = 1  # blocks on a multiprocessor

    def tiles(self, problem: Problem) -> int:
        return problem.batch * -(-problem.m // self.block_m) * -(-problem.n // self.block_n)


class ScalarTiles(NamedTuple):
    """`resident` blocks are to fit on a multiprocessor, which bounds a thread's registers."""

    block_m: int
    block_n: int
    block_k: int
    thread_m: int
    thread_n: int
    stages: int
    resident: int
    splits: int = 1

    def setup(self, problem: Problem, chip: Chip) -> Setup:
        layouts = [_scalar_layout(problem, *each) for each in problem.operands]
        threads = self.block_m // self.thread_m * (self.block_n // self.thread_n)
        stage = self.block_k * (self.block_m + self.block_n + 2 * pack_size(problem.dtype))
        lds_bytes = self.stages * stage * ELEMENT_BYTES[problem.dtype]
        if problem.dtype == "float32" and problem.k > 8 * self.thread_m * self.thread_n:
            lds_bytes += 2 * self.block_m * self.block_n  # for its `Reserve`
        arguments = *self[:-1], *layouts
        return Setup(SCALAR_TILES, arguments, *self[:2], threads, lds_bytes, self.resident)


class FragmentTiles(NamedTuple):
    """For 16-bit operands whose rows are aligned, and whole packs if only by padding with zeros."""

    block_m: int
    block_n: int
    block_k: int
    wave_m: int
    wave_n: int
    stages: int
    splits: int = 1

    def setup(self, problem: Problem, chip: Chip) -> Setup:
        along_k = problem.a.runs_along_k, problem.b.runs_along_k
        threads = self.block_m // self.wave_m * (self.block_n // self.wave_n) * chip.wave_size
        turns = chip.is_amd  # as TURNS_TILES of include/fragments.h
        stage = sum(
            lines * self.block_k + (lines if is_along_k or turns else self.block_k) * ROW_PADDING
            for lines, is_along_k in zip(self[:2], along_k, strict=True)
        )
        lds_bytes = self.stages * stage * ELEMENT_BYTES[problem.dtype]
        arguments, resident = (*self[:-1], *along_k), max(1, chip.max_lds_bytes // lds_bytes)
        return Setup(FRAGMENT_TILES, arguments, *self[:2], threads, lds_bytes, resident)


class Skinny(NamedTuple):
    """A block takes `rows` lines of the thin operand, and `span` of its threads lie along k."""

    rows: int
    span: int
    splits: int = 1

    def setup(self, problem: Problem, chip: Chip) -> Setup:
        a_is_wide, constants = problem.m > problem.n, SKINNY.constants
        along_k = (problem.a if a_is_wide else problem.b).runs_along_k
        in_packs = self.loads_packs(problem)
        width = pack_size(problem.dtype) if in_packs else 1
        own_lines = width if in_packs and not along_k else constants["SEPARATE_LINES"]
        lines = constants["THREADS"] // self.span * own_lines
        block = (lines, self.rows) if a_is_wide else (self.rows, lines)
        streams = in_packs and problem.input_bytes <= MAX_STREAMED_BYTES
        arguments = *self[:-1], along_k, width, a_is_wide, streams
        return Setup(SKINNY, arguments, *block, constants["THREADS"])

    @staticmethod
    def loads_packs(problem: Problem) -> bool:
        thin = problem.b if problem.m > problem.n else problem.a
        return thin.runs_along_k and all(_is_whole_packs(problem, *it) for it in problem.operands)


Variant = ScalarTiles | FragmentTiles | Skinny


def plan_variant(device: Device, problem: Problem, variant: Variant) -> Launch:
    """A launch of (a, b, bias, out), with 0 for a bias that there is not."""
    setup, dtype = variant.setup(problem, chip_of(device)), problem.dtype
    k_per_split = min(round_up(-(-problem.k // variant.splits), K_GRANULE), MAX_K_PER_SPLIT)
    splits = -(-problem.k // k_per_split)
    partials = Extent(problem.partials_bytes(splits), writable=True)
    activation = problem.activation if splits == 1 else 0
    multiply = prepare(
        setup.file.kernel(device, "matmul", dtype, *setup.arguments, activation),
        LaunchShape((setup.tiles(problem), splits, 1), (setup.threads, 1, 1), setup.lds_bytes),
        problem.gpu,
        [*extents(problem, reads_padding=isinstance(variant, FragmentTiles)), partials],
        [_packed(problem, k_per_split)],
    )
    if splits == 1:
        return lambda a, b, bias, out: multiply(a, b, bias, out, 0)

    finish = _plan_finish(device, problem, splits)

    def multiply_and_finish(sums: int, a: int, b: int, bias: int, out: int) -> None:
        multiply(a, b, 0, 0, sums)
        finish(sums, bias, out)

    return with_workspace(problem.gpu, partials.size_bytes, multiply_and_finish)


def plan_empty_sums(device: Device, a: Layout, count: int, n: int, activation: int) -> Launch:
    """Where k is 0, each of the `count` outputs is the activation of its bias."""
    unread = Matrix(0, 0, 1, is_aligned=True)
    problem = Problem(a.gpu, a.dtype, 1, count // n, n, 0, unread, unread, activation=activation)
    finish = _plan_finish(device, problem, splits=0)
    return lambda a, b, bias, out: finish(0, bias, out)


def _plan_finish(device: Device, problem: Problem, splits: int) -> Launch:
    count = problem.batch * problem.m * problem.n
    width, threads = 1 if problem.n % 4 else 4, FINISH.constants["THREADS"]
    shape = LaunchShape((-(-count // (width * threads)), 1, 1), (threads, 1, 1))
    return prepare(
        FINISH.kernel(device, "finish", problem.dtype, width, problem.activation),
        chip_of(device).starting_early(shape),
        problem.gpu,
        [Extent(problem.partials_bytes(splits)), *extents(problem)[2:]],
        [index_bytes(count), index_bytes(problem.n), int_bytes(splits)],
    )


def extents(problem: Problem, reads_padding: bool = False) -> list[Extent]:
    """Of a, b, the bias and the output."""
    size, granule = ELEMENT_BYTES[problem.dtype], pack_size(problem.dtype) if reads_padding else 1

    def span(matrix: Matrix, lines: int) -> int:
        rows, columns = matrix.in_memory(lines, problem.k)
        last_row = (problem.batch - 1) * matrix.batch_stride + (rows - 1) * matrix.leading_stride
        return last_row + round_up(columns, granule)

    inputs = [*(span(*each) for each in problem.operands), problem.n]
    out = Extent(problem.batch * problem.m * problem.n * size, writable=True)
    return [*(Extent(each * size) for each in inputs), out]


def _is_whole_packs(problem: Problem, matrix: Matrix, lines: int) -> bool:
    size = pack_size(problem.dtype)
    return matrix.has_aligned_rows(size) and matrix.in_memory(lines, problem.k)[1] % size == 0


def _scalar_layout(problem: Problem, matrix: Matrix, lines: int) -> int:
    """As `Layout` of scalar_tiles.hip."""
    return 0 if matrix.runs_along_k else 1 + _is_whole_packs(problem, matrix, lines)


def _packed(problem: Problem, k_per_split: int) -> bytes:
    """As `Problem` of blocks.h."""
    strides = [(it.batch_stride, it.line_stride, it.k_stride) for it in (problem.a, problem.b)]
    sizes = problem.batch, problem.m, problem.n, problem.k, k_per_split
    return struct.pack("11q", *sizes, *strides[0], *strides[1])
