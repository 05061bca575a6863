"""For the terminal."""

from __future__ import annotations

import textwrap

from lanewise.report.bench import words
from lanewise.report.phrases import printable
from lanewise.results.bench import CaseResult, Conditions


def heading(conditions: Conditions) -> str:
    peaks = [it for it in (conditions.peaks, conditions.data_sheet) if it]
    width = max(len(it.origin) for it in peaks)
    return "\n".join(
        [
            printable(f"{conditions.problem} on {conditions.device} ({conditions.product})"),
            words.method(conditions),
            words.software(conditions),
            *(f"peaks, {it.origin + ':':<{width + 1}} {words.peaks(it)}" for it in peaks),
        ]
    )


def case_table(case: CaseResult, conditions: Conditions) -> str:
    columns = words.columns(case, conditions.time_is == "predicted")
    names = [printable(row.name) for row in case.all_rows]
    width = max(map(len, names), default=0)
    widths = [max(map(len, [title, *cells])) for title, cells in columns.items()]

    def line(name: str, cells: list[str], remark: str = "") -> str:
        figures = [cell.rjust(size) for cell, size in zip(cells, widths, strict=False)]
        first, _, rest = remark.partition("\n")
        head = "  ".join(["", name.ljust(width), *figures, first]).rstrip()
        return "\n".join([head, *textwrap.indent(rest, " " * (width + 4)).splitlines()])

    lines = [f"{words.title(case)}: {words.limit(case)}", line("", list(columns))]
    for at, (name, row) in enumerate(zip(names, case.all_rows, strict=True)):
        cells = [column[at] for column in columns.values()] if row.timing else []
        lines.append(line(name, cells, words.remark(row, case)))
    lines += [f"  note: {note}" for note in words.notes(case, conditions)]
    return "\n".join(filter(None, lines))
