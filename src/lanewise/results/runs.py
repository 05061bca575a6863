"""What came of running a whole program."""

from __future__ import annotations

import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from lanewise.results.errors import LanewiseError
from lanewise.results.findings import Finding
from lanewise.results.kernels import LaunchShape
from lanewise.results.profiled import Profiled
from lanewise.results.profiles import Profile, combined
from lanewise.results.resources import LaunchResources, Resources
from lanewise.results.traces import Trace

TimeIs = Literal["measured", "predicted"]
Checks = Literal["none", "default", "thorough"]


@dataclass(frozen=True)
class LaunchRecord:
    """One launch. `full_name` tells apart the instances of a template, which share a `name`.

    `resources` and `trace` come with the first launch of a kernel and shape, and `profile` with
    each that was observed. A rehearsal was only timed, on scratch memory.
    """

    name: str
    full_name: str
    shape: LaunchShape
    time_us: float | None
    host_seconds: float | None = None
    static_lds_bytes: int | None = None
    profile: Profile | None = None
    resources: LaunchResources | None = None
    fully_checked: bool = False
    trace: Trace | None = None
    is_rehearsal: bool = False


@dataclass(frozen=True, eq=False)
class KernelRun:
    """All launches of one kernel with one shape.

    `time_us` is the median of `samples_us`, and `host_seconds` the CPU time spent simulating them.
    """

    name: str
    full_name: str
    shape: LaunchShape
    launches: int
    time_us: float | None
    time_is: TimeIs
    host_seconds: float | None = None
    lds_bytes: int | None = None
    observed_launches: int | None = None
    profile: Profile | None = None
    resources: LaunchResources | None = None
    trace: Trace | None = None
    samples_us: tuple[float, ...] = ()

    @property
    def block_lds_bytes(self) -> int | None:
        """Static and dynamic. The real compiler knows best what it kept."""
        static_bytes = self.resources.compiled.lds_bytes if self.resources else None
        if static_bytes is None:
            return self.lds_bytes
        return static_bytes + self.shape.dynamic_lds_bytes

    @property
    def needs(self) -> dict[str, int | None]:
        compiled = self.resources.compiled if self.resources else Resources()
        occupancy = self.resources.occupancy if self.resources else None
        return {
            "vgprs": compiled.vgprs,
            "sgprs": compiled.sgprs,
            "lds_bytes": self.block_lds_bytes,
            "scratch_bytes": compiled.scratch_bytes,
            "spilled_vgprs": compiled.spilled_vgprs,
            "spilled_sgprs": compiled.spilled_sgprs,
            "waves_per_simd": occupancy.waves_per_simd if occupancy else None,
        }


@dataclass(frozen=True)
class RunResult:
    """`device` is spelled as `--device` takes it, and `product` is the card's own name.

    `program_status` is the exit status; 128 + N if signal N ended the program, as in a shell; and
    None if Lanewise stopped it. `error` is why Lanewise could not see the program to its end.
    `notes` are sentences about the run as a whole.
    """

    device: str
    simulated: bool
    program_status: int | None
    checks: Literal["full", "sampled", "none"]
    findings: tuple[Finding, ...] = ()
    kernels: tuple[KernelRun, ...] = ()
    product: str | None = None
    error: LanewiseError | None = None
    notes: tuple[str, ...] = ()
    profiled: Profiled | None = None

    @property
    def exit_status(self) -> int:
        if self.error:
            return self.error.exit_status
        has_errors = any(finding.severity == "error" for finding in self.findings)
        return 1 if has_errors or self.program_status != 0 else 0


def checks_made(
    checks: Checks, launches: Iterable[LaunchRecord]
) -> Literal["full", "sampled", "none"]:
    if checks == "none":
        return "none"
    return "full" if all(launch.fully_checked for launch in launches) else "sampled"


def kernel_runs(launches: Iterable[LaunchRecord], time_is: TimeIs) -> tuple[KernelRun, ...]:
    """One entry for each kernel and shape, in order of first launch."""
    groups: dict[tuple[str, LaunchShape], list[LaunchRecord]] = {}
    for launch in launches:
        groups.setdefault((launch.full_name, launch.shape), []).append(launch)
    return tuple(_summary(group, time_is) for group in groups.values())


def _summary(group: list[LaunchRecord], time_is: TimeIs) -> KernelRun:
    first = group[0]
    times_us = [launch.time_us for launch in group if launch.time_us is not None]
    seconds = [launch.host_seconds for launch in group if launch.host_seconds is not None]
    static_bytes = first.static_lds_bytes
    profiles = [launch.profile for launch in group if launch.profile]
    return KernelRun(
        name=first.name,
        full_name=first.full_name,
        shape=first.shape,
        launches=len(group),
        time_us=statistics.median(times_us) if times_us else None,
        time_is=time_is,
        host_seconds=sum(seconds) if seconds else None,
        lds_bytes=None if static_bytes is None else static_bytes + first.shape.dynamic_lds_bytes,
        observed_launches=len(profiles) if time_is == "predicted" else None,
        profile=combined(profiles) if profiles else None,
        resources=first.resources,
        trace=first.trace,
        samples_us=tuple(times_us),
    )
