"""Gives each layer a place in the buffer of the concatenation that its result ends up in.

Then `cat`, `chunk` and `split` along the channels are only views.
"""

from __future__ import annotations

from typing import NamedTuple

from torch import fx

from lanewise.models.conv.fusion import add_layer, is_ours
from lanewise.models.conv.patterns import arguments, copy_of
from lanewise.models.conv.tracing import aten, form_of


class Place(NamedTuple):
    """Channels of the buffer that has the shape of `owner`."""

    owner: fx.Node
    start: int


def place(graph: fx.Graph) -> dict[fx.Node, Place]:
    """For each image of ours. A part that cannot lie where a concatenation wants it is copied."""
    ours = dict.fromkeys(it for it in graph.nodes if is_ours(it))
    within: dict[fx.Node, Place] = {}

    def find(node: fx.Node) -> Place:
        start = 0
        while node in within:
            node, start = within[node].owner, start + within[node].start
        return Place(node, start)

    for node in ours:
        if node.target is aten.slice.Tensor:
            given = arguments(node)
            channels = range(_channels(given["self"]))[given["start"] : given["end"]]
            within[node] = Place(given["self"], channels.start)

    # The last first, because in a DenseNet each of the earlier ones is the start of it.
    for whole in [it for it in reversed(ours) if it.target is aten.cat.default]:
        parts: list[fx.Node] = list(arguments(whole)["tensors"])
        at = start = 0
        while at < len(parts):
            # The parts from here on that already lie side by side.
            first, width, end = find(parts[at]), 0, at
            while end < len(parts) and parts[end] in ours:
                if find(parts[end]) != (first.owner, first.start + width):
                    break
                width, end = width + _channels(parts[end]), end + 1
            is_elsewhere = first.owner is not find(whole).owner
            if is_elsewhere and width == _channels(first.owner):
                within[first.owner] = Place(whole, start)
            elif is_elsewhere and width == _channels(whole) and whole not in within:
                within[whole] = first
            else:
                with graph.inserting_before(whole):
                    parts[at] = add_layer(graph, copy_of(parts[at]), parts[at])
                ours[parts[at]], within[parts[at]] = None, Place(whole, start)
                width, end = _channels(parts[at]), at + 1
            at, start = end, start + width
        whole.args = parts, 1
    return {node: find(node) for node in ours}


def _channels(node: fx.Node) -> int:
    return form_of(node).shape[1]
