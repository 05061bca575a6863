"""Reading a source file however an editor saved it."""

from __future__ import annotations

import codecs
import difflib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from lanewise.results.errors import InputError

MAX_SOURCE_BYTES = 64 << 20

_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),  # begins with the UTF-16 mark, so it comes first
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]


@dataclass(frozen=True)
class Source:
    """`text` has Unix line ends. `is_clean` says that the file on disk is that text in UTF-8."""

    text: str
    is_clean: bool


def require_file(file: Path) -> None:
    if os.path.exists(file):  # noqa: PTH110  it never raises
        return
    beside = [it.name for it in file.parent.glob("*")] if os.path.isdir(file.parent) else []  # noqa: PTH112
    near = difflib.get_close_matches(file.name, beside, 1, 0.75)
    fix = f"did you mean {file.with_name(near[0])}?" if near else None
    raise InputError(f"no such file: {file}", fix=fix)


def read_source(path: Path) -> Source:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_SOURCE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if len(raw) > MAX_SOURCE_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_SOURCE_BYTES >> 20} MiB")
    try:
        text = decode(raw)
    except UnicodeError as error:
        raise InputError(f"cannot read {path} as text: {error}") from error
    return Source(text, text.encode() == raw)


def decode(raw: bytes) -> str:
    text = next((raw.decode(name) for mark, name in _MARKS if raw.startswith(mark)), None)
    if text is None:
        text = _decode_unmarked(raw)
    if "\0" in text:
        raise UnicodeError("it holds zero bytes, as a binary file does")
    return re.sub(r"\r\n?", "\n", text)


def _decode_unmarked(raw: bytes) -> str:
    if b"\0" in raw:
        # Source code is mostly ASCII, which in UTF-16 makes every other byte zero.
        even, odd = raw[0::2].count(0), raw[1::2].count(0)
        if max(even, odd) > len(raw) / 8 and min(even, odd) < max(even, odd) / 4:
            return raw.decode("utf-16-le" if odd > even else "utf-16-be")
    try:
        return raw.decode()
    except UnicodeDecodeError:
        # Line by line, since a file that passed through several editors may mix encodings.
        return "".join(map(_decode_line, raw.splitlines(keepends=True)))


def _decode_line(line: bytes) -> str:
    # GBK must be decoded, not passed through: a character's second byte can be a backslash, which
    # at the end of a // comment would swallow the next line of code.
    lone_accents = re.search(rb"[A-Za-z][\x80-\xff]", line) and not re.search(
        rb"[\x80-\xff]{2}", line
    )
    for encoding in ("utf-8", "cp1252" if lone_accents else "gb18030", "cp1252"):
        try:
            return line.decode(encoding)
        except UnicodeDecodeError:
            continue
    return line.decode("latin-1")
