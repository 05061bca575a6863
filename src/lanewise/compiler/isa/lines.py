"""From instructions to source lines: the accesses of each, and what its condition became."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from lanewise.results.findings import Location
from lanewise.results.resources import ConditionForm, LineCode, MachineInstruction

_NOT_CODE = re.compile(
    r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|(?<!\w)'(?:\\.|[^'\\\n])+'""", re.S
)
_MACRO = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)((?:\\\n|.)*)", re.MULTILINE)
# Each kind of condition by one letter: ? chooses a value, i a statement, and f ends a loop.
_CONDITIONS = {"?": r"\?", "i": r"\b(?:if|switch)\b|&&|\|\|", "f": r"\b(?:for|while)\b"}

Conditions = Mapping[Location, str]


@dataclass(frozen=True)
class Decoded:
    """`form` is set if this acts on a condition, and `tested_at` is the line that compared."""

    instruction: MachineInstruction
    access: str | None = None
    form: ConditionForm | None = None
    tested_at: Location | None = None


def inlined_places(comment: str) -> Iterator[Location]:
    """From LLVM's "inner.h:4:2 @[ outer.hip:9:5 ]", innermost first. Line 0 is no line."""
    for part in comment.split(" @[ "):
        place = re.fullmatch(r"(.*?):(\d+)(?::\d+)?(?: \])*", part)
        if place and int(place[2]):
            yield Location(place[1], int(place[2]))


def source_conditions(sources: Mapping[str, str]) -> Conditions:
    """The kinds of condition on each line that has any, those in the user's macros included.

    Division, atomics and maths branch and select too, and a user did not write those.
    """
    codes = {
        name: _NOT_CODE.sub(lambda found: "\n" * found[0].count("\n"), text)
        for name, text in sources.items()
    }
    macros = [macro for code in codes.values() for macro in _MACRO.findall(code)]
    found: defaultdict[Location, str] = defaultdict(str)
    for kind, words in _CONDITIONS.items():
        hidden = [rf"\b{name}\b" for name, body in macros if re.search(words, body)]
        pattern = re.compile("|".join([words, *hidden]))
        for name, code in codes.items():
            for number, line in enumerate(code.split("\n"), 1):
                if pattern.search(line):
                    found[Location(name, number)] += kind
    return dict(found)


def by_line(code: Sequence[Decoded], conditions: Conditions) -> tuple[LineCode, ...]:
    own: defaultdict[Location, list[Decoded]] = defaultdict(list)
    forms: defaultdict[Location, dict[ConditionForm, None]] = defaultdict(dict)
    for each in code:
        where = each.instruction.where
        if where:
            own[where].append(each)
        # A predicated instruction belongs to the body, and its condition is elsewhere.
        places = (each.tested_at,) if each.form == "predicated" else (where, each.tested_at)
        place = next((at for at in places if at and at in conditions), None)
        if each.form and place:
            forms[place][each.form] = None
    return tuple(
        LineCode(
            where,
            dict(Counter(each.access for each in own[where] if each.access)),
            _meant(list(forms[where]), conditions.get(where, "")),
        )
        for where in sorted(own, key=lambda at: (at.file, at.line))
    )


def _meant(forms: Sequence[ConditionForm], kinds: str) -> tuple[ConditionForm, ...]:
    """Beside a branch, a select is only the line's arithmetic, unless the line has a `?`."""
    branches = tuple(form for form in forms if form.endswith("branch"))
    return tuple(forms) if "?" in kinds or ("i" in kinds and not branches) else branches
