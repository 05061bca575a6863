"""An operator is stated once. Benchmarks and tests read this record and nothing else."""

from __future__ import annotations

import difflib
import functools
import importlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any

from lanewise.results.errors import InputError

if TYPE_CHECKING:
    from torch import Generator, Tensor

FOLDER = Path(__file__).parent

Shape = tuple[int, ...]
Options = tuple[tuple[str, Any], ...]

FLOAT32_EPSILON = 2.0**-23
FEW_LAST_PLACES = 3


@dataclass(frozen=True)
class Case:
    shape: Shape
    dtype: str
    options: Options = ()
    """Arguments by name, such as `(("causal", True),)`, for whatever computes the case."""
    transposed: tuple[int, ...] = ()
    """Which inputs are views with their last two dimensions swapped. Rungs take none."""

    @property
    def keywords(self) -> dict[str, Any]:
        return dict(self.options)

    def __str__(self) -> str:
        words = [name if it is True else f"{name}={it}" for name, it in self.options if it]
        words += [f"input {at} transposed" for at in self.transposed]
        return ", ".join([f"{self.dtype} {' x '.join(map(str, self.shape))}", *words])


@dataclass(frozen=True)
class Peer:
    """`build` turns the operator's reference into the function to time, anew for each case."""

    name: str
    build: Callable[[Callable[..., Tensor]], Callable[..., Tensor]]
    needs_triton: bool = False


def _compiled(reference: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """For one shape alone, which is its best. After a few shapes it would fall back to eager."""
    import torch

    torch.compiler.reset()
    return torch.compile(reference, dynamic=False, fullgraph=True)


EAGER = Peer("torch eager", lambda reference: reference)
COMPILED = Peer("torch.compile", _compiled, needs_triton=True)


@dataclass(frozen=True, kw_only=True)
class Spec:
    """What is to be computed, and on which cases. A practice problem has this and no ladder.

    A case's options go by name to the peers, `reference`, `tolerance` and `flops`.
    """

    name: str
    dimensions: tuple[str, ...]
    dtypes: tuple[str, ...]

    reference: Callable[..., Tensor]
    """In PyTorch. On float64 inputs it is the truth."""
    input_shapes: Callable[[Shape], tuple[Shape, ...]]
    tolerance: Callable[..., Tensor | float]
    """From float64 inputs, the error allowed in each element beyond one unit in its last place."""

    elements_moved: Callable[[Shape], int]
    """The least that must cross to or from memory: each input and output once."""
    flops: Callable[..., int]
    """From the shape."""

    cases: tuple[Case, ...]
    """What `bench` times on a GPU."""
    simulated_cases: tuple[Case, ...]
    edge_shapes: tuple[Shape, ...]
    """Small shapes that leave every tile ragged, where one wrong element shows."""

    peers: tuple[Peer, ...] = (EAGER, COMPILED)
    errs_like_torch: bool = False
    """Also allows twice the largest error of PyTorch's own answer, or a few last places."""
    draw_case: Callable[[Random], Case] | None = None
    """One of the cases that real models bring, odd sizes among them."""

    @property
    def option_sets(self) -> list[Options]:
        return list(dict.fromkeys(case.options for case in self.cases))

    def sample(self, count: int, seed: int = 0) -> list[Case]:
        random = Random(seed)
        return [self.draw_case(random) for _ in range(count)] if self.draw_case else []

    def draw_inputs(self, case: Case, generator: Generator) -> tuple[Tensor, ...]:
        """Standard normal, on the generator's device."""
        import torch

        dtype, device = getattr(torch, case.dtype), generator.device
        inputs = [
            torch.randn(shape, generator=generator, dtype=dtype, device=device)
            for shape in self.input_shapes(case.shape)
        ]
        for at in case.transposed:
            inputs[at] = inputs[at].mT.contiguous().mT
        return tuple(inputs)

    def answer(self, case: Case, inputs: tuple[Tensor, ...]) -> tuple[Tensor, Tensor]:
        """The truth and the largest error allowed in each of its elements, both in float64."""
        import torch

        limits, exact_inputs = torch.finfo(inputs[0].dtype), [each.double() for each in inputs]
        truth = self.reference(*exact_inputs, **case.keywords)
        last_place = truth.abs().clamp_(min=limits.smallest_normal).mul_(limits.eps)
        allowed = last_place + self.tolerance(*exact_inputs, **case.keywords)
        if self.errs_like_torch:
            errors = (self.reference(*inputs, **case.keywords) - truth).abs_().nan_to_num_(0, 0)
            allowed = allowed.maximum(last_place.mul_(FEW_LAST_PLACES)).maximum(2 * errors.max())
        return truth, allowed


@dataclass(frozen=True, kw_only=True)
class Operator(Spec):
    """A rung is called with the inputs, the scratch arrays and the output, then the options."""

    launch_hip: Callable[..., None]
    """Launches any of the HIP rungs, given its `HipFile`, the device and its arguments."""
    fastest: Callable[..., Tensor]
    """What `lw.ops` calls. It takes the inputs, and `simulator=` for those on the CPU."""
    scratch_floats: tuple[int, ...] = ()
    """The lengths of the scratch arrays, which a rung finds and leaves full of zeros."""


def draw_size(random: Random, least: int, most: int) -> int:
    """Spread evenly over the orders of magnitude. About half are round numbers."""
    size = round(least * (most / least) ** random.random())
    step = 1 << max(0, size.bit_length() - 2)
    return max(least, size - size % step) if random.random() < 0.5 else size


@functools.cache
def fastest_path(name: str) -> Callable[..., Any]:
    """Imported at its first call, so that a program pays only for the operators that it uses."""
    path: Callable[..., Any] = getattr(
        importlib.import_module(f"{__package__}.{name}.fastest"), name
    )
    return path


def operator_names() -> list[str]:
    return sorted(spec.parent.name for spec in FOLDER.glob("*/spec.py"))


def load_operator(name: str) -> Operator:
    if name not in (names := operator_names()):
        near = difflib.get_close_matches(name.lower(), names, n=1)
        fix = f"did you mean {near[0]}?" if near else f"the operators are {', '.join(names)}"
        raise InputError(f"there is no operator called {name!r}", fix=fix)
    operator: Operator = importlib.import_module(f"{__package__}.{name}.spec").OPERATOR
    return operator
