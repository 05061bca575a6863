"""The list of runs. It may have 100,000 lines, so it works a column at a time."""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.records.store import Listed
from lanewise.report.columns import aligned_columns

FORMAT = 1
MAX_WIDTH = 48


def list_text(runs: Sequence[Listed]) -> str:
    ids, times, kinds, subjects, devices, products, outcomes = zip(*runs, strict=True)
    columns = [
        ["id", *map(str, ids)],
        ["when", *times],
        ["kind", *kinds],
        [
            "subject",
            *(it if len(it) <= MAX_WIDTH else f"...{it[3 - MAX_WIDTH :]}" for it in subjects),
        ],
        [
            "device",
            *(it or (name or "")[:MAX_WIDTH] for it, name in zip(devices, products, strict=True)),
        ],
        ["outcome", *(it or "" for it in outcomes)],
    ]
    lines = aligned_columns(columns, "><<<<<")
    return "\n".join(lines if "".join(lines).isprintable() else map(one_line, lines))


def list_json(runs_json: str) -> str:
    return f'{{"format": {FORMAT}, "runs": {runs_json}}}'


def one_line(text: str) -> str:
    from lanewise.report.phrases import printable

    return printable(text).replace("\n", "\\n")
