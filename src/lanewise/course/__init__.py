"""The course, and copying it out to where a learner can edit it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lanewise.operators.spec import FOLDER as OPERATORS
from lanewise.results.errors import InputError

LESSONS = Path(__file__).parent / "lessons"
RUNGS = Path("09_ladders", "rungs")


@dataclass(frozen=True)
class Copy:
    """Paths are relative to `folder`. A file that was `kept` differs from the course's."""

    folder: Path
    written: tuple[Path, ...]
    unchanged: tuple[Path, ...]
    kept: tuple[Path, ...]


def lesson_names() -> list[str]:
    return sorted(folder.name for folder in LESSONS.glob("[0-9]*"))


def copy_course(folder: Path) -> Copy:
    """Writes the files that are missing, and never touches one that is there."""
    written, unchanged, kept = [], [], []
    for name, source in _files():
        content, path = source.read_bytes(), folder / name
        if not os.path.lexists(path):
            _create(path, content)
            written.append(name)
        elif _holds(path, content):
            unchanged.append(name)
        else:
            kept.append(name)
    return Copy(folder, tuple(written), tuple(unchanged), tuple(kept))


def _files() -> Iterator[tuple[Path, Path]]:
    """Each one's name in a copy, and its source. The ladders' rungs go along, to be read."""
    for source in sorted(LESSONS.rglob("*")):
        if source.is_file() and "__pycache__" not in source.parts:
            yield source.relative_to(LESSONS), source
    for source in sorted(OPERATORS.glob("*/*/[0-9][0-9]_*")):
        if source.parent.name in ("hip", "triton"):
            yield RUNGS / source.relative_to(OPERATORS), source


def _holds(path: Path, content: bytes) -> bool:
    try:
        is_alike = path.is_file() and path.stat().st_size == len(content)
        return is_alike and path.read_bytes() == content
    except OSError:
        return False


def _create(path: Path, content: bytes) -> None:
    fix = "name a folder of your own: lanewise examples ~/lanewise-course"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("xb")
    except (FileExistsError, NotADirectoryError):
        obstacle = next(it for it in (path, *path.parents) if os.path.lexists(it))
        raise InputError(f"cannot write {path}: {obstacle} is in the way", fix=fix) from None
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}", fix=fix) from error
    try:
        with file:
            file.write(content)
    except OSError as error:
        path.unlink()  # or the next copy would take half a file for the learner's edit
        raise InputError(f"cannot write {path}: {error.strerror}", fix=fix) from error
