"""A problem in GPU MODE's convention: a folder with `task.yml` and `reference.py`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from lanewise.compiler.cache import cached, digest
from lanewise.compiler.sources import read_source
from lanewise.judging.counting import run_counted
from lanewise.judging.problems import Problem
from lanewise.judging.python_files import PythonFile, headline
from lanewise.judging.trials import (
    Trial,
    copied,
    dtype_name,
    tensors_in,
)
from lanewise.operators.spec import EAGER, Case
from lanewise.records import file_hashes
from lanewise.results.errors import InputError, UnsupportedError
from lanewise.results.findings import Location

TASK_FILE = "task.yml"
SUBMISSION = "@SUBMISSION@"
MOST_TASK_BYTES = 1 << 20
NEEDED = ("generate_input", "ref_kernel", "check_implementation")


@dataclass(frozen=True, kw_only=True)
class TaskTrial(Trial):
    """The task's own checker decides. It returns (is right, why not), or in old tasks only why."""

    check: Callable[[Any, Any], Any]

    def fault_in(self, output: object) -> str | None:
        (data,) = copied(self.inputs)
        try:
            said = self.check(data, copied(output, tensors_in(data)[0].device))
        except (torch.OutOfMemoryError, torch.AcceleratorError):
            raise
        except Exception as error:
            return f"the task's checker failed on the output: {headline(error)}"
        is_right, why = said if isinstance(said, tuple) else (not said, said)
        return (
            None if is_right else " ".join(str(why).split())[:400] or "the task's checker says so"
        )


class Task(Problem):
    """Its files put their tensors on "cuda" by themselves."""

    inputs = "the task's own"
    dtypes = ()
    peers = (EAGER,)

    def __init__(self, folder: Path):
        self.name = str(folder)
        task = _read_task(folder / TASK_FILE)
        files = {it["name"]: folder / it["source"] for it in task["files"]}
        files = {name: path for name, path in files.items() if path.name != SUBMISSION}
        self.sources = file_hashes([folder / TASK_FILE, *files.values()])
        self._tests, self._benchmarks = (
            [Case((), "", tuple(it.items())) for it in task.get(name) or []]
            for name in ("tests", "benchmarks")
        )
        if "reference.py" not in files or not self.cases(simulated=False):
            raise InputError(f"{folder / TASK_FILE} must list reference.py, and some benchmarks")
        self.settings = self.cases(simulated=False)[0].keywords
        sys.path.insert(0, str(_staged(files)))
        self._file = PythonFile(files["reference.py"])
        self._namespace = self._file.run()
        if missing := [name for name in NEEDED if name not in self._namespace]:
            raise InputError(f"{self._file.path} does not define {' or '.join(missing)}")

    def cases(self, simulated: bool) -> Sequence[Case]:
        small = self._tests[:1]
        return small if simulated and small else self._benchmarks or self._tests

    def draw(self, case: Case, memory: torch.device, seed: int = 0) -> Trial:
        generate, reference, check = (self._namespace[name] for name in NEEDED)
        with self._file.blamed():
            inputs = (generate(**case.keywords),)
            if not (tensors := tensors_in(inputs)):
                raise UnsupportedError(f"{self._file.path}: generate_input returns no tensor")
            _, flops, bytes_moved = run_counted(reference, copied(inputs))
        return TaskTrial(
            replace(case, shape=tuple(tensors[0].shape), dtype=dtype_name(tensors)),
            inputs,
            answers=(),
            reference=reference,
            bytes_moved=bytes_moved,
            flops=flops,
            sizes={name: it for name, it in case.options if isinstance(it, int | float)},
            writes_inputs=True,  # many tasks hand over the buffer for the output among them
            takes_options=False,
            check=check,
        )


def _read_task(file: Path) -> dict[str, Any]:
    import yaml

    if not file.is_file():
        raise InputError(f"{file.parent} is not a task's folder: it has no {TASK_FILE}")
    if file.stat().st_size > MOST_TASK_BYTES:
        raise InputError(f"{file} is larger than the limit of {MOST_TASK_BYTES >> 20} MiB")
    try:
        task = yaml.safe_load(read_source(file).text)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        why = getattr(error, "problem", None) or type(error).__name__
        where = Location(str(file), mark.line + 1 if mark else 1)
        raise InputError(f"this is not YAML: {why}", where=where) from error

    def is_list_of_tables(value: object) -> bool:
        return isinstance(value, list) and all(isinstance(it, dict) for it in value)

    if not isinstance(task, dict) or not is_list_of_tables(task.get("files")):
        raise InputError(f"{file} has no list of `files`")
    if not all(type(it.get(key)) is str for it in task["files"] for key in ("name", "source")):
        raise InputError(f"each of the `files` in {file} needs a name and a source")
    for name in ("tests", "benchmarks"):
        cases = task.get(name) or []
        if not is_list_of_tables(cases) or any(
            not isinstance(it, int | float | str | None) for case in cases for it in case.values()
        ):
            raise InputError(f"the `{name}` in {file} must be a list of numbers and words by name")
    return task


def _staged(files: dict[str, Path]) -> Path:
    """A folder with the Python files under their listed names, by which they import each other."""
    python = {Path(name).name: path for name, path in files.items() if name.endswith(".py")}
    texts = {name: read_source(path).text for name, path in python.items()}

    def stage(folder: Path) -> None:
        for name, text in texts.items():
            (folder / name).write_text(text, encoding="utf-8")

    return cached("tasks", digest(texts), stage)
