"""Stores `lanewise bench` results in this folder, and rewrites the tables in docs/operators/.

    python docs/results/tables.py [NAME=RESULT.json ...]

A table stands between `<!-- table: NAME.json -->`, which sets the cases side by side, or
`<!-- ladder: NAME.json -->`, which explains the last case, and `<!-- end -->`. With a number after
the name, a ladder takes that case, counted from 1.
"""

import json
import re
import sys
from pathlib import Path

from lanewise.bench.counters import COUNTERS, ladder_steps, small_case
from lanewise.devices.installed import chip_model
from lanewise.devices.selection import DEFAULT_CHIP
from lanewise.operators.spec import Case, load_operator
from lanewise.report.bench.words import share, short

RESULTS = Path(__file__).parent
PAGES = RESULTS.parent / "operators"
TABLE = re.compile(r"(<!-- (table|ladder): (\S+)(?: (\d+))? -->\n).*?(<!-- end -->)", re.DOTALL)

KEPT = "format operator device scope cache inputs versions peaks".split()
KEPT_OF_A_CASE = "shape dtype options bytes flops limit_us bound counted_on".split()
KEPT_OF_A_ROW = (
    "name kind correct time_us time_is interval_us quartiles_us samples speed counter".split()
)


def compacted(result: dict) -> str:
    """One line a row, with nothing that the rest gives by arithmetic, and no raw samples."""

    def fields(source: dict, names: list[str]) -> str:
        return json.dumps({it: source[it] for it in names if source.get(it) is not None})[1:-1]

    def case_text(case: dict) -> str:
        rows = ",\n".join(f"  {{{fields(row, KEPT_OF_A_ROW)}}}" for row in case["rows"])
        return f' {{{fields(case, KEPT_OF_A_CASE)}, "rows": [\n{rows}]}}'

    cases = ",\n".join(map(case_text, result["cases"]))
    return f'{{{fields(result, KEPT)}, "cases": [\n{cases}]}}\n'


def with_counters(result: dict) -> dict:
    """For a result from a machine that has a GPU but not the simulator."""
    operator, card = load_operator(result["operator"]), result["device"]
    chip = chip_model(card["product"], card["arch"]) or DEFAULT_CHIP
    for case in result["cases"]:
        timed = [row["name"] for row in case["rows"] if row["idea"] and row["time_us"]]
        if case["counted_on"] or not timed:
            continue
        small = small_case(operator, Case((), case["dtype"], tuple(case["options"].items())))
        steps = ladder_steps(operator, timed, small, chip, apart=False)
        case["counted_on"] = f"sim:{chip} at {' x '.join(map(str, small.shape))}"
        for row in case["rows"]:
            if it := steps.get(row["name"]):
                row["counter"] = {"name": it.counter, "before": it.before, "after": it.after}
    return result


def length(n: int) -> str:
    return f"2^{n.bit_length() - 1}" if n >= 1 << 18 and n.bit_count() == 1 else f"{n:,}"


def title(case: dict) -> str:
    options = [
        name if it is True else f"{name}={it}" for name, it in case.get("options", {}).items() if it
    ]
    return " ".join([case["dtype"], " x ".join(map(length, case["shape"])), *options])


def name_of(row: dict) -> str:
    return f"**{row['name']}**" if row["kind"] == "op" else row["name"]


def time_cell(row: dict, case: dict) -> str:
    time_us = row.get("time_us")
    if time_us is None:
        return "wrong" if row.get("correct") is False else "not run"
    peers_us = [it["time_us"] for it in case["rows"] if it["kind"] == "peer" and it.get("time_us")]
    ratio = min(peers_us, default=0) / time_us
    return f"{time_us:,.1f} ({ratio:.3f})" if ratio >= 0.001 else f"{time_us:,.0f}"


def unit_of(case: dict) -> str:
    return "TFLOPS" if case.get("bound") == "compute" else "GB/s"


def rate_cell(row: dict, case: dict) -> str:
    amount = case["flops"] / 1e6 if unit_of(case) == "TFLOPS" else case["bytes"] / 1e3
    rate = amount / row["time_us"] if row.get("time_us") else None
    return f"{rate:,.{int(unit_of(case) == 'TFLOPS')}f}" if rate else ""


def side_by_side(cases: list[dict]) -> tuple[list[list[str]], str]:
    last = cases[-1]
    lines = [["", *map(title, cases), f"{unit_of(last)}, last column"]]
    lines.append(["---", *["--:"] * (len(cases) + 1)])
    for rows in zip(*(case["rows"] for case in cases), strict=True):
        lines.append([name_of(rows[0]), *map(time_cell, rows, cases), rate_cell(rows[-1], last)])
    return lines, ""


def explained(case: dict) -> tuple[list[list[str]], str]:
    lines = [[title(case), "Time", unit_of(case), "Of the limit", "Counter"]]
    lines.append(["---", "--:", "--:", "--:", "---"])
    for row in case["rows"]:
        it, time_us, limit_us = row.get("counter"), row.get("time_us"), case.get("limit_us")
        step = it and f"{COUNTERS[it['name']].label} {short(it['before'])} to {short(it['after'])}"
        of_limit = share(limit_us / time_us if limit_us and time_us else None)
        lines.append(
            [name_of(row), time_cell(row, case), rate_cell(row, case), of_limit, step or ""]
        )
    counted = f"\nCounters run from the rung before, and were counted on {case.get('counted_on')}."
    return lines, counted * bool(case.get("counted_on"))


def table(kind: str, result: dict, number: int) -> str:
    cases = result["cases"]
    lines, more = side_by_side(cases) if kind == "table" else explained(cases[number - 1])
    versions = ", ".join(f"{name} {it}" for name, it in result["versions"].items() if it)
    caption = (
        f"Median microseconds, and in brackets the speed as a multiple of the better peer's.\n"
        f"Measured on an {result['device']['product']} with {result['cache']} caches; {versions}."
    )
    if "scope" not in result:
        more += "\nEach time includes the cost of the two events around it, which is 2 to 4 us."
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) + f"\n{caption}{more}\n"


def refreshed(page: str) -> str:
    def fill(match: re.Match[str]) -> str:
        result = json.loads((RESULTS / match[3]).read_text())
        return match[1] + table(match[2], result, int(match[4] or 0)) + match[5]

    return TABLE.sub(fill, page)


if __name__ == "__main__":
    for name, _, file in (word.partition("=") for word in sys.argv[1:]):
        result = json.loads(Path(file).read_text())
        if result["device"]["simulated"]:
            sys.exit(f"{file} holds predictions, and the tables are of measurements")
        (RESULTS / name).with_suffix(".json").write_text(compacted(with_counters(result)))
    for path in PAGES.glob("*.md"):
        path.write_text(refreshed(path.read_text()))
