"""A program's run as the record that is kept of it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from lanewise.report import phrases
from lanewise.report.run_json import run_document
from lanewise.results.records import Measurement, Record
from lanewise.results.runs import KernelRun, RunResult


def run_record(
    result: RunResult, subject: str, sources: Mapping[str, str], arguments: Sequence[str]
) -> Record:
    """`arguments` are the compiler's flags and the program's own, which both bear on its times."""
    return Record(
        "run",
        subject,
        result.device,
        result.product,
        phrases.outcome(result),
        sources=sources,
        versions=_versions(result, is_script=subject.lower().endswith(".py") or not sources),
        method={"arguments": list(arguments)},
        measurements=tuple(map(_measurement, result.kernels)),
        document=run_document(result),
    )


def _versions(result: RunResult, is_script: bool) -> dict[str, str | None]:
    versions: dict[str, str | None] = {}
    if not result.simulated:
        from lanewise.devices.selection import open_gpu
        from lanewise.measure.conditions import driver_version

        gpu = open_gpu(int(result.device.partition(":")[2]))
        versions["driver"] = driver_version(gpu.card.vendor)
    if is_script:
        from lanewise.doctor.packages import Packages

        packages = Packages()
        versions |= {
            it.name: it.version for it in [packages.torch, *packages.triton_owners()] if it
        }
    return versions


def _measurement(kernel: KernelRun) -> Measurement:
    return Measurement(
        kernel.full_name,
        phrases.chevrons(kernel.shape),
        kernel.time_us,
        kernel.time_is,
        samples_us=kernel.samples_us,
        launches=kernel.launches,
    )
