"""LLVM's types, with the sizes and offsets that they have in a GPU's memory."""

from __future__ import annotations

import functools
from dataclasses import dataclass

from lanewise.targets.rounding import round_up

LDS_SPACE = 3


def _power_of_two_above(value: int) -> int:
    return 1 << max(value - 1, 0).bit_length()


@dataclass(frozen=True)
class Scalar:
    """`name` is "i32", "float", "ptr" and so on. `space` is a pointer's address space."""

    name: str
    bits: int
    align: int
    space: int = 0

    @property
    def size(self) -> int:
        return round_up(self.stored_bytes, self.align)

    @property
    def stored_bytes(self) -> int:
        return -(-self.bits // 8)

    @property
    def is_float(self) -> bool:
        return self.name in FLOATS

    @property
    def is_pointer(self) -> bool:
        return self.name == "ptr"


@dataclass(frozen=True)
class Vector:
    count: int
    element: Scalar

    @property
    def size(self) -> int:
        return _power_of_two_above(-(-self.count * self.element.bits // 8))

    @property
    def align(self) -> int:
        return self.size


@dataclass(frozen=True)
class Array:
    count: int
    element: Type

    @property
    def size(self) -> int:
        return self.count * self.element.size

    @property
    def align(self) -> int:
        return self.element.align


@dataclass(frozen=True)
class Struct:
    fields: tuple[Type, ...]
    packed: bool = False

    @functools.cached_property
    def align(self) -> int:
        return 1 if self.packed else max((field.align for field in self.fields), default=1)

    @functools.cached_property
    def offsets(self) -> tuple[int, ...]:
        offsets, end = [], 0
        for field in self.fields:
            offsets.append(end if self.packed else round_up(end, field.align))
            end = offsets[-1] + field.size
        return tuple(offsets)

    @property
    def size(self) -> int:
        return round_up(self.offsets[-1] + self.fields[-1].size, self.align) if self.fields else 0


Type = Scalar | Vector | Array | Struct

VOID = Struct(())
FLOATS = {"half": 16, "bfloat": 16, "float": 32, "double": 64}


def integer(bits: int, widest_align: int = 8) -> Scalar:
    return Scalar(f"i{bits}", bits, min(_power_of_two_above(-(-bits // 8)), widest_align))


def floating(name: str) -> Scalar:
    return Scalar(name, FLOATS[name], FLOATS[name] // 8)


def member(whole: Type, index: int) -> tuple[int, Type]:
    """The offset and the type of a field or an element."""
    if isinstance(whole, Struct):
        return whole.offsets[index], whole.fields[index]
    assert not isinstance(whole, Scalar)
    return index * whole.element.size, whole.element


def member_count(whole: Type) -> int:
    if isinstance(whole, Scalar):
        return 0
    return len(whole.fields) if isinstance(whole, Struct) else whole.count


@functools.cache
def leaves(whole: Type) -> tuple[tuple[int, Scalar], ...]:
    """The scalars in a type, in order, each with its offset."""
    if isinstance(whole, Scalar):
        return ((0, whole),)
    members = (member(whole, index) for index in range(member_count(whole)))
    return tuple((at + inner, leaf) for at, part in members for inner, leaf in leaves(part))


def scalar_of(whole: Type) -> Scalar:
    """A scalar itself, or a vector's element."""
    return leaves(whole)[0][1]
