"""Random inputs with their true answer, and the check that an output matches it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from lanewise.operators.spec import Case, Operator
from lanewise.results.errors import UnsupportedError

T = TypeVar("T")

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
    A candidate's file starts with the globals in `namespace`, and `construct` makes its model, on
    a device, as the reference's was made. With `writes_inputs`, the inputs may be changed.
    """

    case: Case
    inputs: tuple[Any, ...]
    answers: tuple[Answer, ...]
    reference: Callable[..., Any]
    bytes_moved: int
    flops: int | None
    sizes: Mapping[str, int | float] = field(default_factory=dict)
    parameters: tuple[Tensor, ...] = ()
    namespace: Mapping[str, Any] | None = None
    construct: Callable[[Callable[..., Any], torch.device], Callable[..., Any]] | None = None
    writes_inputs: bool = False
    takes_options: bool = True

    @property
    def keywords(self) -> dict[str, Any]:
        return self.case.keywords if self.takes_options else {}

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
            case,
            inputs,
            (Answer(*operator.answer(case, inputs), dtype),),
            operator.reference,
            bytes_moved=operator.elements_moved(case.shape) * dtype.itemsize,
            flops=operator.flops(case.shape, **case.keywords),
            sizes=dict(zip(operator.dimensions, case.shape, strict=False)),
        )
        if not trial.passes_zeros:
            return trial
    raise UnsupportedError(
        f"{operator.name} cannot be checked at {list(case.shape)}: its tolerance would pass zeros",
        fix="choose a smaller shape",
    )


def tensors_in(value: object) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, Tensor)]


def copied(value: T, device: torch.device | None = None) -> T:
    """With a copy of each tensor in it."""
    copy: T = tree_map_only(Tensor, lambda it: it.to(device or it.device, copy=True), value)
    return copy


def bytes_in(value: object) -> int:
    return sum(it.nbytes for it in tensors_in(value))


def first_changed(before: object, after: object) -> int | None:
    """The place of the first tensor that differs from its copy."""
    for at, (old, new) in enumerate(zip(tensors_in(before), tensors_in(after), strict=True)):
        new = new.to(old.device)
        if old.shape != new.shape or not ((old == new) | (old.isnan() & new.isnan())).all():
            return at
    return None


def dtype_name(tensors: list[Tensor]) -> str:
    """Of the first that holds floating-point numbers, or else of the first."""
    dtypes = sorted((it.dtype for it in tensors), key=lambda it: not it.is_floating_point)
    return str(dtypes[0]).removeprefix("torch.")


def poison(tensor: Tensor) -> Tensor:
    """Fills it with what no right answer is likely to be."""
    return tensor.fill_(torch.nan if tensor.is_floating_point() else 0x55)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
