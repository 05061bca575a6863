"""The screen's child process: it compiles each candidate for the problem, and launches none."""

from __future__ import annotations

import socket
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

import torch

from lanewise.agent.knobs.figures import Figures, hip_figures, triton_figures
from lanewise.compiler.options import Options
from lanewise.compiler.units import load_unit
from lanewise.devices.selection import choose_device, open_gpu
from lanewise.judging.answers import array_of
from lanewise.judging.assignments import problem_of
from lanewise.judging.candidates import builds_extension, is_python, load_candidate
from lanewise.judging.places import open_place
from lanewise.judging.processes.channel import Failure, Server
from lanewise.judging.python_files import headline
from lanewise.judging.sweeps import Sweep, cases_of
from lanewise.judging.trials import copied, tensors_in
from lanewise.results.verdicts import Assignment
from lanewise.targets import load_target


def main(connection: socket.socket, _control: int) -> NoReturn:
    with torch.no_grad():
        Server(connection).serve(Rehearsal(), lambda error: Failure("crash", headline(error)))


class Rehearsal:
    def enter(self, assignment: Assignment, start: Path) -> bool:
        """Triton compiles for the arguments that it is given, so Python needs the real inputs."""
        self._choice = choose_device(assignment.device)
        if not is_python(start):
            return True
        self._place = place = open_place(self._choice, "device", cold=False, hosts_python=True)
        self._problem = problem = problem_of(assignment)
        dtypes = (assignment.dtype,) if assignment.dtype else ()
        sweep = Sweep(dtypes=dtypes, settings=assignment.settings)
        case = cases_of(problem, sweep, place.gpu is None, first_only=True)[0]
        with place.locked(alone=False):
            trial = problem.setup(case, place.python_memory)
            trial = replace(trial, inputs=problem.draw_inputs(case, place.python_memory, 0))
            outputs = tensors_in(trial.reference(*copied(trial.inputs), **trial.keywords))
        self._trial = replace(trial, outputs=tuple(map(array_of, outputs)))
        return True

    def figures(self, path: Path) -> Figures:
        if not is_python(path):
            is_gpu = self._choice.kind == "gpu"
            chip = open_gpu(self._choice.index).card if is_gpu else load_target(self._choice.chip)
            return hip_figures(load_unit(path, Options()), chip)
        if builds_extension(path.read_text(encoding="utf-8")):
            return Figures()
        candidate = load_candidate(path, self._problem)
        with self._place.locked(alone=False):
            return triton_figures(lambda: candidate.prepare(self._trial, self._place)())
