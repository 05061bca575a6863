"""From an assignment to its problem, on this machine or another. Importing it imports no torch."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import os
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from lanewise.compiler.cache import cached, digest
from lanewise.compiler.sources import read_source, require_file
from lanewise.judging.practice import load_exercise, problem_names
from lanewise.judging.task_files import TASK_FILE, files_of
from lanewise.results.errors import InputError, UnsupportedError
from lanewise.results.verdicts import Assignment

if TYPE_CHECKING:
    from lanewise.judging.problems import Problem


def require_problem(word: str) -> None:
    """What can be refused at once."""
    if word in problem_names():
        return
    if not (Path(word).suffix or os.path.lexists(word)):
        load_exercise(word)
    require_file(Path(word))


def require_torch(who: str) -> None:
    with contextlib.suppress(ValueError):
        if importlib.util.find_spec("torch"):
            return
    raise UnsupportedError(
        f"{who} needs PyTorch: pip install '/path/to/lanewise[torch]', or AMD's build for a Radeon"
    )


def portable(assignment: Assignment) -> Assignment:
    """With the problem's files in it, for a machine that lacks them."""
    word = assignment.problem
    if assignment.files or assignment.loader or word in problem_names():
        return assignment
    require_problem(word)
    path = Path(os.path.normpath(Path(word).absolute()))
    path = path.parent if path.name == TASK_FILE else path
    files = [path / TASK_FILE, *files_of(path).values()] if path.is_dir() else [path]
    root = os.path.commonpath([path.parent, *map(os.path.normpath, files)])
    texts = {os.path.relpath(it, root): read_source(it).text for it in files}
    return replace(assignment, problem=os.path.relpath(path, root), files=texts)


def staged(files: dict[str, str]) -> Path:
    """A folder that holds these texts, by their relative paths. It is named for its contents."""
    for name in map(PurePosixPath, files):
        if name.is_absolute() or ".." in name.parts or not name.name:
            raise InputError(f"{str(name)!r} is not a path inside a folder")

    def write(folder: Path) -> None:
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8", errors="replace")

    return cached("staged", digest(files), write)


def problem_of(assignment: Assignment) -> Problem:
    from lanewise.judging.problems import load_problem

    word, load = assignment.problem, load_problem
    if assignment.loader:
        module, _, name = assignment.loader.partition(":")
        if not module.startswith("lanewise."):
            raise InputError(f"{assignment.loader!r} is not one of Lanewise's loaders")
        load = getattr(importlib.import_module(module), name)
    if not assignment.files:
        return load(word)
    folder = staged(dict(assignment.files))
    problem = load(str(folder / word))
    problem.name = problem.name.removeprefix(f"{folder}/")
    problem.sources = {name.removeprefix(f"{folder}/"): it for name, it in problem.sources.items()}
    return problem
