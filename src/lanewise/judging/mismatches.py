"""Says where an output is wrong, and how."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator

import torch
from torch import Tensor

from lanewise.results.verdicts import Mismatch

MOST_PERIOD = 1024
MOST_RESIDUES = 4
MOST_SAMPLED = 1 << 16
# 16-bit and TF32 arithmetic err by no more than this share of the output's size.
LOW_PRECISION = 1 / 16
ALIKE = 1e-3
_TRIANGLES = {
    "above": functools.partial(torch.triu, diagonal=1),
    "below": functools.partial(torch.tril, diagonal=-1),
}


def locate(wrong: Tensor, output: Tensor, truth: Tensor, allowed: Tensor | None) -> Mismatch:
    flat = int(wrong.flatten().byte().argmax())
    strides = [math.prod(wrong.shape[at + 1 :]) for at in range(wrong.dim())]
    index = tuple(flat // step % size for step, size in zip(strides, wrong.shape, strict=True))
    return Mismatch(
        output=0,
        wrong=int(wrong.sum()),
        elements=wrong.numel(),
        where=_where(wrong),
        how=_how(wrong, output, truth),
        index=index,
        got=_number(output[index]),
        expected=_number(truth[index]),
        allowed=None if allowed is None else _number(allowed[index]),
    )


def sentence(it: Mismatch) -> str:
    within = "" if it.allowed is None else f" within {it.allowed:.2g}"
    values = f"is {it.got:.8g}, and should be {it.expected:.8g}{within}"
    how = f": {it.how}" if it.how else ""
    if it.elements == 1:
        return f"the output {values}{how}"
    return (
        f"it differs in {it.where} ({it.wrong:,} of {it.elements:,}){how}; "
        f"element {list(it.index)} {values}"
    )


def _number(element: Tensor) -> float:
    return float(element.abs() if element.is_complex() else element)


def _where(wrong: Tensor) -> str:
    """Of the ways to say it, the one that takes in the fewest right elements."""
    count, elements = int(wrong.sum()), wrong.numel()
    if count == elements:
        return "every element"
    if count == 1 and not (wrong.flatten()[0] or wrong.flatten()[-1]):
        return "one element"
    covered, words = min(_regions(wrong), key=lambda it: it[0], default=(elements, ""))
    if covered == elements:
        return "most elements" if 2 * count > elements else "scattered elements"
    return f"only {words}" if 2 * count > covered else f"only some of {words}"


def _regions(wrong: Tensor) -> Iterator[tuple[int, str]]:
    """Each holds all the wrong elements. First comes its size."""
    rank, phrases, covered = wrong.dim(), [], 1
    for axis, size in enumerate(wrong.shape):
        hit = wrong.movedim(axis, 0).reshape(size, -1).any(1)
        noun = "element" if rank == 1 else {1: "column", 2: "row"}.get(rank - axis, "position")
        found = _pattern(hit, noun)
        covered *= found[0] if found else size
        if found:
            phrases.append(found[1] + f" along dimension {axis}" * (noun == "position"))
    if phrases:
        yield covered, " of ".join(reversed(phrases))
    if rank > 1 and (found := _pattern(wrong.flatten(), "element")):
        yield found
    if rank > 1 and min(wrong.shape[-2:]) > 2:
        for side, region in _TRIANGLES.items():
            if region(wrong).equal(wrong):
                yield int(region(torch.ones_like(wrong)).sum()), f"the elements {side} the diagonal"


def _pattern(hit: Tensor, noun: str) -> tuple[int, str] | None:
    """How many places the pattern of those that are hit takes in, and its words."""
    places, size = hit.nonzero().flatten(), len(hit)
    first, last, count = int(places[0]), int(places[-1]), len(places)
    span = last - first + 1
    if count == size:
        return None
    if 2 * count <= span + 1 and count > 2 and (periodic := _periodic(places, size, noun)):
        return periodic
    if span == size or 2 * count < span or (count < span and span > 0.9 * size):
        return None
    nouns = f"{span:,} {noun}s" if span > 1 else noun
    if first == 0:
        return span, f"the first {nouns}"
    if last == size - 1 and 2 * span > size and span > 8:
        return span, f"the {noun}s from {first:,} on"
    if last == size - 1:
        return span, f"the last {nouns}"
    return span, f"{noun}s {first:,} to {last:,}" if span > 1 else f"{noun} {first:,}"


def _periodic(places: Tensor, size: int, noun: str) -> tuple[int, str] | None:
    """Tiles and waves come in powers of two."""
    period = 2
    while period <= min(MOST_PERIOD, size // 2):
        residues = torch.unique(places % period).tolist()
        covered = len(residues) * -(-size // period)
        is_run = residues[-1] - residues[0] + 1 == len(residues)
        is_tight = len(residues) < period and 3 * len(places) > 2 * covered
        if is_tight and (is_run or len(residues) <= MOST_RESIDUES):
            listed = " or ".join(map(str, residues))
            which = f"{residues[0]} to {residues[-1]}" if is_run and residues[2:] else listed
            return covered, f"the {noun}s whose index is {which} modulo {period}"
        period *= 2
    return None


def _how(wrong: Tensor, output: Tensor, truth: Tensor) -> str | None:
    if output.is_complex() or output.dtype == torch.bool:
        return None
    values = output[wrong][:MOST_SAMPLED].contiguous()
    got, expected = values.double(), truth[wrong][:MOST_SAMPLED].double()
    if (values.view(torch.int8) == -1).all():
        return "never written, or computed from memory that was not"
    if not got.isfinite().all():
        kind = "NaN" if got.isnan().any() else "infinite"
        return kind if not got.isfinite().any() else f"some are {kind}"
    if not got.any():
        return "zeros"
    is_square = truth.dim() > 1 and truth.shape[-1] == truth.shape[-2]
    if is_square and _are_alike(output.mT.double(), truth.double()):
        return "transposed"
    size = float(expected.abs().mean())
    error = float((got - expected).abs().max())
    if len(got) > 2:
        ratio, offset = float((got / expected).nanmedian()), float((got - expected).median())
        if abs(ratio - 1) > 8 * ALIKE and _are_alike(got, expected * ratio):
            return (
                "the sign is flipped" if abs(ratio + 1) < ALIKE else f"{ratio:.4g} times the truth"
            )
        if _are_alike(got - expected, torch.full_like(got, offset)):
            return f"off by {offset:.4g}"
    is_widespread = 4 * int(wrong.sum()) > wrong.numel()
    if output.dtype.itemsize >= 4 and output.is_floating_point() and is_widespread:  # noqa: SIM102
        if error < LOW_PRECISION * max(size, float(expected.abs().max()) / 4):
            return "slightly, as with 16-bit or TF32 arithmetic, or a rough constant or function"
    return None


def _are_alike(one: Tensor, other: Tensor) -> bool:
    return bool(
        ((one - other).abs() <= 8 * ALIKE * other.abs().clamp(min=other.abs().mean())).all()
    )
