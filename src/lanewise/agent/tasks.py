"""From the words of a command to a campaign's task and its start."""

from __future__ import annotations

import ast
import importlib.util
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from lanewise.agent.syntax import text_of
from lanewise.compiler.sources import read_source
from lanewise.compiler.units import reached_texts
from lanewise.devices.selection import choose_device
from lanewise.judging import practice
from lanewise.judging.assignments import portable
from lanewise.judging.judge import read_candidate
from lanewise.records.campaigns import MAX_FILES, SUFFIXES
from lanewise.results.campaigns import Task
from lanewise.results.errors import InputError
from lanewise.results.verdicts import Assignment, PeerName

_BUILT_BY_PYTHON = (".cu", ".cuh", ".hip", ".cpp", ".h", ".hpp")
_PYTHON = re.compile(r"^(?:import \w|from [\w.]+ import |def \w+\()", re.MULTILINE)


def make_task(
    assignment: Assignment,
    start: Path | None,
    *,
    baseline: PeerName = "eager",
    timeout_s: float | None = None,
    memory_gib: float | None = None,
) -> tuple[Task, str | None]:
    """With the start's text. Every file is read now, so a later edit does not reach a campaign."""
    task = Task(portable(assignment), baseline=baseline, timeout_s=timeout_s, memory_gib=memory_gib)
    if start is None:
        return task, None
    text = read_candidate(start).text
    if start.suffix not in SUFFIXES:
        raise InputError(f"{start} is no candidate: its name ends in none of {', '.join(SUFFIXES)}")
    reached = _imported(start) if start.suffix == ".py" else reached_texts(start)
    texts = {_absolute(path): it for path, it in reached.items()}
    root = os.path.commonpath([it.parent for it in texts])
    companions = {path.relative_to(root).as_posix(): it for path, it in texts.items()}
    del companions[name := _absolute(start).relative_to(root).as_posix()]
    task = replace(task, start_has_crlf=b"\r\n" in start.read_bytes())
    return replace(task, name=name, companions=companions, start_path=_as_shown(start)), text


def default_start(problem: str, device: str | None) -> Path | None:
    """A practice problem's solution, a task's submission, or a problem that has its own kernel."""
    path = Path(problem)
    if problem in practice.problem_names():
        return practice.solution_path(problem, "triton" if _runs_triton(device) else "hip")
    submission = (path.parent if path.name == "task.yml" else path) / "submission.py"
    kept = (it for it in (submission, path) if os.path.isfile(it) and it.suffix == ".py")  # noqa: PTH113  it never raises
    return next((it for it in kept if _has_kernel(read_source(it).text)), None)


def suffix_of(source: str) -> str:
    return ".py" if _PYTHON.search(source) else ".hip"


def _runs_triton(device: str | None) -> bool:
    """A simulated HIP candidate is judged sooner, and on NVIDIA's chips Triton is not simulated."""
    is_gpu = (device or choose_device(None).name).startswith("gpu")
    return is_gpu and bool(importlib.util.find_spec("triton"))


def _has_kernel(text: str) -> bool:
    return "triton.jit" in text or "__global__" in text


def _imported(start: Path) -> dict[Path, str]:
    """The start, and the files in its folder that it imports or builds."""
    texts: dict[Path, str] = {}
    waiting = [start]
    while waiting:
        if (path := waiting.pop()) in texts or not os.path.isfile(path):  # noqa: PTH113
            continue
        if len(texts) >= MAX_FILES:
            raise InputError(f"{start} reaches more than the limit of {MAX_FILES} files")
        if path.suffix == ".py":
            texts[path] = read_source(path).text
            waiting += _named_files(texts[path], start.parent, path.parent)
        else:
            texts |= reached_texts(path)
    return texts


def _named_files(text: str, top: Path, beside: Path) -> Iterator[Path]:
    try:
        tree = ast.parse(text)
    except (SyntaxError, RecursionError, MemoryError):  # the judge will say so
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _module_files(top, alias.name)
        elif isinstance(node, ast.ImportFrom):
            folder = (
                Path(os.path.normpath(beside / ("../" * (node.level - 1)))) if node.level else top
            )
            for alias in node.names:
                yield from _module_files(folder, f"{node.module or ''}.{alias.name}")
        elif (name := text_of(node)) and name.endswith(_BUILT_BY_PYTHON) and name[0] != "/":
            yield beside / name


def _module_files(folder: Path, dotted: str) -> Iterator[Path]:
    for part in filter(None, dotted.split(".")):
        yield folder / f"{part}.py"
        folder /= part
        yield folder / "__init__.py"


def _absolute(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))


def _as_shown(start: Path) -> str:
    """For a diff's heading. `patch` refuses a path that leaves the current folder."""
    path = _absolute(start)
    return path.relative_to(Path.cwd()).as_posix() if path.is_relative_to(Path.cwd()) else path.name
