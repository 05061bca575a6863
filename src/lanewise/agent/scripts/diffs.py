"""A patch for files as they are on disk, with their own line ends and in their own encodings."""

from __future__ import annotations

import codecs
import difflib
import io
import os
import tokenize
from collections.abc import Iterator, Mapping
from pathlib import Path

from lanewise.results.errors import UnsupportedError

_NO_LINE_END = b"\n\\ No newline at end of file\n"


def unified(old: Mapping[Path, str], new: Mapping[Path, str], root: Path) -> bytes:
    """For `patch -p1` or `git apply`, in `root`."""
    return b"".join(line for path in new for line in _diff(path, old[path], new[path], root))


def _diff(path: Path, old: str, new: str, root: Path) -> Iterator[bytes]:
    old_lines, new_lines = (io.StringIO(it).readlines() for it in (old, new))
    on_disk, encoding = _read(path, old_lines)
    ending = "\r\n" if on_disk[0].endswith(b"\r\n") else "\n"
    patched: list[bytes] = []
    matcher = difflib.SequenceMatcher(None, old_lines, new_lines, autojunk=False)
    for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if kind == "equal":
            patched += on_disk[old_start:old_end]
        else:
            lines = (it.replace("\n", ending) for it in new_lines[new_start:new_end])
            patched += [it.encode(encoding, "backslashreplace") for it in lines]
    patched[:-1] = [it if it.endswith(b"\n") else it + ending.encode() for it in patched[:-1]]
    if on_disk[0].startswith(codecs.BOM_UTF8):
        patched = [it.removeprefix(codecs.BOM_UTF8) for it in patched]
        patched[0] = codecs.BOM_UTF8 + patched[0]

    name = os.fsencode(path.relative_to(root)) + b"\t" * (" " in str(path))  # a tab ends a name
    names = b"a/" + name, b"b/" + name
    for line in difflib.diff_bytes(difflib.unified_diff, on_disk, patched, *names):
        yield line if line.endswith(b"\n") else line + _NO_LINE_END


def _read(path: Path, expected: list[str]) -> tuple[list[bytes], str]:
    try:
        lines = io.BytesIO(path.read_bytes()).readlines()
        encoding = tokenize.detect_encoding(iter(lines).__next__)[0]
        found = [it.decode(encoding).rstrip("\r\n") for it in lines]
    except (OSError, SyntaxError, UnicodeError) as error:
        raise UnsupportedError(f"{path} cannot be read as Python reads it: {error}") from error
    if found != [it.rstrip("\n") for it in expected]:
        raise UnsupportedError(f"{path} has changed since its launches were captured")
    return lines, encoding.removesuffix("-sig")
