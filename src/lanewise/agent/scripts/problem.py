"""A recording as a problem for the judge: each launch is a case, and the original the reference."""

from __future__ import annotations

import functools
import hashlib
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from lanewise.agent.scripts.recording import EXCERPT, Launch, load_recording
from lanewise.agent.scripts.replaying import bound
from lanewise.agent.scripts.values import draw_tensors
from lanewise.judging.answers import FLOOR
from lanewise.judging.problems import Problem
from lanewise.judging.python_files import PythonFile
from lanewise.judging.trials import Trial
from lanewise.measure.timer import Work
from lanewise.operators.spec import Case


class RecordedKernel(Problem):
    inputs = "near those of the script"
    tolerance = f"{FLOOR}, around the original kernel's answer"
    has_float64 = False
    has_roofline = False  # nothing says how much of each tensor the kernel has to touch

    def __init__(self, folder: Path):
        self._folder, self._recording = folder, load_recording(folder)
        self._file = PythonFile(folder / EXCERPT)
        self.name = f"{self._recording.kernel} in {self._recording.script}"
        self.text, self.settings = self._file.text, {}
        self.sources = {EXCERPT: hashlib.sha256(self.text.encode()).hexdigest()}
        sys.path += [it for it in self._recording.imports_from if it not in sys.path]

    def cases(self, simulated: bool) -> Sequence[Case]:
        outputs = (it.views[it.outputs[0]] for it in self._recording.launches)
        return [Case(it.shape, it.dtype, (("launch", at),)) for at, it in enumerate(outputs)]

    def other_cases(self, case: Case) -> list[Case]:
        return [it for it in self.cases(simulated=False) if it.options != case.options]

    def setup(self, case: Case, memory: torch.device, seed: int = 0) -> Trial:
        def reference(*tensors: Tensor) -> object:
            return self._work(case, tensors, self._original)()

        return Trial(case, reference, writes_inputs=True, takes_options=False)

    def draw_inputs(self, case: Case, memory: torch.device, seed: int) -> tuple[Any, ...]:
        return tuple(draw_tensors(self._folder, self._launch(case), memory, seed))

    def solve(self, trial: Trial) -> Trial:
        size_bytes = self._launch(trial.case).size_bytes
        return replace(super().solve(trial), case=trial.case, bytes_moved=size_bytes, flops=None)

    def bind(self, defined: Mapping[str, Any], trial: Trial) -> Work:
        return self._work(trial.case, trial.inputs, defined)

    @functools.cached_property
    def _original(self) -> Mapping[str, Any]:
        return self._file.run()

    def _launch(self, case: Case) -> Launch:
        launch: Launch = self._recording.launches[case.keywords["launch"]]
        return launch

    def _work(self, case: Case, tensors: Sequence[Tensor], defined: Mapping[str, Any]) -> Work:
        launch = self._launch(case)
        call = bound(self._folder, launch, tensors, defined)
        outputs = [tensors[at] for at in launch.outputs]

        def work() -> object:
            call()
            return outputs

        return work


def load(word: str) -> Problem:
    return RecordedKernel(Path(word))
