"""From the log that the shim writes (see shim/launch_log.h) to kernels and findings."""

from __future__ import annotations

import statistics
from collections import Counter
from dataclasses import dataclass, field, replace

from lanewise.compiler.vendor.symbols import SourceName, source_name
from lanewise.devices.driver import Card
from lanewise.devices.gpu import fault, refused
from lanewise.results.findings import Finding, collapse
from lanewise.results.kernels import LaunchShape
from lanewise.results.runs import KernelRun

_FULL = Finding(
    "too-many-launches", "warning", "the launch log filled up, so later launches are not reported"
)


@dataclass
class _Kernel:
    source: SourceName
    shape: LaunchShape
    static_lds_bytes: int | None = None
    launches: int = 0
    times_ns: list[int] = field(default_factory=list)


def read_log(text: str, card: Card) -> tuple[tuple[KernelRun, ...], tuple[Finding, ...]]:
    kernels: dict[str, _Kernel] = {}
    findings: list[Finding] = []
    *lines, _cut_short = text.split("\n")
    for line, count in Counter(lines).items():
        match line.split(" "):
            case ["kernel", key, *sizes, symbol]:
                x, y, z, width, height, depth, lds_bytes = map(int, sizes)
                shape = LaunchShape((x, y, z), (width, height, depth), lds_bytes)
                kernels[key] = _Kernel(source_name(symbol), shape)
            case ["lds", key, size_bytes]:
                kernels[key].static_lds_bytes = int(size_bytes)
            case ["launch", key]:
                kernels[key].launches = count
            case ["time", key, time_ns]:
                kernels[key].times_ns += [int(time_ns)] * count
            case ["refused", key, error, threads, lds]:
                finding = _refusal(card, kernels[key], error, int(threads), int(lds))
                findings.append(replace(finding, count=count))
            case ["fault", error, key]:
                findings.append(_fault(error, kernels.get(key)))
            case ["full"]:
                findings.append(_FULL)
    ran = (kernel for kernel in kernels.values() if kernel.launches or kernel.times_ns)
    return tuple(map(_summary, ran)), collapse(findings)


def _summary(kernel: _Kernel) -> KernelRun:
    static_bytes = kernel.static_lds_bytes
    return KernelRun(
        name=kernel.source.name,
        full_name=kernel.source.full_name,
        shape=kernel.shape,
        # A graph's launches are only timed, and with events only some launches are.
        launches=max(kernel.launches, len(kernel.times_ns)),
        time_us=statistics.median(kernel.times_ns) / 1000 if kernel.times_ns else None,
        time_is="measured",
        samples_us=tuple(time_ns / 1000 for time_ns in kernel.times_ns),
        lds_bytes=None if static_bytes is None else static_bytes + kernel.shape.dynamic_lds_bytes,
    )


def _fault(error: str, last: _Kernel | None) -> Finding:
    if last is None:
        return fault(error, None)
    finding = fault(error, last.source.name)
    return replace(finding, fix=f"{finding.fix}; or try --explain {last.source.name}")


def _refusal(
    card: Card, kernel: _Kernel, error: str, max_threads: int, max_dynamic_lds_bytes: int
) -> Finding:
    name, static_bytes = kernel.source.name, kernel.static_lds_bytes
    message = f"{card.product} refuses to launch {name}: {error}"
    unexplained = Finding("invalid-launch", "error", message, kernel=name)
    if static_bytes is None:  # the runtime would not even describe the kernel
        return unexplained
    why = refused(card, name, kernel.shape, max_threads, static_bytes, max_dynamic_lds_bytes)
    return why or unexplained
