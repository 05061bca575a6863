"""Builds a whole program for the simulator, and runs it in a process of its own."""

from __future__ import annotations

import os
import pickle
import re
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from lanewise.compiler.host import Program, build_program
from lanewise.compiler.names import hip_to_cuda
from lanewise.compiler.units import Unit
from lanewise.programs import progress
from lanewise.programs.first_use import prepare_observers
from lanewise.programs.host_lines import HostLines
from lanewise.programs.journal import Journal
from lanewise.programs.messages import Plan
from lanewise.programs.supervisor import Ending, supervise
from lanewise.results.findings import Finding
from lanewise.results.runs import Checks, RunResult, checks_made, kernel_runs
from lanewise.targets import Target

SHIM = Path(__file__).parent / "shim"


def run_simulated(
    units: Sequence[Unit],
    arguments: Sequence[str],
    target: Target,
    checks: Checks = "default",
    timeout_s: float | None = None,
    on_built: Callable[[Program], object] = lambda _program: None,
    traces: bool = False,
) -> RunResult:
    """The program has the caller's standard streams. `timeout_s` starts once it is built."""
    program = build_program(units, target, checks != "none", sorted(SHIM.glob("*.c")))
    on_built(program)
    prepare_observers(target)
    argv = (str(Path(units[0].name).with_suffix("")), *arguments)
    plan = Plan(program, dict(enumerate(units, 1)), target, checks, traces, argv)
    journal = Journal(HostLines(program.library, [unit.name for unit in units]))

    environment = {"LANEWISE_EXECUTABLE": os.path.realpath(argv[0])}
    ending = host("lanewise.programs.child", plan, journal, environment, timeout_s)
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


def host(
    module: str,
    plan: object,
    journal: Journal,
    environment: Mapping[str, str],
    timeout_s: float | None,
) -> Ending:
    """Run that module of ours on the plan, and keep what it tells in the journal."""
    with tempfile.TemporaryFile() as file:
        pickle.dump(plan, file)
        file.seek(0)
        # -P: a numpy.py or a random.py in the user's folder must not be taken for the real one.
        ending = supervise(
            sys.executable,
            [sys.executable, "-P", "-m", module, str(file.fileno())],
            environment=environment,
            timeout_s=timeout_s,
            on_line=journal.read,
            pass_fds=[file.fileno()],
        )
    if ending.status is None or ending.killed_by:
        progress.erase_leftovers()
    return ending


def _in_cuda_words(finding: Finding) -> Finding:
    """The runtime knows its calls by HIP's names, but the user wrote CUDA's."""
    names = {**hip_to_cuda(), "hipHostMalloc": "cudaMallocHost"}

    def translated(text: str) -> str:
        return re.sub(r"\bhip[A-Z]\w+", lambda name: names.get(name[0], name[0]), text)

    fix = finding.fix and translated(finding.fix)
    return replace(finding, message=translated(finding.message), fix=fix)
