"""A stored run for a spreadsheet or a page. Whatever a name holds, it stays text there."""

from __future__ import annotations

import csv
import io
import re

from lanewise.report.stored.listing import one_line
from lanewise.report.stored.run import conditions, figures, table, title
from lanewise.results.records import Measurement, StoredRun

# Where a cell may start. A spreadsheet that is set to another separator also starts one after that.
_FORMULA = re.compile(r"(?:^|(?<=[;\t]))(?=[\s\"]{0,80}[-+=@\uff0b\uff0d\uff1d\uff20]|\s{80})")
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$!#@]|(?<=:)/|(?<=www)\.")


def to_csv(run: StoredRun) -> str:
    """A row for each measurement. What is unknown is an empty cell."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_MINIMAL)
    writer.writerow(_cells(run, Measurement("")))
    for measurement in run.record.measurements:
        cells = _cells(run, measurement).values()
        writer.writerow(
            _FORMULA.sub("'", one_line(it)) if isinstance(it, str) else it for it in cells
        )
    return text.getvalue()


def _cells(run: StoredRun, it: Measurement) -> dict[str, object]:
    record = run.record
    return {
        "run": run.id,
        "created": run.created,
        "kind": record.kind,
        "subject": record.subject,
        "device": record.device,
        "product": record.product,
        "name": it.name,
        "case": it.case,
        "scope": it.scope,
        "correct": it.correct,
        "launches": it.launches,
        "samples": len(it.samples_us) or None,
        "time_is": it.time_is,
        **{name: value and float(f"{value:.9g}") for name, value in figures(it).items()},
    }


def to_markdown(run: StoredRun) -> str:
    lines = [f"### {_escaped(title(run))}", ""]
    lines += [f"- {label}: {_escaped(text)}" for label, text in conditions(run)]
    lines += [f"- note: {_escaped(note)}" for note in run.record.notes]
    rows, sides = table(run.record)
    used = [index for index in range(len(sides)) if any(row[index] for row in rows[1:])]
    if used:
        cells = [[_escaped(row[index]) for index in used] for row in rows]
        cells.insert(1, ["--:" if sides[index] == ">" else "---" for index in used])
        lines += ["", *(f"| {' | '.join(row)} |" for row in cells)]
    return "\n".join(lines) + "\n"


def _escaped(text: str) -> str:
    """An underscore inside a word is no markup, and names are full of them."""

    def escape(match: re.Match[str]) -> str:
        around = text[max(match.start() - 1, 0) : match.end() + 1]
        if re.fullmatch(r"[^\W_]_[^\W_]", around):
            return "_"
        return {"<": "&lt;", ">": "&gt;", "&": "&amp;"}.get(match[0], f"\\{match[0]}")

    text = one_line(text)
    return _MARKUP.sub(escape, text)
