"""Build products, kept by the hash of everything that went into them."""

from __future__ import annotations

import functools
import hashlib
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from lanewise.results.errors import UnsupportedError
from lanewise.targets.home import home


def digest(*parts: object) -> str:
    """A hash of values whose `repr` says all there is to say about them."""
    return hashlib.sha256(repr(parts).encode(errors="surrogateescape")).hexdigest()[:32]


@functools.cache
def folder_digest(folder: Path, pattern: str = "*") -> str:
    """A hash of our own files, so that products made by another version of them are not reused."""
    files = sorted(path for path in folder.rglob(pattern) if path.is_file())
    return digest([(path.name, hashlib.sha256(path.read_bytes()).digest()) for path in files])


def cached(kind: str, key: str, build: Callable[[Path], object]) -> Path:
    """The folder that `build` filled for this key, calling it only if there is none yet.

    A folder appears under its name only when it is whole, so a killed build leaves nothing to
    trip over, and of two processes that race, the first to finish wins.
    """
    folder = home() / "cache" / kind / key
    if folder.is_dir():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=".building-", dir=folder.parent))
    except OSError as error:
        raise UnsupportedError(
            f"cannot write to the cache in {folder.parent}: {error.strerror}",
            fix="set LANEWISE_HOME to a folder that you can write to",
        ) from error
    try:
        build(scratch)
        try:
            scratch.rename(folder)
        except OSError:
            if not folder.is_dir():
                raise
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return folder
