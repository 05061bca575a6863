"""One call's rows, and how they lie against the 16-byte boundaries of memory."""

from __future__ import annotations

import math
import struct
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from lanewise.operators.copies import dense_strides
from lanewise.operators.hip import ELEMENT_BYTES, PACK_BYTES, Extent, HipFile, float_bytes
from lanewise.operators.operands import Layout
from lanewise.operators.walks import Walk, walk_together

Way = Literal["block", "split", "cluster"]
"""A row is held by part of a block, cut up between two launches, or held by a cluster."""


@dataclass(frozen=True)
class RowOperator:
    """The rung that serves each way. `is_weighted` is WEIGHTED in the operator's header."""

    name: str
    files: dict[Way, HipFile]
    is_weighted: bool


@dataclass(frozen=True)
class Problem:
    """Rows whose elements are neighbours. `weight` is dense too."""

    operator: RowOperator
    x: Layout
    weight: Layout | None
    eps: float

    @cached_property
    def rows(self) -> int:
        return math.prod(self.x.shape[:-1])

    @cached_property
    def columns(self) -> int:
        return self.x.shape[-1]

    @cached_property
    def pack(self) -> int:
        return PACK_BYTES // ELEMENT_BYTES[self.x.dtype]

    @cached_property
    def starts(self) -> Walk:
        return self._walks[1]

    @cached_property
    def is_shifted(self) -> bool:
        """Whether some row of the input lies otherwise than the output's, between two packs."""
        steps = zip(self._walks[0].strides, self.starts.strides, strict=True)
        differs = self.rows > 1 and any((ours - theirs) % self.pack for ours, theirs in steps)
        return differs or not self.x.is_aligned

    @cached_property
    def loose(self) -> int:
        """The most elements of a row that lie outside its packs."""
        weight_is_off = self.weight and not self.weight.is_aligned
        if not (self.columns % self.pack or self.is_shifted or weight_is_off):
            return 0
        margin = self.pack if self.is_shifted or self.operator.is_weighted else 0
        return min(self.columns, 2 * (self.pack - 1 + margin))

    @cached_property
    def packs(self) -> int:
        return self.columns // self.pack

    @cached_property
    def _walks(self) -> list[Walk]:
        shape = self.x.shape
        return walk_together(shape[:-1], dense_strides(shape)[:-1], self.x.strides[:-1])

    def packed(self) -> bytes:
        """As `Rows<RANK>` of include/rows.h."""
        sizes = struct.pack("2q", self.rows, self.columns)
        return sizes + float_bytes(self.eps) + float_bytes(1 / self.columns) + self.starts.packed()

    def extents(self) -> tuple[Extent, Extent, Extent]:
        """Of the input, the weight and the output."""
        row_bytes = self.columns * ELEMENT_BYTES[self.x.dtype]
        x = Extent.of_walk(self.starts, self.x.dtype)
        x = x._replace(size_bytes=x.size_bytes + row_bytes - ELEMENT_BYTES[self.x.dtype])
        return x, Extent(row_bytes), Extent(self.rows * row_bytes, writable=True)
