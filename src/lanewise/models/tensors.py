"""Finds and replaces the tensors in a model, in its inputs and in its outputs."""

from __future__ import annotations

import copy
import dataclasses
import enum
import functools
import types
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from lanewise.results.errors import InputError

T = TypeVar("T")

MAX_NESTING = 32
PLAIN = (type(None), bool, int, float, complex, str, bytes, torch.dtype, torch.device, enum.Enum)
_CODE = (nn.Module, type, types.ModuleType, types.FunctionType, types.MethodType)
_SEALED = (Tensor, *PLAIN, *_CODE)


def leaves(value: Any, path: str = "", within: tuple[int, ...] = ()) -> Iterator[tuple[str, Any]]:
    """All that is no container, with its path. An object holds its attributes, as a cache does."""
    parts = None if id(value) in within else _parts(value)
    if not parts:
        yield path, value
        return
    if len(within) >= MAX_NESTING:
        raise InputError(f"a model's inputs and outputs may nest {MAX_NESTING} deep, and no more")
    for key, part in parts.items():
        step = f".{key}" if isinstance(key, str) else f"[{key}]"
        yield from leaves(part, path + step, (*within, id(value)))


def tensors_in(value: Any) -> list[Tensor]:
    return [leaf for _, leaf in leaves(value) if isinstance(leaf, Tensor)]


def map_tensors(change: Callable[[Tensor], Any], value: T, within: tuple[int, ...] = ()) -> T:
    """The same nest, in new containers, with each tensor changed."""
    nest: Any = value
    if isinstance(nest, Tensor):
        changed: T = change(nest)
        return changed
    if id(nest) in within or (parts := _parts(nest)) is None:
        return value
    new = {key: map_tensors(change, it, (*within, id(nest))) for key, it in parts.items()}
    rebuilt: T = _rebuilt(nest, new)
    return rebuilt


def map_once(change: Callable[[Tensor], Any], value: T) -> T:
    """A tensor that stands twice is still one afterwards: a model may ask if `key is query`."""
    return map_tensors(functools.cache(change), value)


def first_places(tensors: Sequence[Tensor]) -> tuple[int, ...]:
    """Where each first stands, so (0, 1, 1) if the last two are one tensor."""
    places: dict[int, int] = {}
    return tuple([places.setdefault(id(it), at) for at, it in enumerate(tensors)])


def state_of(model: nn.Module) -> dict[str, Tensor]:
    """Parameters and buffers, each once."""
    return dict(model.named_parameters()) | dict(model.named_buffers())


def held_tensors(model: nn.Module) -> list[Tensor]:
    """Its state, and the tensors that are plain attributes of its modules."""
    attributes = (it for module in model.modules() for it in vars(module).values())
    return [*state_of(model).values(), *(it for it in attributes if isinstance(it, Tensor))]


def main_type(model: nn.Module, inputs: Any) -> torch.dtype:
    """The floating type that most of its weights have, or else its inputs."""
    elements: Counter[torch.dtype] = Counter()
    for tensor in list(model.parameters()) or tensors_in(inputs):
        if tensor.is_floating_point():
            elements[tensor.dtype] += tensor.numel()
    return max(elements, key=elements.__getitem__, default=torch.float32)


def shuffled(tensor: Tensor) -> Tensor:
    """Other values that are as valid: moved along the last dimension, and a little smaller."""
    moved = tensor.detach().clone()
    if tensor.is_nested or tensor.layout != torch.strided or not tensor.ndim:
        return moved
    moved.copy_(tensor.roll(1, -1))
    return moved.mul_(0.875) if tensor.is_floating_point() else moved


def type_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def describe(tensor: Tensor) -> str:
    if tensor.is_nested:
        return f"nested {type_name(tensor.dtype)}"
    return f"{type_name(tensor.dtype)}{list(tensor.shape)}"


def is_plain_container(value: Any) -> bool:
    """A subclass may make its items as they are asked for."""
    return type(value) in (list, set, dict, OrderedDict, defaultdict, Counter)


def attributes_of(value: Any) -> dict[str, Any] | None:
    """Of an object that only holds data."""
    return None if isinstance(value, _SEALED) else getattr(value, "__dict__", None)


def _parts(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, _SEALED):
        return None
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    if isinstance(value, dict):
        return value
    if dataclasses.is_dataclass(value):
        return {it.name: getattr(value, it.name) for it in dataclasses.fields(value)}
    return attributes_of(value)


def _rebuilt(old: Any, parts: dict[Any, Any]) -> Any:
    if isinstance(old, list | tuple):
        items = list(parts.values())
        return type(old)(*items) if hasattr(old, "_fields") else type(old)(items)
    new = copy.copy(old)
    for key, part in parts.items():
        if isinstance(old, dict):
            new[key] = part
        else:
            object.__setattr__(new, key, part)
    return new
