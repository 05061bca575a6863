"""One HTML file with a campaign's result, its progress and its tree of attempts. No script."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from lanewise.report import phrases
from lanewise.report.campaign import words
from lanewise.report.page.render import template
from lanewise.results.campaigns import Attempt, History

HERE = Path(__file__).parent
MOST_TEXT = 40_000  # of one diff, prompt or reply
MOST_DETAIL = 3_000_000  # of them all; past it, only winners have theirs
MOST_LANES = 8


@dataclass(frozen=True)
class Node:
    """A row of the tree. Its dot is in `lane`, and hangs from `parent_lane`. The lines of `passing`
    lanes run through the row, and its own goes on below if it `has_children`."""

    attempt: Attempt
    lane: int
    parent_lane: int | None
    passing: frozenset[int]
    has_children: bool


@dataclass(frozen=True)
class Progress:
    """Places are in percent, from the left and from the top; time is on a logarithmic scale."""

    marks: list[tuple[Attempt, float, float]]
    steps: str
    ticks: list[tuple[float, str]]
    limit: float | None


def page_html(history: History) -> str:
    nodes = tree(history)
    first, best = history.first, history.incumbent
    return template(HERE).render(
        history=history,
        words=words,
        phrases=phrases,
        nodes=nodes,
        lanes=1 + max((it.lane for it in nodes), default=0),
        progress=_progress(history),
        details=_details(history),
        best_diff=_cut(words.diff(history, first, best)) if first and best else "",
    )


def tree(history: History) -> list[Node]:
    """As a graph of commits is drawn. The heir of each attempt keeps its lane and comes last, so a
    long line of wins stays straight, with what failed branching off it."""
    children: dict[int | None, list[Attempt]] = defaultdict(list)
    for attempt in history.attempts:
        children[attempt.proposal.parent].append(attempt)
    weight: dict[int, tuple[bool, int]] = {}
    for attempt in reversed(history.attempts):
        below = [weight[it.number] for it in children[attempt.number]]
        leads = attempt is history.incumbent or any(it for it, _ in below)
        weight[attempt.number] = leads, 1 + sum(size for _, size in below)
    nodes = []
    waiting: list[tuple[Attempt, int, int | None, frozenset[int]]] = [
        (it, 0, None, frozenset()) for it in reversed(children[None])
    ]
    while waiting:
        attempt, lane, parent_lane, passing = waiting.pop()
        own = children[attempt.number]
        nodes.append(Node(attempt, lane, parent_lane, passing, bool(own)))
        heir = max(own, key=lambda it: weight[it.number], default=None)
        heir = heir if heir and (weight[heir.number] > (False, 1) or len(own) == 1) else None
        waiting += [(heir, lane, lane, passing)] if heir else []
        for at, child in enumerate(reversed([it for it in own if it is not heir])):
            through = passing | {lane} if heir or at else passing
            waiting.append((child, min(lane + 1, MOST_LANES - 1), lane, through))
    return nodes


def _progress(history: History) -> Progress | None:
    candidates = history.candidates
    times_us = [it.time_us for it in candidates if it.time_us]
    if len(times_us) < 2:
        return None
    limit_us = history.statement.limit.time_us if history.statement.limit else 0
    is_limit_near = limit_us > min(times_us) / 4
    ends = [*times_us, *[limit_us] * is_limit_near]
    low, high = math.log(min(ends) / 1.08), math.log(max(ends) * 1.08)

    def height(time_us: float | None) -> float:
        return round(100 * (high - math.log(time_us)) / (high - low), 2) if time_us else 0

    marks = [
        (it, round(100 * (at + 0.5) / len(candidates), 2), height(it.time_us))
        for at, it in enumerate(candidates)
    ]
    wins = sorted((x, y) for it, x, y in marks if it.number in history.winners and it.time_us)
    steps = "".join(f"H{x}V{y}" if at else f"M{x} {y}" for at, (x, y) in enumerate(wins))
    ticks = [(height(it), words.time(it)) for it in _round_times(math.exp(low), math.exp(high))]
    return Progress(
        marks, steps and f"{steps}H100", ticks, height(limit_us) if is_limit_near else None
    )


def _round_times(least_us: float, most_us: float) -> list[float]:
    """The roundest that still give three or so."""
    decades = range(math.floor(math.log10(least_us)), math.ceil(math.log10(most_us)))
    for digits in ([1], [1, 2, 5], [1, 1.5, 2, 3, 5, 7], [it / 10 for it in range(10, 100)]):
        times_us = [it * 10.0**at for at in decades for it in digits]
        if len(inside := [it for it in times_us if least_us < it < most_us]) >= 3:
            break
    return inside[:: 1 + len(inside) // 7]


def _details(history: History) -> dict[int, list[tuple[str, str, str]]]:
    """For each attempt that has room, its panels: a kind, a title and a text."""
    details, used = {}, 0
    for attempt in history.attempts:
        if used < MOST_DETAIL or attempt.number in history.winners:
            details[attempt.number] = [
                (kind, title, _cut(text)) for kind, title, text in _panels(history, attempt) if text
            ]
            used += sum(len(text) for *_, text in details[attempt.number])
    return details


def _panels(history: History, attempt: Attempt) -> list[tuple[str, str, str]]:
    proposal = attempt.proposal
    note = "" if proposal.note.strip() == words.idea(attempt) else proposal.note
    pruned = proposal.pruned or ""
    texts = {"Note": note, "Pruned": "" if pruned == words.headline(pruned) else pruned}
    panels = [("open", *it) for it in texts.items()]
    titles = ["The judge"] * len(attempt.hearings) + ["Timed again"]
    panels += [("open", *it) for it in zip(titles, words.verdicts(attempt), strict=False)]
    if proposal.parent and proposal.source:
        changes = words.diff(history, history.attempt(proposal.parent), attempt)
        panels.append(("diff", f"Changes from attempt {proposal.parent}", changes))
    if not proposal.knobs:
        panels.append(("folded", "Source", attempt.source))
    for exchange in proposal.exchanges:
        prompt = "\n\n".join(f"[{it.get('role')}]\n{it.get('content')}" for it in exchange.messages)
        panels.append(("folded", "Prompt", prompt))
        panels.append(("folded", f"Reply of {exchange.model}", exchange.reply or ""))
    return panels


def _cut(text: str) -> str:
    text = text.replace("\r\n", "\n")
    rest = len(text) - MOST_TEXT
    return f"{text[:MOST_TEXT]}\n({rest:,} more characters are in the ledger)" if rest > 0 else text
