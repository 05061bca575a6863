"""The fewest dimensions that visit the elements of some views, all in the same order."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Walk:
    """The dimensions run from the fastest to the slowest, and strides count elements."""

    sizes: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def rank(self) -> int:
        return len(self.sizes)

    @property
    def is_dense(self) -> bool:
        return self.strides == (1,)

    @property
    def start(self) -> int:
        """How far the first element lies above the lowest. Only NumPy has strides that go down."""
        return -sum(min(reach, 0) for reach in self._reaches())

    @property
    def span(self) -> int:
        """The elements from the lowest to the highest, gaps included."""
        return 1 + sum(map(abs, self._reaches()))

    def at_rank(self, rank: int) -> Walk:
        """The same walk, for a kernel that takes more dimensions."""
        spare = rank - self.rank
        return Walk(self.sizes + (1,) * spare, self.strides + (0,) * spare)

    def packed(self) -> bytes:
        """As `Walk<RANK>` of include/walk.h."""
        reciprocals = [(2**64 - 1) // size for size in self.sizes]
        layout = f"{1 + 2 * self.rank}q{self.rank}Q"
        return struct.pack(layout, self.start, *self.sizes, *self.strides, *reciprocals)

    def _reaches(self) -> list[int]:
        return [(size - 1) * stride for size, stride in zip(self.sizes, self.strides, strict=True)]


def walk_together(shape: Sequence[int], *views: Sequence[int]) -> list[Walk]:
    """A walk for each view of a shape that is not empty, in the first view's order in memory.

    Views are given by their strides. Two dimensions become one where every view steps from the
    end of the first straight into the second, so a transposed dense array has rank 1.
    """
    dimensions = [
        (size, strides) for size, *strides in zip(shape, *views, strict=True) if size != 1
    ]
    # A broadcast dimension has stride 0. It goes last, so that neighbouring lanes still coalesce.
    dimensions.sort(key=lambda dimension: (dimension[1][0] == 0, abs(dimension[1][0])))
    sizes: list[int] = []
    steps: list[list[int]] = []
    for size, strides in dimensions or [(1, [1] * len(views))]:
        if sizes and strides == [stride * sizes[-1] for stride in steps[-1]]:
            sizes[-1] *= size
        else:
            sizes.append(size)
            steps.append(strides)
    return [Walk(tuple(sizes), strides) for strides in zip(*steps, strict=True)]
