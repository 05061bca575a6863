"""A problem in KernelBench's convention: `Model`, `get_inputs()` and `get_init_inputs()`."""

from __future__ import annotations

import contextlib
import copy
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from lanewise.judging.counting import run_counted
from lanewise.judging.problems import Problem
from lanewise.judging.python_files import PythonFile
from lanewise.judging.trials import (
    Answer,
    Trial,
    copied,
    dtype_name,
    first_changed,
    tensors_in,
)
from lanewise.operators.spec import EAGER, Case, Peer
from lanewise.records import file_hashes
from lanewise.results.errors import InputError, UnsupportedError

AS_WRITTEN = ""  # in place of a type
MODEL_SEED = 42  # weights are not copied: both models are made from one state of the generator
# The least error allowed, in units of the last place. 16-bit sums accumulate in fp32.
LAST_PLACES = {torch.float16: 4, torch.bfloat16: 4}
LAST_PLACES_OF_WIDE_TYPES = 256
MOST_SIMULATED_BYTES, MOST_SIMULATED_FLOPS = 256 << 20, 1 << 32
SUGGESTED_LOAD, SMALLEST_SUGGESTED = 1 / 16, 8


def _compiled(model: Callable[..., Any]) -> Callable[..., Any]:
    """Unlike an operator, a model need not be one graph."""
    torch.compiler.reset()
    return torch.compile(model, dynamic=False)


class ModelFile(Problem):
    inputs = "the problem's own"
    dtypes = ("float32", "float16", "bfloat16")
    peers = (EAGER, Peer("torch.compile", _compiled, needs_triton=True))

    def __init__(self, path: Path):
        self.name, self.sources = str(path), file_hashes([path])
        self._file = PythonFile(path)
        namespace = self._file.run()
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

    def draw(self, case: Case, memory: torch.device, seed: int = 0) -> Trial:
        if memory.type == "cpu":
            self._require_small(case)
        namespace = self._file.run(settings=case.keywords)
        construct = functools.partial(_construct, namespace, case.dtype)
        with self._file.blamed():
            inputs = _draw_inputs(namespace, case.dtype, memory, seed)
            model = construct(namespace["Model"], memory)
            given = copied(inputs)
            outputs, flops, bytes_moved = run_counted(model, given)
            writes_inputs = first_changed(inputs, given) is not None
            del given
            truths = _in_float64(model, inputs) or outputs
        if not outputs or not tensors_in(inputs):
            raise InputError(f"the Model of {self.name} must take and return tensors")
        parameters = tuple(it.detach() for it in model.parameters())
        first = tensors_in(inputs)[0]
        numbers = self._settings_in(namespace).items()
        trial = Trial(
            replace(case, shape=tuple(first.shape), dtype=dtype_name(tensors_in(inputs) + outputs)),
            inputs,
            tuple(_answer(*pair) for pair in zip(outputs, truths, strict=True)),
            model,
            bytes_moved=bytes_moved,
            flops=flops,
            sizes={name: it for name, it in numbers if isinstance(it, int | float)},
            parameters=parameters,
            namespace=namespace,
            construct=construct,
            writes_inputs=writes_inputs,
            takes_options=False,
        )
        if trial.passes_zeros:
            raise InputError(
                f"{self.name} cannot be checked: an output of zeros would pass",
                fix="see that its Model gives the same answer twice, and one that is not zero",
            )
        return trial

    def _settings_in(self, namespace: Mapping[str, Any]) -> dict[str, Any]:
        values = {name: namespace.get(name) for name in self._file.assigned}
        kinds = int, float, str, tuple, list
        return {name: it for name, it in values.items() if isinstance(it, kinds)}

    def _require_small(self, case: Case) -> None:
        """These problems are sized for the largest GPUs, so the refusal says what would fit."""
        load = self._load(case.keywords, case.dtype)
        if load is None or load <= 1:
            return
        smaller = self._shrunk(case, load)
        words = " ".join(f"--set {name}={it}".replace(", ", ",") for name, it in smaller.items())
        raise UnsupportedError(
            f"{self.name} is too large for the simulator, which takes up to "
            f"{MOST_SIMULATED_BYTES >> 20} MiB and {MOST_SIMULATED_FLOPS / 1e9:.1f} GFLOP",
            fix=f"shrink it with {words.replace('(', '[').replace(')', ']')}"
            if smaller
            else f"shrink it with --set NAME=VALUE; its names are {', '.join(self.settings)}",
        )

    def _shrunk(self, case: Case, load: float) -> dict[str, Any]:
        """Halves the largest sizes that help, until it is well inside. Equal ones go together."""
        chosen, fixed = case.keywords, set[str]()
        while load > SUGGESTED_LOAD:
            values = self._settings_in(self._file.run(settings=chosen))
            sizes = {name: _largest(it) for name, it in values.items() if name not in fixed}
            largest = max(sizes.values(), default=0)
            if largest < 2 * SMALLEST_SUGGESTED:
                break
            halved = {
                name: _halved(values[name], it) for name, it in sizes.items() if it == largest
            }
            less = self._load(chosen | halved, case.dtype)
            if less and less < 0.95 * load:
                chosen, load = chosen | halved, less
            else:
                fixed |= set(halved)
        return chosen if load <= 1 else {}

    def _load(self, settings: Mapping[str, Any], dtype: str) -> float | None:
        """Its share of the simulator's limits, from a run that allocates nothing, if that works."""
        meta = torch.device("meta")
        with contextlib.suppress(Exception):
            namespace = self._file.run(settings=settings)
            inputs = _draw_inputs(namespace, dtype, meta, seed=0)
            with meta:
                model = _construct(namespace, dtype, namespace["Model"], meta)
            _, flops, size_bytes = run_counted(model, inputs)
            return max(size_bytes / MOST_SIMULATED_BYTES, (flops or 0) / MOST_SIMULATED_FLOPS)
        return None


def _largest(value: Any) -> int:
    sizes = value if isinstance(value, tuple | list) else [value]
    return max((it for it in sizes if type(it) is int), default=0)


def _halved(value: Any, largest: int) -> Any:
    if isinstance(value, tuple | list):
        return type(value)(_halved(it, largest) for it in value)
    return value // 2 if value == largest else value


def _draw_inputs(
    namespace: Mapping[str, Any], dtype: str, memory: torch.device, seed: int
) -> tuple[Any, ...]:
    """Drawn in place, since some are gigabytes. Integers keep their type."""
    torch.manual_seed(seed)
    with memory:
        inputs = namespace["get_inputs"]()
    inputs = tuple(inputs) if isinstance(inputs, list | tuple) else (inputs,)
    return _cast(inputs, getattr(torch, dtype, None), memory)


def _cast(inputs: tuple[Any, ...], dtype: torch.dtype | None, memory: Any) -> tuple[Any, ...]:
    def cast(tensor: Tensor) -> Tensor:
        is_cast = dtype and tensor.is_floating_point()
        return tensor.detach().to(memory, dtype if is_cast else tensor.dtype)

    return tuple(tree_map_only(Tensor, cast, inputs))


def _construct(
    namespace: Mapping[str, Any], dtype: str, kind: Callable[..., Any], memory: torch.device
) -> Any:
    """As in KernelBench the model stays in training mode; but dropout has no one right answer."""
    torch.manual_seed(MODEL_SEED)
    arguments = namespace.get("get_init_inputs", list)()
    torch.manual_seed(MODEL_SEED)
    model = kind(*arguments)
    if isinstance(model, nn.Module):
        model.to(memory, getattr(torch, dtype, None))
        for layer in model.modules():
            if isinstance(layer, nn.modules.dropout._DropoutNd):
                layer.eval()
    return model


def _in_float64(model: nn.Module, inputs: tuple[Any, ...]) -> list[Tensor] | None:
    """None for a model that has a type built into it."""
    try:
        exact = _cast(copied(inputs), torch.float64, tensors_in(inputs)[0].device)
        return tensors_in(copy.deepcopy(model).double()(*exact))
    except torch.OutOfMemoryError:
        raise
    except RuntimeError:
        return None


def _answer(output: Tensor, truth: Tensor) -> Answer:
    """Twice the reference's own worst error, or some last places of the output's usual size."""
    if not output.is_floating_point():
        return Answer(output, None, output.dtype)
    truth = truth.double()
    size = truth.abs().nan_to_num_(0, 0)
    last_places = LAST_PLACES.get(output.dtype, LAST_PLACES_OF_WIDE_TYPES)
    floor = size.clamp_(min=size.mean()).mul_(last_places * torch.finfo(output.dtype).eps)
    worst = (output - truth).abs_().nan_to_num_(0, 0).max() if output.numel() else 0
    return Answer(truth, floor.clamp_(min=2 * worst), output.dtype)
