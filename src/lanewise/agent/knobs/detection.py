"""Chooses a source's knobs and their values: those that are declared, or else those it finds."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from lanewise.agent.knobs.in_hip import read_hip
from lanewise.agent.knobs.in_python import read_python
from lanewise.agent.knobs.numbers import Number, Role, Tally
from lanewise.agent.knobs.space import Knob, Space
from lanewise.results.errors import InputError
from lanewise.results.findings import Location
from lanewise.results.verdicts import Source

MAX_KNOBS = 32
MAX_VALUES = 256

_COMMENT = re.compile(r"(?:#|//|/\*)[ \t]*tune:([^\n]*?)(?:\*/.*)?$", re.MULTILINE)
_VALUE = re.compile(r"([0-9]{1,9})(?:\s*\.\.\s*([0-9]{1,9}))?")
_HOW = "write values such as 1,2,4; or 64..1024, which doubles"
# The least and the most that is usual. Either gives way to the source's own value.
_RANGES: dict[Role, tuple[int, int]] = {
    "warps": (1, 16),
    "factor": (1, 16),
    "blocks": (32, 4096),
    "threads": (32, 1024),
    "side": (16, 256),
    "extent": (64, 8192),
}
_HIP_SIDES = (4, 128)  # there, two sides often multiply to a block's threads


def find_space(
    source: Source, flags: Sequence[str] = (), fixed: Collection[str] = (), is_amd: bool = True
) -> Space:
    """`flags` are the words of `--knob`, and `fixed` the names of the problem's sizes."""
    tally, is_python = Tally(fixed), source.name.endswith(".py")
    if is_python:
        try:
            read_python(source.text, tally, usual_stages=2 if is_amd else 3)
        except (SyntaxError, RecursionError, MemoryError) as error:
            raise InputError(f"{source.name} cannot be read as Python: {error}") from error
    else:
        read_hip(source.text, tally)
    numbers = list(tally.numbers.values())
    declared = _commented(source, numbers) | _flagged(flags, numbers)
    chosen = {name: values for name, values in declared.items() if values}
    if not chosen:
        found = [it for it in numbers if it.role and it.name not in declared]
        found = [it for it in found if it.value or it.role == "padding"][:MAX_KNOBS]
        chosen = {it.name: _usual_values(it, found, source.text) for it in found}
    if len(chosen) > MAX_KNOBS:
        raise InputError(f"{len(chosen)} knobs are declared, and the limit is {MAX_KNOBS}")
    knobs = [Knob(it.name, it.value, chosen.get(it.name, ()), it.is_written) for it in numbers]
    held = tuple(it for it in knobs if not it.values)
    searched, blocks = tuple(it for it in knobs if it.values), tuple(map(tuple, tally.blocks))
    return Space(source.text, searched, tuple(tally.sites), held, blocks)


def _usual_values(number: Number, found: Sequence[Number], text: str) -> tuple[int, ...]:
    role, own = number.role, {number.value, *number.seen}
    assert role
    if role in ("stages", "padding"):
        return tuple(sorted(own | ({1, 2, 3, 4, 5} if role == "stages" else {0, 1, 2, 4, 8})))
    is_triton, has_product = "triton" in text, ".dot(" in text
    is_alone = sum(it.role in ("side", "extent") for it in found) == 1
    if is_triton and role in ("side", "extent"):
        role = "side" if has_product else "extent" if is_alone else role
    least, most = _HIP_SIDES if role == "side" and not is_triton else _RANGES[role]
    if role in ("side", "extent", "blocks"):
        most = max(most, max(own) * (1 if has_product else 2))
    if role == "side" and min(own) < least:
        least = 1
    powers = {1 << at for at in range(30) if min(least, *own) <= 1 << at <= max(most, *own)}
    return tuple(sorted(own | powers))


def _commented(source: Source, numbers: Sequence[Number]) -> dict[str, tuple[int, ...]]:
    """`tune: 1, 2` is for the numbers on its line; `tune: NAME=1, 2` may stand anywhere."""
    declared: dict[str, tuple[int, ...]] = {}
    for comment in _COMMENT.finditer(source.text):
        start = source.text.rfind("\n", 0, comment.start()) + 1
        where = Location(source.name, source.text.count("\n", 0, start) + 1)
        if "=" in comment[1]:
            declared |= _flagged([comment[1]], numbers, where)
            continue
        values = _values(comment[1], where)
        here = [it for it in numbers if any(start <= at < comment.start() for at in it.places)]
        written = [it for it in here if it.role not in ("warps", "stages")] or here
        if not written:
            fix = "put it after NAME = 64, or name the knob: tune: NAME=32,64"
            raise InputError("this line has no number to tune", where=where, fix=fix)
        declared |= dict.fromkeys((it.name for it in written), values)
    return declared


def _flagged(
    flags: Sequence[str], numbers: Sequence[Number], where: Location | None = None
) -> dict[str, tuple[int, ...]]:
    declared: dict[str, tuple[int, ...]] = {}
    for flag in flags:
        name, _, words = (it.strip() for it in flag.partition("="))
        named = [it for it in numbers if it.name == name]
        if not (named := named or [it for it in numbers if name in it.aliases]):
            known = ", ".join(it.name for it in sorted(numbers, key=lambda it: not it.role)[:20])
            fix = f"it has {known}" if known else "give the number a name, as in BLOCK = 256"
            raise InputError(f"the start has no number called {name[:80]!r}", where=where, fix=fix)
        declared |= dict.fromkeys((it.name for it in named), _values(words, where))
    return declared


def _values(words: str, where: Location | None) -> tuple[int, ...]:
    """None at all for `off`."""
    if words.strip() == "off":
        return ()
    values: set[int] = set()
    for word in words.strip().strip("[](){}").split(","):
        if not (found := _VALUE.fullmatch(word.strip())):
            raise InputError(f"a knob cannot be {word.strip()[:80]!r}", where=where, fix=_HOW)
        first, last = int(found[1]), int(found[2] or found[1])
        if last < first or (last and not first):
            raise InputError(f"{word.strip()} never rises to its end", where=where, fix=_HOW)
        values |= {last, *(first << at for at in range(30) if first << at <= last)}
    if len(values) > MAX_VALUES:
        raise InputError(f"a knob has more than the limit of {MAX_VALUES} values", where=where)
    return tuple(sorted(values))
