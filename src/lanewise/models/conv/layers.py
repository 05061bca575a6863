"""A layer is what one launch computes. kernels/layers.h has its fields in the same order."""

from __future__ import annotations

import math
import struct
from dataclasses import dataclass
from enum import IntEnum

from lanewise.operators.divisors import divisors
from lanewise.operators.hip import ELEMENT_BYTES, PACK_BYTES

MAX_SORTED_TAPS = 9  # a lane holds a fragment for each


class Reduction(IntEnum):
    """What becomes of a window. All but DENSE keep the channels apart, in kernels/window.hip."""

    WEIGHTED = 0
    MAXIMUM = 1
    MEAN = 2
    MEAN_WITH_PADDING = 3
    NEAREST = 4
    DENSE = 5


class Curve(IntEnum):
    NONE = 0
    CLAMP = 1
    LEAKY = 2
    SILU = 3
    SIGMOID = 4
    HARDSWISH = 5
    HARDSIGMOID = 6
    GELU = 7
    GELU_TANH = 8
    MISH = 9


@dataclass(frozen=True)
class Activation:
    """`low` and `high` bound a CLAMP, and `low` is LEAKY's slope."""

    curve: Curve = Curve.NONE
    low: float = 0.0
    high: float = math.inf


IDENTITY = Activation()
RELU = Activation(Curve.CLAMP)


@dataclass(frozen=True)
class Axis:
    size: int
    out_size: int
    window: int = 1
    stride: int = 1
    padding: int = 0
    dilation: int = 1

    def span(self, outputs: int) -> int:
        """How much of the input that many neighbouring outputs see."""
        return (outputs - 1) * self.stride + (self.window - 1) * self.dilation + 1


@dataclass(frozen=True)
class Layer:
    """The channels are those of one group, and only a DENSE layer has more groups than one."""

    reduction: Reduction
    dtype: str
    images: int
    channels: int
    out_channels: int
    y: Axis
    x: Axis
    groups: int = 1
    activation: Activation = IDENTITY
    ends_in_relu: bool = False  # after the residual

    @property
    def taps(self) -> int:
        return self.y.window * self.x.window

    @property
    def out_pixels(self) -> int:
        return self.images * self.y.out_size * self.x.out_size

    @property
    def out_shape(self) -> tuple[int, int, int, int]:
        return self.images, self.groups * self.out_channels, self.y.out_size, self.x.out_size

    @property
    def pack(self) -> int:
        return PACK_BYTES // ELEMENT_BYTES[self.dtype]

    @property
    def gathers(self) -> bool:
        """Whether a DENSE layer reads its input element by element, in any layout."""
        return bool(self.channels % self.pack) or self.taps > MAX_SORTED_TAPS

    @property
    def flops(self) -> int:
        depth = self.channels if self.reduction is Reduction.DENSE else 1
        return 2 * math.prod(self.out_shape) * self.taps * depth

    def geometry_bytes(self, pitch: int, residual_pitch: int, out_pitch: int) -> bytes:
        fields: list[int] = []
        for it in self.y, self.x:
            fields += it.size, *divisors(it.out_size), it.window, it.stride, it.padding, it.dilation
        sizes = self.out_pixels, self.channels, self.out_channels
        return words(*fields, *sizes, pitch, residual_pitch, out_pitch)

    def epilogue_bytes(self, has_residual: bool) -> bytes:
        it, floor = self.activation, 0.0 if self.ends_in_relu else -math.inf
        has_ending = has_residual or self.ends_in_relu
        return struct.pack("=iffif", it.curve, it.low, it.high, has_ending, floor)


def words(*values: int) -> bytes:
    return struct.pack(f"={len(values)}I", *values)
