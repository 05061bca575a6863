"""A Python file that builds a model and its example inputs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import nn

from lanewise.judging.python_files import PythonFile
from lanewise.models.copies import unsealed
from lanewise.models.failures import telling_of_the_device
from lanewise.models.tensors import tensors_in
from lanewise.models.workloads import Request, Workload, as_arguments
from lanewise.results.errors import InputError

SEED = 0
MODELS = ("model", "get_model", "build_model", "make_model", "create_model", "build", "Model")
INPUTS = ("example_inputs", "get_inputs", "get_example_inputs", "make_inputs", "inputs")


def is_python(name: str) -> bool:
    return name.lower().endswith(".py")


def load(request: Request) -> Workload:
    file = PythonFile(Path(request.name))
    torch.manual_seed(SEED)
    with telling_of_the_device():
        defined = file.run()
        with file.blamed():
            model = _made(defined, MODELS, defined.get("get_init_inputs", list))
            model, inputs = model if _is_pair(model) else (model, _made(defined, INPUTS, list))
    fix = "define `model` and `example_inputs`, or functions of those names that return them"
    if not isinstance(model, nn.Module):
        found = "no model" if model is None else f"a {type(model).__name__} as its model"
        raise InputError(f"{request.name} defines {found}, and must build an nn.Module", fix=fix)
    if not tensors_in(inputs):
        raise InputError(f"{request.name} defines no example inputs with a tensor", fix=fix)
    return Workload(request, unsealed(model), *as_arguments(inputs))


def _made(defined: Mapping[str, Any], names: tuple[str, ...], arguments: Callable[[], Any]) -> Any:
    value = next((defined[it] for it in names if it in defined), None)
    if isinstance(value, type):
        return value(*arguments())
    return value() if callable(value) and not isinstance(value, nn.Module) else value


def _is_pair(value: Any) -> bool:
    return isinstance(value, tuple | list) and len(value) == 2 and isinstance(value[0], nn.Module)
