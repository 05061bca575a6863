"""Sets the problem, hears each candidate, and writes the verdict."""

from __future__ import annotations

import contextlib
import socket
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import torch

from lanewise.devices.selection import choose_device
from lanewise.judging.answers import array_of
from lanewise.judging.assignments import problem_of
from lanewise.judging.candidates import is_python
from lanewise.judging.places import GpuPlace, HostingPlace, Place
from lanewise.judging.problems import UnsoundError
from lanewise.judging.processes.channel import FailedError, Failure, Server
from lanewise.judging.processes.children import Limits
from lanewise.judging.processes.orders import Called
from lanewise.judging.processes.tray import Tray
from lanewise.judging.python_files import headline, is_out_of_memory
from lanewise.judging.referee.contestant import Contestant
from lanewise.judging.referee.exam import Exam
from lanewise.judging.referee.hearing import Hearing
from lanewise.judging.referee.limits import GIB, TIMEOUT_S, floor_us, gpu_room, is_hoard, limits_for
from lanewise.judging.referee.race import Race
from lanewise.judging.referee.review import review
from lanewise.judging.rulings import Round
from lanewise.judging.shrinking import TooLargeError
from lanewise.judging.solve import declared_parameters
from lanewise.judging.sweeps import Sweep, cases_of
from lanewise.judging.trials import tensors_in
from lanewise.measure import peaks
from lanewise.measure.conditions import exact_float32
from lanewise.operators.spec import Case
from lanewise.programs.first_use import prepare_observers
from lanewise.results.errors import InputError, KernelError, UnsupportedError
from lanewise.results.findings import collapse
from lanewise.results.verdicts import Assignment, PeerName, Source, Statement, Terms
from lanewise.targets import load_target


def main(connection: socket.socket, control: int) -> NoReturn:
    with torch.no_grad(), exact_float32():
        Server(connection).serve(Referee(socket.socket(fileno=control)), _explain)


class Referee:
    """It is asked to `locate`, to `state`, and then for each candidate to `check` and to `time`."""

    def __init__(self, control: socket.socket):
        self._control = control
        self._exams: dict[str | None, tuple[Exam, Statement]] = {}
        self._baseline: Contestant | None = None
        self._hearing: Hearing | None = None

    def locate(self, assignment: Assignment) -> Statement:
        """All that can be said before any of the problem's code has run."""
        choice = choose_device(assignment.device)
        self._assignment = replace(assignment, device=choice.name)
        self._place: Place
        if choice.kind == "gpu":
            self._place = GpuPlace(choice.index, "device", cold=False)
            self._peaks, product = self._place.peaks(afresh=False), self._place.product
        else:
            target = load_target(choice.chip)
            with contextlib.suppress(UnsupportedError):  # it needs a HIP compiler; Triton does not
                prepare_observers(target)
            self._place = HostingPlace(choice.chip, cold=True)
            self._peaks, product = peaks.modelled_peaks(target), target.product
        self._trays = Tray(gpu=self._place.gpu), Tray(gpu=self._place.gpu)
        self._located = Statement(
            assignment.problem, choice.name, product, "", versions=self._place.versions
        )
        return self._located

    def state(self) -> Statement:
        self._problem = problem_of(self._assignment)
        try:
            return self._exam(self._assignment.dtype)[1]
        except TooLargeError as error:
            if not self._assignment.shrink or not error.settings:
                raise
            settings = (*self._assignment.settings, *error.settings)
        self._assignment = replace(self._assignment, settings=settings)
        return self._exam(self._assignment.dtype)[1]

    def check(self, source: Source, terms: Terms, seed: int) -> Round:
        """The candidate is kept until it is dismissed."""
        exam, self._statement = self._exam(self._assignment.dtype or self._type_of(source))
        limits = limits_for(exam, terms)

        def hear() -> Round:
            review(source)
            self._hearing = hearing = Hearing(exam, self._enter(source, limits, 0), seed)
            hearing.check()
            if self._place.gpu is None or not terms.timed:
                hearing.require_own_work()
                return self._round()
            baseline = self._baseline_for(terms, limits)
            self._race = Race(hearing, baseline, floor_us(exam, self._peaks))
            with self._place.locked(alone=False):
                self._race.warm_up()
            return replace(self._round(), awaits_timing=True)

        return self._ruled(hear)

    def time(self) -> Round:
        def race() -> Round:
            assert self._hearing
            with self._place.locked(alone=True):
                samples = self._race.run()
            self._hearing.require_own_work()
            return replace(self._round(), samples=samples, method=self._race.method)

        return self._ruled(race)

    def dismiss(self) -> bool:
        if self._hearing:
            self._hearing.candidate.close()
        self._hearing = None
        return True

    def _ruled(self, stage: Callable[[], Round]) -> Round:
        try:
            return stage()
        except FailedError as error:
            return self._round(error.failure)
        except (torch.OutOfMemoryError, torch.AcceleratorError) as error:
            if self._place.gpu is None or not self._hearing or "out of memory" not in str(error):
                raise
            free_bytes = torch.cuda.mem_get_info()[0]
            self._hearing.candidate.close()
            held_bytes = torch.cuda.mem_get_info()[0] - free_bytes
            if not is_hoard(held_bytes, self._hearing.exam):
                self._place_is_full(self._hearing.exam.case, error)
        self._drop_baseline()
        reason = f"it held {held_bytes / GIB:.1f} GiB of the GPU's memory, and left too little"
        return self._round(Failure("memory", reason))

    def _place_is_full(self, case: Case, error: BaseException) -> NoReturn:
        if self._place.gpu is not None:
            self._problem.require_small(case, gpu_room(self._place.gpu))
        raise error

    def _round(self, failure: Failure | None = None) -> Round:
        heard = self._hearing
        if not heard:
            return Round(self._statement, self._problem.tolerance, failure)
        typical = heard.typical or Called()
        return Round(
            self._statement,
            self._problem.tolerance,
            failure,
            tuple(heard.checks),
            collapse([*heard.findings, *(failure.findings if failure else ())]),
            tuple(heard.delegated),
            typical.kernels or (),
            typical.time_us,
            typical.method,
            output=heard.candidate.child.output,
            notes=tuple(heard.notes),
            paths=(str(heard.candidate.path), heard.candidate.scratch),
        )

    def _enter(self, who: Source | PeerName, limits: Limits, side: int) -> Contestant:
        gpu, tray = self._place.gpu, self._trays[side]
        return Contestant(self._control, self._assignment, who, limits, gpu, tray)

    def _baseline_for(self, terms: Terms, limits: Limits) -> Contestant:
        """It is kept for the next candidate, unless fresh processes are asked for."""
        if self._baseline and (self._baseline.who != terms.baseline or terms.processes > 1):
            self._drop_baseline()
        if not self._baseline:
            self._baseline = self._enter(terms.baseline, Limits(max(limits.time_s, TIMEOUT_S)), 1)
        return self._baseline

    def _drop_baseline(self) -> None:
        if self._baseline:
            self._baseline.close()
        self._baseline = None

    def _exam(self, dtype: str | None) -> tuple[Exam, Statement]:
        if dtype not in self._exams:
            problem, assignment, place = self._problem, self._assignment, self._place
            sweep = Sweep(dtypes=(dtype,) if dtype else (), settings=assignment.settings)
            cases = cases_of(problem, sweep, place.gpu is None, first_only=True)
            if len(cases) > 1:
                raise InputError(
                    "the judge takes one value for each --set", fix="lanewise bench sweeps several"
                )
            if place.gpu is None:
                problem.require_small(cases[0])
            try:
                with place.locked(alone=False):
                    exam = Exam(problem, cases[0], place, assignment)
            except torch.OutOfMemoryError as error:
                self._place_is_full(cases[0], error)
            except (RuntimeError, KernelError) as error:
                raise UnsoundError(f"its reference fails: {headline(error)}") from error
            self._exams[dtype] = exam, self._statement_of(exam)
        return self._exams[dtype]

    def _statement_of(self, exam: Exam) -> Statement:
        problem, sample = exam.problem, exam.sample
        sizes: dict[str, Any] = {**problem.settings, **sample.sizes, **exam.case.keywords}
        limit = self._peaks.limit(sample.bytes_moved, sample.flops, sample.case.dtype)
        names = [it.partition("=")[0].strip() for it in self._assignment.settings]
        return replace(
            self._located,
            problem=problem.name,
            case=str(sample.case),
            sizes=sizes,
            changed={name: sizes[name] for name in names},
            inputs=tuple(map(array_of, tensors_in(sample.inputs))),
            weights=tuple(map(array_of, sample.parameters)),
            outputs=sample.outputs,
            reference=problem.text,
            bytes_moved=sample.bytes_moved,
            flops=sample.flops,
            limit=limit if problem.has_roofline else None,
            sources=problem.sources,
        )

    def _type_of(self, source: Source) -> str | None:
        """A built-in problem is set in the type that a HIP `solve` is written for."""
        if not self._problem.spec or is_python(Path(source.name)):
            return None
        with contextlib.suppress(InputError):
            arrays = [it.dtype for it in declared_parameters(source) if it.is_array]
            own = self._exams[None][0].case.dtype
            return next((it for it in arrays[:1] if it in self._problem.dtypes and it != own), None)
        return None


def _explain(error: BaseException) -> Failure | None:
    if is_out_of_memory(error.__cause__ or error):
        reason = "there is too little memory for the problem and its float64 reference"
        return Failure(None, f"{reason}\n  fix: choose smaller sizes with --set")
    if isinstance(error, UnsoundError):
        return Failure("problem", str(error))
    if isinstance(error, torch.AcceleratorError):
        return Failure("problem", f"its reference fails: {headline(error)}")
    return None
