"""From the words of `--shape`, `--dtype`, `--set` and `--sample` to the cases to run."""

from __future__ import annotations

import ast
import itertools
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from lanewise.operators.spec import Case, Shape, Spec
from lanewise.results.errors import InputError

if TYPE_CHECKING:
    from lanewise.judging.problems import Problem

MAX_ELEMENTS = 1 << 40
MAX_CASES = 1000
MAX_SETTING = 4000
_SIZE = r"([0-9]{1,15})(?:(?:\^|\*\*)([0-9]{1,2}))?"
_SIZES = re.compile(rf"{_SIZE}(?:\.\.{_SIZE})?")
_SHORT_NAMES = {"fp32": "float32", "fp16": "float16", "half": "float16", "bf16": "bfloat16"}


@dataclass(frozen=True)
class Sweep:
    """The words of `--shape`, `--dtype`, `--set` and `--sample`."""

    shapes: tuple[str, ...] = ()
    dtypes: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()
    sample: int = 0


def cases_of(
    problem: Problem, sweep: Sweep, simulated: bool, seed: int = 0, first_only: bool = False
) -> list[Case]:
    """What the sweep leaves open comes from the problem's own cases."""
    cases = list(problem.cases(simulated))[: 1 if first_only else None]
    if sweep.shapes or sweep.sample:
        operator = _built_in(problem)
        shapes = [shape for text in sweep.shapes for shape in parse_shapes(text, operator)]
        drawn = operator.sample(sweep.sample, seed)
        if sweep.sample and not drawn:
            raise InputError(f"{problem.name} has no shapes to sample", fix="give it --shape")
        cases = [*(Case(shape, cases[0].dtype) for shape in shapes), *drawn]
    dtypes = [parse_dtype(word, problem) for text in sweep.dtypes for word in text.split(",")]
    settings = dict(parse_setting(text, problem) for text in sweep.settings)
    count = len(cases) * max(1, len(dtypes)) * math.prod(map(len, settings.values()))
    if count > MAX_CASES:
        raise InputError(f"this sweep has {count:,} cases, and the limit is {MAX_CASES:,}")
    choices = [dict(zip(settings, it, strict=True)) for it in itertools.product(*settings.values())]
    swept = (
        _with(replace(case, dtype=dtype or case.dtype), chosen, problem)
        for dtype in dtypes or [""]
        for chosen in choices
        for case in cases
    )
    return list({repr(case): case for case in swept}.values())


def parse_shapes(text: str, operator: Spec) -> list[Shape]:
    """Ranges in several dimensions advance together."""
    words = re.split("[,xX\N{MULTIPLICATION SIGN}]", text.strip().strip("[]()").removesuffix(","))
    sizes = [_sizes(word) for word in words]
    # An operator may take more sizes than it names, as attention does for its keys.
    if not all(sizes) or len(sizes) not in map(len, [operator.dimensions, *operator.edge_shapes]):
        example = ",".join(map(str, operator.cases[0].shape))
        raise InputError(
            f"--shape {text!r} is not a shape of {operator.name}, "
            f"which takes {','.join(operator.dimensions)}",
            fix="write whole numbers, powers such as 2^20, or rising ranges such as 2^10..2^20, "
            f"as in --shape {example}",
        )
    steps = max(map(len, sizes))
    if any(len(it) not in (1, steps) for it in sizes):
        raise InputError(f"the ranges in --shape {text} advance together, but differ in length")
    shapes = list(zip(*(it * (steps // len(it)) for it in sizes), strict=True))
    for shape in shapes:
        _check_size(shape, operator, f"--shape {text}")
    return shapes


def parse_dtype(text: str, problem: Problem) -> str:
    dtype = text.strip().lower().removeprefix("torch.")
    dtype = _SHORT_NAMES.get(dtype, dtype)
    if not problem.dtypes:
        raise InputError(f"{problem.name} chooses its own types, so it takes no --dtype")
    if dtype not in problem.dtypes:
        raise InputError(f"--dtype {text!r} is not one of {', '.join(problem.dtypes)}")
    return dtype


def parse_setting(text: str, problem: Problem) -> tuple[str, list[Any]]:
    """NAME=VALUE,VALUE... where a value is a size, a range, a word or a Python literal."""
    name, equals, values = (it.strip() for it in text.partition("="))
    if not equals or not values or len(text) > MAX_SETTING:
        raise InputError(
            f"--set {text[:80]!r} is not NAME=VALUE", fix="write it as in --set n=1024"
        )
    if name not in problem.settings:
        names = ", ".join(f"{key}={it}" for key, it in problem.settings.items()) or "nothing"
        raise InputError(f"{problem.name} has no {name!r} to set", fix=f"it has {names}")
    words = re.findall(r"(?:[^,\[(]|[\[(][^\])]*[\])]*)+", values)
    usual = problem.settings[name]
    found = [_like(it, usual, text) for word in words for it in _sizes(word) or [_literal(word)]]
    if not found:
        raise InputError(f"--set {text} gives no value")
    return name, found


def _sizes(word: str) -> list[int]:
    """A range doubles. Empty if the word is neither a size nor a range."""
    found = _SIZES.fullmatch(word.strip().replace("_", ""))
    if not found:
        return []
    first = int(found[1]) ** int(found[2] or 1)
    if not found[3]:
        return [first]
    last = int(found[3]) ** int(found[4] or 1)
    return [first << step for step in range((last // first).bit_length())] if first else []


def _literal(word: str) -> Any:
    word = word.strip()
    try:
        return ast.literal_eval(word.title() if word.lower() in ("true", "false", "none") else word)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return word


def _like(value: Any, usual: Any, text: str) -> Any:
    """The value, if it is of the kind that the problem has there."""
    kind, is_finite = type(usual), type(value) is not float or math.isfinite(value)
    if kind in (tuple, list):
        fits = isinstance(value, tuple | list) and all(type(it) is int for it in value)
    elif kind is bool:
        fits = value in (0, 1)
    elif usual is None:
        fits = isinstance(value, int | float | str | None)
    else:
        fits = type(value) is kind or (kind, type(value)) == (float, int)
    if not fits or not is_finite:
        example = list(usual) if kind is tuple else usual
        raise InputError(f"--set {text} takes a value like {example!r}, not {value!r}")
    return kind(value) if kind in (tuple, list, bool) else value


def _with(case: Case, chosen: Mapping[str, Any], problem: Problem) -> Case:
    dimensions = problem.spec.dimensions if problem.spec else ()
    shape = tuple(
        chosen.get(name, size) for name, size in itertools.zip_longest(dimensions, case.shape)
    )
    if problem.spec:
        _check_size(shape, problem.spec, "the shape that --set gives")
    options = case.keywords | {name: it for name, it in chosen.items() if name not in dimensions}
    return replace(case, shape=shape, options=tuple(options.items()))


def _check_size(shape: Shape, operator: Spec, what: str) -> None:
    if min(shape) < 1 or max(map(math.prod, operator.input_shapes(shape))) > MAX_ELEMENTS:
        raise InputError(f"with {what}, each input must have from 1 to 2^40 elements")


def _built_in(problem: Problem) -> Spec:
    if not problem.spec:
        raise InputError(
            f"{problem.name} has sizes of its own, so it takes neither --shape nor --sample",
            fix=f"sweep them with --set NAME=64,128; its names are {', '.join(problem.settings)}",
        )
    return problem.spec
