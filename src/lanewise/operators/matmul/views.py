"""Folds the dimensions of a and b into a batch of matrices, in place where their strides allow."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import zip_longest
from typing import Literal, NamedTuple

from lanewise.operators.copies import dense_strides
from lanewise.operators.matmul.problem import Matrix
from lanewise.operators.operands import Layout
from lanewise.operators.padding import pack_size, padded
from lanewise.operators.walks import walk_together
from lanewise.results.errors import InputError
from lanewise.targets.rounding import round_up

# Matrices of a that cannot be stacked in place are a batch if they have this many rows. Shorter
# ones would leave tiles half empty, and are copied into one.
MIN_ROWS_IN_BATCH = 128

Rows = Literal["any", "aligned", "whole packs"]
"""What a kernel asks of an operand's rows in memory: to start on a pack, or also to end on one."""


class View(NamedTuple):
    """An operand whose dimensions are `batch_rank` of the batch, then its lines, and last k."""

    layout: Layout
    batch_rank: int

    @property
    def batch(self) -> int:
        return math.prod(self.layout.shape[: self.batch_rank])

    @property
    def lines(self) -> int:
        return math.prod(self.layout.shape[self.batch_rank : -1])

    def readable(self, rows: Rows) -> tuple[Layout | None, Matrix]:
        """What to copy first, if anything, and the matrix that a kernel then reads."""
        matrix, pack = self.in_place(), pack_size(self.layout.dtype)
        if matrix is None or (rows != "any" and not matrix.has_aligned_rows(pack)):
            return self.copied()
        _, length = matrix.in_memory(self.lines, self.layout.shape[-1])
        return self.copied() if rows == "whole packs" and length % pack else (None, matrix)

    def in_place(self) -> Matrix | None:
        """None unless it is rows of neighbouring elements, one after the other."""
        shape, strides, rank = self.layout.shape, self.layout.strides, self.batch_rank
        batch_stride = _one_stride(shape[:rank], strides[:rank])
        line_stride = _one_stride(shape[rank:-1], strides[rank:-1])
        if batch_stride is None or line_stride is None or batch_stride < 0:
            return None
        # The stride of a dimension of one element is free to choose.
        lines, k, k_stride, pack = self.lines, shape[-1], strides[-1], pack_size(self.layout.dtype)
        if k == 1:
            k_stride = round_up(lines, pack) if line_stride == 1 else 1
        if lines == 1:
            line_stride = round_up(k, pack) if k_stride == 1 else 1
        matrix = Matrix(batch_stride, line_stride, k_stride, self.layout.is_aligned)
        has_rows = 1 in (line_stride, k_stride)
        return (
            matrix if has_rows and matrix.leading_stride >= matrix.in_memory(lines, k)[1] else None
        )

    def copied(self) -> tuple[Layout, Matrix]:
        """What to give `on_padded_copies`, which keeps the closer dimension last, and the copy."""
        layout, rank = self.layout, self.batch_rank
        if not any(layout.strides[:rank]):  # one matrix serves the whole batch
            layout, rank = _dimensions(layout, range(rank, len(layout.shape))), 0
        count = len(layout.shape)
        line_step, k_step = (abs(stride) or math.inf for stride in layout.strides[-2:])
        turned = count - rank == 2 and layout.shape[-2] > 1 and line_step < k_step
        if turned:
            layout = _dimensions(layout, [*range(rank), count - 1, count - 2])
        strides = padded(layout).strides
        steps = (1, strides[-2]) if turned else (strides[-2], 1)
        return layout, Matrix(strides[rank - 1] if rank else 0, *steps, is_aligned=True)


def product_shape(a: Sequence[int], b: Sequence[int]) -> tuple[int, ...]:
    """By the rules of torch.matmul."""
    shapes = f"a has the shape {tuple(a)} and b has {tuple(b)}"
    if not a or not b:
        raise InputError(f"{shapes}, but both need at least one dimension")
    if a[-1] != (b_rows := b[-2:][0]):
        raise InputError(
            f"{shapes}, so a's {a[-1]} columns do not match b's {b_rows} rows",
            fix="for a weight of [outputs, inputs], pass its .T" if a[-1] == b[-1] else None,
        )
    batch = []
    for ours, theirs in zip_longest(a[-3::-1], b[-3::-1], fillvalue=1):
        if ours != theirs and 1 not in (ours, theirs):
            raise InputError(f"{shapes}, whose batches of {ours} and {theirs} do not broadcast")
        batch.append(theirs if ours == 1 else ours)
    return (*batch[::-1], *a[-2:-1], *(b[-1:] if len(b) > 1 else ()))


def fold(a: Layout, b: Layout) -> tuple[View, View]:
    """For shapes that `product_shape` accepts, with no size of 0."""
    if len(a.shape) == 1:
        a = a._replace(shape=(1, *a.shape), strides=(0, *a.strides))
    if len(b.shape) == 1:
        b = b._replace(shape=(*b.shape, 1), strides=(*b.strides, 0))
    batch, rank = product_shape(a.shape, b.shape)[:-2], len(b.shape)
    b = _dimensions(b, [*range(rank - 2), rank - 1, rank - 2])
    if math.prod(b.shape[:-2]) == 1:
        stacks = _one_stride(a.shape[:-1], a.strides[:-1]) is not None
        if stacks or a.shape[-2] < MIN_ROWS_IN_BATCH:
            return View(a, 0), View(_dimensions(b, [rank - 2, rank - 1]), 0)
    return View(_expanded(a, batch), len(batch)), View(_expanded(b, batch), len(batch))


def _one_stride(shape: Sequence[int], strides: Sequence[int]) -> int | None:
    """The step that visits the elements in order, if there is one."""
    if math.prod(shape) == 1:
        return 0
    walk = walk_together(shape, dense_strides(shape), strides)[1]
    return walk.strides[0] if walk.rank == 1 else None


def _dimensions(layout: Layout, order: Sequence[int]) -> Layout:
    shape, strides = ([each[at] for at in order] for each in (layout.shape, layout.strides))
    return layout._replace(shape=tuple(shape), strides=tuple(strides))


def _expanded(layout: Layout, batch: Sequence[int]) -> Layout:
    shape, strides = layout.shape, layout.strides
    kept = [stride * (size > 1) for size, stride in zip(shape[:-2], strides, strict=False)]
    missing = [0] * (len(batch) - len(kept))
    return layout._replace(shape=(*batch, *shape[-2:]), strides=(*missing, *kept, *strides[-2:]))
