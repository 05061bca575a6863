"""Runs a script in a process of its own, and gathers what that tells into a result."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, replace

from lanewise.devices.selection import DeviceChoice, open_gpu
from lanewise.programs.first_use import prepare_observers
from lanewise.programs.gpu.explain import Wanted
from lanewise.programs.gpu.run import put_first
from lanewise.programs.journal import Journal
from lanewise.programs.scripts.measured import measured_result
from lanewise.programs.scripts.script import Script
from lanewise.programs.simulated import host
from lanewise.programs.supervisor import Ending
from lanewise.results.errors import UnsupportedError
from lanewise.results.runs import Checks, RunResult, checks_made, kernel_runs
from lanewise.targets import Target, load_target
from lanewise.targets.stand_ins import triton_chip

CHILD = "lanewise.programs.scripts.child"
PLUG_IN = "lanewise.pytest_plugin"


@dataclass(frozen=True)
class Settings:
    """`traces` are for the page. `explain` is a launch on a GPU to simulate as well."""

    checks: Checks = "default"
    traces: bool = False
    sweeps: bool = False
    explain: Wanted | None = None


@dataclass(frozen=True)
class Plan:
    script: Script
    device: DeviceChoice
    settings: Settings


def run_script(
    script: Script, device: DeviceChoice, settings: Settings, timeout_s: float | None
) -> RunResult:
    """The script has the caller's standard streams."""
    if script.name == "pytest" and script.text is None:
        script = replace(script, arguments=("-p", PLUG_IN, *script.arguments))
    plan, journal = Plan(script, device, settings), Journal()
    if device.kind == "gpu":
        gpu = open_gpu(device.index)
        ending = host(CHILD, plan, journal, put_first(gpu), timeout_s)
        return measured_result(journal, ending, gpu, settings.explain, settings.checks)
    target, _ = triton_chip(load_target(device.chip))
    with contextlib.suppress(UnsupportedError):  # it needs the HIP compiler, and Triton does not
        prepare_observers(target)
    ending = host(CHILD, plan, journal, {}, timeout_s)
    return simulated_result(journal, ending, target, settings.checks)


def simulated_result(journal: Journal, ending: Ending, target: Target, checks: Checks) -> RunResult:
    error = journal.error(ending)
    return RunResult(
        device=f"sim:{target.name}",
        simulated=True,
        program_status=None if error else ending.status,
        checks=checks_made(checks, journal.launches),
        findings=journal.findings(ending),
        kernels=kernel_runs(journal.launches, "predicted"),
        product=target.product,
        error=error,
        notes=tuple(journal.notes),
    )
