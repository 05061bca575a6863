"""Graded problems to practise on: the six operators, and others that have no ladder."""

from __future__ import annotations

import difflib
from pathlib import Path

from lanewise.judging.practice.exercises import EXERCISES, Exercise
from lanewise.operators.ladder import Language
from lanewise.operators.spec import Spec, load_operator, operator_names
from lanewise.results.errors import InputError

FOLDER = Path(__file__).parent
SUFFIXES: dict[Language, str] = {"hip": ".hip", "triton": ".py"}


def problem_names() -> list[str]:
    """From the easiest to the hardest."""
    return [it.name for it in EXERCISES]


def load_exercise(name: str) -> Exercise:
    if name not in (names := problem_names()):
        near = difflib.get_close_matches(name.lower(), names, n=1)
        fix = f"did you mean {near[0]}?" if near else f"the problems are {', '.join(names)}"
        raise InputError(f"there is no problem called {name!r}", fix=fix)
    return EXERCISES[names.index(name)]


def load_spec(name: str) -> Spec:
    if name in operator_names():
        return load_operator(name)
    load_exercise(name)
    from lanewise.judging.practice.specs import SPECS

    return SPECS[name]


def solution_path(name: str, language: Language) -> Path:
    return FOLDER / "solutions" / (load_exercise(name).name + SUFFIXES[language])
