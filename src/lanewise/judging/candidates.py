"""A candidate is a user's file that claims to solve a problem."""

from __future__ import annotations

import functools
import inspect
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lanewise.compiler.options import Options
from lanewise.compiler.units import load_unit
from lanewise.judging import native, solve
from lanewise.judging.places import Place
from lanewise.judging.problems import Problem
from lanewise.judging.python_files import PythonFile
from lanewise.judging.trials import Trial, tensors_in
from lanewise.measure.timer import Work
from lanewise.results.errors import InputError, LanewiseError, UnsupportedError


class CandidateError(LanewiseError):
    """It raised an exception when it was called."""

    exit_status = 1


class Candidate(ABC):
    language: str

    @abstractmethod
    def prepare(self, trial: Trial, place: Place) -> Work:
        """Work that returns the candidate's output for the trial's inputs."""


def load_candidate(path: Path, problem: Problem) -> Candidate:
    return PythonCandidate(path, problem) if is_python(path) else NativeCandidate(path)


def is_python(path: Path) -> bool:
    return path.suffix.lower() == ".py"


class NativeCandidate(Candidate):
    """HIP or CUDA, with a host function `solve`. A `main` of its own is left uncalled."""

    language = "hip"

    def __init__(self, path: Path):
        unit = load_unit(path, Options(defines=("main=lanewise_unused_main",)))
        self._name = unit.name
        self._parameters = solve.declared_parameters(unit)
        self._unit = native.adapted(unit, self._parameters)

    def prepare(self, trial: Trial, place: Place) -> Work:
        given = solve.arrays_to_read(trial)
        solve.check_arrays(self._name, self._parameters, trial)
        names = [it.name for it in self._parameters if not it.is_array and not it.is_stream]
        numbers = solve.numbers_for(self._name, names, trial)
        call = place.native_call(self._unit, given, numbers)
        return solve.with_new_outputs(call, trial, place.memory)


class PythonCandidate(Candidate):
    """Triton or PyTorch. The first of its entry points that the file defines is called."""

    def __init__(self, path: Path, problem: Problem):
        self._file = PythonFile(path)
        self.language = "triton" if "triton" in self._file.text else "torch"
        self._entries = ["ModelNew", "custom_kernel", "solve"]
        self._entries += [problem.name] if problem.operator else []
        self._loaded: tuple[Mapping[str, Any] | None, dict[str, Any]] | None = None

    def prepare(self, trial: Trial, place: Place) -> Work:
        if place.gpu is None and "load_inline(" in self._file.text:
            raise UnsupportedError("load_inline builds against torch's C++, and so needs a GPU")
        entry, function = self._entry(trial.namespace)
        with self._file.blamed(CandidateError):
            call = self._bound(entry, function, trial, place)

        def work() -> object:
            try:
                return call()
            except (Exception, SystemExit):
                with self._file.blamed(CandidateError):  # only now: it would add to the host's time
                    raise

        return work

    def _entry(self, start: Mapping[str, Any] | None) -> tuple[str, Any]:
        """The file is run again when the problem's globals have changed."""
        if self._loaded is None or self._loaded[0] is not start:
            self._loaded = start, self._file.run(start)
        defined = self._loaded[1]
        for name in self._entries:
            if callable(defined.get(name)) and defined[name] is not (start or {}).get(name):
                return name, defined[name]
        if start and defined["Model"] is not start["Model"]:  # an edited copy of the problem
            return "ModelNew", defined["Model"]
        raise InputError(
            f"{self._file.path} is not a candidate: it defines none of {', '.join(self._entries)}"
        )

    def _bound(self, entry: str, function: Any, trial: Trial, place: Place) -> Work:
        if entry == "solve":
            return self._bound_solve(function, trial, place)
        if entry == "custom_kernel":
            return functools.partial(function, trial.inputs if trial.answers else trial.inputs[0])
        if entry == "ModelNew":
            memory = tensors_in(trial.inputs)[0].device
            function = trial.construct(function, memory) if trial.construct else function()
        return functools.partial(function, *trial.inputs, **trial.keywords)

    def _bound_solve(self, function: Any, trial: Trial, place: Place) -> Work:
        given = [it.to(place.python_memory) for it in solve.arrays_to_read(trial)]
        name, arrays = str(self._file.path), len(given) + len(trial.answers)
        declared = list(inspect.signature(function).parameters.values())
        solve.check_arrays(name, [solve.Parameter("", True)] * len(declared[:arrays]), trial)
        asked = [it.name for it in declared[arrays:] if it.default is it.empty]
        numbers = dict(zip(asked, solve.numbers_for(name, asked, trial), strict=True))
        numbers |= {
            it.name: trial.keywords[it.name] for it in declared if it.name in trial.keywords
        }
        return solve.with_new_outputs(
            lambda outputs: function(*given, *outputs, **numbers), trial, place.python_memory
        )
