"""What is kept of a script's launches of one kernel. It is a folder, and this is its index."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from lanewise.results.errors import InputError
from lanewise.results.plain import from_plain, to_plain

INDEX, EXCERPT = "recording.json", "excerpt.py"


@dataclass(frozen=True)
class Piece:
    """A statement of the user's, or a launch, that the excerpt has a copy of.

    `within` is the excerpt's function that the copy is in, and is empty at the top level.
    """

    file: str
    span: tuple[int, int]
    within: str = ""


@dataclass(frozen=True)
class View:
    """A tensor. `offset` and `strides` count elements of that storage of its launch."""

    storage: int
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    on_device: bool


@dataclass(frozen=True)
class Launch:
    """One call of the excerpt's `function`. It stands for `count` with the same shapes.

    Its files are named after `key`. `outputs` are the `views` that the kernel writes.
    """

    key: str
    function: str
    views: tuple[View, ...]
    size_bytes: int
    count: int = 1
    outputs: tuple[int, ...] = ()

    def __str__(self) -> str:
        return ", ".join(dict.fromkeys(f"{it.dtype}{list(it.shape)}" for it in self.views))


@dataclass(frozen=True)
class Recording:
    """The first of the `launches` is the one to time. `texts` are the user's files as they were.

    `imports_from` is the script's `sys.path`, and `cwd` the folder that it ran in.
    """

    script: str
    arguments: tuple[str, ...]
    cwd: str
    kernel: str
    launches: tuple[Launch, ...]
    pieces: tuple[Piece, ...]
    texts: Mapping[str, str]
    imports_from: tuple[str, ...]
    notes: tuple[str, ...] = ()

    def save(self, folder: Path) -> None:
        (folder / INDEX).write_text(json.dumps(to_plain(self)), encoding="utf-8")


def load_recording(folder: Path) -> Recording:
    try:
        return from_plain(Recording, json.loads((folder / INDEX).read_text(encoding="utf-8")))
    except (OSError, json.JSONDecodeError):
        raise InputError(
            f"the launches that were captured in {folder} are no longer there",
            fix="begin again with: lanewise optimize SCRIPT --kernel NAME",
        ) from None
