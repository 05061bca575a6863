"""Random inputs with their true answer, and the check that an output matches it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from lanewise.operators.spec import Case, Operator
from lanewise.results.errors import UnsupportedError

MAX_DRAWS = 8


@dataclass(frozen=True)
class Answer:
    """One output. `truth` and `allowed`, the largest error in each element, are float64.

    Integers have no `allowed`: their `truth` is in their own type, and they must match it.
    """

    truth: Tensor
    allowed: Tensor | None
    dtype: torch.dtype

    def poisoned(self) -> Tensor:
        return poison(torch.empty(self.truth.shape, dtype=self.dtype, device=self.truth.device))

    def fault_in(self, output: Tensor) -> str | None:
        if (output.shape, output.dtype) != (self.truth.shape, self.dtype):
            return (
                f"the output is {output.dtype} {list(output.shape)}, "
                f"not {self.dtype} {list(self.truth.shape)}"
            )
        output = output.to(self.truth.device)
        # This passes an infinity where the truth overflows the type.
        right = output == self.truth.to(self.dtype)
        if self.allowed is not None:
            right |= (output.double() - self.truth).abs_() <= self.allowed
            right |= output.isnan() & self.truth.isnan()
        wrong = ~right.flatten()
        if not wrong.any():
            return None
        first = int(wrong.byte().argmax())
        got, truth = (float(each.flatten()[first]) for each in (output, self.truth))
        within = "" if self.allowed is None else f" within {self.allowed.flatten()[first]:.2g}"
        return (
            f"element {first:,} is {got:.8g}, not {truth:.8g}{within} "
            f"({int(wrong.sum()):,} of {wrong.numel():,} wrong)"
        )


@dataclass(frozen=True)
class Trial:
    """One draw of a case. `reference` takes the inputs and the `keywords`.

    `parameters` are a model's weights, and `sizes` the numbers that a `solve` may ask for by name.
    `construct` makes a candidate's model as the reference's was made.
    """

    inputs: tuple[Any, ...]
    answers: tuple[Answer, ...]
    reference: Callable[..., Any]
    bytes_moved: int
    flops: int | None
    keywords: Mapping[str, Any] = field(default_factory=dict)
    sizes: Mapping[str, int | float] = field(default_factory=dict)
    parameters: tuple[Tensor, ...] = ()
    construct: Callable[[Callable[..., Any]], Callable[..., Any]] | None = None

    @property
    def truth(self) -> Tensor:
        return self.answers[0].truth

    @property
    def passes_zeros(self) -> bool:
        return not self.fault_in([it.poisoned().zero_() for it in self.answers])

    def poisoned_output(self) -> Tensor:
        return self.answers[0].poisoned()

    def fault_in(self, output: object) -> str | None:
        """None if the output, a tensor or several, is right."""
        outputs = tensors_in(output)
        if len(outputs) != len(self.answers):
            given = counted(len(outputs), "tensor") if outputs else type(output).__name__
            return f"it returned {given}, not {counted(len(self.answers), 'tensor')}"
        for at, (answer, each) in enumerate(zip(self.answers, outputs, strict=True)):
            if fault := answer.fault_in(each):
                return f"in output {at}, {fault}" if len(outputs) > 1 else fault
        return None


def draw_trial(operator: Operator, case: Case, device: torch.device, seed: int = 0) -> Trial:
    """A trial that an output of zeros fails: a sum can land near zero, and is then drawn again."""
    generator = torch.Generator(device).manual_seed(seed)
    dtype = getattr(torch, case.dtype)
    for _ in range(MAX_DRAWS):
        inputs = operator.draw_inputs(case, generator)
        trial = Trial(
            inputs,
            (Answer(*operator.answer(case, inputs), dtype),),
            operator.reference,
            bytes_moved=operator.elements_moved(case.shape) * dtype.itemsize,
            flops=operator.flops(case.shape, **case.keywords),
            keywords=case.keywords,
            sizes=dict(zip(operator.dimensions, case.shape, strict=True)),
        )
        if not trial.passes_zeros:
            return trial
    raise UnsupportedError(
        f"{operator.name} cannot be checked at {list(case.shape)}: its tolerance would pass zeros",
        fix="choose a smaller shape",
    )


def tensors_in(value: object) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, Tensor)]


def poison(tensor: Tensor) -> Tensor:
    """Fills it with what no right answer is likely to be."""
    return tensor.fill_(torch.nan if tensor.is_floating_point() else 0x55)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
