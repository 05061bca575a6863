"""The ways in which hopper.cu can cut up a product, and which of them should be fastest."""

from __future__ import annotations

from typing import NamedTuple

from lanewise.operators.chips import Chip
from lanewise.operators.matmul.problem import Matrix, Problem
from lanewise.operators.tensor_maps import BOX_ROW_BYTES, BOX_WIDTH, boxes_across

BLOCK_K = 64
MAX_STAGES = 12
BARRIER_BYTES = 16  # of a stage
OFFERED = 12

COLUMNS = (16, 32, 48, 64, 96, 128, 160, 192, 224, 256)


class Tiling(NamedTuple):
    """As the kernel's template has them."""

    rows: int
    columns: int
    down: int = 1
    across: int = 1
    splits: int = 1
    swapped: bool = False

    @property
    def cluster(self) -> int:
        return self.down * self.across * self.splits

    def operands(self, problem: Problem) -> tuple[tuple[Matrix, int], tuple[Matrix, int]]:
        """x and y, each with its number of lines."""
        a, b = (problem.a, problem.m), (problem.b, problem.n)
        return (b, a) if self.swapped else (a, b)

    def tiles(self, problem: Problem) -> tuple[int, int]:
        """Those of whole clusters, down and across one matrix."""
        (_, rows), (_, columns) = self.operands(problem)
        return -(-rows // (self.rows * self.down)), -(-columns // (self.columns * self.across))

    def loaded_columns(self, problem: Problem) -> int:
        _, (y, _) = self.operands(problem)
        return self.columns if y.runs_along_k else boxes_across(self.columns) * BOX_WIDTH

    def stages(self, problem: Problem, chip: Chip) -> tuple[int, int]:
        """As many as fit, and their bytes."""
        stage_bytes = (self.rows + self.loaded_columns(problem)) * BOX_ROW_BYTES + BARRIER_BYTES
        stages = min(MAX_STAGES, chip.max_lds_bytes // stage_bytes)
        return stages, stages * stage_bytes


def candidates(problem: Problem, chip: Chip) -> list[Tiling]:
    found = []
    for swapped in (False, True):
        for rows in (64, 128):
            for columns in COLUMNS:
                plain = Tiling(rows, columns, swapped=swapped)
                down, across = plain.tiles(problem)
                found.append(plain)
                found += [plain._replace(down=2)] * (down > 1)
                found += [plain._replace(across=2)] * (across > 1)
                is_one_wave = problem.batch * down * across <= chip.multiprocessors
                found += [plain._replace(down=2, across=2)] * (min(down, across) > 1 and is_one_wave)
                found += [
                    plain._replace(splits=splits)
                    for splits in (2, 4, 8)
                    if 2 * splits * BLOCK_K <= problem.k
                    and problem.batch * down * across * splits <= chip.multiprocessors
                ]
    return found


def estimate_us(tiling: Tiling, problem: Problem, chip: Chip) -> float:
    down, across = tiling.tiles(problem)
    blocks = problem.batch * down * across * tiling.cluster
    waves = -(-blocks // chip.multiprocessors)
    steps = -(-problem.k // BLOCK_K) / tiling.splits
    loaded = tiling.rows / tiling.across + tiling.loaded_columns(problem) / tiling.down
    step = max(
        tiling.rows * tiling.columns / 32, tiling.rows / 64 * (64 + tiling.columns), loaded * 3
    )
    busy = waves * (steps * (step + loaded / 4) + 500 + 1500 * (tiling.splits > 1)) / 1600
    dram = problem.batch * (problem.m + problem.n) * problem.k * 2 / 2.8e6
    return float((busy**4 + dram**4) ** 0.25 + 2)


def offered(problem: Problem, chip: Chip) -> list[Tiling]:
    ranked = sorted(candidates(problem, chip), key=lambda it: estimate_us(it, problem, chip))
    return ranked[:OFFERED]
