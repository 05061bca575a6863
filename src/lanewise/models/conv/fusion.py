"""Rewrites a traced graph so that a convolution and all that follows it become one layer."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, fx

from lanewise.models.conv.layers import IDENTITY, RELU, Layer, Reduction
from lanewise.models.conv.patterns import (
    Affine,
    Start,
    activation_of,
    affine_of,
    arguments,
    copy_of,
    is_image,
    is_mean_of_softmax,
    mean_of_softmax,
    residual_of,
    start_of,
)
from lanewise.models.conv.tracing import aten, form_of
from lanewise.operators.hip import HOST

_SAME_VALUES = aten.clone.default, aten.detach.default, aten.alias.default
_SPLITS = aten.split.Tensor, aten.split_with_sizes.default


def fused(x: Tensor, weights: Tensor | None, affine: Tensor | None, residual: Tensor | None) -> Any:
    """The target of a layer's node, whose `meta` holds the Layer. A program launches it."""
    raise TypeError("a layer needs a program to run it")


def layer_of(node: fx.Node) -> Layer:
    layer: Layer = node.meta["layer"]
    return layer


def fuse(graph: fx.Graph, takes: Callable[[Layer, int], bool]) -> bool:
    """Returns whether any convolution became a layer, or gave one its epilogue.

    `takes` is asked of each dense one, with its GPU's index. The others stay the library's.
    """
    _simplify(graph)
    has_gained = False
    for node in list(graph.nodes):
        if node._erased:
            continue
        start = start_of(node)
        is_dense = start and start.layer.reduction is Reduction.DENSE
        if start and is_dense and not takes(start.layer, _gpu(node)):
            has_gained |= _leave_to_library(graph, node, start)
        elif start:
            has_gained |= start.weights is not None
            _absorb(graph, start, node)
        elif (x := _pointwise_input(node)) is not None:
            _absorb(graph, copy_of(x), x, first=node)
    drop_unused(graph)
    return has_gained


def add_layer(graph: fx.Graph, start: Start, like: fx.Node, residual: Any = None) -> fx.Node:
    """At the graph's insertion point."""
    pairs = None
    if start.affine is not None:
        form = form_of(like)
        pairs = torch.empty(form.shape[1], 2, dtype=torch.float32, device=form.device)
        pairs[:, 0], pairs[:, 1] = start.affine
    node = graph.call_function(fused, (start.x, start.weights, pairs, residual))
    node.meta.update(form=form_of(like), layer=start.layer)
    return node


def drop_unused(graph: fx.Graph) -> None:
    for node in reversed(graph.nodes):
        if node.op == "call_function" and not node.users:
            graph.erase_node(node)


def is_ours(value: Any) -> bool:
    """Whether it is a layer's result, or can be put together from such with no copy."""
    if not is_image(value):
        return False
    if value.target is aten.cat.default:
        parts, dim = arguments(value).values()
        alike = all(is_image(it) and form_of(it).dtype == form_of(value).dtype for it in parts)
        return dim in (1, -3) and alike and any(map(is_ours, parts))
    if value.target is aten.slice.Tensor:
        given = arguments(value)
        return given["dim"] in (1, -3) and given["step"] == 1 and is_ours(given["self"])
    return value.target is fused


def _simplify(graph: fx.Graph) -> None:
    for node in list(graph.nodes):
        if node.target in _SAME_VALUES and isinstance(source := node.args[0], fx.Node):
            if not any(it.op == "output" for it in node.users):
                node.replace_all_uses_with(source)
        elif node.target in _SPLITS:
            _split_into_slices(node)
        elif is_mean_of_softmax(node):
            node.target, node.args = mean_of_softmax, (node.args[0].args[0], node.args[1])
        elif node.target is aten.mul.Tensor:
            for x, gate in node.args, node.args[::-1]:
                if getattr(gate, "target", None) is aten.sigmoid.default and gate.args[0] is x:
                    node.target, node.args = aten.silu.default, (x,)
    drop_unused(graph)


def _split_into_slices(split: fx.Node) -> None:
    whole, _, dim = arguments(split).values()
    start = 0
    for part in sorted(split.users, key=lambda it: it.args[1]):  # type: ignore[arg-type,return-value]
        end = start + form_of(part).shape[dim]
        part.target, part.args = aten.slice.Tensor, (whole, dim, start, end)
        start = end


def _is_epilogue(node: fx.Node, x: fx.Node) -> bool:
    return bool(affine_of(node, x) or activation_of(node) or residual_of(node, x))


def _pointwise_input(node: fx.Node) -> fx.Node | None:
    """The image of ours that the node changes as an epilogue could."""
    source = node.args[0] if node.target is operator.getitem else node
    for x in getattr(source, "all_input_nodes", ()):
        if is_ours(x) and _is_epilogue(node, x):
            return x  # type: ignore[no-any-return]
    return None


def _gpu(node: fx.Node) -> int:
    device = form_of(node).device
    return HOST if device.type == "cpu" else device.index


def _leave_to_library(graph: fx.Graph, node: fx.Node, start: Start) -> bool:
    """Returns whether anything follows it that an epilogue can take."""
    after = _only_user(node)
    if not after or not _is_epilogue(after, node):
        return False
    x, weights, _, *rest = node.args
    with graph.inserting_before(node):
        turned = graph.call_function(
            aten.contiguous.default, (x,), {"memory_format": torch.channels_last}
        )
        bare = graph.call_function(node.target, (turned, weights, None, *rest))  # type: ignore[arg-type]
    turned.meta["form"], bare.meta["form"] = form_of(x), form_of(node)
    _absorb(graph, copy_of(bare)._replace(affine=start.affine), node)
    return True


def _absorb(graph: fx.Graph, start: Start, last: fx.Node, first: fx.Node | None = None) -> None:
    """Takes in the operators after `last`, from `first` on if it has other users too."""
    layer, affine, residual = start.layer, start.affine, None
    absorbed = [] if first else [last]
    while (after := first or _only_user(last)) and not layer.ends_in_relu:
        first, activation = None, activation_of(after)
        is_linear = layer.activation == IDENTITY and residual is None
        if is_linear and (more := affine_of(after, last)):
            affine = (affine or Affine()).then(more)
        elif is_linear and activation:
            layer = replace(layer, activation=activation)
        elif activation == RELU:
            layer = replace(layer, ends_in_relu=True)
        elif residual is not None or (residual := residual_of(after, last)) is None:
            break
        absorbed.append(last := after)
    with graph.inserting_before(last):
        node = add_layer(graph, start._replace(layer=layer, affine=affine), last, residual)
    last.replace_all_uses_with(node)
    for it in reversed(absorbed):
        source = it.args[0] if it.target is operator.getitem else None
        graph.erase_node(it)
        if isinstance(source, fx.Node):
            graph.erase_node(source)


def _only_user(node: fx.Node) -> fx.Node | None:
    """Of an operator with several results, the one that is used stands for it."""
    if len(node.users) != 1:
        return None
    (user,) = node.users
    return user if "form" in user.meta or user.op == "output" else _only_user(user)
