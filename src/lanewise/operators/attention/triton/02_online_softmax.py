# Go over the keys once.
# Before: the weights wait for the largest score, which takes a pass of its own.
# Now:    they are taken against the largest so far. A larger one shrinks what has been summed.
# Watch:  a third fewer loads and products. Under a causal mask, half are still thrown away.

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
    top = tl.program_id(0) * QUERIES
    rows = top + tl.arange(0, QUERIES)
    queries = load_rows(q, rows, q_length, SIZE, HEAD)
    limits = keys_seen(rows, first_sees, kv_length)[:, None]

    peaks = tl.full((QUERIES,), LOWEST, tl.float32)
    totals = tl.zeros((QUERIES,), tl.float32)
    sums = tl.zeros((QUERIES, HEAD), tl.float32)
    for first in range(0, kv_length, KEYS):
        keys = first + tl.arange(0, KEYS)
        scores = tl.dot(queries, load_rows(k, keys, kv_length, SIZE, HEAD).T) * rate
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
