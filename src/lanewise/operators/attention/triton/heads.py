"""What every rung needs: the rows of its program's head, and a launch."""

from typing import Any

import torch
import triton
import triton.language as tl

LOG2_E = 1.4426950408889634
LOWEST = tl.constexpr(-3.0e38)  # a peak starts here, since -inf minus -inf would be NaN

# Queries, keys and waves, by head size. RDNA 3 holds each operand twice, and would spill with more.
TILES = {
    "cuda": {64: (128, 64, 8), 128: (128, 64, 8), 256: (64, 32, 4)},
    "hip": {64: (64, 32, 4), 128: (64, 16, 8), 256: (16, 16, 8)},
}


@triton.jit
def head_of(x: tl.tensor, length: int, group: int, SIZE: tl.constexpr) -> tl.tensor:
    """The grid is (blocks of queries, batch x heads), and `group` of those share one of x."""
    return x + tl.program_id(1).to(tl.int64) // group * length * SIZE


@triton.jit
def places(
    x: tl.tensor, rows: tl.tensor, length: int, SIZE: tl.constexpr, HEAD: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """The addresses of some rows, widened to the power of two HEAD, and which of them exist."""
    columns = tl.arange(0, HEAD)[None, :]
    return x + rows[:, None] * SIZE + columns, (rows[:, None] < length) & (columns < SIZE)


@triton.jit
def load_rows(
    x: tl.tensor, rows: tl.tensor, length: int, SIZE: tl.constexpr, HEAD: tl.constexpr
) -> tl.tensor:
    addresses, exist = places(x, rows, length, SIZE, HEAD)
    return tl.load(addresses, mask=exist, other=0.0)


@triton.jit
def keys_seen(query: tl.tensor, first_sees: int, kv_length: int) -> tl.tensor:
    """A query sees the keys below this, which may be none."""
    return tl.minimum(first_sees + query, kv_length)


def launch_on(kernel: Any, *arrays: torch.Tensor, causal: bool, stages: int = 1) -> None:
    """For dense q, k, v and out."""
    (batch, heads, q_length, size), (_, kv_heads, kv_length, _) = arrays[0].shape, arrays[1].shape
    head = max(16, triton.next_power_of_2(size))
    back_end = triton.runtime.driver.active.get_current_target().backend
    queries, keys, waves = TILES[back_end][max(head, 64)]
    first_sees = kv_length - (q_length - 1) * causal
    values = q_length, kv_length, first_sees, heads // kv_heads, size**-0.5 * LOG2_E
    grid = triton.cdiv(q_length, queries), batch * heads
    kernel[grid](*arrays, *values, size, head, queries, keys, num_warps=waves, num_stages=stages)
