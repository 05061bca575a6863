# Cut long rows into parts.
# Before: a long row has one program, so a few such rows leave most of the chip idle.
# Now:    many programs sum up a part each, and a second launch merges their summaries and scales.
# Watch:  programs enough for every multiprocessor. Short rows are left to the rung below.

import importlib

import torch
import triton
import triton.language as tl

BLOCK = 4096
MAX_WHOLE = 32768
LOWEST = tl.constexpr(-3.4028234e38)  # minus infinity would make a NaN of a part that is masked


@triton.jit
def summarize(
    x: tl.tensor, maxima: tl.tensor, sums: tl.tensor, columns: int, parts: int, BLOCK: tl.constexpr
) -> None:
    program = tl.program_id(0).to(tl.int64)
    start, i = program // parts * columns, program % parts * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + start + i, mask=i < columns, other=-float("inf")).to(tl.float32)
    part_max = tl.maximum(tl.max(values), LOWEST)
    tl.store(maxima + program, part_max)
    tl.store(sums + program, tl.sum(tl.exp(values - part_max)))


@triton.jit
def finish(
    x: tl.tensor,
    maxima: tl.tensor,
    sums: tl.tensor,
    out: tl.tensor,
    columns: int,
    parts: int,
    BLOCK: tl.constexpr,
    MAX_PARTS: tl.constexpr,
) -> None:
    program = tl.program_id(0).to(tl.int64)
    start, i = program // parts * columns, program % parts * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + start + i, mask=i < columns, other=0.0).to(tl.float32)

    first_part, part = program - program % parts, tl.arange(0, MAX_PARTS)
    part_maxima = tl.load(maxima + first_part + part, mask=part < parts, other=LOWEST)
    part_sums = tl.load(sums + first_part + part, mask=part < parts, other=0.0)
    row_max = tl.max(part_maxima)
    scale = 1 / tl.sum(part_sums * tl.exp(part_maxima - row_max))

    tl.store(out + start + i, tl.exp(values - row_max) * scale, mask=i < columns)


def launch(x: torch.Tensor, out: torch.Tensor) -> None:
    rows, columns = x.shape
    if columns <= MAX_WHOLE:
        importlib.import_module(".03_row_in_registers", __package__).launch(x, out)
        return
    parts = triton.cdiv(columns, BLOCK)
    maxima, sums = (x.new_empty(rows * parts, dtype=torch.float32) for _ in range(2))
    grid = (rows * parts,)
    summarize[grid](x, maxima, sums, columns, parts, BLOCK)
    finish[grid](x, maxima, sums, out, columns, parts, BLOCK, triton.next_power_of_2(parts))
