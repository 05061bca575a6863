"""What every rung needs: the rows of its program's head, and a launch."""

from typing import Any

import torch
import triton
import triton.language as tl

LOG2_E = 1.4426950408889634
LOWEST = tl.constexpr(-3.0e38)  # a peak starts here, since -inf minus -inf would be NaN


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
def keys_seen(query: tl.tensor, q_length: int, kv_length: int, CAUSAL: tl.constexpr) -> tl.tensor:
    """A query sees the keys below this, which may be none."""
    return tl.minimum(query + 1 + kv_length - (q_length if CAUSAL else 0), kv_length)


def launch_on(kernel: Any, *arrays: torch.Tensor, causal: bool, stages: int = 1) -> None:
    """For dense q, k, v and out. The tiles shrink as the head grows, to fit in 64 KiB of LDS."""
    (batch, heads, q_length, size), (_, kv_heads, kv_length, _) = arrays[0].shape, arrays[1].shape
    head = max(16, triton.next_power_of_2(size))
    queries, keys = (128, 64) if head <= 64 else (128, 32) if head == 128 else (64, 16)
    sizes = q_length, kv_length, heads // kv_heads, size**-0.5 * LOG2_E
    kernel[triton.cdiv(q_length, queries), batch * heads](
        *arrays,
        *sizes,
        causal,
        size,
        head,
        queries,
        keys,
        num_warps=queries // 16,
        num_stages=stages,
    )
