"""The doctor's checkup as terminal text and as JSON."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from lanewise.report.columns import aligned
from lanewise.report.phrases import counted, printable, shortened
from lanewise.results.doctor import Checkup, Diagnosis, Gpu

FORMAT = 1
MAX_DETAIL_WIDTH = 60

_GATES = {
    "system": "1 the system sees the GPU",
    "torch": "2 PyTorch computes on it",
    "hip": "3 a HIP kernel is right",
    "triton": "  a Triton kernel is right",
}
_VERDICTS = {True: "ok", False: "FAILED", None: "skipped"}


def checkup_json(checkup: Checkup) -> dict[str, Any]:
    return {"format": FORMAT, **asdict(checkup)}


def checkup_text(checkup: Checkup) -> str:
    """The diagnoses come last, where the terminal leaves them in view."""
    record = [["", ""], *([name, text] for name, text in checkup.environment.items())]
    gates = [
        [_GATES[it.id], _VERDICTS[it.passed], shortened(it.detail, MAX_DETAIL_WIDTH)]
        for it in checkup.gates
    ]
    parts = [
        ["For a bug report:", *(f"  {line}" for line in aligned(record, "<<")[1:])],
        *map(_gpu, checkup.gpus),
        aligned([["", "", ""], *gates], "<<<")[1:],
        *map(_diagnosis, checkup.diagnoses),
        [_summary(checkup)],
    ]
    return printable("\n\n".join("\n".join(lines) for lines in parts))


def _gpu(gpu: Gpu) -> Iterator[str]:
    place = "hidden GPU" if gpu.index is None else f"gpu:{gpu.index}"
    name = gpu.name or gpu.vendor.upper()
    yield f"{place}: " + _known(name, gpu.arch, "integrated" if gpu.integrated else None)
    units = (
        gpu.compute_units
        and f"{gpu.compute_units} {'SMs' if gpu.vendor == 'nvidia' else 'compute units'}"
    )
    count = gpu.multiprocessor_count and f"multiProcessorCount {gpu.multiprocessor_count}"
    if count and gpu.compute_units == 2 * (gpu.multiprocessor_count or 0):
        count += " (it counts pairs)"
    lines = [
        _known(gpu.wave_size and f"waves of {gpu.wave_size}", units, count),
        _known(
            None if gpu.busy_percent is None else f"{gpu.busy_percent}% busy",
            _of("clock", gpu.clock_mhz, gpu.max_clock_mhz, "{:,}", "MHz"),
            _of("memory", _gib(gpu.memory_used_bytes), _gib(gpu.memory_bytes), "{:.1f}", "GiB"),
            gpu.memory_clock_mhz and f"memory clock {gpu.memory_clock_mhz:,} MHz",
        ),
    ]
    yield from (f"  {line}" for line in lines if line)


def _known(*facts: object) -> str:
    return ", ".join(str(fact) for fact in facts if fact)


def _of(what: str, now: float | None, most: float | None, form: str, unit: str) -> str | None:
    figures = " of ".join(form.format(it) for it in (now, most) if it is not None)
    return f"{what} {'up to ' * (now is None)}{figures} {unit}" if figures else None


def _gib(size_bytes: int | None) -> float | None:
    return None if size_bytes is None else size_bytes / 2**30


def _diagnosis(it: Diagnosis) -> Iterator[str]:
    """Nothing is wrapped, so that a message can be searched for and a command pasted."""
    yield f"{it.severity}: {it.message} [{it.id}]"
    yield f"  fix: {it.fix}"


def _summary(checkup: Checkup) -> str:
    severities = [it.severity for it in checkup.diagnoses]
    counts = [counted(severities.count(it), it) for it in ("error", "warning") if it in severities]
    return f"{' and '.join(counts)}. Nothing was changed." if counts else "No fault was found."
