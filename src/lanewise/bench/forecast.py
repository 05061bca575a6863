"""A launch cannot be stopped, so work that would take too long is foreseen, and left out."""

from __future__ import annotations

from dataclasses import replace

from lanewise.measure.timer import Counts
from lanewise.operators.spec import Case, Operator

BUDGETS_A_RUN = 10
NAIVE_SLOWDOWN = 10_000  # no rung is further than this from the limit
PROBE_SHARE = 1 / 16
SMALLEST_HALVED = 1024  # below it lie heads and their sizes, and shapes that leave the GPU idle


def too_slow(expected_us: float, counts: Counts) -> str | None:
    """Why work is left out, if it is."""
    if expected_us <= BUDGETS_A_RUN * counts.budget_us:
        return None
    seconds = float(f"{expected_us / 1e6:.2g}")
    return f"one run would take about {seconds:,g} s; raise --budget to wait for it"


def probe_case(
    operator: Operator, case: Case, limit_us: float | None, counts: Counts
) -> Case | None:
    """A smaller case to time a rung on first, if even a naive one could be too slow on this."""
    if limit_us and not too_slow(limit_us * NAIVE_SLOWDOWN, counts):
        return None
    shape, most_flops = case.shape, PROBE_SHARE * operator.flops(case.shape, **case.keywords)
    while (largest := max(shape)) >= SMALLEST_HALVED:
        shape = tuple(size // 2 if size == largest else size for size in shape)
        if 0 < operator.flops(shape, **case.keywords) <= most_flops:
            return replace(case, shape=shape)
    return None
