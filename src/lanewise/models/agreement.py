"""Whether a changed model's outputs still agree with the original's."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from lanewise.models.tensors import PLAIN, describe, leaves
from lanewise.results.models import Agreement

TIMES_THE_ORIGINALS = 2
WORST_TIMES_THE_ORIGINALS = 4  # the largest of many errors varies more than their mean does
# The least error allowed, in units of the last place: for 16 bits, a single rounding. Sums in
# float32 differ by more than that with their order alone.
LEAST_PLACES, LEAST_PLACES_OF_WIDE_TYPES = 0.5, 32
PLACES_WITH_NO_EXACT_RUN = 4
UNDERFLOW = 4 * 2.0**-24  # four of float16's smallest steps
# Past this the two runs have parted ways, and twice their distance would let anything through.
MOST_ORIGINAL_ERROR = 0.2
CHUNK = 1 << 24


class _Error(NamedTuple):
    """The root mean square, as a share of the truth's, and the largest, of the truth's largest."""

    typical: float
    worst: float


def wider_type(dtype: torch.dtype) -> torch.dtype:
    return torch.float32 if dtype.itemsize < 4 else torch.float64


def agree(what: str, got: Any, original: Any, exact: Any) -> Agreement:
    """Each is a nest of tensors. With no `exact` run, `got` must lie very near the original.

    Every tensor must agree by itself. The errors told are those of the one that is furthest off.
    """
    ours, theirs = dict(leaves(got)), dict(leaves(original))
    truths = {} if exact is None else dict(leaves(exact))
    if odd := sorted(ours.keys() ^ theirs.keys()):
        return Agreement(what, None, None, f"only one of them has output{odd[0]}")
    each = [
        _agree(what, f"output{at}".removesuffix("."), ours[at], theirs[at], truths.get(at))
        for at in theirs
    ]
    return max(each, key=lambda it: (it.fault is not None, it.error or 0.0, it.error is not None))


def why_uncheckable(outputs: Any) -> str | None:
    values = [_as_tensor(leaf) for _, leaf in leaves(outputs)]
    tensors = [it for it in values if isinstance(it, Tensor) and it.numel()]
    if not tensors:
        return "it returns no tensor"
    if any(it.is_floating_point() and bool(it.isnan().all()) for it in tensors):
        return "its output is NaN"
    return None if any(bool(it.any()) for it in tensors) else "its output is all zeros"


def _agree(what: str, name: str, got: Any, original: Any, exact: Any) -> Agreement:
    def refused(fault: str) -> Agreement:
        return Agreement(what, None, None, f"{name} {fault}")

    got, original, exact = map(_as_tensor, (got, original, exact))
    if not isinstance(got, Tensor) or not isinstance(original, Tensor):
        is_same = type(got) is type(original) and (not isinstance(got, PLAIN) or got == original)
        return Agreement(what, None, None) if is_same else refused("differs")
    if describe(got) != describe(original):
        return refused(f"is {describe(got)}, and not {describe(original)}")
    if not isinstance(exact, Tensor) or exact.shape != original.shape:
        exact = None
    if not got.is_floating_point():
        differs = got != original if exact is None else (got != original) & (got != exact)
        count = int(differs.sum())
        fault = f"differs in {count:,} of {got.numel():,} elements"
        return refused(fault) if count else Agreement(what, None, None)

    least = torch.finfo(got.dtype).eps
    least *= LEAST_PLACES if got.element_size() < 4 else LEAST_PLACES_OF_WIDE_TYPES
    base = None if exact is None else _error(original, exact, original)
    is_chaotic = base is not None and base.typical > MOST_ORIGINAL_ERROR
    if base is None or is_chaotic:
        base, exact, least = None, original, least * PLACES_WITH_NO_EXACT_RUN
    error = _error(got, exact, original)
    if math.isinf(error.typical):
        return refused("has NaN or infinity where the original has another value")
    typical, worst = base or (0.0, 0.0)
    allowed = _Error(
        max(TIMES_THE_ORIGINALS * typical, least), WORST_TIMES_THE_ORIGINALS * max(worst, least)
    )
    told = None
    if error.typical > allowed.typical:
        told = f"{name} is off by {error.typical:.2g}, and {allowed.typical:.2g} is allowed"
    elif error.worst > allowed.worst:
        told = f"an element of {name} is off by {error.worst:.2g}, not {allowed.worst:.2g} or less"
    if told and _differ_only_by_underflow(got, original):
        return Agreement(what, None, None)
    if told and is_chaotic:
        told += "; the original is itself too far from a run of higher precision to go by"
    return Agreement(what, error.typical, base.typical if base else None, told)


def _differ_only_by_underflow(got: Tensor, original: Tensor) -> bool:
    """Below float16's least normal number, the last place stops shrinking with the value."""
    return got.dtype == torch.float16 and float((got - original).abs().max()) <= UNDERFLOW


def _error(got: Tensor, truth: Tensor, original: Tensor) -> _Error:
    """Infinities, and masks of the type's lowest value, must be as the original has them."""
    squares = size = worst = peak = 0.0
    largest = torch.finfo(original.dtype).max
    flat = (torch.split(it.flatten(), CHUNK) for it in (got, truth, original))
    for ours, exact, theirs in zip(*flat, strict=True):
        is_ordinary = theirs.abs() < largest
        is_same = (ours == theirs) | (ours.isnan() & theirs.isnan())
        if not bool(torch.where(is_ordinary, ours.isfinite(), is_same).all()):
            return _Error(math.inf, math.inf)
        exact = exact[is_ordinary].double()
        if exact.numel():
            distance = (ours[is_ordinary].double() - exact).abs_().nan_to_num_(math.inf, math.inf)
            squares, size = squares + float(distance @ distance), size + float(exact @ exact)
            worst, peak = max(worst, float(distance.max())), max(peak, float(exact.abs().max()))
    if not 0 < size < math.inf:
        return _Error(1.0, 1.0) if squares else _Error(0.0, 0.0)
    return _Error(math.sqrt(squares / size), worst / peak)


def _as_tensor(value: Any) -> Any:
    """Numbers that have left torch are outputs all the same, and most likely were float32."""
    if isinstance(value, float):
        return torch.tensor(value, dtype=torch.float32)
    if type(value).__module__ == "numpy" and value.dtype.kind in "biufc":
        value = torch.tensor(value.copy())
    if not isinstance(value, Tensor):
        return value
    dense = value.to_padded_tensor(0.0) if value.is_nested else value.detach().to_dense()
    return torch.view_as_real(dense.resolve_conj()) if dense.is_complex() else dense
