"""Finds the knobs of HIP or CUDA: macros, constants, launch sizes and unrolling."""

from __future__ import annotations

import re

from lanewise.agent.knobs.numbers import Role, Tally, is_fact, role_of

_NOT_CODE = re.compile(r'//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\\n])*"', re.DOTALL)
_NUMBER = r"\(?[ \t]*(?P<value>0|[1-9][0-9]{0,8})[uUlL]{0,3}[ \t]*\)?"
_MACRO = re.compile(rf"^[ \t]*#[ \t]*define[ \t]+(?P<name>\w+)[ \t]+{_NUMBER}[ \t]*$", re.MULTILINE)
_DECLARATION = re.compile(
    r"(?:(?P<const>\b(?:const(?:expr)?|enum)\b)|\b(?:int|unsigned|size_t|uint\w*|auto)\b)"
    r"(?:[^;(){}]|\{[^;(){}]{0,400}\}){0,800}?(?=[;)]|\{[^}]*;)"
)
_ASSIGNED = re.compile(rf"\b(?P<name>\w+)\s*(?:=\s*|(?=\{{)\{{){_NUMBER}\s*(?=[,;}}>]|\Z)")
_UNROLL = re.compile(rf"#[ \t]*pragma[ \t]+unroll[ \t]*{_NUMBER}")
_LAUNCH = re.compile(r"<<<(.{0,400}?)>>>|\bhipLaunchKernelGGL\s*\(([^;]{0,800})\)\s*;", re.DOTALL)
_DIM3 = re.compile(
    r"\bdim3\s+(?P<name>\w+)\s*(?:=\s*(?:dim3\s*)?)?[({](?P<sizes>[^;]{0,400}?)[)}]\s*(?=;|,\s*\w+\s*[({])"
)
_TEMPLATE = re.compile(r"\btemplate\s*<([^<>]{0,400})>[^;{}]{0,200}?\b(\w+)\s*\([^;{}]*\)\s*\{")


def read_hip(text: str, tally: Tally, start: int = 0, end: int | None = None) -> None:
    """Of the characters from `start` to `end`, as when the source is a string in Python."""
    code = " " * start + _NOT_CODE.sub(lambda it: re.sub(".", " ", it[0]), text[start:end])
    launches = [_grid_and_block(code, it) for it in _LAUNCH.finditer(code)]
    _read_constants(code, tally, [code[slice(*block)] for _, block in launches])
    _read_templates(code, tally)
    for grid, block in launches:
        _read_launch(code, tally, grid, block)
    for it in _UNROLL.finditer(code):
        tally.place(tally.number("unroll", int(it["value"]), "factor"), *it.span("value"))


def _read_constants(code: str, tally: Tally, blocks: list[str]) -> None:
    found = [(it, True) for it in _MACRO.finditer(code)]
    for whole in _DECLARATION.finditer(code):
        assigned = _ASSIGNED.finditer(code, *whole.span())
        found += [(it, bool(whole["const"])) for it in assigned]
    sizes = {it["name"]: it["sizes"] for it in _DIM3.finditer(code)}
    blocks = [sizes.get(it.strip(), it) for it in blocks]
    for match, is_constant in found:
        name, value = match["name"], int(match["value"])
        changes = re.findall(rf"\b{name}\s*(?:(?:[-+*/]|<<|>>)=|\+\+|--)|(?:\+\+|--){name}\b", code)
        if changes or len(re.findall(rf"\b{name}\b", code)) < 2:
            continue
        role = _role(name, code, blocks, is_constant)
        tally.place(tally.number(name, value, role), *match.span("value"))


def _role(name: str, code: str, blocks: list[str], is_constant: bool) -> Role | None:
    """By what it is used for, and else by its name."""
    if is_fact(name):
        return None
    for block in blocks:
        if re.fullmatch(rf"\s*(?:dim3\s*\()?\s*{name}\s*\)?\s*", block):
            return "threads"
        if "," in block and re.search(rf"\b{name}\b", block):
            return "side" if role_of(name) != "factor" else "factor"
    sizes_lds = is_constant and re.search(rf"__shared__[^;]*\[[^;]*\b{name}\b", code)
    return role_of(name) or ("side" if sizes_lds and len(name) > 1 else None)


def _read_templates(code: str, tally: Tally) -> None:
    """`kernel<64, 4>`, where the template's parameters have knobs' names."""
    for template in _TEMPLATE.finditer(code):
        names = [re.findall(r"\w+", it.partition("=")[0])[-1:] for it in template[1].split(",")]
        for use in re.finditer(rf"\b{template[2]}\s*<(?!<)([^<>;]{{1,200}})>", code):
            for name, span in zip(names, _arguments(code, *use.span(1)), strict=False):
                if name and (it := _literal(code, span)):
                    number = tally.number(name[0], int(it["value"]), role_of(name[0]))
                    tally.place(number, *it.span("value"))


def _read_launch(code: str, tally: Tally, grid: tuple[int, int], block: tuple[int, int]) -> None:
    """A block of literal sizes, and the same sizes in the arithmetic of its grid."""
    sides, counts = _sizes(code, block), _sizes(code, grid)
    tally.blocks.append(factors := [])
    for at, side in enumerate(sides[:3]):
        if not (it := _literal(code, side)) or (value := int(it["value"])) == 1:
            word = code[slice(*side)].strip()
            factors += [word] * (word in tally.numbers and f"{word}#2" not in tally.numbers)
            continue
        is_flat = all(code[slice(*other)].strip() == "1" for other in sides[1:])
        name = "threads" if is_flat else f"threads_{'xyz'[at]}"
        number = tally.number(name, value, "threads" if is_flat else "side")
        tally.place(number, *it.span("value"))
        factors.append(number.name)
        spans = [_definition(code, count) for count in counts[at : at + 1]]
        spans += [it.span(1) for it in re.finditer(r"__launch_bounds__\s*\((\d+)", code) if is_flat]
        for span in spans:
            for same in re.compile(rf"\b(?:{value}|{value - 1})\b").finditer(code, *span):
                tally.place(number, *same.span(), offset=int(same[0]) - value)


def _grid_and_block(code: str, launch: re.Match[str]) -> tuple[tuple[int, int], tuple[int, int]]:
    spans = _arguments(code, *launch.span(launch.lastindex or 1))[launch[1] is None :]
    grid, block, *_ = *spans, (0, 0), (0, 0)
    return grid, block


def _sizes(code: str, span: tuple[int, int]) -> list[tuple[int, int]]:
    """The x, y and z of a launch's argument, through a dim3 of that name."""
    if inline := re.compile(r"\s*dim3\s*[({](.*)[)}]\s*", re.DOTALL).fullmatch(code, *span):
        return _arguments(code, *inline.span(1))
    name = code[slice(*span)].strip()
    earlier = [it for it in _DIM3.finditer(code, 0, span[0]) if it["name"] == name]
    return _arguments(code, *earlier[-1].span("sizes")) if earlier else [span]


def _definition(code: str, span: tuple[int, int]) -> tuple[int, int]:
    """Of a variable, what it was last given."""
    name = re.escape(code[slice(*span)].strip())
    earlier = list(re.compile(rf"\b{name}\s*=([^;]*);").finditer(code, 0, span[0]))
    return earlier[-1].span(1) if earlier else span


def _arguments(code: str, start: int, end: int) -> list[tuple[int, int]]:
    spans, depth = [], 0
    for at in range(start, end):
        depth += (code[at] in "([{") - (code[at] in ")]}")
        if code[at] == "," and not depth:
            spans.append((start, at))
            start = at + 1
    return [*spans, (start, end)]


def _literal(code: str, span: tuple[int, int]) -> re.Match[str] | None:
    return re.compile(rf"\s*{_NUMBER}\s*").fullmatch(code, *span)
