"""The source files that a page quotes, each once however many kernels come from it."""

from __future__ import annotations

from dataclasses import dataclass, field

from lanewise.report.phrases import printable, shortened, shortened_path
from lanewise.report.sources import Sources
from lanewise.results.findings import Location

CONTEXT_LINES = 3
MOST_COLUMNS = 300


@dataclass
class _File:
    name: str
    lines: list[str]
    used: set[int] = field(default_factory=set)


class Files:
    def __init__(self) -> None:
        self._files: list[_File] = []
        self._numbers: dict[tuple[Sources, str], int] = {}

    def place(self, where: Location | None, sources: Sources) -> str | None:
        """How the page's script names a line: its file's number and its own, as "0:14"."""
        if where is None:
            return None
        number = self.number(where.file, sources)
        self._files[number].used.add(where.line)
        return f"{number}:{where.line}"

    def number(self, name: str, sources: Sources) -> int:
        if (sources, name) not in self._numbers:
            lines = sources.lines(name)
            known = [(it.name, it.lines) for it in self._files]
            if (name, lines) not in known:
                self._files.append(_File(name, lines))
            self._numbers[sources, name] = [*known, (name, lines)].index((name, lines))
        return self._numbers[sources, name]

    def data(self, most_lines: int) -> list[dict[str, object]]:
        """The files share `most_lines`. One that is too long keeps what lies near its kernels."""
        share = most_lines // max(len(self._files), 1)
        return [
            {
                "name": printable(shortened_path(file.name, MOST_COLUMNS)),
                "length": len(file.lines),
                "lines": {number: _text(file.lines[number - 1]) for number in _kept(file, share)},
            }
            for file in self._files
        ]


def _kept(file: _File, most_lines: int) -> list[int]:
    around = range(-CONTEXT_LINES, CONTEXT_LINES + 1)
    near = sorted({line + step for line in file.used for step in around})
    wanted = dict.fromkeys([*sorted(file.used), *near, *range(1, most_lines + 1)])
    return [number for number in wanted if 1 <= number <= len(file.lines)][:most_lines]


def _text(line: str) -> str:
    return printable(shortened(line, MOST_COLUMNS).expandtabs(4))
