"""One output's true value, and the error that is allowed in it."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from lanewise.judging.mismatches import locate
from lanewise.results.verdicts import Array, Mismatch

# The least error allowed, in units of the last place. 16-bit sums accumulate in float32.
LAST_PLACES_OF_NARROW_TYPES = {2: 4, 1: 1}
LAST_PLACES = 512  # Winograd's convolution needs some 400; TF32 errs by 4096
POISON_BYTE = 0xFF  # NaN in every floating-point type, and -1 in the integers
FLOOR = (
    f"{LAST_PLACES} last places ({LAST_PLACES_OF_NARROW_TYPES[2]} in 16 bits) "
    "of the element or of the output's mean size"
)


@dataclass(frozen=True)
class Answer:
    """`truth` and `allowed`, the largest error in each element, are float64.

    Integers have no `allowed`: their `truth` is in their own type, and they must match it.
    `reference_error` is the worst of the reference itself.
    """

    truth: Tensor
    allowed: Tensor | None
    dtype: torch.dtype
    reference_error: float | None = None
    reference_is_finite: bool = True

    @functools.cached_property
    def size(self) -> float:
        return mean_size(self.truth)

    @property
    def is_finite(self) -> bool:
        """In the output's own type too, and with no overflow on the way in the reference."""
        return self.allowed is None or (
            self.reference_is_finite and bool(self.truth.to(self.dtype).double().isfinite().all())
        )

    @property
    def tolerance(self) -> float | None:
        return None if self.allowed is None else mean_size(self.allowed)

    def poisoned(self) -> Tensor:
        return poison(torch.empty(self.truth.shape, dtype=self.dtype, device=self.truth.device))

    def widened(self, least: Tensor | float) -> Answer:
        if self.allowed is None:
            return self
        return replace(self, allowed=self.allowed.clamp(min=least))

    def beside(self, output: Tensor) -> Answer:
        """Allowing twice the worst error in the reference's own output."""
        if self.allowed is None:
            return self
        error = worst_difference(output, self.truth)
        is_finite = bool(output.double().isfinite().all())
        return replace(
            self.widened(2 * error), reference_error=error, reference_is_finite=is_finite
        )

    def unlike(self, output: Tensor) -> str | None:
        """How its shape or its type differs, if one does."""
        if (output.shape, output.dtype) == (self.truth.shape, self.dtype):
            return None
        expected = Array(tuple(self.truth.shape), type_name(self.dtype))
        return f"the output is {array_of(output)}, not {expected}"

    def mismatch(self, output: Tensor) -> Mismatch | None:
        output = output.to(self.truth.device)
        if self.allowed is None:
            right = output == self.truth
        else:
            # The first passes an infinity where the truth overflows the type.
            exact = output.double()
            right = (exact == self.truth.to(self.dtype).double()) | (
                exact.isnan() & self.truth.isnan()
            )
            right |= (exact - self.truth).abs_() <= self.allowed
        return None if right.all() else locate(~right, output, self.truth, self.allowed)

    def share_used(self, output: Tensor) -> float | None:
        """The largest error, as a share of what is allowed where it lies."""
        if self.allowed is None or not output.numel():
            return None
        errors = (output.to(self.truth.device).double() - self.truth).abs_()
        return float(errors.div_(self.allowed).nan_to_num_(0, 0).max())


def answer_from(output: Tensor, truth: Tensor, terms: float = 1) -> Answer:
    """For a reference that states no tolerance. `terms` is how many inputs go into an element."""
    if not output.is_floating_point():
        return Answer(output, None, output.dtype)
    truth = truth.double()
    return Answer(truth, floor_of(truth, output.dtype, terms), output.dtype).beside(output)


def floor_of(truth: Tensor, dtype: torch.dtype, terms: float = 1) -> Tensor:
    """The roundings of a long sum add up as the root of its length."""
    limits = torch.finfo(dtype)
    last_places = LAST_PLACES_OF_NARROW_TYPES.get(dtype.itemsize) or max(
        LAST_PLACES, 2 * math.sqrt(terms)
    )
    least = max(mean_size(truth), limits.smallest_normal)
    return truth.abs().nan_to_num_(0, 0).clamp_(min=least).mul_(last_places * limits.eps)


def mean_size(values: Tensor) -> float:
    return float(values.double().abs().nan_to_num_(0, 0).mean()) if values.numel() else 0.0


def worst_difference(one: Tensor, other: Tensor) -> float:
    """Among the finite elements."""
    return float((one.double() - other).abs_().nan_to_num_(0, 0).max()) if one.numel() else 0.0


def poison(tensor: Tensor) -> Tensor:
    """Fills it with what no right answer is likely to be."""
    if tensor.dtype == torch.bool or tensor.is_complex():
        return tensor.fill_(torch.nan if tensor.is_complex() else True)
    integers = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
    tensor.view(integers[tensor.element_size()]).fill_(-1)
    return tensor


def array_of(tensor: Tensor) -> Array:
    return Array(tuple(tensor.shape), type_name(tensor.dtype))


def type_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")
