"""The JSON files that `lanewise tune` writes. One that cannot be used is passed over, and kept."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from lanewise.results.errors import UnsupportedError
from lanewise.targets.home import home

FORMAT = 1
MAX_BYTES = 16 << 20

_Content = TypeVar("_Content")


def tuning_folder() -> Path:
    return home() / "tuning"


def read_file(file: Path, parse: Callable[[dict[str, Any]], _Content]) -> _Content | None:
    """None if there is no such file, or, with a warning, if it is damaged or of another format."""
    try:
        if file.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
        document = json.loads(file.read_bytes())
        if document["format"] != FORMAT:
            raise ValueError(f"its format is {document['format']!r}, and ours is {FORMAT}")
        return parse(document)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        why = f"it lacks {error}" if isinstance(error, KeyError) else error
        message = f"ignoring {file}: {why}; `lanewise tune` writes it anew"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
        return None


def write_file(file: Path, fields: dict[str, Any], parse: Callable[[dict[str, Any]], Any]) -> None:
    """A reader sees the old file or the new one. An old one that `parse` refuses is set aside."""
    # A line for each entry of a table.
    text = json.dumps({"format": FORMAT, **fields}).replace('{"kind"', '\n {"kind"')
    draft = file.with_suffix(f".{os.getpid()}.draft")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(text.replace(" \n", "\n") + "\n", encoding="utf-8")
        with warnings.catch_warnings(action="ignore"):
            if file.exists() and read_file(file, parse) is None:
                file.replace(file.with_suffix(".unusable"))
        draft.replace(file)
    except OSError as error:
        raise UnsupportedError(
            f"cannot write {file}: {error.strerror}",
            fix="set LANEWISE_HOME to a folder that you can write to",
        ) from error
