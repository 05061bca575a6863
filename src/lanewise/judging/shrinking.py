"""Problems are sized for the largest GPUs, so a refusal says what would fit."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from lanewise.results.errors import UnsupportedError

SMALLEST_SUGGESTED = 8

Settings = Mapping[str, Any]


class Weight(NamedTuple):
    sizes: Settings
    size_bytes: int
    flops: int | None


Weigh = Callable[[Settings], Weight | None]
"""From some settings to all the sizes that follow, and their cost. None if they do not work."""


@dataclass(frozen=True)
class Room:
    """What is suggested takes no more than the `comfortable` share of it."""

    name: str
    most_bytes: int
    most_flops: float = math.inf
    comfortable: float = 1

    def load(self, size_bytes: int, flops: int | None) -> float:
        return max(size_bytes / self.most_bytes, (flops or 0) / self.most_flops)

    def __str__(self) -> str:
        flops = f" and {self.most_flops / 1e9:.1f} GFLOP" if self.most_flops < math.inf else ""
        return f"{self.name}, which takes up to {self.most_bytes >> 20:,} MiB{flops}"


SIMULATOR = Room("the simulator", 256 << 20, 1 << 32, comfortable=1 / 64)


class TooLargeError(UnsupportedError):
    """`settings` are the words of `--set` that would do, if some were found."""

    settings: tuple[str, ...] = ()


def require_room(name: str, chosen: Settings, weigh: Weigh, room: Room) -> None:
    if not (weight := weigh(chosen)) or room.load(*weight[1:]) <= 1:
        return
    smaller = _shrunk(chosen, weight, weigh, room)
    plain = {key: list(it) if isinstance(it, tuple) else it for key, it in smaller.items()}
    words = tuple(f"{key}={it}".replace(", ", ",") for key, it in plain.items())
    error = TooLargeError(
        f"{name} is too large for {room}",
        fix=f"shrink it with --set {' --set '.join(words)}"
        if words
        else f"shrink it with --set NAME=VALUE; its names are {', '.join(weight.sizes) or 'none'}",
    )
    error.settings = words
    raise error


def _shrunk(chosen: Settings, weight: Weight, weigh: Weigh, room: Room) -> Settings:
    """Halves the largest sizes that help. Equal ones go together."""
    fixed = set[str]()
    while (load := room.load(*weight[1:])) > room.comfortable:
        sizes = {name: _largest(it) for name, it in weight.sizes.items() if name not in fixed}
        largest = max(sizes.values(), default=0)
        if largest < 2 * SMALLEST_SUGGESTED:
            break
        halved = {k: _halved(weight.sizes[k], it) for k, it in sizes.items() if it == largest}
        # Or a group norm would be left with one channel a group, and give a constant.
        groups = {k: it for k, it in weight.sizes.items() if "groups" in k and type(it) is int}
        halved |= {k: it // 2 for k, it in groups.items() if 8 * it >= largest and it % 2 == 0}
        less = weigh({**chosen, **halved})
        if less and room.load(*less[1:]) < 0.95 * load:
            chosen, weight = {**chosen, **halved}, less
        else:
            fixed |= set(halved)
    return chosen if load <= 1 else {}


def _largest(value: Any) -> int:
    sizes = value if isinstance(value, tuple | list) else [value]
    return max((it for it in sizes if type(it) is int), default=0)


def _halved(value: Any, largest: int) -> Any:
    if isinstance(value, tuple | list):
        return type(value)(_halved(it, largest) for it in value)
    return value // 2 if value == largest else value
