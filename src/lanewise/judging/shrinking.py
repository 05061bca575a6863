"""Problems are sized for the largest GPUs, so the simulator's refusal says what would fit."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from lanewise.results.errors import UnsupportedError

MOST_SIMULATED_BYTES, MOST_SIMULATED_FLOPS = 256 << 20, 1 << 32
SUGGESTED_LOAD, SMALLEST_SUGGESTED = 1 / 64, 8

Settings = Mapping[str, Any]
Weigh = Callable[[Settings], tuple[Settings, float] | None]
"""From some settings to all the sizes that follow and their `load`. None if they do not work."""


class TooLargeError(UnsupportedError):
    """`settings` are the words of `--set` that would do, if some were found."""

    settings: tuple[str, ...] = ()


def load(size_bytes: int, flops: int | None) -> float:
    """The share that it takes of the simulator's limits."""
    return max(size_bytes / MOST_SIMULATED_BYTES, (flops or 0) / MOST_SIMULATED_FLOPS)


def require_small(name: str, chosen: Settings, weigh: Weigh) -> None:
    if not (found := weigh(chosen)) or found[1] <= 1:
        return
    smaller = shrunk(chosen, weigh)
    plain = {key: list(it) if isinstance(it, tuple) else it for key, it in smaller.items()}
    words = tuple(f"{key}={it}".replace(", ", ",") for key, it in plain.items())
    error = TooLargeError(
        f"{name} is too large for the simulator, which takes up to "
        f"{MOST_SIMULATED_BYTES >> 20} MiB and {MOST_SIMULATED_FLOPS / 1e9:.1f} GFLOP",
        fix=f"shrink it with --set {' --set '.join(words)}"
        if words
        else f"shrink it with --set NAME=VALUE; its names are {', '.join(found[0]) or 'none'}",
    )
    error.settings = words
    raise error


def shrunk(chosen: Settings, weigh: Weigh) -> Settings:
    """Halves the largest sizes that help, until it is well inside. Equal ones go together."""
    (values, now), fixed = weigh(chosen) or ({}, 0.0), set[str]()
    while now > SUGGESTED_LOAD:
        sizes = {name: _largest(it) for name, it in values.items() if name not in fixed}
        largest = max(sizes.values(), default=0)
        if largest < 2 * SMALLEST_SUGGESTED:
            break
        halved = {name: _halved(values[name], it) for name, it in sizes.items() if it == largest}
        less = weigh({**chosen, **halved})
        if less and less[1] < 0.95 * now:
            chosen, (values, now) = {**chosen, **halved}, less
        else:
            fixed |= set(halved)
    return chosen if now <= 1 else {}


def _largest(value: Any) -> int:
    sizes = value if isinstance(value, tuple | list) else [value]
    return max((it for it in sizes if type(it) is int), default=0)


def _halved(value: Any, largest: int) -> Any:
    if isinstance(value, tuple | list):
        return type(value)(_halved(it, largest) for it in value)
    return value // 2 if value == largest else value
