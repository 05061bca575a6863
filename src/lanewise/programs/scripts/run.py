"""Runs a script in a process of its own, and gathers what that tells into a result."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, replace

from lanewise.devices.selection import DeviceChoice, open_gpu
from lanewise.programs.first_use import prepare_observers
from lanewise.programs.gpu.explain import Wanted
from lanewise.programs.gpu.run import put_first
from lanewise.programs.hosting import host
from lanewise.programs.journal import Journal
from lanewise.programs.scripts.failures import MissingLibraryError
from lanewise.programs.scripts.measured import measured_result
from lanewise.programs.scripts.script import Script
from lanewise.programs.supervisor import Ending
from lanewise.results.errors import UnsupportedError
from lanewise.results.runs import Checks, RunResult, checks_made, kernel_runs
from lanewise.targets import Target, load_target
from lanewise.targets.stand_ins import triton_chip

CHILD = "lanewise.programs.scripts.child"
# pytest would warn that it is too late to rewrite our own assertions.
PYTEST_OPTIONS = ("-p", "lanewise.pytest_plugin", "-W", "ignore:Module already imported so")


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
        script = replace(script, arguments=(*PYTEST_OPTIONS, *script.arguments))
    plan, journal = Plan(script, device, settings), Journal()
    if script.encoding_is_guessed:
        journal.notes.append(
            f"python itself would refuse the encoding of {script.name}, so it was read by a guess, "
            "which may have changed its strings. Save it as UTF-8."
        )
    if device.kind == "gpu":
        gpu = open_gpu(device.index)
        ending = host(CHILD, plan, journal, put_first(gpu), timeout_s)
        result = measured_result(journal, ending, gpu, settings.explain, settings.checks)
    else:
        target, _ = triton_chip(load_target(device.chip))
        with contextlib.suppress(UnsupportedError):  # it needs a HIP compiler; Triton does not
            prepare_observers(target)
        ending = host(CHILD, plan, journal, {}, timeout_s)
        result = simulated_result(journal, ending, target, settings.checks)
    if isinstance(result.error, MissingLibraryError) and not result.kernels:
        raise result.error
    return result


def simulated_result(journal: Journal, ending: Ending, target: Target, checks: Checks) -> RunResult:
    error, notes = journal.error(ending), journal.notes
    ran = {launch.full_name for launch in journal.launches if not launch.is_rehearsal}
    checkable = [it for it in journal.launches if not (it.is_rehearsal and it.full_name in ran)]
    names_run = {launch.name for launch in journal.launches if not launch.is_rehearsal}
    if unchecked := dict.fromkeys(it.name for it in checkable if it.name not in names_run):
        advice = "To have a kernel checked, also call it outside do_bench, on a small problem."
        notes = [
            *notes,
            f"Predicted but never run, and so not checked: {', '.join(unchecked)}. {advice}",
        ]
    return RunResult(
        device=f"sim:{target.name}",
        simulated=True,
        program_status=None if error else ending.status,
        checks=checks_made(checks, checkable),
        findings=journal.findings(ending),
        kernels=kernel_runs(journal.launches, "predicted"),
        product=target.product,
        error=error,
        notes=tuple(notes),
    )
