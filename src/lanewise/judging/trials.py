"""Random inputs with their true answer, and the check that an output matches it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from lanewise.judging.answers import Answer, array_of, type_name
from lanewise.judging.mismatches import sentence
from lanewise.operators.spec import Case, Spec
from lanewise.results.errors import UnsupportedError
from lanewise.results.verdicts import Array, Mismatch

T = TypeVar("T")

MAX_DRAWS = 8


class Fault(NamedTuple):
    """Only wrong values have a `mismatch`."""

    reason: str
    mismatch: Mismatch | None = None


@dataclass(frozen=True)
class Trial:
    """One draw of a case. `reference` takes the inputs and the `keywords`.

    `parameters` are a model's weights, and `sizes` the numbers that a `solve` may ask for by name.
    A candidate's file starts with the globals in `namespace`, and `construct` makes its model, on
    a device, as the reference's was made. With `writes_inputs`, the inputs may be changed; those
    at the places in `buffers` only lend room for results. A candidate's process has no `answers`.
    One that `is_varied` has inputs of other signs or scales than the problem draws.
    """

    case: Case
    reference: Callable[..., Any]
    inputs: tuple[Any, ...] = ()
    outputs: tuple[Array, ...] = ()
    answers: tuple[Answer, ...] = ()
    bytes_moved: int = 0
    flops: int | None = None
    sizes: Mapping[str, int | float] = field(default_factory=dict)
    parameters: tuple[Tensor, ...] = ()
    namespace: Mapping[str, Any] | None = None
    construct: Callable[[Callable[..., Any], torch.device], Callable[..., Any]] | None = None
    writes_inputs: bool = False
    buffers: tuple[int, ...] = ()
    takes_options: bool = True
    is_varied: bool = False

    @property
    def keywords(self) -> dict[str, Any]:
        return self.case.keywords if self.takes_options else {}

    @property
    def truth(self) -> Tensor:
        return self.answers[0].truth

    @property
    def passes_zeros(self) -> bool:
        return not self.fault([it.poisoned().zero_() for it in self.answers])

    def poisoned_output(self) -> Tensor:
        return self.answers[0].poisoned()

    def answered(self, *answers: Answer) -> Trial:
        outputs = (replace(array_of(it.truth), dtype=type_name(it.dtype)) for it in answers)
        return replace(self, answers=answers, outputs=tuple(outputs))

    def fault(self, output: object) -> Fault | None:
        """None if the output, a tensor or several, is right."""
        outputs = tensors_in(output)
        if len(outputs) != len(self.answers):
            given = counted(len(outputs), "tensor") if outputs else "no tensor"
            return Fault(f"it returned {given}, not {counted(len(self.answers), 'tensor')}")
        for at, (answer, each) in enumerate(zip(self.answers, outputs, strict=True)):
            which = f"in output {at}, " * (len(outputs) > 1)
            if difference := answer.unlike(each):
                return Fault(which + difference)
            if mismatch := answer.mismatch(each):
                return Fault(which + sentence(mismatch), replace(mismatch, output=at))
        return None

    def fault_in(self, output: object) -> str | None:
        fault = self.fault(output)
        return fault.reason if fault else None


def draw_trial(spec: Spec, case: Case, device: torch.device, seed: int = 0) -> Trial:
    """A trial that an output of zeros fails: a sum can land near zero, and is then drawn again."""
    generator = torch.Generator(device).manual_seed(seed)
    for _ in range(MAX_DRAWS):
        inputs = spec.draw_inputs(case, generator)
        trial = answered_by(spec, replace(set_up(spec, case), inputs=inputs))
        if not trial.passes_zeros:
            return trial
    raise UnsupportedError(
        f"{spec.name} cannot be checked at {list(case.shape)}: its tolerance would pass zeros",
        fix="choose a smaller shape",
    )


def set_up(spec: Spec, case: Case) -> Trial:
    return Trial(
        case,
        spec.reference,
        bytes_moved=spec.elements_moved(case.shape) * getattr(torch, case.dtype).itemsize,
        flops=spec.flops(case.shape, **case.keywords),
        sizes=dict(zip(spec.dimensions, case.shape, strict=False)),
    )


def answered_by(spec: Spec, trial: Trial) -> Trial:
    dtype = getattr(torch, trial.case.dtype)
    truth, allowed = spec.answer(trial.case, trial.inputs)
    if not dtype.is_floating_point:
        return trial.answered(Answer(truth.to(dtype), None, dtype))
    return trial.answered(Answer(truth, allowed, dtype))


def tensors_in(value: object) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, Tensor)]


def copied(value: T, device: torch.device | None = None) -> T:
    """With a copy of each tensor in it."""
    copy: T = tree_map_only(Tensor, lambda it: it.to(device or it.device, copy=True), value)
    return copy


def bytes_in(value: object) -> int:
    return sum(it.nbytes for it in tensors_in(value))


def bytes_of(tensor: Tensor) -> Tensor:
    """A view if its elements lie in order, and else a copy."""
    return tensor.contiguous().view(-1).view(torch.uint8)


def changed(before: object, after: object) -> list[int]:
    """The places of the tensors that differ from their copies."""
    pairs = enumerate(zip(tensors_in(before), tensors_in(after), strict=True))
    return [
        at
        for at, (old, new) in pairs
        if old.shape != new.shape or not bytes_of(old).equal(bytes_of(new.to(old.device)))
    ]


def dtype_name(tensors: list[Tensor]) -> str:
    """Of the first that holds floating-point numbers, or else of the first."""
    return type_name(min((it.dtype for it in tensors), key=lambda it: not it.is_floating_point))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
