"""Gathers the small operators between and after the layers into formulas, of one launch each.

A detector's head ends in some twenty of them: views, concatenations, a little arithmetic.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor, fx

from lanewise.models.conv.fusion import drop_unused, fused
from lanewise.models.conv.patterns import MAX_ELEMENTS, is_image, mean_of_softmax
from lanewise.models.conv.sources import ARITHMETIC, MOVES
from lanewise.models.conv.strides import channels_last, dense, with_strides
from lanewise.models.conv.tracing import Form, aten, form_of
from lanewise.models.tensors import tensors_in, type_name
from lanewise.operators.hip import ELEMENT_BYTES

MAX_TERMS = 48  # in one formula, counting each as often as it is used
MAX_PARTS = 16
# A formula moves one element a thread. Past this size, torch's wide accesses do a lone one better.
SMALL_ELEMENTS = 1 << 22


def computed(*leaves: Tensor) -> Any:
    """The target of a formula's node, whose `meta` holds the Formula. A program launches it."""
    raise TypeError("a formula needs a program to run it")


@dataclass(frozen=True)
class Formula:
    """`graph` has a placeholder for each leaf, and one output."""

    graph: fx.Graph
    form: Form


def gather_formulas(graph: fx.Graph, images: Collection[fx.Node]) -> None:
    """`images` are those that the layers write, and views of them."""
    terms = {it for it in graph.nodes if it not in images and _is_term(it, images)}
    roots = _roots(graph, terms)
    for root in [it for it in graph.nodes if it in roots]:
        inner = _within(root, terms - roots)
        launches = sum(map(_launches, inner))
        feeds_layer = is_image(root) and any(it.target is fused for it in root.users)
        is_beside_layer = feeds_layer or root.target is with_strides
        is_small = math.prod(form_of(root).shape) <= SMALL_ELEMENTS
        if launches > 1 or (is_beside_layer and is_small):
            form = form_of(root)
            is_last = feeds_layer or (is_image(root) and _follows(inner, images))
            _replace(graph, inner, channels_last(form) if is_last else dense(form))
    drop_unused(graph)


def _is_term(node: fx.Node, images: Collection[fx.Node]) -> bool:
    if node.target is with_strides:
        source = node.args[0]
        is_term = source in images and form_of(node) != channels_last(form_of(node))
    elif node.target is aten.cat.default:
        is_term = len(node.args[0]) <= MAX_PARTS  # type: ignore[arg-type]
    else:
        is_plain = node.kwargs.get("alpha", 1) == 1 and not node.kwargs.get("rounding_mode")
        is_term = (node.target in ARITHMETIC and is_plain) or node.target in MOVES
    if not is_term or not form_of(node).shape:
        return False
    if any(it.data_ptr() % it.element_size() for it in _constants(node)):
        return False
    device = form_of(node).device
    forms = [form_of(it) for it in (node, *node.all_input_nodes, *_constants(node))]
    return all(
        type_name(it.dtype) in ELEMENT_BYTES
        and it.device == device
        and 0 < math.prod(it.shape) <= MAX_ELEMENTS // 2
        for it in forms
    )


def _roots(graph: fx.Graph, terms: set[fx.Node]) -> set[fx.Node]:
    """The terms whose values must lie in memory."""
    roots: set[fx.Node] = set()
    sizes: dict[fx.Node, int] = {}
    for node in graph.nodes:
        is_term = node in terms
        size = 1 + sum(sizes.get(it, 0) for it in node.all_input_nodes)
        if is_term and size <= MAX_TERMS and node.target is not mean_of_softmax:
            sizes[node] = size
            continue
        for value in node.all_input_nodes:
            # Torch makes a view for nothing, but a layer may need what is reshaped turned too.
            while value in terms and value.target in MOVES:
                if node.target is fused and value.target is aten.reshape.default:
                    break
                value = value.args[0]
            if value in terms:
                roots.add(value)
        sizes[node] = int(is_term)
    return roots


def _within(root: fx.Node, inlined: set[fx.Node]) -> list[fx.Node]:
    """In the graph's order, so the root is last."""
    found, waiting = {root}, [root]
    while waiting:
        new = {it for it in waiting.pop().all_input_nodes if it in inlined} - found
        found |= new
        waiting += new
    return sorted(found)


def _launches(node: fx.Node) -> int:
    """What torch would need at most."""
    if node.target is aten.cat.default:
        return len(node.args[0])  # type: ignore[arg-type]
    return 2 if node.target is mean_of_softmax else int(node.target not in MOVES)


def _follows(inner: Sequence[fx.Node], images: Collection[fx.Node]) -> bool:
    """Whether it is arithmetic on our images, which is best kept in their layout."""
    reads_images = any(it in images for node in inner for it in node.all_input_nodes)
    return reads_images and all(it.target in ARITHMETIC for it in inner)


def _replace(graph: fx.Graph, inner: Sequence[fx.Node], form: Form) -> None:
    body = fx.Graph()
    leaves: list[fx.Node | Tensor] = []
    copies: dict[int, fx.Node] = {}

    def copy_of(value: Any) -> Any:
        if isinstance(value, fx.Node | Tensor) and id(value) not in copies:
            leaves.append(value)
            copies[id(value)] = body.placeholder("leaf")
            copies[id(value)].meta["form"] = form_of(value)
        return copies[id(value)] if isinstance(value, fx.Node | Tensor) else value

    for node in inner:
        args = fx.node.map_aggregate(node.args, copy_of)
        copies[id(node)] = body.call_function(node.target, args)  # type: ignore[arg-type]
        copies[id(node)].meta["form"] = form_of(node)
    root = inner[-1]
    body.output(copies[id(root)])
    root.target, root.args, root.kwargs = computed, tuple(leaves), {}
    root.meta["formula"] = Formula(body, form)


def _constants(node: fx.Node) -> list[Tensor]:
    return tensors_in(fx.map_arg(node.args, lambda _: None))
