"""Copies of a model that share its weights."""

from __future__ import annotations

import functools
import types
from typing import Any, TypeVar

from torch import nn

M = TypeVar("M", bound=nn.Module)


def sharing_copy(model: M) -> M:
    """New modules around the very same tensors.

    Submodules, `forward` and attributes of the copy may be replaced, and the original stays as it
    was. A tensor must not be written to, nor its `data` assigned: put a new one in its place.
    """
    copied: M = _copy(model, {})
    return copied


def _copy(value: Any, made: dict[int, Any]) -> Any:
    """Whatever refers to a module must refer to its copy: lists of layers, bound methods."""
    if id(value) in made:
        return made[id(value)]
    if isinstance(value, nn.Module):
        twin = made[id(value)] = object.__new__(type(value))
        vars(twin).update({name: _copy(it, made) for name, it in vars(value).items()})
        return twin
    if isinstance(value, dict) and type(value).__module__ in ("builtins", "collections"):
        mapping = made[id(value)] = value.copy()
        mapping.update({key: _copy(it, made) for key, it in value.items()})
        return mapping
    if type(value) is list:
        items: list[Any] = made.setdefault(id(value), [])
        items.extend(_copy(it, made) for it in value)
        return items
    if type(value) in (tuple, set):
        return type(value)(_copy(it, made) for it in value)
    if isinstance(value, types.MethodType) and isinstance(value.__self__, nn.Module):
        return types.MethodType(value.__func__, _copy(value.__self__, made))
    if type(value) is functools.partial:
        function, args, keywords = _copy((value.func, value.args, value.keywords), made)
        bound = functools.partial(function, *args, **keywords)
        vars(bound).update(vars(value))
        return bound
    return value
