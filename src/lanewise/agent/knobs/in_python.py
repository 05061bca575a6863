"""Finds the knobs of a Python file: Triton's blocks, warps and stages, and those of inline HIP.

It follows each launch's arguments back to the literals that they come from, and also takes any
literal with a knob's name. A wrong guess is harmless, since the judge checks each candidate.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator

from lanewise.agent.knobs.bindings import Bindings, defaults, parameters
from lanewise.agent.knobs.in_hip import read_hip
from lanewise.agent.knobs.numbers import Number, Role, Tally, is_fact, role_of
from lanewise.agent.knobs.space import Site, Slot
from lanewise.agent.syntax import autotune_configs, integer, last_name, text_of

USUAL_WARPS, USUAL_BLOCK = 4, 128
_PASSING = ("min", "max", "constexpr", "int")  # calls whose result may be any of their arguments


def read_python(text: str, tally: Tally, usual_stages: int) -> None:
    _Reader(Bindings(text), tally, usual_stages).read()


class _Reader:
    def __init__(self, syntax: Bindings, tally: Tally, usual_stages: int):
        self._syntax, self._tally = syntax, tally
        self._usual = {"num_warps": USUAL_WARPS, "num_stages": usual_stages}
        self._kernels = {
            name: it
            for name, it in syntax.functions.items()
            if "jit" in map(last_name, it.decorator_list)
        }
        self._launches = [
            it for it in syntax.nodes() if isinstance(it, ast.Call) and self._is_launch(it)
        ]
        self._computed: dict[str, list[ast.expr]] = defaultdict(list)  # knobs only if declared
        self._autotuned: set[str] = set()
        self._listed: set[ast.AST] = set()  # what only an autotuner's list reads

    def read(self) -> None:
        for node in self._syntax.nodes():
            if isinstance(node, ast.FunctionDef) and (listed := autotune_configs(node)):
                self._read_autotuner(node, listed)
            elif isinstance(node, ast.Constant) and "__global__" in (text_of(node) or ""):
                start, end = self._syntax.span(node)
                inside = self._syntax.text[start:end].lstrip("rRuUfF").lstrip("\"'")
                read_hip(self._syntax.text, self._tally, end - len(inside), end)
        for launch in self._launches:
            self._read_launch(launch)
        self._read_names()
        for name, formulas in self._computed.items():
            if name not in self._tally.numbers:
                number = self._tally.number(name, 0, None, is_written=False)
                for it in formulas:
                    self._tally.place(number, *self._syntax.span(it))

    def _is_launch(self, call: ast.Call) -> bool:
        """Of one of this file's kernels, or with a knob's name among its keywords."""
        has_knob = any(role_of(it.arg or "") for it in call.keywords)
        return bool(_grid(call)) and (_launched(call) in self._kernels or has_knob)

    def _read_launch(self, launch: ast.Call) -> None:
        kernel = self._kernels.get(name := _launched(launch))
        given = defaults(kernel.args) if kernel else {}
        given |= zip(parameters(kernel) if kernel else (), self._positional(launch), strict=False)
        given |= {it.arg: it.value for it in launch.keywords if it.arg}
        for parameter, value in given.items():
            if role := _role(parameter, kernel):
                found = list(self._literals(parameter, value))
                for literal_name, literal in found:
                    number = self._take(literal_name, literal, role)
                    number.aliases.add(parameter)
                    if role in ("side", "extent"):
                        self._tie_to_grid(launch, number)
                if not found:
                    self._take_computed(parameter, value, role, launch)
        if name not in self._autotuned and not self._may_spread_options(launch):
            for option in self._options_of(kernel):
                if option not in given:
                    self._insert(launch, option, name)

    def _positional(self, launch: ast.Call) -> Iterator[ast.expr]:
        for argument in launch.args:
            if not isinstance(argument, ast.Starred):
                yield argument
                continue
            tuples = [it for _, it in self._syntax.definitions(argument.value)]
            if len(tuples) != 1 or not isinstance(tuples[0], ast.Tuple | ast.List):
                return
            yield from tuples[0].elts

    def _literals(self, name: str, root: ast.expr) -> Iterator[tuple[str, ast.expr]]:
        """Those that may be its value, each with the name that it is written under."""
        waiting, seen = [(name, root)], set()
        while waiting:
            name, node = waiting.pop()
            if integer(node) is not None:
                yield name, node
            elif node not in seen:
                seen.add(node)
                sources = self._sources(name, node)
                # Of branches that each give a literal, only one is taken, and nobody knows which.
                if sum(integer(it) is not None for _, it in sources) <= 1:
                    waiting += reversed(sources)

    def _sources(self, name: str, node: ast.expr) -> list[tuple[str, ast.expr]]:
        match node:
            case ast.Name() | ast.Attribute() | ast.Subscript():
                return self._syntax.definitions(node)
            case ast.Call(args=arguments) if last_name(node) in _PASSING:
                # Under max(), a literal is a floor, such as the 16 that tl.dot needs.
                kept = [it for it in arguments if last_name(node) != "max" or not integer(it)]
                return [(name, it) for it in kept]
            case ast.IfExp(_, one, other):
                return [(name, one), (name, other)]
        return []

    def _take(self, name: str, literal: ast.expr, role: Role | None) -> Number:
        number = self._tally.number(name, integer(literal) or 0, role)
        self._tally.place(number, *self._syntax.span(literal))
        return number

    def _take_computed(self, parameter: str, value: ast.expr, role: Role, launch: ast.Call) -> None:
        """Warps and stages may be anything. A block that is computed must often cover a row,
        unless the grid is cut by it, as in `lambda meta: (cdiv(n, meta["BLOCK"]),)`."""
        choices = list(self._choices(value))
        if parameter in self._usual:
            number = self._option(parameter, _launched(launch), is_written=False)
            self._tally.place(number, *self._syntax.span(value))
            self._listed.update(choices)
        elif choices and all(integer(it) for it in choices):
            number = self._tally.number(parameter, integer(choices[0]) or 0, role, is_written=False)
            for it in choices:
                number.seen.add(integer(it) or 0)
                self._tally.place(number, *self._syntax.span(it))
            self._listed.update(choices)
        elif role in ("side", "extent") and parameter in map(text_of, self._in_grid(launch)):
            number = self._tally.number(parameter, USUAL_BLOCK, role, is_written=False)
            self._tally.place(number, *self._syntax.span(value))
        else:
            self._computed[parameter] += choices

    def _choices(self, node: ast.expr) -> Iterator[ast.expr]:
        sources = self._syntax.definitions(node) if isinstance(node, ast.Name) else []
        for it in [value for _, value in sources] or [node]:
            yield from (it.body, it.orelse) if isinstance(it, ast.IfExp) else (it,)

    def _in_grid(self, launch: ast.Call) -> list[ast.AST]:
        return [it for grid in _grid(launch) for it in self._within(grid)]

    def _tie_to_grid(self, launch: ast.Call, number: Number) -> None:
        """`cdiv(n, 1024)` must follow a block of 1024. Equal blocks take the divisions in order."""
        nodes = self._in_grid(launch)
        if any((last_name(it) or text_of(it)) in number.aliases for it in nodes):
            return
        taken = {it.start for it in self._tally.sites}
        for divisor, *others in _divisions(nodes):
            if integer(divisor) == number.value and self._syntax.span(divisor)[0] not in taken:
                self._tally.place(number, *self._syntax.span(divisor))
                for it in others:
                    if (value := integer(it)) in (number.value, number.value - 1):
                        self._tally.place(
                            number, *self._syntax.span(it), offset=value - number.value
                        )
                return

    def _may_spread_options(self, launch: ast.Call) -> bool:
        """Through `**config`, in which case naming one again would be an error."""
        is_spread = any(it.arg is None for it in launch.keywords)
        return is_spread and any(it in self._syntax.bindings for it in self._usual)

    def _options_of(self, kernel: ast.FunctionDef | None) -> list[str]:
        """Stages pipeline the loads of a loop that has a product of tiles."""
        nodes = list(self._within(kernel)) if kernel else []
        has_dot = any(isinstance(it, ast.Call) and "dot" in (last_name(it) or "") for it in nodes)
        has_loop = any(isinstance(it, ast.For) for it in nodes)
        return ["num_warps", *["num_stages"] * (has_dot and has_loop)]

    def _within(self, root: ast.AST) -> Iterator[ast.AST]:
        """Its nodes, and those of the file's functions and lists that it names."""
        waiting, seen = [root], {root}
        while waiting:
            for node in ast.walk(waiting.pop()):
                yield node
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                    named: list[ast.AST] = [it for _, it in self._syntax.definitions(node)]
                    named += filter(None, [self._syntax.functions.get(node.id)])
                    waiting += [it for it in named if it not in seen]
                    seen.update(named)

    def _option(self, option: str, kernel: str, is_written: bool = True) -> Number:
        name = self._qualified(option, kernel)
        number = self._tally.number(name, self._usual[option], role_of(option), is_written)
        number.aliases.add(option)
        return number

    def _qualified(self, name: str, kernel: str) -> str:
        return f"{kernel}.{name}" if len(set(map(_launched, self._launches))) > 1 else name

    def _insert(self, launch: ast.Call, option: str, kernel: str) -> None:
        """After the last argument, which any parenthesis of its own still has to close."""
        closing = self._syntax.span(launch)[1] - 1
        values = [*launch.args, *(it.value for it in launch.keywords)]
        ends = [self._syntax.span(it)[1] for it in values]
        at = max(ends, default=closing)
        rest = "\n".join(it.partition("#")[0] for it in self._syntax.text[at:closing].split("\n"))
        if ")" in rest:
            at = self._syntax.text.rindex(")", at, closing) + 1
        self._tally.place(self._option(option, kernel), at, at, f"{', ' * bool(ends)}{option}=")

    def _read_autotuner(self, owner: ast.FunctionDef, listed: ast.expr) -> None:
        """Its list gives way to one configuration. The start stands for the list's first."""
        self._autotuned.add(owner.name)
        nodes = list(self._within(listed))
        configs = [it for it in nodes if isinstance(it, ast.Call) and last_name(it) == "Config"]
        self._listed.update(nodes)
        settings = [dict(self._settings(it)) for it in configs]
        if not settings or any(None in it for it in settings):
            return
        numbers: dict[str, Number] = {}
        spelled: dict[str, str | Slot] = {}
        for key in dict.fromkeys([*(it or "" for it in settings[0]), *self._options_of(owner)]):
            values = [value for it in settings if key in it for value in self._values(it[key])]
            if not values and key in self._usual:
                values = [self._usual[key]]
            if values:
                role = _role(key, owner) or ("factor" if len(set(values)) > 1 else None)
                name = self._qualified(key, owner.name)
                numbers[key] = number = self._tally.number(name, values[0], role)
                number.seen.update(values)
                number.aliases.add(key)
            spelled[key] = Slot(numbers[key].name) if values else ast.unparse(settings[0][key])
        options = {it.arg for it in configs[0].keywords} | self._usual.keys()
        parts = _configuration(ast.unparse(configs[0].func), spelled, options)
        self._tally.add(Site(*self._syntax.span(listed), parts), numbers.values())

    def _settings(self, config: ast.Call) -> Iterator[tuple[str | None, ast.expr]]:
        """None stands for a name that cannot be read."""
        tables = [*config.args[:1], *(it.value for it in config.keywords if it.arg == "kwargs")]
        for table in (it for one in tables for it in self._choices(one)):
            match table:
                case ast.Dict(keys, values):
                    yield from zip(map(text_of, keys), values, strict=True)
                case ast.Call(ast.Name("dict"), [], keywords):
                    yield from ((it.arg, it.value) for it in keywords)
                case _:
                    yield None, table
        yield from ((it.arg, it.value) for it in config.keywords if it.arg != "kwargs")

    def _values(self, node: ast.expr) -> list[int]:
        """A literal's, or all that the variable of a loop or a comprehension runs through."""
        if (value := integer(node)) is not None:
            return [value]
        names = [it.id for it in ast.walk(node) if isinstance(it, ast.Name)]
        for outer in self._syntax.ancestors(node):
            loops = [outer] if isinstance(outer, ast.For) else getattr(outer, "generators", [])
            for loop in loops:
                targets = [last_name(it) for it in getattr(loop.target, "elts", [loop.target])]
                if shared := [at for at, it in enumerate(targets) if it in names]:
                    found = self._column(loop.iter, shared[0], len(targets))
                    return (found if isinstance(node, ast.Name) else []) or [64]
        return [integer(it) or 0 for _, it in self._literals("", node)]

    def _column(self, rows: ast.expr, at: int, width: int) -> list[int]:
        if isinstance(rows, ast.Call) and last_name(rows) == "product" and len(rows.args) == width:
            rows, at, width = rows.args[at], 0, 1
        items = [item for it in self._choices(rows) for item in getattr(it, "elts", [])]
        cells = (
            items if width == 1 else [c for it in items for c in getattr(it, "elts", [])[at:][:1]]
        )
        return [value for it in cells if (value := integer(it)) is not None]

    def _read_names(self) -> None:
        """Any other literal with a name: a knob if the name says so, or if it is declared."""
        taken = {it.start for it in self._tally.sites}
        for name, values in list(self._syntax.bindings.items()):
            for value in values:
                is_free = integer(value) is not None and self._syntax.span(value)[0] not in taken
                if is_free and value not in self._listed and self._is_used(name, value):
                    role = role_of(name) if self._launches or self._kernels else None
                    self._take(name, value, None if role == "padding" else role)

    def _is_used(self, name: str, value: ast.expr) -> bool:
        """Warps and stages in a variable are not, if every launch has been given its own."""
        if isinstance(next(self._syntax.ancestors(value)), ast.keyword | ast.Dict):
            return True
        is_replaced = name in self._usual and any(
            name in it.aliases and not it.is_written for it in self._tally.numbers.values()
        )
        return name in self._syntax.read and not is_replaced


def _grid(call: ast.Call) -> list[ast.expr]:
    """Of `kernel[grid](...)` or `kernel.warmup(..., grid=grid)`; none of any other call."""
    if isinstance(call.func, ast.Subscript):
        return [call.func.slice]
    is_launch = isinstance(call.func, ast.Attribute) and call.func.attr in ("warmup", "run")
    return [it.value for it in call.keywords if it.arg == "grid" and is_launch]


def _launched(launch: ast.Call) -> str:
    """The kernel's name, also through `wrap_triton(kernel)[grid]`."""
    assert isinstance(launch.func, ast.Subscript | ast.Attribute)
    kernel = launch.func.value
    return (
        last_name(kernel.args[0] if isinstance(kernel, ast.Call) and kernel.args else kernel) or ""
    )


def _role(parameter: str, kernel: ast.FunctionDef | None) -> Role | None:
    """By its name, or as the length of a `tl.arange`."""
    if role := role_of(parameter):
        return None if role == "padding" else role
    calls = (it for it in ast.walk(kernel) if isinstance(it, ast.Call)) if kernel else ()
    lengths = [last_name(it.args[-1]) for it in calls if last_name(it) == "arange" and it.args]
    return "extent" if parameter in lengths and not is_fact(parameter) else None


def _divisions(nodes: list[ast.AST]) -> list[list[ast.expr]]:
    """Each `cdiv(a, b)` and `a // b`, in the text's order: its divisor, then the literals above."""
    found = []
    for node in nodes:
        match node:
            case ast.BinOp(top, ast.FloorDiv() | ast.Div(), divisor):
                found.append(
                    [divisor, *(it for it in ast.walk(top) if isinstance(it, ast.Constant))]
                )
            case ast.Call(args=[_, divisor]) if "div" in (last_name(node) or ""):
                found.append([divisor])
    return sorted(found, key=lambda it: (it[0].lineno, it[0].col_offset))


def _configuration(
    constructor: str, spelled: dict[str, str | Slot], options: set[str | None]
) -> tuple[str | Slot, ...]:
    table = [
        part
        for key, it in spelled.items()
        if key not in options
        for part in (", ", f'"{key}": ', it)
    ]
    rest = [part for key, it in spelled.items() if key in options for part in (f", {key}=", it)]
    return (f"[{constructor}({{", *table[1:], "}", *rest, ")]")
