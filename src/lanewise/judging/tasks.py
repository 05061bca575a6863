"""A problem in GPU MODE's convention: a folder with `task.yml` and `reference.py`."""

from __future__ import annotations

import contextlib
import copy
import functools
import math
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from lanewise.compiler.sources import read_source
from lanewise.judging.assignments import staged
from lanewise.judging.counting import META, cost_of, weightless
from lanewise.judging.model_files import seed_all
from lanewise.judging.problems import Problem, UnsoundError
from lanewise.judging.python_files import MOST_MESSAGE, PythonFile, headline
from lanewise.judging.shrinking import Settings, Weight
from lanewise.judging.task_files import TASK_FILE, files_of, read_task
from lanewise.judging.trials import Fault, Trial, tensors_in
from lanewise.measure.timer import Work
from lanewise.operators.spec import Case
from lanewise.records import file_hashes
from lanewise.results.errors import InputError

SEED = "seed"
GROSS = 1 / 16
MOST_OTHER_CASES = 3
NEEDED = ("generate_input", "ref_kernel", "check_implementation")


@dataclass(frozen=True, kw_only=True)
class TaskTrial(Trial):
    """The task's own checker decides. It returns (is right, why not), or in old tasks only why.

    Its tolerance suits only the task's own inputs, so on varied ones only a gross error counts.
    Where it would pass zeros, ours must be met too. `expected` is what the reference returned.
    """

    check: Callable[[Any, Any], Any]
    expected: Any = None

    def fault(self, output: object) -> Fault | None:
        outputs, ours = tensors_in(output), super().fault(output)
        if len(outputs) != len(self.answers):
            return ours
        if self.is_varied:
            widened = (it.widened((it.truth.abs() + it.size) * GROSS) for it in self.answers)
            is_near = not Trial.fault(self.answered(*widened), outputs)
            return None if is_near or not self.objection(outputs) else ours
        if why := self.objection(outputs):
            if ours and ours.mismatch:
                return Fault(f"{ours.reason}. The task's checker says: {why}", ours.mismatch)
            return ours or Fault(f"the task's checker says: {why}")
        return ours if ours and self._is_lax else None

    @property
    def _is_lax(self) -> bool:
        return not self.objection([it.poisoned().zero_() for it in self.answers])

    def objection(self, outputs: list[Tensor]) -> str | None:
        (data,) = copy.deepcopy(self.inputs)
        each, device = iter(outputs), tensors_in(data)[0].device
        output = tree_map_only(Tensor, lambda _: next(each).to(device, copy=True), self.expected)
        try:
            said = self.check(data, output)
        except (torch.OutOfMemoryError, torch.AcceleratorError):
            raise
        except Exception as error:
            return headline(error)
        is_right, why = said if isinstance(said, tuple) else (not said, said)
        return None if is_right else " ".join(str(why).split())[: MOST_MESSAGE // 2] or "wrong"


class Task(Problem):
    """Its files put their tensors on "cuda" by themselves."""

    inputs = "the task's own"
    tolerance = "the task's own checker"

    def __init__(self, folder: Path):
        self.name = str(folder)
        task, files = read_task(folder / TASK_FILE), files_of(folder)
        self.sources = file_hashes([folder / TASK_FILE, *files.values()])
        self._tests, self._benchmarks = (
            [Case((), "", tuple(it.items())) for it in task.get(name) or []]
            for name in ("tests", "benchmarks")
        )
        if "reference.py" not in files or not self.cases(simulated=False):
            raise InputError(f"{folder / TASK_FILE} must list reference.py, and some benchmarks")
        self.settings = self.cases(simulated=False)[0].keywords
        # They import each other by the names under which they are listed.
        python = {Path(name).name: path for name, path in files.items() if name.endswith(".py")}
        sys.path.insert(0, str(staged({name: read_source(it).text for name, it in python.items()})))
        self._file = PythonFile(files["reference.py"])
        self.text = f"{task.get('description') or ''}\n{self._file.text}".lstrip()
        self._namespace = self._file.run(error_type=UnsoundError, name="reference")
        if missing := [name for name in NEEDED if name not in self._namespace]:
            raise InputError(f"{self._file.path} does not define {' or '.join(missing)}")

    def cases(self, simulated: bool) -> Sequence[Case]:
        small = self._tests[:1]
        return small if simulated and small else self._benchmarks or self._tests

    def other_cases(self, case: Case) -> list[Case]:
        """Of its tests, the smallest."""
        others = {repr(_sizes(it)): it for it in self._tests if _sizes(it) != _sizes(case)}
        by_size = sorted(
            others.values(), key=lambda it: math.prod(filter(None, _sizes(it).values()))
        )
        return by_size[:MOST_OTHER_CASES]

    def weigh(self, case: Case, settings: Settings) -> Weight | None:
        case = replace(case, options=tuple({**case.keywords, **settings}.items()))
        with contextlib.suppress(Exception), weightless():
            inputs = self.draw_inputs(case, META, seed=0)
            return Weight(_sizes(case), *cost_of(self.setup(case, META), inputs))
        return None

    def setup(self, case: Case, memory: torch.device, seed: int = 0) -> Trial:
        return TaskTrial(
            case,
            self._namespace["ref_kernel"],
            sizes=_sizes(case),
            writes_inputs=True,  # many tasks hand over the buffer for the output among them
            takes_options=False,
            check=self._namespace["check_implementation"],
        )

    def draw_inputs(self, case: Case, memory: torch.device, seed: int) -> tuple[Any, ...]:
        options = {name: it ^ seed if _is_seed(name, it) else it for name, it in case.options}
        seed_all(seed)
        with self._file.blamed(UnsoundError):
            return (self._namespace["generate_input"](**options),)

    def solve(self, trial: Trial) -> Trial:
        with self._file.blamed(UnsoundError):
            expected = trial.reference(*copy.deepcopy(trial.inputs))
            solved = super().solve(trial)
        assert isinstance(solved, TaskTrial)
        options = tuple(it for it in solved.case.options if not _is_seed(*it))
        solved = replace(solved, case=replace(solved.case, options=options), expected=expected)
        # Such as a Cholesky factor of a matrix that is no longer positive definite.
        if trial.is_varied and (why := solved.objection(tensors_in(expected))):
            raise UnsoundError(f"on these inputs, its reference fails its own check: {why}")
        return solved

    def bind(self, defined: Mapping[str, Any], trial: Trial) -> Work | None:
        kernel = defined.get("custom_kernel")
        return functools.partial(kernel, *trial.inputs) if callable(kernel) else None


def _is_seed(name: str, value: object) -> bool:
    return name == SEED and isinstance(value, int)


def _sizes(case: Case) -> dict[str, int | float]:
    return {name: it for name, it in case.options if isinstance(it, int | float) and name != SEED}
