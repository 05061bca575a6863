"""A profiler's text, line by line, in whatever encoding a shell or a spreadsheet left it."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from lanewise.results.errors import InputError
from lanewise.results.findings import Location

MAX_LINE_CHARACTERS = 1 << 20

_MARKS = (
    *((mark, "utf-32") for mark in (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)),
    *((mark, "utf-16") for mark in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)),
)
_PACKED = {
    b"\x1f\x8b": "is compressed with gzip",
    b"PK\x03\x04": "is a zip archive or a spreadsheet's workbook",
    b"NVR\0": "is Nsight Compute's own report",
}
_COLOURS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


class Lines:
    """`number` is that of the line last read, and `is_unended` whether it lacked a line end."""

    def __init__(self, path: Path, stream: TextIO):
        self.path = path
        self._stream = stream
        self.number = 0
        self.is_unended = False
        self.is_spent = False
        self._skipped = 0
        self._first_skipped = 0

    def __iter__(self) -> Iterator[str]:
        while line := self._stream.readline(MAX_LINE_CHARACTERS):
            self.number += 1
            if line[-1] != "\n":
                if len(line) == MAX_LINE_CHARACTERS:
                    raise self.error(f"a line is longer than the limit of {len(line):,} characters")
                self.is_unended = True
            if "\0" in line:
                raise self.error("the text ends here, and zero bytes follow")
            yield _COLOURS.sub("", line) if "\x1b" in line else line
        self.is_spent = True

    def skip(self) -> None:
        self._skipped += 1
        self._first_skipped = self._first_skipped or self.number

    def error(self, message: str, fix: str | None = None, line: int | None = None) -> InputError:
        """A fault in a last line that has no end is a sign of a cut."""
        if self.is_unended and line in (None, self.number):
            return self.cut_off(message)
        return InputError(message, where=Location(str(self.path), line or self.number), fix=fix)

    def cut_off(self, sign: str) -> InputError:
        return InputError(
            f"the file is cut off in line {self.number}: {sign}",
            where=Location(str(self.path), self.number),
            fix="copy it again, or delete that line to import what comes before it",
        )

    def notes(self) -> list[str]:
        doubt = f"Line {self.number}, the last, has no line end: the file may be cut off there."
        notes = [doubt] * self.is_unended
        if self._skipped:
            others = f", like {self._skipped - 1:,} more" * (self._skipped > 1)
            notes.append(
                f"Line {self._first_skipped} was skipped{others}: it is a message, or cut off."
            )
        return notes


def open_text(path: Path, head: bytes) -> TextIO:
    """`head` is the file's first few kilobytes."""
    return path.open(encoding=_encoding(path, head), errors="replace")


def _encoding(path: Path, head: bytes) -> str:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    for mark, what in _PACKED.items():
        if head.startswith(mark):
            fix = "unpack it, save it as CSV, or run `ncu --import FILE --csv`; then import that"
            raise InputError(f"{path} {what}", fix=fix)
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 > 4 * min(even, odd):
        return "utf-16-le" if odd > even else "utf-16-be"
    if b"\0" in head[:256]:
        raise InputError(f"{path} is neither text nor an SQLite database")
    try:
        codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeDecodeError:
        return "cp1252"  # what Excel writes, with its no-break spaces between thousands
    return "utf-8-sig"
