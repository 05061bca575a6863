"""The order in which a wave runs basic blocks, which is what makes its lanes reconverge.

Lanes that branch wait at their targets, and the wave always runs the earliest block that has
lanes waiting. A block comes after all that lead to it, and a loop's blocks come before its exits,
so lanes meet again after an `if`, and after a loop that they leave at different times.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from lanewise.simulator.ir.syntax import Block, Instruction


@dataclass(eq=False)
class Loop:
    header: str
    labels: frozenset[str]
    parent: Loop | None
    last: str = field(init=False)


class Flow:
    def __init__(self, blocks: Sequence[Block]):
        self.blocks = {block.label: block for block in blocks}
        self.successors = {block.label: block.successors for block in blocks}
        ranked = _reverse_postorder(blocks[0].label, self.successors)
        self.predecessors: defaultdict[str, list[str]] = defaultdict(list)
        for label in ranked:
            for successor in self.successors[label]:
                self.predecessors[successor].append(label)
        self.order: list[str] = []
        self.loops: list[Loop] = []  # inner before outer
        self.innermost: dict[str, Loop | None] = {}
        self.is_reducible = True
        self._arrange(ranked, None)
        self.position = {label: at for at, label in enumerate(self.order)}
        self.definitions = {each.name: each for _, each in self.instructions() if each.name}
        self.home = {each.name: label for label, each in self.instructions() if each.name}

    def instructions(self) -> Iterator[tuple[str, Instruction]]:
        return ((at, each) for at in self.order for each in self.blocks[at].instructions)

    def uses(self) -> Iterator[tuple[str, str, Instruction]]:
        """Each use of a value: its name, the block that needs it, and the instruction."""
        for label, each in self.instructions():
            for at, operand in enumerate(each.operands):
                needed_in = each.labels[at] if each.opcode == "phi" else label
                if operand.kind == "local" and needed_in in self.position:
                    yield operand.name, needed_in, each
            if each.condition and each.condition.kind == "local":
                yield each.condition.name, label, each

    def loops_around(self, label: str) -> Iterator[Loop]:
        loop = self.innermost[label]
        while loop:
            yield loop
            loop = loop.parent

    def exits(self, loop: Loop) -> list[tuple[str, str]]:
        inside = sorted(loop.labels, key=self.position.__getitem__)
        return [(at, to) for at in inside for to in self.successors[at] if to not in loop.labels]

    def _arrange(self, ranked: list[str], around: Loop | None) -> None:
        """Kosaraju's components, which come out in order, with the edges to our header cut."""
        unplaced = set(ranked)
        for first in ranked:
            if first not in unplaced:
                continue
            unplaced.remove(first)
            is_our_header = around is not None and first == around.header
            component, waiting = {first}, [] if is_our_header else [first]
            while waiting:
                found = unplaced.intersection(self.predecessors[waiting.pop()])
                unplaced -= found
                component |= found
                waiting += found
            if is_our_header or (len(component) == 1 and first not in self.successors[first]):
                self.order.append(first)
                self.innermost[first] = around
                continue
            loop = Loop(first, frozenset(component), around)
            sources = {source for at in component - {first} for source in self.predecessors[at]}
            self.is_reducible &= sources <= component
            inner = {at: [to for to in self.successors[at] if to in component] for at in component}
            self._arrange(_reverse_postorder(first, inner), loop)
            loop.last = self.order[-1]
            self.loops.append(loop)


def _reverse_postorder(entry: str, successors: Mapping[str, Sequence[str]]) -> list[str]:
    """Successors are visited last first, which puts a `then` before its `else`."""
    finished, seen = [], {entry}
    stack = [(entry, reversed(successors[entry]))]
    while stack:
        label, rest = stack[-1]
        following = next((each for each in rest if each not in seen), None)
        if following is None:
            finished.append(label)
            stack.pop()
        else:
            seen.add(following)
            stack.append((following, reversed(successors[following])))
    return finished[::-1]
