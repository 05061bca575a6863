"""A problem in KernelBench's convention: `Model`, `get_inputs()` and `get_init_inputs()`."""

from __future__ import annotations

import contextlib
import functools
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from lanewise.judging.counting import META, cost_of, weightless
from lanewise.judging.problems import FIXED_SIZES, Problem, UnsoundError, compiled_model
from lanewise.judging.python_files import PythonFile
from lanewise.judging.shrinking import Settings, Weight
from lanewise.judging.trials import Trial, tensors_in
from lanewise.judging.weights import Drawn, draw_constants, put_constants
from lanewise.operators.spec import EAGER, Case, Peer
from lanewise.records import file_hashes
from lanewise.results.errors import InputError

AS_WRITTEN = ""  # in place of a type
LEAST_VARIED = 4  # a smaller number is more often an axis or a count of channels than a length


class _Outline(NamedTuple):
    shapes: list[torch.Size]
    cost: tuple[int, int | None]


class ModelFile(Problem):
    dtypes = ("float32", "float16", "bfloat16")
    peers = (EAGER, Peer("torch.compile", compiled_model, needs_triton=True))

    def __init__(self, path: Path):
        self.name, self.sources = str(path), file_hashes([path])
        self._file = PythonFile(path)
        self._namespaces: dict[str, dict[str, Any]] = {}
        self.text, namespace = self._file.text, self._namespace({})
        if missing := [name for name in ("Model", "get_inputs") if name not in namespace]:
            is_candidate = any(name in namespace for name in ("ModelNew", "solve", "custom_kernel"))
            raise InputError(
                f"{path} is not a problem: it does not define {' or '.join(missing)}",
                fix="name the problem first, and its candidates after it"
                if is_candidate
                else "a problem has Model, get_inputs() and get_init_inputs(), as in KernelBench",
            )
        self.settings = self._settings_in(namespace)

    def cases(self, simulated: bool) -> Sequence[Case]:
        return [Case((), AS_WRITTEN)]

    def setup(self, case: Case, memory: torch.device, seed: int = 0) -> Trial:
        namespace = self._namespace(case.keywords)
        with self._file.blamed(UnsoundError):
            model = _construct(namespace, case.dtype, seed, [], namespace["Model"], memory)
        drawn = draw_constants(model, seed) if isinstance(model, nn.Module) else []
        if drawn:
            put_constants(drawn, model)
        numbers = self._settings_in(namespace).items()
        return Trial(
            case,
            model,
            sizes={name: it for name, it in numbers if isinstance(it, int | float)},
            parameters=tuple(it.detach() for it in getattr(model, "parameters", tuple)()),
            namespace=namespace,
            construct=functools.partial(_construct, namespace, case.dtype, seed, drawn),
            takes_options=False,
        )

    def draw_inputs(self, case: Case, memory: torch.device, seed: int) -> tuple[Any, ...]:
        """Drawn in place, since some are gigabytes. Integers keep their type."""
        namespace, dtype = self._namespace(case.keywords), getattr(torch, case.dtype, None)

        def cast(tensor: Tensor) -> Tensor:
            is_cast = dtype and tensor.is_floating_point()
            return tensor.detach().to(memory, dtype if is_cast else tensor.dtype)

        seed_all(seed)
        with self._file.blamed(UnsoundError), memory:
            inputs = namespace["get_inputs"]()
        inputs = tuple(inputs) if isinstance(inputs, list | tuple) else (inputs,)
        return tuple(tree_map_only(Tensor, cast, inputs))

    def solve(self, trial: Trial) -> Trial:
        with self._file.blamed(UnsoundError):
            return super().solve(trial)

    def draw(self, case: Case, memory: torch.device, seed: int = 0) -> Trial:
        trial = super().draw(case, memory, seed)
        if trial.passes_zeros:
            raise UnsoundError(
                f"{self.name} cannot be checked: an output of zeros would pass",
                fix="see that its Model gives the same answer twice, and one that is not zero",
            )
        return trial

    def other_cases(self, case: Case) -> list[Case]:
        """Odd values for the sizes that only the inputs depend on. Equal ones stay equal."""
        fixed, arguments = (
            {*FIXED_SIZES, *self._file.names_in("Model")},
            self._arguments(case.keywords),
        )
        groups: dict[str, dict[str, Any]] = {}
        for name, value in self._settings_in(self._namespace(case.keywords)).items():
            trying = case.keywords | {name: _each(_ragged, value)}
            if name not in fixed and self._arguments(trying) == arguments:
                groups.setdefault(repr(value), {})[name] = value
        others, own = [], self._outline(case, case.keywords)
        for change in (_ragged, _small):
            chosen, outline = case.keywords, own
            for group in groups.values():
                trying = chosen | {name: _each(change, it) for name, it in group.items()}
                found = self._outline(case, trying)
                if outline and found and found.shapes != outline.shapes:
                    chosen, outline = trying, found
            if chosen != case.keywords:
                others.append(replace(case, options=tuple(chosen.items())))
        return others

    def weigh(self, case: Case, settings: Settings) -> Weight | None:
        settings = {**case.keywords, **settings}
        outline = self._outline(case, settings)
        return outline and Weight(self._settings_in(self._namespace(settings)), *outline.cost)

    def _arguments(self, settings: Mapping[str, Any]) -> str | None:
        with contextlib.suppress(Exception):
            return repr(self._namespace(settings).get("get_init_inputs", list)())
        return None

    def _outline(self, case: Case, settings: Mapping[str, Any]) -> _Outline | None:
        """From a run that takes no memory. None if the problem fails with these settings."""
        case = replace(case, options=tuple(settings.items()))
        with contextlib.suppress(Exception):
            self._namespace(settings)  # tensors among its globals are to be real
            with weightless():
                inputs = self.draw_inputs(case, META, seed=0)
                cost = cost_of(self.setup(case, META), inputs)
            return _Outline([it.shape for it in tensors_in(inputs)], cost)
        return None

    def _namespace(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        if (key := repr(settings)) not in self._namespaces:
            self._namespaces[key] = self._file.run(settings=settings, error_type=UnsoundError)
        return self._namespaces[key]

    def _settings_in(self, namespace: Mapping[str, Any]) -> dict[str, Any]:
        values = {name: namespace.get(name) for name in self._file.assigned}
        kinds = int, float, str, tuple, list
        return {name: it for name, it in values.items() if isinstance(it, kinds)}


def seed_all(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)
    torch.manual_seed(seed)


def _ragged(size: int) -> int:
    """Odd, so that no tile divides it, and long enough for several tiles."""
    return (size - 3 if size < 256 else size // 2 + 6) | 1


def _small(size: int) -> int:
    return (size + 2 if size < 32 else min(size // 3, 40 + size % 23)) | 1


def _each(change: Callable[[int], int], value: Any) -> Any:
    if isinstance(value, tuple | list):
        return type(value)(_each(change, it) for it in value)
    return change(value) if type(value) is int and value >= LEAST_VARIED else value


def _construct(
    namespace: Mapping[str, Any],
    dtype: str,
    seed: int,
    drawn: Sequence[Drawn],
    kind: Callable[..., Any],
    memory: torch.device,
) -> Any:
    """As in KernelBench the model stays in training mode; but dropout has no one right answer."""
    seed_all(seed)
    arguments = namespace.get("get_init_inputs", list)()
    seed_all(seed)
    model = kind(*arguments)
    if isinstance(model, nn.Module):
        put_constants(drawn, model)
        model.to(memory, getattr(torch, dtype, None))
        for layer in model.modules():
            if isinstance(layer, nn.modules.dropout._DropoutNd):
                layer.eval()
    return model
