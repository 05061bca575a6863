"""Writes one operator's call as a problem in KernelBench's convention, with its real shapes."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import torch

from lanewise.models.operands import Operand, found_in
from lanewise.models.recording import Step
from lanewise.report.phrases import counted

SMALLEST_NAMED = 16  # smaller sizes are mostly a window's or a count of heads, and stay as they are
_COPIES = ("clone", "copy_", "_to_copy")  # the cure is to do without them, not a kernel
_OF_THE_PLACE = ("device", "layout", "pin_memory")


def can_be_written(step: Step) -> bool:
    operands: list[Operand] = found_in(step.arguments, Operand)
    is_torchs = step.operator is not None and step.operator.namespace == "aten"
    are_plain = all(it.spread and it.size_bytes for it in operands)
    does_work = bool(operands) and step.name not in _COPIES
    # The integers of a private operator have rules of their own, such as offsets that must rise.
    if step.name.startswith("_") and not all(it.dtype.is_floating_point for it in operands):
        return False
    return is_torchs and are_plain and does_work and "out" not in step.arguments


def input_names(step: Step) -> list[str]:
    """Of its tensors, in the order in which the problem takes them."""
    names = []
    for name, value in step.arguments.items():
        name = {"self": "x", "input": "x"}.get(name, name)
        count = len(found_in(value, Operand))
        names += [name] if isinstance(value, Operand) else [f"{name}_{at}" for at in range(count)]
    return names


def problem_text(step: Step, calls: int) -> str:
    operands: list[Operand] = found_in(step.arguments, Operand)
    large = dict.fromkeys(size for it in operands for size in it.shape if size >= SMALLEST_NAMED)
    sizes = {size: f"size_{at}" for at, size in enumerate(large)}
    names = input_names(step)
    drawn = [_drawn(it, step, sizes) for it in operands]
    caller = next((it for it in step.modules[-1:] if it.isprintable()), "") or "the model"
    lines = [
        f"# {step.name}, as {caller} calls it. A run has {counted(calls, 'such call')}.",
        "",
        "import torch",
        "",
        *(f"{name} = {size}" for size, name in sizes.items()),
        "",
        "",
        "class Model(torch.nn.Module):",
        f"    def forward(self, {', '.join(names)}):",
        f"        return torch.ops.aten.{_pure_name(step)}({_arguments(step, names, sizes)})",
        "",
        "",
        "def get_inputs():",
        *(f"    {name} = {it}" for name, it in zip(names, drawn, strict=True)),
        f"    return [{', '.join(names)}]",
        "",
        "",
        "def get_init_inputs():",
        "    return []",
    ]
    return "\n".join(lines) + "\n"


def _pure_name(step: Step) -> str:
    """A problem returns its answer, even if the model has it written in place."""
    return step.name.removesuffix("_")


def _arguments(step: Step, names: list[str], sizes: Mapping[int, str]) -> str:
    waiting = iter(names)

    def spelled(value: Any) -> str:
        if isinstance(value, Operand):
            return next(waiting)
        if isinstance(value, list):
            return f"[{', '.join(map(spelled, value))}]"
        if isinstance(value, float) and not math.isfinite(value):
            return f"float('{value}')"
        return sizes.get(value, repr(value)) if type(value) is int else repr(value)

    by_keyword = {it.name for it in step.operator._schema.arguments if it.kwarg_only}
    return ", ".join(
        f"{name}=" * (name in by_keyword) + spelled(value)
        for name, value in step.arguments.items()
        if name not in _OF_THE_PLACE or name not in by_keyword
    )


def _drawn(operand: Operand, step: Step, sizes: Mapping[int, str]) -> str:
    """Values of the range and the spread that the model's had, laid out as they were."""
    assert operand.spread
    low, high, mean, deviation = operand.spread
    in_memory = [operand.shape[at] for at in operand.order]
    shape = f"[{', '.join(sizes.get(it, str(it)) for it in in_memory)}]"
    if operand.dtype == torch.bool:
        values = f"(torch.rand({shape}) < {min(max(mean, 0.1), 0.9):.2g})"
    elif not operand.dtype.is_floating_point:
        values = f"torch.randint({_range(operand, step, sizes)}, {shape}, dtype={operand.dtype})"
    elif low > 0:
        values = f"({low:.3g} + {high - low or low:.3g} * torch.rand({shape})).to({operand.dtype})"
    else:
        values = f"({deviation or 1:.3g} * torch.randn({shape})).to({operand.dtype})"
    is_permuted = operand.axes != sorted(operand.axes)
    return values + f".permute({operand.axes})" * is_permuted


def _range(integers: Operand, step: Step, sizes: Mapping[int, str]) -> str:
    """They may index the first operand, and must still do so when it is made smaller."""
    assert integers.spread
    low, high = int(integers.spread.low), int(integers.spread.high)
    table: Operand = found_in(step.arguments, Operand)[0]
    ends = [sizes.get(it, str(it)) for it in table.shape if it > high]
    if table is integers or not ends or low < 0:
        return f"{low}, {high + 1}"
    return ends[0] if step.name == "embedding" or len(ends) == 1 else f"min({', '.join(ends)})"
