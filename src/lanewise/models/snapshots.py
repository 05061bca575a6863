"""Notices that a model is no longer as it was: a weight, an attribute, a mode or a hook."""

from __future__ import annotations

import dis
import inspect
import itertools
import operator
import random
from collections.abc import Iterable, Iterator
from typing import Any

import numpy
from torch import Tensor, nn

from lanewise.models.interception import has_memory
from lanewise.models.tensors import PLAIN, attributes_of, held_tensors, is_plain_container

DEPTH = 2  # a module's own objects, such as its config, and theirs
MOST_ITEMS = 1 << 12  # a vocabulary is not worth comparing at every call
_NOT_STATE = frozenset([*vars(nn.Module()), "forward"])  # a change's `forward` counts its calls
_version = operator.attrgetter("_version")


class Snapshot:
    """Of the containers that hold a model's parts, and of any `others`, each under its name."""

    def __init__(self, model: nn.Module, others: Iterable[tuple[str, Any]] = ()):
        found = {id(it): (name, it) for name, it in [*_containers(model), *others]}.values()
        self._names, self._live = [name for name, _ in found], [it for _, it in found]
        self._saved = [dict(it) if isinstance(it, dict) else it.copy() for it in self._live]
        held = held_tensors(model)
        self._tensors, self._ids = list(filter(has_memory, held)), set(map(id, held))
        self._versioned = [it for it in self._tensors if not it.is_inference()]
        self._globals = [
            it for kind in set(map(type, model.modules())) for it in _globals_read(kind)
        ]
        self._marks = self._read_marks()
        # A graph may still read a weight's old memory, before anything notices that it has moved.
        self._memory = [it.untyped_storage() for it in self._tensors]

    def is_current(self) -> bool:
        """It is asked at every call, so all of its loops are Python's native ones."""
        try:
            return self._live == self._saved and self._read_marks() == self._marks
        except (RuntimeError, ValueError, TypeError):  # an array was compared with its successor
            return False

    def holds_any(self, tensors: Iterable[Tensor]) -> bool:
        return not self._ids.isdisjoint(map(id, tensors))

    def first_change(self) -> str | None:
        """The name of an attribute that has been assigned, or a container that was edited."""
        for name, live, saved in zip(self._names, self._live, self._saved, strict=True):
            if isinstance(live, dict):
                for key in [*live, *saved]:
                    if key not in live or key not in saved or _differ(live[key], saved[key]):
                        return f"{name}.{key}".removeprefix(".")
            elif len(live) != len(saved) or any(map(_differ, live, saved)):
                return name
        return None

    def restore(self) -> None:
        """Puts the containers back. A tensor's values are not its business."""
        if self.first_change() is None:
            return
        for live, saved in zip(self._live, self._saved, strict=True):
            live.clear()
            (live.extend if isinstance(live, list) else live.update)(saved)

    def _read_marks(self) -> tuple[list[Any], ...]:
        return (
            list(map(Tensor.data_ptr, self._tensors)),
            list(map(_version, self._versioned)),
            list(itertools.starmap(dict.get, self._globals)),
        )


def pythons_dice() -> object:
    """It changes when a random number is drawn outside torch."""
    _, key, position, *_ = numpy.random.get_state()
    return random.getstate(), bytes(key), position  # type: ignore[arg-type]


def _globals_read(kind: type) -> list[tuple[dict[str, Any], str]]:
    """The numbers and tensors that the methods of a user's own class read from their file."""
    bases = (it for it in kind.__mro__ if not it.__module__.startswith(("torch.", "transformers.")))
    methods = [it for base in bases for it in vars(base).values() if inspect.isfunction(it)]
    return [
        (method.__globals__, it.argval)
        for method in methods
        if method.__name__ != "__init__"
        for it in dis.get_instructions(method)
        if it.opname == "LOAD_GLOBAL" and it.argval in method.__globals__
        if isinstance(method.__globals__[it.argval], (Tensor, *PLAIN))
    ]


def _differ(now: Any, before: Any) -> bool:
    if now is before:
        return False
    try:
        return isinstance(now, Tensor) or bool(now != before)
    except (RuntimeError, ValueError, TypeError):
        return True


def _containers(model: nn.Module) -> Iterator[tuple[str, Any]]:
    for path, module in model.named_modules():
        attributes = vars(module)
        yield path, attributes
        for name in ("_parameters", "_buffers", "_modules"):
            if isinstance(attributes.get(name), dict) and attributes[name]:
                yield path, attributes[name]
        yield from ((path, it) for it in (module._forward_hooks, module._forward_pre_hooks))
        for name in attributes.keys() - _NOT_STATE:
            yield from containers_in(attributes[name], f"{path}.{name}".removeprefix("."))


def containers_in(value: Any, name: str, depth: int = DEPTH) -> Iterator[tuple[str, Any]]:
    container = value if is_plain_container(value) else attributes_of(value)
    if not depth or container is None or len(container) > MOST_ITEMS:
        return
    yield name, container
    for part in container.values() if isinstance(container, dict) else container:
        yield from containers_in(part, name, depth - 1)
