# Leave out the keys that the mask hides.
# Before: every tile of scores is made and then masked, also above the diagonal.
# Now:    one loop takes the tiles that all queries see, and a second those on the edge. The
#         programs with the most keys start first.
# Watch:  under a causal mask, half the loads and products. The program waits for each tile.

import torch
import triton
import triton.language as tl

from lanewise.operators.attention.triton.heads import (
    LOWEST,
    head_of,
    keys_seen,
    launch_on,
    load_rows,
    places,
)


@triton.jit
def attention(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    out: tl.tensor,
    q_length: int,
    kv_length: int,
    first_sees: int,
    group: int,
    rate: float,
    SIZE: tl.constexpr,
    HEAD: tl.constexpr,
    QUERIES: tl.constexpr,
    KEYS: tl.constexpr,
) -> None:
    q, out = head_of(q, q_length, 1, SIZE), head_of(out, q_length, 1, SIZE)
    k, v = head_of(k, kv_length, group, SIZE), head_of(v, kv_length, group, SIZE)
    top = (tl.num_programs(0) - 1 - tl.program_id(0)) * QUERIES
    rows = top + tl.arange(0, QUERIES)
    queries = load_rows(q, rows, q_length, SIZE, HEAD)
    limits = keys_seen(rows, first_sees, kv_length)[:, None]

    peaks = tl.full((QUERIES,), LOWEST, tl.float32)
    totals = tl.zeros((QUERIES,), tl.float32)
    sums = tl.zeros((QUERIES, HEAD), tl.float32)
    edge = tl.maximum(keys_seen(top, first_sees, kv_length), 0) // KEYS * KEYS
    end = keys_seen(top + QUERIES - 1, first_sees, kv_length)
    for is_masked in tl.static_range(2):
        for first in range(edge if is_masked else 0, end if is_masked else edge, KEYS):
            keys = first + tl.arange(0, KEYS)
            scores = tl.dot(queries, load_rows(k, keys, kv_length, SIZE, HEAD).T) * rate
            if is_masked:
                scores = tl.where(keys[None, :] < limits, scores, -float("inf"))
            new_peaks = tl.maximum(peaks, tl.max(scores, 1))
            shrink, weights = tl.exp2(peaks - new_peaks), tl.exp2(scores - new_peaks[:, None])
            peaks, totals = new_peaks, totals * shrink + tl.sum(weights, 1)
            values = load_rows(v, keys, kv_length, SIZE, HEAD)
            sums = tl.dot(weights.to(values.dtype), values, sums * shrink[:, None])

    addresses, exist = places(out, rows, q_length, SIZE, HEAD)
    tl.store(addresses, sums / tl.where(totals == 0, 1.0, totals)[:, None], mask=exist)


def launch(*arrays: torch.Tensor, causal: bool = False) -> None:
    launch_on(attention, *arrays, causal=causal)
