"""How a thread's scalars are held in wave code, and conversions with a GPU's results.

A pointer is an i64 and a 16-bit float is an i16, so that nothing depends on the host having them.
"""

from __future__ import annotations

import bisect
import functools
import itertools
import math
from collections.abc import Sequence

from lanewise.simulator.ir.types import Scalar
from lanewise.simulator.wave.code import Reg, bits_of

_SHORT_FLOATS = ("half", "bfloat")


def holder(kind: Scalar) -> str:
    return "i64" if kind.is_pointer else "i16" if kind.name in _SHORT_FLOATS else kind.name


def widened(value: Reg, kind: Scalar) -> Reg:
    """A float of any kind as one that the host computes with; anything else as it is."""
    if kind.name == "half":
        return value.cast("bitcast", "half").cast("fpext", "float")
    if kind.name == "bfloat":
        return (value.resized(32) << 16).cast("bitcast", "float")
    return value


def rounded(value: Reg, kind: Scalar) -> Reg:
    """A float or a double as `kind`, rounded once, to nearest even."""
    if kind.name not in _SHORT_FLOATS:
        return value.cast("fpext" if kind.bits > value.bits else "fptrunc", kind.name)
    if value.element == "double":
        value = _rounded_to_odd(value)
    if kind.name == "half":
        return saturated(value, 65504.0).cast("fptrunc", "half").as_integer()
    bits = value.as_integer()
    nearest = bits + (((bits >> 16) & 1) + 0x7FFF)
    return (value.test("uno", value).pick(bits | 0x400000, nearest) >> 16).resized(16)


def saturated(value: Reg, largest: float) -> Reg:
    """As the kernel has asked for it. What is infinite already stays so."""
    code = value.code
    if not code.assembly.saturates:
        return value
    size = code.intrinsic("fabs", value)
    limit = code.intrinsic("copysign", code.constant(largest, "float"), value)
    return (size.test("ogt", largest) & size.test("olt", math.inf)).pick(limit, value)


def _rounded_to_odd(value: Reg) -> Reg:
    """A float that rounds to any shorter type as the double would have."""
    near = value.cast("fptrunc", "float")
    back = near.cast("fpext", "double")
    code = value.code
    overshot = code.intrinsic("fabs", back).test("ogt", code.intrinsic("fabs", value))
    toward_zero = near.as_integer() - overshot.resized(32)
    return (toward_zero | back.test("one", value).resized(32)).cast("bitcast", "float")


def to_integer(value: Reg, bits: int, signed: bool) -> Reg:
    """Saturating, with NaN as 0, as GPUs convert. They reach narrow integers through 32 bits."""
    width = max(bits, 32)
    low, high = (-(1 << width - 1), 1 << width - 1) if signed else (0, 1 << width)
    converted = value.cast("fptosi" if signed else "fptoui", f"i{width}")
    converted = value.test("oge", float(high)).pick(high - 1, converted)
    converted = value.test("ole", float(low)).pick(low, converted)
    return value.test("uno", value).pick(0, converted).resized(bits)


def regrouped(parts: Sequence[Reg], elements: Sequence[str]) -> list[Reg]:
    """The same string of bits, lowest first, cut into other pieces."""
    sources, start = [], 0
    for part in parts:
        sources.append((start, part))
        start += part.bits
    pieces, start = [], 0
    for element in elements:
        bits, whole = bits_of(element), None
        for at, part in sources:
            if at < start + bits and start < at + part.bits:
                piece = part.as_integer()
                piece = (piece >> start - at if start > at else piece).resized(bits)
                piece = piece << at - start if at > start else piece
                whole = whole | piece if whole else piece
        pieces.append((whole or parts[0].code.constant(0, f"i{bits}")).cast("bitcast", element))
        start += bits
    return pieces


def regrouped_masks(
    masks: Sequence[Reg], old_bits: Sequence[int], new_bits: Sequence[int]
) -> list[Reg]:
    """`regrouped` for masks of undefined lanes: a piece is undefined where all its sources are."""
    ends = list(itertools.accumulate(old_bits))
    pieces, start = [], 0
    for bits in new_bits:
        first = min(bisect.bisect_right(ends, start), len(masks) - 1)
        last = bisect.bisect_left(ends, start + bits)
        pieces.append(functools.reduce(Reg.__and__, masks[first : last + 1]))
        start += bits
    return pieces
