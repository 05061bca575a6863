"""A call's inputs as one line of text: all that a plan or a captured graph depends on."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from lanewise.models.tensors import PLAIN, describe, leaves


class Naming:
    """Gives arguments their names, so that it does not matter how they were passed."""

    def __init__(self, function: Callable[..., Any]):
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except (TypeError, ValueError):
            parameters = []
        self._names = [it.name for it in parameters if it.kind <= it.POSITIONAL_OR_KEYWORD]
        self._defaults = {it.name: it.default for it in parameters}

    def __call__(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        names = [*self._names, *map(str, range(len(self._names), len(args)))]
        given = dict(zip(names, args, strict=False), **kwargs)
        missing = inspect.Parameter.empty
        return {
            name: given[name]
            for name in sorted(given)
            if given[name] is not self._defaults.get(name, missing)
        }


def signature_of(named: Mapping[str, Any], on_gpu: bool) -> str:
    """Plans store it, so its spelling never changes."""
    parts = (leaf for name, it in named.items() for leaf in leaves(it, name))
    return ", ".join([f"{path}={_spelled(leaf, on_gpu)}" for path, leaf in parts])


def _spelled(leaf: Any, on_gpu: bool) -> str:
    if not isinstance(leaf, Tensor):
        return repr(leaf) if isinstance(leaf, PLAIN) else type(leaf).__name__
    spelled = describe(leaf)
    if type(leaf) not in (Tensor, nn.Parameter) or leaf.layout != torch.strided:
        spelled += f" as {type(leaf).__name__} of {leaf.layout}"
    return spelled if leaf.is_cuda == on_gpu else f"{spelled} on {leaf.device.type}"
