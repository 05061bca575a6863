"""Copies of a model that share its weights."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from lanewise.models.tensors import is_plain_container

M = TypeVar("M", bound=nn.Module)


def sharing_copy(model: M, swap: Callable[[Tensor], Tensor] = lambda it: it) -> M:
    """New modules around the very same tensors, or around what `swap` gives for each.

    Submodules, `forward` and attributes of the copy may be replaced, and the original stays as it
    was. A tensor must not be written to, nor its `data` assigned: put a new one in its place.
    """
    made: dict[int, Any] = {}

    def copied(value: Any) -> Any:
        """Whatever refers to a module must refer to its copy: lists of layers, bound methods."""
        if id(value) in made:
            return made[id(value)]
        if isinstance(value, Tensor):
            return made.setdefault(id(value), swap(value))
        if isinstance(value, nn.Module) and not is_sealed(value):
            twin = made[id(value)] = object.__new__(type(value))
            vars(twin).update({name: copied(it) for name, it in vars(value).items()})
            return twin
        if isinstance(value, dict) and is_plain_container(value):
            mapping = made[id(value)] = value.copy()
            for key, it in value.items():
                mapping[key] = copied(it)
            return mapping
        if type(value) is list:
            items: list[Any] = made.setdefault(id(value), [])
            items.extend(map(copied, value))
            return items
        if type(value) in (tuple, set):
            return type(value)(map(copied, value))
        if isinstance(value, types.MethodType) and isinstance(value.__self__, nn.Module):
            return types.MethodType(value.__func__, copied(value.__self__))
        if type(value) is functools.partial:
            bound = functools.partial(
                copied(value.func),
                *map(copied, value.args),
                **{name: copied(it) for name, it in value.keywords.items()},
            )
            vars(bound).update(vars(value))
            return bound
        return value

    twin: M = copied(model)
    made.clear()  # `copied` refers to itself, and would hold these until the next collection
    return twin


def is_sealed(module: nn.Module) -> bool:
    """TorchScript keeps a module's parts outside Python, so a copy shares it whole."""
    return isinstance(module, torch.jit.ScriptModule)


def unsealed(model: nn.Module) -> nn.Module:
    """TorchScript's `forward` cannot be replaced, but that of a module around it can."""
    return TorchScript(model).train(model.training) if is_sealed(model) else model


class TorchScript(nn.Module):
    """Its name is in plans' fingerprints."""

    def __init__(self, script: nn.Module):
        super().__init__()
        self.script = script

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.script(*args, **kwargs)


def take_out_of_compiler(copy: nn.Module) -> list[str]:
    """What torch.compile made calls the original's modules. Returns the paths at which it did."""
    paths = []
    for path, module in copy.named_modules():
        is_wrapper = "_orig_mod" in module._modules
        if is_wrapper:
            vars(module)["forward"] = module._modules["_orig_mod"].__call__
        if vars(module).pop("_compiled_call_impl", None) or is_wrapper:
            paths.append(path)
    return paths


def wider_view(model: M, dtype: torch.dtype) -> M:
    """The model in a type of more precision. A weight is converted at each use, and not kept."""
    parameters = set(map(id, model.parameters()))
    view = sharing_copy(model, lambda it: it if id(it) in parameters else widened(it, dtype))
    for module in view.modules():
        if not is_sealed(module):
            vars(module)["_parameters"] = _Widening(module._parameters, dtype)
    return view


def widened(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    is_narrower = tensor.is_floating_point() and 1 < tensor.element_size() < dtype.itemsize
    return tensor.to(dtype) if is_narrower else tensor


class _Widening(dict[str, Any]):
    def __init__(self, parameters: dict[str, Any], dtype: torch.dtype):
        super().__init__(parameters)
        self._dtype = dtype

    def __getitem__(self, name: str) -> Any:
        parameter = super().__getitem__(name)
        return None if parameter is None else widened(parameter, self._dtype)

    def items(self) -> Iterator[tuple[str, Any]]:  # type: ignore[override]
        """A model finds its own type through `parameters()`, which reads these."""
        return ((name, self[name]) for name in self)
