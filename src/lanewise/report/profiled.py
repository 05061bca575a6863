"""`run --profile`: the profiler's counters beside the simulator's, as text and as JSON."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from lanewise.report.columns import aligned
from lanewise.report.phrases import chevrons, figure, printable, shortened
from lanewise.report.run import MAX_KERNEL_ROWS, MAX_NAME_WIDTH, WIDTH, by_total_time
from lanewise.results.profiled import Profiled, ProfiledKernel
from lanewise.results.runs import KernelRun


def profiled_text(profiled: Profiled, timed: Sequence[KernelRun]) -> str:
    """For those of the `timed` kernels that take longest."""
    longest = {(it.full_name, it.shape) for it in by_total_time(timed)[:MAX_KERNEL_ROWS]}
    shown = [it for it in profiled.kernels if (it.full_name, it.shape) in longest]
    parts = ["\n".join(_table(kernel, profiled)) for kernel in shown]
    if hidden := len(profiled.kernels) - len(shown):
        parts.append(f"({hidden:,} more kernels or shapes; --json lists them all)")
    parts += [
        textwrap.fill(f"note: {it}", WIDTH, subsequent_indent=" " * 6) for it in profiled.notes
    ]
    return printable("\n\n".join(parts))


def profiled_json(profiled: Profiled) -> dict[str, Any]:
    kernels = [
        {
            "name": it.name,
            "full_name": it.full_name,
            "grid": list(it.shape.grid),
            "block": list(it.shape.block),
            "counters": [asdict(pair) for pair in it.counters],
        }
        for it in profiled.kernels
    ]
    return {**vars(profiled), "kernels": kernels}


def _table(kernel: ProfiledKernel, profiled: Profiled) -> Iterator[str]:
    name = shortened(kernel.full_name, MAX_NAME_WIDTH)
    yield f"{name}{chevrons(kernel.shape)}: counters of one launch"
    rows = [["", f"measured by {profiled.tool}", f"counted on {profiled.simulator}", "ratio"]]
    rows += [
        [
            pair.name,
            "unavailable" if pair.measured is None else figure(pair.measured),
            "" if pair.simulated is None else figure(pair.simulated),
            f"{pair.measured / pair.simulated:.2f}" if pair.measured and pair.simulated else "",
        ]
        for pair in kernel.counters
        if pair.measured != 0 or pair.simulated
    ]
    yield from (f"  {line}" for line in aligned(rows, "<>>>") if len(rows) > 1)
