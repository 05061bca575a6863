"""Carries a candidate's changes from the excerpt back to the user's files, statement by statement.

A statement that other code also depends on is left alone. Its new form goes in after it, under a
name of its own, so that nothing changes but what was judged.
"""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from lanewise.agent.scripts.recording import Piece, Recording
from lanewise.agent.scripts.scopes import (
    Code,
    Edit,
    bound_by,
    edited,
    indented,
    is_launch,
    names_bound,
    reads,
)
from lanewise.agent.syntax import autotune_configs
from lanewise.results.errors import UnsupportedError

SUFFIX = "_tuned"

_DEFINITIONS = ast.FunctionDef | ast.ClassDef


@dataclass(eq=False)
class _Change:
    """A statement of the candidate's. It takes the place of `old`, or else goes beside `anchor`."""

    new: ast.AST
    anchor: Piece
    old: ast.AST | None = None
    is_after: bool = False
    renamed: dict[str, str] = field(default_factory=dict)


def patched_texts(recording: Recording, start: str, best: str) -> dict[str, str]:
    """The files that change, by their names."""
    return _Patcher(recording, Code(start), Code(best)).texts()


class _Patcher:
    def __init__(self, recording: Recording, start: Code, best: Code):
        self._recording, self._start, self._best = recording, start, best
        self._files = {name: Code(text) for name, text in recording.texts.items()}
        self._old = {it: self._node(it) for it in recording.pieces}
        self._functions = list(dict.fromkeys(it.within for it in recording.pieces if it.within))
        self._changes = [it for name in ("", *self._functions) for it in self._matched(name)]

    def texts(self) -> dict[str, str]:
        while forked := next(filter(self._must_fork, self._changes), None):
            taken = {name for it in self._changes for name in it.renamed.values()}
            forked.renamed = {it: self._unused(it, taken) for it in names_bound(forked.new)}
        edits: dict[str, dict[Edit, None]] = defaultdict(dict)
        for change in filter(self._differs, self._changes):
            for edit in (*self._imports(change), self._edit(change)):
                edits[change.anchor.file][edit] = None
        return {name: edited(self._files[name].text, it) for name, it in edits.items()}

    def _node(self, piece: Piece) -> ast.AST:
        code, kind = self._files[piece.file], ast.stmt | ast.Call
        nodes = [it for it in ast.walk(code.tree) if isinstance(it, kind)]
        return [it for it in nodes if code.span(it) == piece.span][-1]

    def _matched(self, function: str) -> Iterator[_Change]:
        """By the names that they bind. A new statement goes before the next that has a match."""
        pieces = [it for it in self._recording.pieces if it.within == function]
        waiting: list[ast.AST] = []
        last = None
        for new in self._statements(function):
            launches = bool(function) and any(map(is_launch, ast.walk(new)))
            names = [] if launches else names_bound(new)
            like = (it for it in pieces if names_bound(self._old[it]) == names)
            if (names or launches) and (piece := next(like, None)):
                pieces.remove(last := piece)
                yield from (_Change(it, piece) for it in waiting)
                yield _Change(new, piece, self._old[piece])
                waiting = []
            else:
                waiting.append(new)
        if last is None or any(is_launch(self._old[it]) for it in pieces):
            lost = f"the launch in {function}" if function else "the kernel"
            raise UnsupportedError(f"it has rewritten {lost} beyond recognition")
        yield from (_Change(it, last, is_after=True) for it in waiting)

    def _statements(self, function: str) -> list[ast.AST]:
        """Without what the excerpt has only so that it can stand alone."""
        if function:
            named = (it for it in self._best.tree.body if isinstance(it, ast.FunctionDef))
            body = {it.name: it.body for it in named}.get(function, [])
            found = [it.value if isinstance(it, ast.Expr) else it for it in body]
            return [it for it in found if not isinstance(it, ast.Constant)]
        copied = [names_bound(self._old[it]) for it in self._recording.pieces if not it.within]
        added = {ast.dump(it) for it in self._start.tree.body if names_bound(it) not in copied}
        return [
            it
            for it in self._best.tree.body
            if not isinstance(it, ast.Import | ast.ImportFrom | ast.Expr)
            and ast.dump(it) not in added
            and getattr(it, "name", None) not in self._functions
        ]

    def _text(self, change: _Change) -> str:
        renamed: dict[str, str] = {}
        for other in (it for it in self._changes if it.anchor.within in ("", change.anchor.within)):
            renamed |= {it: other.renamed.get(it, it) for it in names_bound(other.new)}
        names = [*reads(change.new), *(it for _, it in bound_by(change.new))]
        edits = [self._renaming(it, renamed) for it in names]
        return self._best.source(change.new, filter(None, edits))

    def _renaming(self, node: ast.AST, renamed: Mapping[str, str]) -> Edit | None:
        name = node.id if isinstance(node, ast.Name) else getattr(node, "name", "")
        if renamed.get(name, name) == name:
            return None
        start = self._best.span(node)[0]
        if isinstance(node, _DEFINITIONS):
            heading = re.compile(rf"\b(?:def|class)\s+(?={name}\b)")
            start = next(heading.finditer(self._best.text, start)).end()
        return (start, start + len(name)), renamed[name]

    def _differs(self, change: _Change) -> bool:
        old = change.old and self._files[change.anchor.file].source(change.old)
        return not old or ast.dump(ast.parse(old)) != ast.dump(ast.parse(self._text(change)))

    def _must_fork(self, change: _Change) -> bool:
        names = names_bound(change.new)
        if change.renamed or self._recording.kernel in names or not self._differs(change):
            return False
        twins = [it for it in self._changes if change.old and it.old is change.old]
        if any(self._text(it) != self._text(change) for it in twins):
            return True
        code, anchor = self._files[change.anchor.file], self._old[change.anchor]
        if change.old is None:  # it must not hide a variable of the user's, such as a parameter
            return any(_uses(code, anchor, names))
        return self._is_shared(code, anchor, names)

    def _is_shared(self, code: Code, statement: ast.AST, names: list[str]) -> bool:
        """Whether code that was not judged reads them, or anything that is made from them."""
        pieces = set(self._old.values())
        waiting, seen = list(_uses(code, statement, names)), {statement}
        while waiting:
            if not (readers := pieces.intersection(code.around(waiting.pop()))):
                return True
            for reader in readers - seen:
                made = [it for it in names_bound(reader) if it != self._recording.kernel]
                waiting += _uses(code, reader, made)
            seen |= readers
        return False

    def _unused(self, name: str, taken: set[str]) -> str:
        texts = [self._best.text, *(it.text for it in self._files.values())]
        name += SUFFIX.upper() if name.isupper() else SUFFIX
        numbered = (name + f"_{number}" * (number > 1) for number in range(1, 1 << 30))
        return next(it for it in numbered if it not in taken and not any(it in t for t in texts))

    def _edit(self, change: _Change) -> Edit:
        code, text = self._files[change.anchor.file], self._text(change)
        if change.old and not change.renamed:
            return _added_config(code, change.old, text) or (
                code.span(change.old),
                indented(text, code.indent(change.old)),
            )
        statement = code.statement(self._old[change.anchor])
        (start, end), indent = code.span(statement), code.indent(statement)
        lines = indent + indented(text, indent) + "\n"
        gap = "\n\n" * isinstance(change.new, _DEFINITIONS)
        if change.old or change.is_after:
            at = code.line_around(end)[1]
            return (at, at), "\n" * (code.text[at - 1] != "\n") + gap + lines
        at = code.line_around(start)[0]
        return (at, at), lines + gap

    def _imports(self, change: _Change) -> Iterator[Edit]:
        """Those of the candidate's that the statement needs, and that its file lacks."""
        code, anchor = self._files[change.anchor.file], self._old[change.anchor]
        lacking = {it.id for it in reads(change.new) if not code.binders(it.id, anchor)}
        kinds = ast.Import | ast.ImportFrom
        earlier = (it for it in code.tree.body if code.span(it) < code.span(anchor))
        imports = [it for it in earlier if isinstance(it, kinds)]
        at = code.line_around(code.span(imports[-1])[1])[1] if imports else 0
        for statement in self._best.tree.body:
            if isinstance(statement, kinds) and lacking.intersection(names_bound(statement)):
                yield (at, at), self._best.source(statement) + "\n"


def _uses(code: Code, statement: ast.AST, names: list[str]) -> Iterator[ast.Name]:
    """In the scope that the statement is in."""
    scope = code.namespace(statement)
    body = ast.Module(scope.body, []) if isinstance(scope, ast.FunctionDef) else scope
    return (it for it in reads(body) if it.id in names)


def _added_config(code: Code, old: ast.AST, text: str) -> Edit | None:
    """If only its autotuner's list has changed, the old entries stay, for the other shapes."""
    new = Code(text)
    before, after = autotune_configs(old), autotune_configs(new.tree.body[0])
    if before is None or not isinstance(after, ast.List) or len(after.elts) != 1:
        return None
    if code.source(old, [(code.span(before), "")]) != edited(text, [(new.span(after), "")]):
        return None
    entry = new.source(after.elts[0])
    if isinstance(before, ast.List) and before.elts:
        first, start = before.elts[0], code.span(before.elts[0])[0]
        gap = f"\n{code.indent(first)}" if first.lineno > before.lineno else " "
        return (start, start), f"{entry},{gap}"
    start, end = code.span(before)
    return (start, end), f"[{entry}, *{code.text[start:end]}]"
