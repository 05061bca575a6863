"""The result of a script that ran on a GPU, from what its process told."""

from __future__ import annotations

from dataclasses import replace

from lanewise.devices.gpu import GpuDevice
from lanewise.programs.gpu.explain import Wanted, not_launched, with_replay
from lanewise.programs.journal import Journal
from lanewise.programs.supervisor import Ending
from lanewise.results.errors import UnsupportedError
from lanewise.results.runs import Checks, RunResult
from lanewise.targets import load_target


def measured_result(
    journal: Journal, ending: Ending, gpu: GpuDevice, wanted: Wanted | None, checks: Checks
) -> RunResult:
    error = journal.error(ending)
    result = RunResult(
        device=gpu.name,
        simulated=False,
        program_status=None if error else ending.status,
        checks="none",
        findings=journal.findings(ending),
        kernels=tuple(journal.measured.values()),
        product=gpu.card.product,
        error=error,
        notes=tuple(journal.notes),
    )
    if wanted is None or error:
        return result
    if (replayed := journal.replayed) is None:
        not_triton = UnsupportedError(
            f"{wanted.name} is not a Triton kernel, and in a script --explain replays only those",
            fix="run the script on the simulator, with a smaller problem",
        )
        return replace(
            result, error=journal.not_explained or not_launched(wanted, result) or not_triton
        )
    record, target = replayed.record, load_target(replayed.chip)
    measured = journal.measured.get((record.full_name, replayed.shape))
    if measured is None:  # the launch ended the process
        return replace(result, findings=(*replayed.findings, *result.findings))
    return with_replay(
        result, measured, record, replayed.findings, checks, wanted.number, gpu.card, target
    )
