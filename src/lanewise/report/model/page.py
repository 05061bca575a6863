"""One HTML file: before and after, what each change gave, and the profile. It has no script."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from lanewise.report import phrases
from lanewise.report.model import words
from lanewise.report.page.render import template
from lanewise.results.models import ModelResult

HERE = Path(__file__).parent
OPEN_OPERATORS, MOST_OPERATORS = 15, 500
_TONES = {"kept": "good", "checked": "good", "wrong": "bad", "failed": "bad"}


class Stair(NamedTuple):
    """A bar: the run's time at one point of the search, in percent of the longest."""

    name: str
    time_us: float
    width: float
    remark: str


def page_html(result: ModelResult) -> str:
    return template(HERE).render(
        result=result,
        subject=result.subject,
        profile=result.profile,
        stairs=_stairs(result),
        tones=_TONES,
        words=words,
        phrases=phrases,
        open_operators=OPEN_OPERATORS,
        most_operators=MOST_OPERATORS,
    )


def _stairs(result: ModelResult) -> list[Stair]:
    if not result.gain or not result.is_faster:
        return []
    gain = result.gain
    launches = phrases.counted(gain.launches, "launch") if gain.launches else ""
    points = [
        ("before", gain.before.median_us, "the original"),
        *(
            (f"+ {it.change}", it.timing.median_us, words.speedup(it.comparison))
            for it in result.attempts
            if it.outcome == "kept" and it.timing and it.comparison
        ),
        ("after", gain.after.median_us, ", ".join(filter(None, ["timed afresh", launches]))),
    ]
    longest_us = max(time_us for _, time_us, _ in points)
    return [Stair(name, us, round(100 * us / longest_us, 2), told) for name, us, told in points]
