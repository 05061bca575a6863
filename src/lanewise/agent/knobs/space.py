"""A source with knobs, and the text that each setting of them gives."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

Point = tuple[int, ...]


@dataclass(frozen=True)
class Knob:
    """`value` is the source's own, or unless it `is_written` there, a fair place to begin."""

    name: str
    value: int
    values: tuple[int, ...] = ()
    is_written: bool = True


@dataclass(frozen=True)
class Slot:
    """A knob's value, plus `offset`: the 255 of `(n + 255) / 256` is its 256, less one."""

    knob: str
    offset: int = 0


@dataclass(frozen=True)
class Site:
    """The characters from `start` to `end` give way to the `parts`."""

    start: int
    end: int
    parts: tuple[str | Slot, ...]

    @property
    def knobs(self) -> list[str]:
        return [it.knob for it in self.parts if isinstance(it, Slot)]


@dataclass(frozen=True)
class Space:
    """A point has a value for each of the `knobs`. Those that are `held` keep their own.

    `blocks` has, for each launch, the knobs that are known to multiply to its threads.
    """

    text: str
    knobs: tuple[Knob, ...]
    sites: tuple[Site, ...]
    held: tuple[Knob, ...] = ()
    blocks: tuple[tuple[str, ...], ...] = ()

    @property
    def size(self) -> int:
        return math.prod(len(it.values) for it in self.knobs)

    @property
    def origin(self) -> Point:
        """The point nearest to the source as it is."""
        return tuple(min(it.values, key=lambda value: abs(value - it.value)) for it in self.knobs)

    def named(self, point: Point) -> dict[str, int]:
        return {it.name: value for it, value in zip(self.knobs, point, strict=True)}

    def point(self, named: Mapping[str, int]) -> Point | None:
        """None if it lies outside this space."""
        is_inside = all(named.get(it.name) in it.values for it in self.knobs)
        return tuple(named[it.name] for it in self.knobs) if is_inside else None

    def most_threads(self, point: Point) -> int:
        values = self._values(point)
        return max((math.prod(values[it] for it in block) for block in self.blocks), default=1)

    def source(self, point: Point) -> str:
        """Only what differs is touched, so that a diff shows the knobs that were turned."""
        values = self._values(point)
        turned = {it.name for it in self.knobs if not it.is_written or values[it.name] != it.value}
        pieces, done = [], 0
        for site in sorted(self.sites, key=lambda it: (it.start, it.end)):
            if site.start >= done and not turned.isdisjoint(site.knobs):
                pieces.append(self.text[done : site.start])
                pieces += [
                    it if isinstance(it, str) else str(values[it.knob] + it.offset)
                    for it in site.parts
                ]
                done = site.end
        return "".join([*pieces, self.text[done:]])

    def _values(self, point: Point) -> dict[str, int]:
        return {it.name: it.value for it in self.held} | self.named(point)
