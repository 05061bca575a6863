"""The list of runs. It may have 100,000 lines, so it does little for each."""

from __future__ import annotations

import json
from collections.abc import Sequence

from lanewise.records.store import Listed
from lanewise.report.columns import aligned
from lanewise.report.phrases import printable, shortened

FORMAT = 1
MAX_SUBJECT_WIDTH = 48


def list_text(runs: Sequence[Listed]) -> str:
    rows = [("id", "when (UTC)", "kind", "subject", "device", "outcome")]
    rows += [
        (
            str(run_id),
            created[:16].replace("T", " "),
            kind,
            subject
            if len(subject) <= MAX_SUBJECT_WIDTH
            else f"...{subject[3 - MAX_SUBJECT_WIDTH :]}",
            device or shortened(product or "", MAX_SUBJECT_WIDTH),
            outcome or "",
        )
        for run_id, created, kind, subject, device, product, outcome in runs
    ]
    return "\n".join(map(one_line, aligned(rows, "><<<<<")))


def list_json(runs: Sequence[Listed]) -> str:
    """Not indented, which would take Python's slow encoder."""
    return json.dumps({"format": FORMAT, "runs": [run._asdict() for run in runs]})


def one_line(text: str) -> str:
    return text if text.isprintable() else printable(text).replace("\n", "\\n")
