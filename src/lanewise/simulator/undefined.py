"""Findings for undefined values: where each was read, and where it came to matter."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from lanewise.results.findings import Finding, Location
from lanewise.simulator.places import Places
from lanewise.simulator.tallies import Tally
from lanewise.simulator.wave.kernel import KernelPlan
from lanewise.simulator.wave.state import Fault


def uses_of_undefined(
    tallies: Sequence[Tally], plan: KernelPlan, places: Places
) -> Iterator[Finding]:
    """One for each origin, however many uses it has."""
    reads = [it for it in tallies if it.fault == Fault.UNDEFINED_READ]
    told: set[object] = set()
    for use in (it for it in tallies if it.fault == Fault.UNDEFINED_USE):
        origins = plan.origins[use.number]
        # With no read of its own to blame, the value came through LDS or a local array.
        found = [it for it in reads if it.number in origins.sites]
        found = found or ([] if origins.variables else reads)
        read = min(found, key=lambda it: abs(it.block - use.block), default=None)
        variable = next(filter(None, origins.variables), "")
        origin = _line(read.site.where) if read else variable
        if origin not in told:
            told.add(origin)
            yield _finding(use, read, variable, places, plan.is_triton)


def _finding(
    use: Tally, read: Tally | None, variable: str, places: Places, is_triton: bool
) -> Finding:
    kind, where = "uninitialized", (read or use).site.where
    lines = [f"line {_line(use.site.where)}: the value {use.site.note}"]
    if read is None:
        headline = f"use of {variable or 'a variable'} before it is set"
        lines[0] += f", in {places.thread(use.thread)}"
        fix = "give the variable a value where it is declared"
    elif read.site.kind == "shuffle":
        kind, headline = "inactive-lane", "a shuffle reads an inactive lane"
        who = places.thread(read.thread)
        lines.insert(0, f"line {_line(where)}: {who} reads lane {read.address}, which is not here")
        fix = "let the whole wave reach the shuffle, with idle threads holding a neutral value"
    else:
        place = places.find(read.address, read.site)
        headline = f"read of uninitialised {place.element if place else 'memory'}"
        who = places.thread(read.thread)
        lines.insert(0, f"line {_line(where)}: {who} reads it, and nothing has written it")
        fix = "write it before it is read: LDS and local arrays start out with stale values"
        if is_triton:
            fix = "torch.empty leaves memory as it was: use torch.zeros, or mask out what is unset"
        elif place and place.is_global:
            fix = "fill it first, with hipMemset or hipMemcpy: hipMalloc does not clear memory"
    headline += f" in {places.kernel}, {places.block((read or use).block)}"
    other = _line(use.site.where) if use.site.where != where else None
    message = "\n".join([headline, *lines])
    found = Finding(kind, "error", message, fix, places.kernel, other_line=other, count=use.count)
    return found.at(where)


def _line(where: Location | None) -> int | None:
    return where.line if where else None
