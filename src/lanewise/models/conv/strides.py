"""Our images are channels-last, and so is much that torch makes of them. The trace's were not."""

from __future__ import annotations

import operator
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, fx

from lanewise.models.conv.patterns import mean_of_softmax
from lanewise.models.conv.tracing import Form, Untraceable, aten, form_of

# With the views and the pointwise operators, those that take any strides. Others may count on the
# ones that they were traced with.
_TAKE_ANY_STRIDES = frozenset(
    "_adaptive_avg_pool2d _softmax _log_softmax _to_copy addmm amax amin baddbmm bmm cat "
    "constant_pad_nd convolution layer_norm log_softmax mean mm native_layer_norm softmax stack "
    "sum upsample_bilinear2d upsample_nearest2d".split()
)


def channels_last(form: Form) -> Form:
    _, channels, height, width = form.shape
    return replace(form, strides=(height * width * channels, 1, width * channels, channels))


def dense(form: Form) -> Form:
    """With its dimensions in the same order in memory, and no gaps or repeats."""
    strides, size = list(form.strides), 1
    for dim in sorted(range(len(strides)), key=lambda it: (form.strides[it], -it)):
        if form.shape[dim] > 1:
            strides[dim], size = size, size * form.shape[dim]
    return replace(form, strides=tuple(strides))


def allocate(form: Form) -> Tensor:
    return torch.empty_strided(form.shape, form.strides, dtype=form.dtype, device=form.device)


def allow_other_strides(graph: fx.Graph, ours: Collection[fx.Node]) -> None:
    """The outputs get the strides that they had, and so do the inputs of what may need them."""
    for node in list(graph.nodes):
        op: Any = node.target
        if op in (aten.view.default, aten._unsafe_view.default):
            node.target = aten.reshape.default
        elif node not in ours and node.op != "placeholder" and not _takes_any_strides(op):
            for value in node.all_input_nodes:
                if op is aten.as_strided.default and dense(form_of(value)) != form_of(value):
                    raise Untraceable("as_strided reaches outside the tensor that it is given")
                with graph.inserting_before(node):
                    restored = graph.call_function(with_strides, (value, form_of(value).strides))
                restored.meta["form"] = form_of(value)
                node.replace_input_with(value, restored)


def _takes_any_strides(op: Any) -> bool:
    if op in (operator.getitem, mean_of_softmax):
        return True
    if not isinstance(op, torch._ops.OpOverload) or op.namespace != "aten":
        return False
    if op.is_view:
        return op not in (aten.as_strided.default, aten.view.dtype, aten.view_as_complex.default)
    return torch.Tag.pointwise in op.tags or op._opname in _TAKE_ANY_STRIDES


def with_strides(tensor: Tensor, strides: Sequence[int]) -> Tensor:
    if tensor.stride() == tuple(strides):
        return tensor
    steps = list(zip(tensor.shape, tensor.stride(), strides, strict=True))
    if all(size == 1 or has == wanted for size, has, wanted in steps):
        return tensor.as_strided(tensor.shape, strides)
    if any(size > 1 and not wanted for size, _, wanted in steps):  # it was expanded
        return tensor.contiguous()
    return tensor.new_empty_strided(tensor.shape, strides).copy_(tensor)
