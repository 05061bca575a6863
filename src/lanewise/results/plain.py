"""Frozen dataclasses as plain JSON values, and back. What comes back is checked, field by field."""

from __future__ import annotations

import dataclasses
import functools
import math
import types
import typing
from collections.abc import Mapping
from typing import Any, Literal, TypeVar

from lanewise.results.errors import InputError

T = TypeVar("T")


def to_plain(value: Any) -> Any:
    """JSON has no NaN and no infinity, so those become null."""
    if dataclasses.is_dataclass(value):
        return {it.name: to_plain(getattr(value, it.name)) for it in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {key: to_plain(it) for key, it in value.items()}
    if isinstance(value, tuple | list):
        return [to_plain(it) for it in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def from_plain(kind: type[T], plain: object) -> T:
    """Fields that it does not know are skipped, so that a later version's documents load."""
    value: T = _read(kind, plain, kind.__name__)
    return value


def _read(kind: Any, plain: Any, path: str) -> Any:
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if kind is Any:
        return plain
    if origin in (types.UnionType, typing.Union):
        return _read_either(parts, plain, path)
    if origin is Literal and plain in parts:
        return plain
    if origin is tuple and isinstance(plain, list):
        kinds = [parts[0]] * len(plain) if parts[-1] is Ellipsis else parts
        if len(kinds) == len(plain):
            return tuple(_read(*pair, path) for pair in zip(kinds, plain, strict=True))
    if origin is Mapping and isinstance(plain, dict):
        return {key: _read(parts[1], it, f"{path}.{key}") for key, it in plain.items()}
    if isinstance(kind, type) and dataclasses.is_dataclass(kind) and isinstance(plain, dict):
        hints = _hints(kind)
        given = {
            key: _read(hints[key], plain[key], f"{path}.{key}") for key in hints & plain.keys()
        }
        try:
            return kind(**given)
        except TypeError as error:
            raise InputError(f"{path} is incomplete: {error}") from None
    if type(plain) is kind or (kind is float and type(plain) is int):
        return plain
    raise InputError(f"{path} cannot be {plain!r:.60}")


def _read_either(kinds: tuple[Any, ...], plain: Any, path: str) -> Any:
    if plain is None and type(None) in kinds:
        return None
    *others, last = (it for it in kinds if it is not type(None))
    for kind in others:
        try:
            return _read(kind, plain, path)
        except InputError:
            continue
    return _read(last, plain, path)


@functools.cache
def _hints(kind: type) -> dict[str, Any]:
    hints = typing.get_type_hints(kind)
    return {it.name: hints[it.name] for it in dataclasses.fields(kind)}
