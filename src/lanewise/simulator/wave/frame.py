"""A wave's registers: the values that outlive a basic block, kept in the wave's own memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from lanewise.simulator.ir.types import Type, leaves
from lanewise.simulator.wave import numbers
from lanewise.simulator.wave.code import Reg, bits_of
from lanewise.targets.rounding import round_up


@dataclass(frozen=True)
class Slot:
    """One value's place. Conditions that vary are kept as masks."""

    base: Reg
    offsets: Sequence[int]
    elements: Sequence[str]
    lanes: int

    def get(self) -> list[Reg]:
        parts = []
        for offset, element in zip(self.offsets, self.elements, strict=True):
            if self.lanes and element == "i1":
                parts.append(self.base.code.from_mask((self.base + offset).load()))
            else:
                parts.append((self.base + offset).load(element, self.lanes))
        return parts

    def set(self, parts: Sequence[Reg], only: Reg | None = None) -> None:
        """With a mask in `only`, the other lanes keep what they had."""
        code = self.base.code
        for offset, part in zip(self.offsets, parts, strict=True):
            place = self.base + offset
            if self.lanes and part.element == "i1":
                mask = code.to_mask(part)
                place.store((mask & only) | (place.load() & ~only) if only else mask)
            elif self.lanes and only:
                old = place.load(part.element, self.lanes)
                place.store(code.from_mask(only, part.bits).pick(part, old))
            else:
                place.store(part.spread(self.lanes))


class Frame:
    def __init__(self, base: Reg, first_offset: int):
        self.base = base
        self.size_bytes = first_offset

    def reserve(self, size_bytes: int) -> int:
        offset = round_up(self.size_bytes, 32 if size_bytes >= 32 else 8)
        self.size_bytes = offset + size_bytes
        return offset

    def slot(self, kind: Type, varies: bool) -> Slot:
        lanes = self.base.code.lanes if varies else 0
        elements = [numbers.holder(leaf) for _, leaf in leaves(kind)]
        sizes = (round_up(bits_of(element) * max(lanes, 1), 64) // 8 for element in elements)
        return Slot(self.base, [self.reserve(size) for size in sizes], elements, lanes)
