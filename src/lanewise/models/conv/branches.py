"""Puts layers that do not depend on each other on parallel branches of a captured graph."""

from __future__ import annotations

import functools
import operator
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx

from lanewise.models.conv.tracing import aten

MAIN = 0
MAX_BRANCHES = 16


@dataclass(frozen=True)
class Branches:
    """`order` is that of the launches, and `awaits` names the nodes on other branches."""

    order: Sequence[fx.Node]
    branch: dict[fx.Node, int]
    awaits: dict[fx.Node, list[fx.Node]]


def in_line(graph: fx.Graph) -> Branches:
    return Branches(list(graph.nodes), dict.fromkeys(graph.nodes, MAIN), {})


def branch_out(graph: fx.Graph, steps: Collection[fx.Node], ours: Collection[fx.Node]) -> Branches:
    """The longest chain is the main branch, the longest of the rest the next, and so on.

    Only our own `steps` leave the main one, whose stream torch's allocator and libraries know.
    The other nodes that are `ours` are views.
    """
    works = {it for it in graph.nodes if it in steps or (it not in ours and _launches(it))}
    needs: dict[fx.Node, dict[fx.Node, None]] = {}  # the launches that make a node's inputs
    depth: dict[fx.Node, int] = {}
    for node in graph.nodes:
        inputs = node.all_input_nodes
        needs[node] = {it: None for one in inputs for it in ([one] if one in works else needs[one])}
        depth[node] = max((depth[it] for it in inputs), default=0) + (node in works)
    order = sorted(graph.nodes, key=lambda it: (it.op == "output", depth[it]))

    branch = dict.fromkeys(order, MAIN)
    left = [it for it in order if it in works]
    for number in range(MAX_BRANCHES + 1):
        chain = _longest_chain(left, needs)
        branch.update(dict.fromkeys(chain, number))
        left = [it for it in left if it in steps and needs[it] and it not in chain]
    awaits = {
        node: [it for it in needs[node] if branch[it] != branch[node]]
        for node in order
        if node in works or node.op == "output"
    }
    return Branches(order, branch, awaits)


class Streams:
    """One run's way through its branches."""

    def __init__(self, plan: Branches):
        self._plan = plan
        self._awaited = {it for nodes in plan.awaits.values() for it in nodes}
        self._events: dict[fx.Node, torch.cuda.Event] = {}

    def run(self, node: fx.Node, work: Any, /, *args: Any, **kwargs: Any) -> Any:
        if node not in self._plan.awaits:
            return work(*args, **kwargs)
        stream, branch = torch.cuda.current_stream(), self._plan.branch[node]
        if branch != MAIN:
            stream = [it for it in _side_streams(stream.device) if it != stream][branch - 1]
        for it in self._plan.awaits[node]:
            stream.wait_event(self._events[it])
        with torch.cuda.stream(stream):
            result = work(*args, **kwargs)
        if node in self._awaited:
            self._events[node] = stream.record_event()
        return result


@functools.cache
def _side_streams(device: torch.device) -> list[torch.cuda.Stream]:
    """With a spare, since torch hands them out in turn, and one may be the main one."""
    return [torch.cuda.Stream(device) for _ in range(MAX_BRANCHES + 1)]  # type: ignore[no-untyped-call]


def _launches(node: fx.Node) -> bool:
    if node.op != "call_function" or node.target is operator.getitem:
        return False
    may_copy = node.target in (aten.reshape.default, aten.contiguous.default)
    return may_copy or not getattr(node.target, "is_view", False)


def _longest_chain(
    nodes: Sequence[fx.Node], needs: dict[fx.Node, dict[fx.Node, None]]
) -> set[fx.Node]:
    length: dict[fx.Node, int] = {}
    before: dict[fx.Node, fx.Node | None] = {}
    for node in nodes:
        earlier = (it for it in needs[node] if it in length)
        best = before[node] = max(earlier, key=length.__getitem__, default=None)
        length[node] = 1 + (length[best] if best else 0)
    chain, last = set(), max(nodes, key=length.__getitem__, default=None)
    while last:
        chain.add(last)
        last = before[last]
    return chain
