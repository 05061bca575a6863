"""Builds a whole program for the simulator, and runs it in a process of its own."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from lanewise.compiler.host import build_program
from lanewise.compiler.names import hip_to_cuda
from lanewise.compiler.units import Unit
from lanewise.programs.first_use import prepare_observers
from lanewise.programs.host_lines import HostLines
from lanewise.programs.hosting import host, own_name, own_path
from lanewise.programs.journal import Journal
from lanewise.programs.messages import Plan
from lanewise.programs.progress import telling_if_slow
from lanewise.results.findings import Finding
from lanewise.results.runs import Checks, RunResult, checks_made, kernel_runs
from lanewise.targets import Target

SHIM = Path(__file__).parent / "shim"


def run_simulated(
    units: Sequence[Unit],
    arguments: Sequence[str],
    target: Target,
    checks: Checks,
    timeout_s: float | None,
    traces: bool,
    say: Callable[[str], object],
) -> RunResult:
    """The program has the caller's standard streams. `timeout_s` starts once it is built."""
    names = [unit.name for unit in units]
    with telling_if_slow(say, f"lanewise: compiling {', '.join(names)}"):
        program = build_program(units, target, checks != "none", sorted(SHIM.glob("*.c")))
    if program.warnings:
        say(program.warnings.rstrip())
    prepare_observers(target)
    argv = (own_name(units), *arguments)
    plan = Plan(program, dict(enumerate(units, 1)), target, checks, traces, argv)
    journal = Journal(HostLines(program.library, names))
    ending = host("lanewise.programs.child", plan, journal, own_path(units), timeout_s)
    error, findings = journal.error(ending), journal.findings(ending)
    if any(unit.language == "cuda" for unit in units):
        findings = tuple(map(_in_cuda_words, findings))
    return RunResult(
        device=f"sim:{target.name}",
        simulated=True,
        program_status=None if error else ending.status,
        checks=checks_made(checks, journal.launches),
        findings=findings,
        kernels=kernel_runs(journal.launches, "predicted"),
        product=target.product,
        error=error,
    )


def _in_cuda_words(finding: Finding) -> Finding:
    """The runtime knows its calls by HIP's names, but the user wrote CUDA's."""
    names = {**hip_to_cuda(), "hipHostMalloc": "cudaMallocHost"}

    def translated(text: str) -> str:
        return re.sub(r"\bhip[A-Z]\w+", lambda name: names.get(name[0], name[0]), text)

    fix = finding.fix and translated(finding.fix)
    return replace(finding, message=translated(finding.message), fix=fix)
