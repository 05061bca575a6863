"""A CSV table whose columns are found by name, whatever their order, case, separator and unit."""

from __future__ import annotations

import csv
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from lanewise.measure.profilers.numerals import NANOSECONDS, NumeralError, Numerals, folded
from lanewise.measure.profilers.text import MAX_LINE_CHARACTERS, Lines
from lanewise.results.errors import InputError

SEPARATORS = ",;\t|"
EXAMPLE_ROWS = 200

Row = list[str]

# A tool's own messages, comments, the fence around pasted text, and a spreadsheet's sum.
_NOT_A_ROW = re.compile(r"==\w+==|#|```|(Grand )?(Total|TOTAL)$")


def key(title: str) -> str:
    """`Kernel_Name`, `KernelName` and `kernel name` are one column."""
    return re.sub(r"[\W_]", "", folded(title))


@dataclass(frozen=True)
class Header:
    titles: Row
    separator: str

    @classmethod
    def readings(cls, line: str) -> Iterator[Header]:
        """The line as a header, by each separator that it holds."""
        for separator in SEPARATORS:
            if separator in line:
                titles = next(_reader([line.rstrip("\n")], separator))
                yield cls([it.strip() for it in titles], separator)

    @property
    def keys(self) -> list[str]:
        return [key(title) for title in self.titles]


@dataclass(frozen=True)
class TimeColumn:
    index: int
    unit_ns: int


class Table:
    """The rows under a header. `units` is the row of units that some tables have first."""

    def __init__(self, header: Header, lines: Lines, is_ragged: bool = False):
        self.titles = header.titles
        self.keys = header.keys
        self._separator = header.separator
        self._lines = lines
        self._line = lines.number
        self._rows = self._read(is_ragged)
        self._examples = list(itertools.islice(self._rows, EXAMPLE_ROWS))
        self.units = [""] * len(self.titles)
        first = self._examples[0][1] if self._examples else ["0"]
        name = self.column("kernelname", "name") or 0
        if not any(it[:1].isdigit() for it in first) and not key(first[name]):
            self.units = [*self._examples.pop(0)[1], *self.units]

    def __iter__(self) -> Iterator[Row]:
        for self._line, row in itertools.chain(self._examples, self._rows):  # noqa: B020
            yield row

    def column(self, *keys: str) -> int | None:
        return next((self.keys.index(it) for it in keys if it in self.keys), None)

    def columns(self, *keys: str) -> list[int]:
        return [self.keys.index(it) for it in keys if it in self.keys]

    def time_column(self, *keys: str) -> TimeColumn | None:
        """A title may end in a unit, as in `DurationNs` and `Duration (us)`."""
        for wanted, (index, title) in itertools.product(keys, enumerate(self.keys)):
            unit = title.removeprefix(wanted)
            if title.startswith(wanted) and (not unit or unit in NANOSECONDS):
                return TimeColumn(index, NANOSECONDS.get(unit or key(self.units[index]), 1))
        return None

    def examples(self, index: int) -> list[str]:
        return [row[index] for _, row in self._examples if index < len(row)]

    def numerals(self, columns: Iterable[int]) -> Numerals:
        """A spreadsheet that writes decimal commas does not separate cells with commas."""
        cells = (cell for index in columns for cell in self.examples(index))
        return Numerals(cells, usual_point="." if self._separator == "," else None)

    def error(self, message: str, fix: str | None = None) -> InputError:
        """About the row last given."""
        return self._lines.error(message, fix, self._line)

    def bad_cell(self, row: Sequence[str], error: NumeralError) -> InputError:
        title = self.titles[row.index(error.text)]
        cell = repr(error.text[:40]) if error.text.strip() else "an empty cell"
        fix = "import the file as the profiler wrote it, or correct that cell"
        return self.error(f"{title}: {cell} {error}", fix)

    def _read(self, is_ragged: bool) -> Iterator[tuple[int, Row]]:
        lines, titles = self._lines, self.titles
        width = max(index + 1 for index, title in enumerate(titles) if title)
        least = self.keys.index("metricvalue") + 1 if is_ragged else width
        try:
            for row in _reader(lines, self._separator):
                if lines.is_spent:  # the reader looks no line ahead, but for a closing mark
                    raise lines.cut_off("it ends inside quotation marks")
                first = row[0] if row else ""
                if not first.isdecimal() and (
                    not (first.strip() or any(map(str.strip, row)))
                    or _NOT_A_ROW.match(first)
                    or (first.strip('\ufeff" ') == titles[0] and row[1:2] == titles[1:2])
                ):
                    continue
                if len(row) == 1 and not lines.is_unended:
                    lines.skip()
                    continue
                if len(row) != width and (
                    len(row) < least or any(map(str.strip, row[len(titles) :]))
                ):
                    raise self._wrong_width(len(row), width)
                yield lines.number, row
        except csv.Error as error:
            raise lines.error(f"a quotation mark is never closed ({error})") from error

    def _wrong_width(self, cells: int, width: int) -> InputError:
        lines = self._lines
        line, message = lines.number, f"the row has {cells} cells, and the header {width}"
        if cells < width and not any(map(str.strip, lines)):
            lines.number = line
            return lines.cut_off(message)
        return lines.error(message, "remove what is not the profiler's table", line)


def _reader(lines: Iterable[str], separator: str) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)
