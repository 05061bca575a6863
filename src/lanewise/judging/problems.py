"""A problem says what is to be computed, on which cases, and what counts as right."""

from __future__ import annotations

import copy
import functools
import hashlib
import inspect
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from lanewise.judging import practice
from lanewise.judging.answers import FLOOR, answer_from
from lanewise.judging.counting import run_counted
from lanewise.judging.practice.specs import Practice
from lanewise.judging.python_files import headline
from lanewise.judging.shrinking import SIMULATOR, Room, Settings, Weight, require_room
from lanewise.judging.task_files import TASK_FILE
from lanewise.judging.trials import (
    Trial,
    answered_by,
    changed,
    draw_trial,
    dtype_name,
    set_up,
    tensors_in,
)
from lanewise.judging.variations import OFFSET, VARIATIONS, VARIED_TYPES, Variation
from lanewise.measure.timer import Work
from lanewise.operators.spec import EAGER, FOLDER, Case, Operator, Peer, Spec
from lanewise.records import file_hashes
from lanewise.results.errors import InputError, OutOfMemoryError

CHECK_BYTES_PER_ELEMENT = 32  # the array, its float64 twin, and what comparing them takes
# An edge's size that is past the first, and far beyond the case's own, gives way to the second.
MODEST_SIZE, LONG_SIZE = 8500, 8191
# Kernels are written for one of these, and rightly refuse others.
FIXED_SIZES = ("head_size", "head_dim", "embedding_dimension", "d_head", "d_k", "d_v")


class UnsoundError(InputError):
    """The problem's own code fails, or cannot tell a right answer from a wrong one."""


class Problem(ABC):
    """`inputs` says how they are drawn. `settings` are what `--set` may change, with their values.

    `sources` has the SHA-256 of its files, and `text` is what defines its answer. Only a built-in
    problem has a `spec`. Without `has_float64`, the reference's own output is taken as the truth.
    """

    name: str
    sources: Mapping[str, str]
    settings: Mapping[str, Any]
    inputs = "the problem's own"
    dtypes: Sequence[str] = ()
    peers: Sequence[Peer] = (EAGER,)
    spec: Spec | None = None
    text: str | None = None
    tolerance = f"twice the reference's own worst error, or {FLOOR}"
    variations: Sequence[Variation] = VARIATIONS
    has_float64 = True
    has_roofline = True

    @property
    def operator(self) -> Operator | None:
        """Of a built-in problem that has a ladder."""
        return self.spec if isinstance(self.spec, Operator) else None

    @abstractmethod
    def cases(self, simulated: bool) -> Sequence[Case]:
        """Its own. The judge times the first."""

    @abstractmethod
    def setup(self, case: Case, memory: torch.device, seed: int = 0) -> Trial:
        """All of a trial but its inputs and answers. The seed is the weights'."""

    @abstractmethod
    def draw_inputs(self, case: Case, memory: torch.device, seed: int) -> tuple[Any, ...]: ...

    def edges(self, case: Case) -> list[Case]:
        """Small cases like it, in which a mistake at an edge shows."""
        return []

    def other_cases(self, case: Case) -> list[Case]:
        """Those that a candidate for this case must get right too."""
        return []

    def weigh(self, case: Case, settings: Settings) -> Weight | None:
        """The case with these settings, found without taking its memory. None if it cannot be."""
        return None

    def require_small(self, case: Case, room: Room = SIMULATOR) -> None:
        require_room(self.name, {}, functools.partial(self.weigh, case), room)

    def bind(self, defined: Mapping[str, Any], trial: Trial) -> Work | None:
        """From a candidate's globals to its call, if the problem has a convention of its own."""
        return None

    def draw(self, case: Case, memory: torch.device, seed: int = 0) -> Trial:
        if memory.type == "cpu":
            self.require_small(case)
        inputs = self.draw_inputs(case, memory, seed)
        return self.solve(replace(self.setup(case, memory, seed), inputs=inputs))

    def solve(self, trial: Trial) -> Trial:
        """With its answers and its costs, and its case in the shape and type of its inputs."""
        given = copy.deepcopy(trial.inputs)
        counted = run_counted(trial, given)
        inputs, outputs = tensors_in(trial.inputs), tensors_in(counted.output)
        if not inputs or not outputs:
            raise UnsoundError(f"the reference of {self.name} must take and return tensors")
        writes_inputs = trial.writes_inputs or bool(changed(trial.inputs, given))
        del given
        truths = self.truths(trial, trial.inputs) or outputs
        longest = max(it.numel() for it in inputs)
        answers = (
            answer_from(output, truth, longest / max(1, output.numel()))
            for output, truth in zip(outputs, truths, strict=True)
        )
        return replace(
            trial.answered(*answers),
            case=replace(
                trial.case, shape=tuple(inputs[0].shape), dtype=dtype_name(inputs + outputs)
            ),
            bytes_moved=counted.bytes_moved,
            flops=counted.flops,
            writes_inputs=writes_inputs,
        )

    def truths(self, trial: Trial, inputs: tuple[Any, ...]) -> list[Tensor] | None:
        """The reference's outputs in float64. None if it has a type built into it."""
        if not self.has_float64:
            return None
        reference = trial.reference
        try:
            if isinstance(reference, torch.nn.Module):
                reference = copy.deepcopy(reference).double()
            return tensors_in(reference(*in_float64(inputs), **trial.keywords))
        except (torch.OutOfMemoryError, torch.AcceleratorError):
            raise
        except Exception:
            return None


class BuiltIn(Problem):
    spec: Spec
    inputs = "standard normal"
    tolerance = "twice the reference's own worst error, or the operator's bound in last places"

    def __init__(self, spec: Spec):
        self.spec, self.name, self.dtypes, self.peers = spec, spec.name, spec.dtypes, spec.peers
        if self.operator:
            folders = FOLDER / spec.name, FOLDER / "include"
            self.sources = {f"lanewise/operators/{it.name}": _folder_hash(it) for it in folders}
        else:
            (digest,) = file_hashes([practice.FOLDER / "specs.py"]).values()
            self.sources = {"lanewise/judging/practice/specs.py": digest}
        if isinstance(spec, Practice) and spec.subtracts_mean:
            self.variations = (*VARIATIONS, OFFSET)
        self.text = inspect.getsource(spec.reference)
        sizes = dict(zip(spec.dimensions, spec.cases[0].shape, strict=True))
        self.settings = sizes | defaults_of(spec.reference)

    def cases(self, simulated: bool) -> Sequence[Case]:
        return self.spec.simulated_cases if simulated else self.spec.cases

    def edges(self, case: Case) -> list[Case]:
        return [replace(case, shape=shape) for shape in self.spec.edge_shapes]

    def other_cases(self, case: Case) -> list[Case]:
        """The edges, in the sizes that a `solve` is told of, and one for each other option."""

        def fitted(name: str, size: int, own: int) -> int:
            if name in FIXED_SIZES:
                return own
            return size if size <= max(2 * own, MODEST_SIZE) else LONG_SIZE

        shapes = (map(fitted, self.spec.dimensions, it, case.shape) for it in self.spec.edge_shapes)
        edges = [replace(case, shape=it) for it in map(tuple, shapes) if it != case.shape]
        usual, sets = defaults_of(self.spec.reference), self.spec.option_sets
        others = [it for it in sets if len(sets) > 1 and usual | dict(it) != usual | case.keywords]
        return [*edges[:-1], *(replace(edges[-1], options=it) for it in others), *edges[-1:]]

    def weigh(self, case: Case, settings: Settings) -> Weight:
        sizes = {**set_up(self.spec, case).sizes, **settings}
        trial = set_up(self.spec, replace(case, shape=tuple(map(int, sizes.values()))))
        return Weight(sizes, trial.bytes_moved, trial.flops)

    def setup(self, case: Case, memory: torch.device, seed: int = 0) -> Trial:
        return set_up(self.spec, case)

    def draw_inputs(self, case: Case, memory: torch.device, seed: int) -> tuple[Any, ...]:
        return self.spec.draw_inputs(case, torch.Generator(memory).manual_seed(seed))

    def solve(self, trial: Trial) -> Trial:
        return _beside_reference(answered_by(self.spec, trial))

    def draw(self, case: Case, memory: torch.device, seed: int = 0) -> Trial:
        # Linux grants more memory than it has, and then kills the process that uses it.
        needed_bytes = self.spec.elements_moved(case.shape) * CHECK_BYTES_PER_ELEMENT
        if memory.type == "cpu" and needed_bytes > host_memory_bytes():
            raise OutOfMemoryError(
                f"this machine has too little memory for {case} and its float64 reference",
                fix="choose a smaller --shape",
            )
        try:
            return _beside_reference(draw_trial(self.spec, case, memory, seed))
        except (torch.OutOfMemoryError, torch.AcceleratorError):
            raise
        except (RuntimeError, TypeError) as error:
            raise InputError(f"PyTorch's {self.name} refuses {case}: {headline(error)}") from error


def load_problem(word: str) -> Problem:
    """A built-in name, a KernelBench file, or a GPU MODE task's folder."""
    from lanewise.judging.model_files import ModelFile
    from lanewise.judging.tasks import Task

    path = Path(word)
    if word in practice.problem_names():
        return BuiltIn(practice.load_spec(word))
    if path.name == TASK_FILE or os.path.isdir(path):  # noqa: PTH112  it never raises
        return Task(path.parent if path.name == TASK_FILE else path)
    if path.suffix in (".hip", ".cu", ".cpp"):
        fix = f"name the problem first, as in: add {word}"
        raise InputError(f"{word} is a candidate, not a problem", fix=fix)
    return ModelFile(path)


def compiled_model(model: Callable[..., Any]) -> Callable[..., Any]:
    """Unlike an operator, a model need not be one graph."""
    torch.compiler.reset()
    return torch.compile(model, dynamic=False)


def in_float64(inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    def widened(tensor: Tensor) -> Tensor:
        return tensor.to(torch.float64 if tensor.dtype in VARIED_TYPES else tensor.dtype, copy=True)

    return tuple(tree_map_only(Tensor, widened, inputs))


def _beside_reference(trial: Trial) -> Trial:
    return trial.answered(trial.answers[0].beside(trial.reference(*trial.inputs, **trial.keywords)))


def _folder_hash(folder: Path) -> str:
    files = sorted(it for it in folder.rglob("*.*") if it.suffix != ".pyc")
    return hashlib.sha256("".join(file_hashes(files).values()).encode()).hexdigest()


def defaults_of(function: Any) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters.values()
    return {it.name: it.default for it in parameters if it.default is not it.empty}


def host_memory_bytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
