"""One HTML file with the ladder, the sweep and the roofline. It has no script."""

from __future__ import annotations

from pathlib import Path

from lanewise.report import phrases
from lanewise.report.bench import charts, words
from lanewise.report.page.render import template
from lanewise.results.bench import BenchResult, CaseResult, Row

HERE = Path(__file__).parent
OPEN_CASES = 4
_SHADES = {"hip": "--accent", "triton": "--violet", "peer": "--ink"}
_OWN = ("--good", "--bad", "--warn", "--accent", "--violet")


def page_html(result: BenchResult) -> str:
    return template(HERE).render(
        result=result,
        conditions=result.conditions,
        words=words,
        phrases=phrases,
        charts=charts,
        colours=_colours(result),
        bar=_bar,
        open_cases=OPEN_CASES,
    )


def _colours(result: BenchResult) -> dict[str, str]:
    """By name. A ladder's colour deepens as it climbs."""
    kinds = {row.name: row.kind for case in result.cases for row in case.all_rows}
    colours = {}
    for name, kind in kinds.items():
        alike = [it for it in kinds if kinds[it] == kind]
        at = alike.index(name)
        if kind in _SHADES:
            strength = (30 + 70 * (at + 1) // len(alike)) * (0.7 if kind == "peer" else 1)
            colours[name] = (
                f"color-mix(in oklab, var({_SHADES[kind]}) {strength:.0f}%, var(--card))"
            )
        else:
            variable = {"op": "--heat", "cpu": "--warm"}.get(kind, _OWN[at % len(_OWN)])
            colours[name] = f"var({variable})"
    return colours


def _bar(row: Row, case: CaseResult) -> float:
    """Its speed, in percent of the limit, or of the fastest row if that is past the limit."""
    times_us = [it.timing.median_us for it in case.all_rows if it.timing]
    least_us = min(times_us + ([case.limit.time_us] if case.limit else []))
    return round(100 * least_us / row.timing.median_us, 2) if row.timing else 0
