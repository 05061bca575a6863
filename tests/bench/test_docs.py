"""The tables in the docs are those of the stored results."""

import json
import runpy
from pathlib import Path

import pytest

from lanewise.operators.ladder import ladder
from lanewise.operators.spec import load_operator, operator_names

DOCS = Path(__file__).parents[2] / "docs"
TABLES = runpy.run_path(str(DOCS / "results" / "tables.py"))


@pytest.mark.parametrize("name", operator_names())
def test_a_page_shows_its_stored_results_for_todays_ladder(name):
    page = (DOCS / "operators" / f"{name}.md").read_text()
    assert TABLES["refreshed"](page) == page, "run python docs/results/tables.py"
    files = [match[3] for match in TABLES["TABLE"].finditer(page)]
    assert files
    for file in files:
        for case in json.loads((DOCS / "results" / file).read_text())["cases"]:
            rungs = [row["name"] for row in case["rows"] if row["kind"] in ("hip", "triton")]
            assert rungs in ([], [rung.name for rung in ladder(load_operator(name))])
            assert {row["time_is"] for row in case["rows"] if "time_us" in row} == {"measured"}
