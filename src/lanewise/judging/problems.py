"""A problem says what is to be computed, on which cases, and what counts as right."""

from __future__ import annotations

import hashlib
import inspect
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from lanewise.judging.python_files import headline
from lanewise.judging.trials import Trial, draw_trial
from lanewise.operators.spec import FOLDER, Case, Operator, Peer, load_operator, operator_names
from lanewise.records import file_hashes
from lanewise.results.errors import InputError, OutOfMemoryError

CHECK_BYTES_PER_ELEMENT = 32  # the array, its float64 twin, and what comparing them takes


class Problem(ABC):
    """`inputs` says how they are drawn. `settings` are what `--set` may change, with their values.

    `sources` has the SHA-256 of its files. Only a built-in problem has an `operator`.
    """

    name: str
    sources: Mapping[str, str]
    inputs: str
    dtypes: Sequence[str]
    peers: Sequence[Peer]
    settings: Mapping[str, Any]
    operator: Operator | None = None

    @abstractmethod
    def cases(self, simulated: bool) -> Sequence[Case]:
        """Its own."""

    @abstractmethod
    def draw(self, case: Case, memory: torch.device, seed: int = 0) -> Trial: ...

    def edges(self, case: Case) -> list[Case]:
        """Small cases like it, in which a mistake at an edge shows."""
        return []


class BuiltIn(Problem):
    operator: Operator
    inputs = "standard normal"

    def __init__(self, operator: Operator):
        self.operator = operator
        self.name, self.dtypes, self.peers = operator.name, operator.dtypes, operator.peers
        folders = FOLDER / operator.name, FOLDER / "include"
        self.sources = {f"lanewise/operators/{it.name}": _folder_hash(it) for it in folders}
        sizes = dict(zip(operator.dimensions, operator.cases[0].shape, strict=True))
        self.settings = sizes | defaults_of(operator.reference)

    def cases(self, simulated: bool) -> Sequence[Case]:
        return self.operator.simulated_cases if simulated else self.operator.cases

    def edges(self, case: Case) -> list[Case]:
        return [replace(case, shape=shape) for shape in self.operator.edge_shapes]

    def draw(self, case: Case, memory: torch.device, seed: int = 0) -> Trial:
        # Linux grants more memory than it has, and then kills the process that uses it.
        needed_bytes = self.operator.elements_moved(case.shape) * CHECK_BYTES_PER_ELEMENT
        if memory.type == "cpu" and needed_bytes > host_memory_bytes():
            raise OutOfMemoryError(
                f"this machine has too little memory for {case} and its float64 reference",
                fix="choose a smaller --shape",
            )
        try:
            return draw_trial(self.operator, case, memory, seed)
        except (torch.OutOfMemoryError, torch.AcceleratorError):
            raise
        except (RuntimeError, TypeError) as error:
            raise InputError(f"PyTorch's {self.name} refuses {case}: {headline(error)}") from error


def load_problem(word: str) -> Problem:
    """A built-in name, a KernelBench file, or a GPU MODE task's folder."""
    from lanewise.judging.model_files import ModelFile
    from lanewise.judging.tasks import TASK_FILE, Task

    path = Path(word)
    if word in operator_names():
        return BuiltIn(load_operator(word))
    if path.name == TASK_FILE or os.path.isdir(path):  # noqa: PTH112  it never raises
        return Task(path.parent if path.name == TASK_FILE else path)
    if path.suffix in (".hip", ".cu", ".cpp"):
        fix = f"name the problem first, as in: lanewise bench add {word}"
        raise InputError(f"{word} is a candidate, not a problem", fix=fix)
    return ModelFile(path)


def _folder_hash(folder: Path) -> str:
    files = sorted(it for it in folder.rglob("*.*") if it.suffix != ".pyc")
    return hashlib.sha256("".join(file_hashes(files).values()).encode()).hexdigest()


def defaults_of(function: Any) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters.values()
    return {it.name: it.default for it in parameters if it.default is not it.empty}


def host_memory_bytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
