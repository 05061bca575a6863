"""Reads a GPU MODE task's `task.yml`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from lanewise.compiler.sources import read_source
from lanewise.results.errors import InputError
from lanewise.results.findings import Location

TASK_FILE = "task.yml"
SUBMISSION = "@SUBMISSION@"
MOST_TASK_BYTES = 1 << 20


def files_of(folder: Path) -> dict[str, Path]:
    """By the names under which the task lists them."""
    files = {it["name"]: folder / it["source"] for it in read_task(folder / TASK_FILE)["files"]}
    return {name: path for name, path in files.items() if path.name != SUBMISSION}


def read_task(file: Path) -> dict[str, Any]:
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
