"""A candidate is a user's file that claims to solve a problem."""

from __future__ import annotations

import functools
import inspect
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lanewise.compiler.options import Options
from lanewise.compiler.units import load_unit, unit_from_text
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


def load_candidate(path: Path, problem: Problem, text: str | None = None) -> Candidate:
    """A `text` stands for what the file holds. Includes and imports are still found beside it."""
    return PythonCandidate(path, problem, text) if is_python(path) else NativeCandidate(path, text)


def is_python(path: Path) -> bool:
    return path.suffix.lower() == ".py"


def builds_extension(text: str) -> bool:
    return bool(re.search(r"^[^#\n]*\b(load_inline|cpp_extension\.load)\(", text, re.MULTILINE))


class NativeCandidate(Candidate):
    """HIP or CUDA, with a host function `solve`. A `main` of its own is left uncalled."""

    language = "hip"

    def __init__(self, path: Path, text: str | None = None):
        options = Options(defines=("main=lanewise_unused_main",))
        unit = load_unit(path, options) if text is None else unit_from_text(text, options, path)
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

    def __init__(self, path: Path, problem: Problem, text: str | None = None):
        self._file, self._problem = PythonFile(path, text), problem
        self.language = "triton" if "triton" in self._file.text else "torch"
        self._entries = ["ModelNew", "custom_kernel", "solve"]
        self._entries += [problem.name] if problem.spec else []
        self._start: Mapping[str, Any] | None = None
        self._defined: dict[str, Any] | None = None
        self._model_of = functools.lru_cache(4)(
            lambda construct, kind, memory: construct(kind, memory) if construct else kind()
        )

    def prepare(self, trial: Trial, place: Place) -> Work:
        if place.gpu is None and builds_extension(self._file.text):
            raise UnsupportedError("load_inline builds against torch's C++, and so needs a GPU")
        if self._defined is None:
            self._start, self._defined = trial.namespace, self._file.run(trial.namespace)
        elif trial.namespace and self._start and trial.namespace is not self._start:
            self._follow(trial.namespace)
        defined = self._defined
        with self._file.blamed(CandidateError):
            call = self._problem.bind(defined, trial) or self._bound(defined, trial, place)

        def work() -> object:
            try:
                return call()
            except (Exception, SystemExit):
                with self._file.blamed(CandidateError):  # only now: it would add to the host's time
                    raise

        return work

    def _follow(self, namespace: Mapping[str, Any]) -> None:
        """The problem's sizes have changed. The file is run again only if it may have read them."""
        assert self._start is not None and self._defined is not None
        before, self._start = self._start, namespace
        inherited = {name for name, it in before.items() if self._defined.get(name) is it}
        inherited -= {*self._file.assigned, "__builtins__"}
        sizes = {name for name in inherited if isinstance(before[name], int | float | tuple | list)}
        if sizes & self._file.names_in():
            self._defined = self._file.run(namespace)
        else:
            self._defined.update({name: namespace[name] for name in inherited & namespace.keys()})

    def _entry(
        self, defined: Mapping[str, Any], start: Mapping[str, Any] | None
    ) -> tuple[str, Any]:
        for name in self._entries:
            if callable(defined.get(name)) and defined[name] is not (start or {}).get(name):
                return name, defined[name]
        if start and defined["Model"] is not start["Model"]:  # an edited copy of the problem
            return "ModelNew", defined["Model"]
        raise InputError(
            f"{self._file.path} is not a candidate: it defines none of {', '.join(self._entries)}"
        )

    def _bound(self, defined: Mapping[str, Any], trial: Trial, place: Place) -> Work:
        entry, function = self._entry(defined, trial.namespace)
        if entry == "solve":
            return self._bound_solve(function, trial, place)
        if entry == "custom_kernel":
            return functools.partial(function, trial.inputs)
        if entry == "ModelNew":
            memory = tensors_in(trial.inputs)[0].device
            function = self._model_of(trial.construct, function, memory)
        return functools.partial(function, *trial.inputs, **trial.keywords)

    def _bound_solve(self, function: Any, trial: Trial, place: Place) -> Work:
        given = [it.to(place.python_memory) for it in solve.arrays_to_read(trial)]
        name, arrays = str(self._file.path), len(given) + len(trial.outputs)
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
