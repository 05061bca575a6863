"""A candidate that won a hot spot's problem, in that operator's place."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from lanewise.judging.python_files import PythonFile
from lanewise.models.changes import Calls, Change, NotApplicable, Settings, Stage
from lanewise.models.general.rewriting import Arguments, replace_cases
from lanewise.models.operands import found_in
from lanewise.models.simulation import AsIfOnGpu, running_triton
from lanewise.models.workloads import Workload
from lanewise.records import file_hashes
from lanewise.results.models import Operator


class Winner(Change):
    """Its settings name the `problem` and the `source`, with their hashes: a plan holds no code."""

    name = "winner"
    summary = "the agent's kernel for a hot spot"
    stage = Stage.OPERATORS

    def settings_for(self, case: str, problem: Path, source: Path) -> Settings:
        files = {"problem": str(problem.absolute()), "source": str(source.absolute())}
        return {"case": case, **files, "sha256": file_hashes(files.values())}

    def propose(self, workload: Workload, model: nn.Module) -> Sequence[Settings]:
        raise NotApplicable("only a campaign proposes it")

    def apply(self, model: nn.Module, settings: Settings, calls: Calls) -> None:
        case = str(settings["case"])
        kernel, is_in_place = _load(settings), case.partition("(")[0].endswith("_")

        def run(arguments: Arguments) -> Tensor:
            calls.count += 1
            tensors = found_in(arguments, Tensor)
            if tensors[0].is_cuda:
                out = kernel(*tensors)
            else:
                with running_triton(is_needed=True), AsIfOnGpu():
                    out = kernel(*tensors)
            result: Tensor = tensors[0].copy_(out) if is_in_place else out
            return result

        replace_cases(model, [case], run)

    def covers(self, operator: Operator, settings: Settings) -> bool:
        return bool(operator.case == settings["case"])


WINNER = Winner()


def _load(settings: Settings) -> Callable[..., Any]:
    problem, source = files = str(settings["problem"]), str(settings["source"])
    if not source.endswith(".py"):
        raise NotApplicable(f"{source} is not Python, and only Python can be put into a model")
    found = file_hashes(files)
    for file in files:
        if found.get(file) != settings["sha256"][file]:
            raise NotApplicable(f"{file} is missing, or has been edited")
    defined = PythonFile(Path(source)).run(PythonFile(Path(problem)).run())
    if "ModelNew" not in defined:
        raise NotApplicable(f"{source} defines no ModelNew")
    kernel: Callable[..., Any] = defined["ModelNew"]()
    return kernel
