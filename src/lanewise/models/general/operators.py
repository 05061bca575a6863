"""`lw.ops` in place of torch's attention, softmax, RMSNorm and linear layers."""

from __future__ import annotations

import functools
import itertools
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

import lanewise.ops as ops
from lanewise.measure import timer
from lanewise.measure.clocks import GpuClock
from lanewise.models.agreement import agree, wider_type
from lanewise.models.changes import Calls, Change, NotApplicable, Settings, Stage, strings_in
from lanewise.models.copies import widened
from lanewise.models.costs import FUSED_LAYERS
from lanewise.models.general.rewriting import Arguments, Fusion, activation_in, replace_cases
from lanewise.models.operands import Operand, found_in, mapped
from lanewise.models.recording import Step, recording_of
from lanewise.models.tensors import type_name
from lanewise.models.workloads import Workload
from lanewise.operators.attention.fastest import DTYPES as HALVES
from lanewise.operators.attention.fastest import MAX_HEAD_SIZE
from lanewise.operators.hip import ELEMENT_BYTES
from lanewise.results.models import Agreement, Operator

MOST_PARTS = 3
SMALL_ROWS, SMALL_COLUMNS, SMALL_LENGTH = 24, 200, 72  # none is a whole number of tiles
PAIRS_FOR_A_CASE = 12

_ACTIVATIONS: dict[str | None, Callable[[Tensor], Tensor]] = {
    None: lambda x: x,
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": functools.partial(functional.gelu, approximate="tanh"),
    "silu": functional.silu,
}


class OperatorSwap(Change):
    """Its settings list the `cases` to replace. Any other call is left to torch."""

    stage = Stage.OPERATORS
    replaces: ClassVar[tuple[str, ...]]

    @abstractmethod
    def run(self, arguments: Arguments, activation: str | None = None) -> Tensor: ...

    @abstractmethod
    def obstacle(self, arguments: Arguments) -> str | None:
        """Why ours cannot stand in for a call on such operands."""

    @abstractmethod
    def shrunk(self, arguments: Arguments) -> Arguments: ...

    def activations(self, steps: Sequence[Step]) -> Mapping[str, str]:
        """By case, the activation to take in."""
        return {}

    def propose(self, workload: Workload, model: nn.Module) -> Sequence[Settings]:
        steps = recording_of(workload, model).steps
        if not self._calls(steps) and self._calls(recording_of(workload, workload.model).steps):
            raise NotApplicable(f"the changes before it leave no {self.replaces[0]} to replace")
        cases, activations = self._cases(steps), self.activations(steps)
        if not workload.is_simulated:
            clock = GpuClock(workload.device.index)
            winners = [
                it for it in cases if self._wins(it, activations.get(it.case), workload, clock)
            ]
            cases = winners or cases
        return [self.settings_for([it.case for it in cases], activations)]

    def settings_for(self, cases: list[str], activations: Mapping[str, str]) -> Settings:
        return {"cases": cases}

    def apply(self, model: nn.Module, settings: Settings, calls: Calls) -> None:
        replace_cases(model, strings_in(settings, "cases"), self.counted(calls))

    def counted(self, calls: Calls) -> Callable[..., Tensor]:
        def run(arguments: Arguments, activation: str | None = None) -> Tensor:
            calls.count += 1
            return self.run(arguments, activation)

        return run

    def check_parts(self, workload: Workload, settings: Settings) -> Sequence[Agreement]:
        steps = recording_of(workload, workload.model).steps
        activations = self.activations(steps)
        cases = sorted(self._cases(steps), key=lambda it: it.case not in activations)
        return [self._check(it, activations.get(it.case)) for it in cases[:MOST_PARTS]]

    def covers(self, operator: Operator, settings: Settings) -> bool:
        fused = settings.get("fused", [])
        is_taken_in = bool(fused and activation_in(operator.name, {}))
        return is_taken_in or operator.case in (*settings["cases"], *fused)

    def _calls(self, steps: Sequence[Step]) -> list[Step]:
        return [it for it in steps if it.operator and it.name in self.replaces]

    def _cases(self, steps: Sequence[Step]) -> list[Step]:
        """The first call of each that ours can stand in for."""
        cases = list({it.case: it for it in reversed(self._calls(steps))}.values())[::-1]
        obstacles = [_type_obstacle(it) or self.obstacle(it.arguments) for it in cases]
        if all(obstacles):
            reasons = "; ".join(dict.fromkeys(filter(None, obstacles)))
            is_fused = any(it.name in FUSED_LAYERS for it in steps)
            where = " outside torch's fused transformer layers" * is_fused
            raise NotApplicable(reasons or f"the model calls no {self.replaces[0]}{where}")
        return [it for it, obstacle in zip(cases, obstacles, strict=True) if not obstacle]

    def _wins(
        self, step: Step, activation: str | None, workload: Workload, clock: timer.Clock
    ) -> bool:
        """Alone, which only narrows down what the whole model is then timed with."""
        drawn = mapped(step.arguments, Operand, lambda it: it.draw(workload.device))
        comparison = timer.compare(
            lambda: _by_torch(step, drawn, activation),
            lambda: self.run(drawn, activation),
            clock,
            timer.Counts(warmup=2, repeat=PAIRS_FOR_A_CASE),
        )
        return comparison.speed == "faster"

    def _check(self, step: Step, activation: str | None) -> Agreement:
        small = self.shrunk(step.arguments)
        drawn = mapped(small, Operand, lambda it: it.draw(torch.device("cpu")))
        exact = mapped(drawn, Tensor, lambda it: widened(it, wider_type(it.dtype)))
        operands = ", ".join(map(repr, found_in(small, Operand)))
        return agree(
            f"{step.name}({operands})" + f" with {activation}" * bool(activation),
            self.run(drawn, activation),
            _by_torch(step, drawn, activation),
            _by_torch(step, exact, activation),
        )


class Attention(OperatorSwap):
    name = "attention"
    summary = "lw.ops.attention for scaled_dot_product_attention"
    replaces = ("scaled_dot_product_attention",)

    def run(self, arguments: Arguments, activation: str | None = None) -> Tensor:
        q, k, v = (arguments[it] for it in ("query", "key", "value"))
        out: Tensor = ops.attention(
            q, k, v, arguments.get("is_causal", False), arguments.get("scale")
        )
        return out

    def obstacle(self, arguments: Arguments) -> str | None:
        q, k, v = (arguments[it] for it in ("query", "key", "value"))
        if type_name(q.dtype) not in HALVES:
            return f"it is in {type_name(q.dtype)}, and ours needs {' or '.join(HALVES)}"
        if arguments.get("attn_mask") is not None or arguments.get("dropout_p"):
            return "it is given a mask, a bias or dropout"
        is_plain = len(q.shape) == len(k.shape) == 4 and k.shape == v.shape
        if not is_plain or q.shape[0] != k.shape[0] or q.shape[1] % k.shape[1]:
            return "its operands are not [batch, heads, length, head size], with k shaped as v"
        if q.shape[-1] > MAX_HEAD_SIZE:
            return f"its heads are larger than {MAX_HEAD_SIZE}"
        if arguments.get("is_causal") and q.shape[2] != k.shape[2]:
            return "torch aligns a causal mask of unequal lengths at the other corner"
        return None

    def shrunk(self, arguments: Arguments) -> Arguments:
        kv_heads = arguments["key"].shape[1]

        def small(operand: Operand) -> Operand:
            _, heads, length, size = operand.shape
            heads = heads // kv_heads * min(kv_heads, 2)
            return operand.resized([1, heads, min(length, SMALL_LENGTH), size])

        return dict(mapped(arguments, Operand, small))


class Softmax(OperatorSwap):
    name = "softmax"
    summary = "lw.ops.softmax for softmax"
    replaces = ("softmax",)

    def run(self, arguments: Arguments, activation: str | None = None) -> Tensor:
        x: Tensor = arguments["self"]
        return ops.softmax(x.to(arguments.get("dtype") or x.dtype))

    def obstacle(self, arguments: Arguments) -> str | None:
        is_last = arguments["dim"] in (-1, len(arguments["self"].shape) - 1)
        return None if is_last else "it is not along the last dimension"

    def shrunk(self, arguments: Arguments) -> Arguments:
        return {**arguments, "self": _few_rows(arguments["self"])}


class RmsNorm(OperatorSwap):
    name = "rms_norm"
    summary = "lw.ops.rms_norm for torch's own RMSNorm"
    replaces = ("rms_norm",)

    def run(self, arguments: Arguments, activation: str | None = None) -> Tensor:
        out: Tensor = ops.rms_norm(arguments["input"], *map(arguments.get, ("weight", "eps")))
        return out

    def obstacle(self, arguments: Arguments) -> str | None:
        return None if len(arguments["normalized_shape"]) == 1 else "it spans several dimensions"

    def shrunk(self, arguments: Arguments) -> Arguments:
        return {**arguments, "input": _few_rows(arguments["input"])}


class Linear(OperatorSwap):
    """The cases that are `fused` take in the activation after them."""

    name = "linear"
    summary = "lw.ops.matmul for linear layers, with their bias and activation"
    replaces = ("linear", "addmm", "matmul")

    def run(self, arguments: Arguments, activation: str | None = None) -> Tensor:
        out: Tensor = ops.matmul(*_factors(arguments), activation)
        return out

    def obstacle(self, arguments: Arguments) -> str | None:
        _, weight, bias = (arguments.get(it) for it in _names(arguments))
        if weight is None or len(weight.shape) != 2:
            return "its products are not by a matrix"
        columns = weight.shape["weight" not in arguments]
        if (bias and bias.shape != (columns,)) or arguments.keys() & {"alpha", "beta", "out_dtype"}:
            return "what it adds is no plain bias"
        return None

    def shrunk(self, arguments: Arguments) -> Arguments:
        x, weight, bias = _names(arguments)
        shape, at = list(arguments[weight].shape), int("weight" not in arguments)
        shape[at] = min(shape[at], SMALL_COLUMNS)
        small = {x: _few_rows(arguments[x]), weight: arguments[weight].resized(shape)}
        if arguments.get(bias):
            small[bias] = arguments[bias].resized([shape[at]])
        return {**arguments, **small}

    def activations(self, steps: Sequence[Step]) -> Mapping[str, str]:
        """A Triton kernel reads memory with no operator that would show it, so it cannot wait."""
        pairs = [it for it in itertools.pairwise(steps) if it[0].name in self.replaces]
        read_unseen = {step.case for step, after in pairs if not after.operator}
        return {
            step.case: activation
            for step, after in pairs
            if after.continues and step.case not in read_unseen
            if (activation := activation_in(after.name, after.arguments))
        }

    def covers(self, operator: Operator, settings: Settings) -> bool:
        """In the trace that `convolutions` runs, a linear layer has become addmm."""
        if super().covers(operator, settings):
            return True
        cases = (it for it in (*settings["cases"], *settings["fused"]) if it.startswith("addmm("))
        return operator.name == "linear" and any(
            it.endswith(f"{list(operator.shapes[1][::-1])})") for it in cases
        )

    def settings_for(self, cases: list[str], activations: Mapping[str, str]) -> Settings:
        return {
            "cases": [it for it in cases if it not in activations],
            "fused": [it for it in cases if it in activations],
        }

    def apply(self, model: nn.Module, settings: Settings, calls: Calls) -> None:
        def new_output(arguments: Arguments) -> Tensor:
            x, weight, _ = _factors(arguments)
            return x.new_empty((*x.shape[:-1], weight.shape[1]))

        super().apply(model, settings, calls)
        replace_cases(model, strings_in(settings, "fused"), Fusion(new_output, self.counted(calls)))


def _names(arguments: Arguments) -> tuple[str, str, str]:
    """Of the input, the weight and the bias, for linear, addmm or matmul."""
    if "weight" in arguments:
        return "input", "weight", "bias"
    return ("mat1", "mat2", "self") if "mat1" in arguments else ("self", "other", "bias")


def _factors(arguments: Arguments) -> tuple[Tensor, Tensor, Tensor | None]:
    x, weight, bias = _names(arguments)
    matrix = arguments[weight].mT if weight == "weight" else arguments[weight]
    return arguments[x], matrix, arguments.get(bias)


def _few_rows(operand: Operand) -> Operand:
    *leading, width = operand.shape
    rows = [min(it, SMALL_ROWS) for it in leading[-1:]]
    return operand.resized([*[1] * (len(leading) - 1), *rows, width])


def _by_torch(step: Step, arguments: Arguments, activation: str | None) -> Tensor:
    return _ACTIVATIONS[activation](step.call(arguments))


def _type_obstacle(step: Step) -> str | None:
    operands: list[Operand] = found_in(step.arguments, Operand)
    types = {type_name(it.dtype) for it in operands}
    if len(types) > 1 and not step.arguments.get("attn_mask"):
        return f"it mixes {' and '.join(sorted(types))}"
    kinds = {type_name(it.dtype) for it in (operands[0], *step.results)}
    if others := kinds - ELEMENT_BYTES.keys():
        return f"it is in {others.pop()}"
    is_dense = all(it.shape and it.size_bytes for it in operands)
    return None if is_dense and "out" not in step.arguments else "its operands are not dense arrays"
