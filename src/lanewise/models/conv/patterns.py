"""Recognises the operators that our kernels can do, whichever module called them."""

from __future__ import annotations

import math
import operator
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx

from lanewise.models.conv.layers import RELU, Activation, Axis, Curve, Layer, Reduction
from lanewise.models.conv.tracing import aten, form_of, pair
from lanewise.models.tensors import type_name
from lanewise.operators.hip import ELEMENT_BYTES

MAX_ELEMENTS = 2**31 - 1  # of one value, whose pixels the kernels count in an int
MAX_WINDOW = 15  # of a depthwise or a pooling layer, whose rows are unrolled
MAX_GROUPS = 65_535  # a grid's third dimension
MAX_BINS = 32

_CURVES = {
    aten.silu.default: Curve.SILU,
    aten.sigmoid.default: Curve.SIGMOID,
    aten.hardswish.default: Curve.HARDSWISH,
    aten.hardsigmoid.default: Curve.HARDSIGMOID,
    aten.mish.default: Curve.MISH,
}
_SOFTMAXES = aten.softmax.int, aten._softmax.default
_BATCH_NORMS = {
    aten.native_batch_norm.default,
    aten._native_batch_norm_legit.default,
    aten._native_batch_norm_legit_functional.default,
    aten._native_batch_norm_legit_no_training.default,
    aten._batch_norm_no_update.default,
    aten.cudnn_batch_norm.default,
    aten.miopen_batch_norm.default,
}


class Affine(NamedTuple):
    """x * scale + shift, with a number for each channel or one for all, in float32."""

    scale: Tensor | float = 1.0
    shift: Tensor | float = 0.0

    def then(self, later: Affine) -> Affine:
        return Affine(self.scale * later.scale, self.shift * later.scale + later.shift)


class Start(NamedTuple):
    """The operator that opens a layer."""

    layer: Layer
    x: fx.Node
    weights: Tensor | fx.Node | None = None
    affine: Affine | None = None


def arguments(node: fx.Node) -> dict[str, Any]:
    """By the names in its operator's schema, with the defaults."""
    declared = node.target._schema.arguments  # type: ignore[union-attr]
    given = dict(zip((it.name for it in declared), node.args, strict=False)) | dict(node.kwargs)
    return {it.name: given.get(it.name, it.default_value) for it in declared}


def is_image(value: Any) -> bool:
    """Whether it is a batch of images that the kernels can take."""
    if not isinstance(value, fx.Node) or "form" not in value.meta:
        return False
    form = form_of(value)
    is_sized = len(form.shape) == 4 and 0 < math.prod(form.shape) <= MAX_ELEMENTS
    return is_sized and type_name(form.dtype) in ELEMENT_BYTES


def copy_of(x: fx.Node) -> Start:
    """A layer that only has an epilogue."""
    return Start(_layer(Reduction.NEAREST, x, x), x)


def start_of(node: fx.Node) -> Start | None:
    if not is_image(node):
        return None
    source = _first_result_of(node) or node
    if not source.args or not is_image(x := source.args[0]):
        return None
    assert isinstance(x, fx.Node)
    if source.target is aten.convolution.default:
        return _convolution(node, x, arguments(source))
    if source.target in (aten.max_pool2d_with_indices.default, aten.avg_pool2d.default):
        return _pooling(node, x, arguments(source))
    if source.target in (aten.upsample_nearest2d.default, aten._upsample_nearest_exact2d.default):
        return _upsampling(node, x, arguments(source))
    return None


def mean_of_softmax(x: Tensor, weights: Tensor) -> Tensor:
    """How detectors turn a histogram over the channels into a box's distance."""
    return torch.conv2d(x.softmax(1), weights)


def is_mean_of_softmax(node: fx.Node) -> bool:
    x = node.args[0] if node.target is aten.convolution.default else None
    if getattr(x, "target", None) not in _SOFTMAXES or not (start := start_of(node)):
        return False
    if form_of(start.x.args[0]).dtype != form_of(start.x).dtype:
        return False
    layer, is_plain = start.layer, node.args[2] is None and start.x.args[1] in (1, -3)
    is_pointwise = all(it == Axis(it.size, it.size) for it in (layer.y, layer.x))
    return is_plain and is_pointwise and layer.out_shape[1] == 1 and layer.channels <= MAX_BINS


def affine_of(node: fx.Node, x: fx.Node) -> Affine | None:
    """If the node scales and shifts the channels of x by constants."""
    if not _is_like(node, x):
        return None
    if (source := _first_result_of(node)) and source.target in _BATCH_NORMS:
        return _batch_norm(arguments(source))
    if node.target not in (aten.mul.Tensor, aten.add.Tensor, aten.sub.Tensor, aten.div.Tensor):
        return None
    first, second = node.args[:2]
    commutes = node.target in (aten.mul.Tensor, aten.add.Tensor)
    other = second if first is x else first if commutes else None
    if (number := _per_channel(other)) is None or node.kwargs.get("alpha", 1) != 1:
        return None
    if node.target is aten.div.Tensor:
        return Affine(scale=1 / torch.as_tensor(number))
    if node.target is aten.mul.Tensor:
        return Affine(scale=number)
    return Affine(shift=number if node.target is aten.add.Tensor else -number)


def activation_of(node: fx.Node) -> Activation | None:
    if node.target in _CURVES:
        return Activation(_CURVES[node.target])
    if node.target is aten.relu.default:
        return RELU
    if node.target is aten.leaky_relu.default:
        return Activation(Curve.LEAKY, arguments(node)["negative_slope"])
    if node.target is aten.gelu.default:
        is_exact = arguments(node)["approximate"] == "none"
        return Activation(Curve.GELU if is_exact else Curve.GELU_TANH)
    if node.target in (aten.hardtanh.default, aten.clamp.default):
        _, low, high = arguments(node).values()
        low, high = -math.inf if low is None else low, math.inf if high is None else high
        is_range = low <= high and all(math.isinf(it) or abs(it) < 1e38 for it in (low, high))
        return Activation(Curve.CLAMP, low, high) if is_range else None
    return None


def residual_of(node: fx.Node, x: fx.Node) -> fx.Node | None:
    """The other image, if the node adds one to x."""
    if node.target is not aten.add.Tensor or node.kwargs.get("alpha", 1) != 1:
        return None
    other = node.args[1] if node.args[0] is x else node.args[0]
    return other if isinstance(other, fx.Node) and other is not x and _is_like(other, x) else None


def _is_like(node: fx.Node, x: fx.Node) -> bool:
    if not is_image(node):
        return False
    a, b = form_of(node), form_of(x)
    return (a.shape, a.dtype, a.device) == (b.shape, b.dtype, b.device)


def _first_result_of(node: fx.Node) -> fx.Node | None:
    """The operator with several results, if this is its first and no other is used."""
    if node.target is not operator.getitem or node.args[1] != 0:
        return None
    source = node.args[0]
    return source if isinstance(source, fx.Node) and len(source.users) == 1 else None


def _per_channel(value: Any) -> Tensor | float | None:
    if isinstance(value, int | float) or (isinstance(value, Tensor) and value.numel() == 1):
        return float(value)
    is_flat = isinstance(value, Tensor) and value.ndim >= 3 and value.numel() == value.shape[-3]
    return value.detach().float().flatten() if is_flat else None


def _batch_norm(given: dict[str, Any]) -> Affine | None:
    vectors = [given.get(name) for name in ("running_mean", "running_var", "weight", "bias")]
    if given.get("training") or any(isinstance(it, fx.Node) for it in vectors):
        return None
    mean, variance, gain, offset = (it if it is None else it.detach().float() for it in vectors)
    if mean is None or variance is None:
        return None
    scale = (variance + given.get("eps", given.get("epsilon"))).rsqrt()
    learnt = Affine(1.0 if gain is None else gain, 0.0 if offset is None else offset)
    return Affine(scale, -mean * scale).then(learnt)


def _layer(reduction: Reduction, x: fx.Node, out: fx.Node, *lists: Any) -> Layer:
    """`lists` are the window, the stride, the padding and the dilation."""
    (images, channels, *sizes), (_, out_channels, *out_sizes) = form_of(x).shape, form_of(out).shape
    y_axis, x_axis = map(Axis, sizes, out_sizes, *map(pair, lists))
    dtype = type_name(form_of(out).dtype)
    return Layer(reduction, dtype, images, channels, out_channels, y_axis, x_axis)


def _convolution(node: fx.Node, x: fx.Node, given: dict[str, Any]) -> Start | None:
    weights, bias, groups = given["weight"], given["bias"], given["groups"]
    if given["transposed"] or isinstance(bias, fx.Node) or groups > MAX_GROUPS:
        return None
    lists = form_of(weights).shape[2:], given["stride"], given["padding"], given["dilation"]
    layer = _layer(Reduction.DENSE, x, node, *lists)
    if x.target is aten.constant_pad_nd.default:
        x, layer = _without_padding(x, layer)
    if 1 < groups == layer.channels == layer.out_channels:
        if max(layer.y.window, layer.x.window) > MAX_WINDOW:
            return None
        layer = replace(layer, reduction=Reduction.WEIGHTED)
    else:
        each = layer.channels // groups, layer.out_channels // groups
        layer = replace(layer, channels=each[0], out_channels=each[1], groups=groups)
    return Start(layer, x, weights, Affine(shift=0.0 if bias is None else bias.detach().float()))


def _without_padding(padded: fx.Node, layer: Layer) -> tuple[fx.Node, Layer]:
    """Nets from TensorFlow pad by themselves, and more at the end than at the start."""
    x, margins, value = arguments(padded).values()
    if value != 0 or len(margins) != 4 or min(margins) < 0 or not is_image(x):
        return padded, layer
    height, width = form_of(x).shape[2:]
    y_axis = replace(layer.y, size=height, padding=layer.y.padding + margins[2])
    x_axis = replace(layer.x, size=width, padding=layer.x.padding + margins[0])
    return x, replace(layer, y=y_axis, x=x_axis)


def _pooling(node: fx.Node, x: fx.Node, given: dict[str, Any]) -> Start | None:
    window = given["kernel_size"]
    if given.get("divisor_override") or max(window) > MAX_WINDOW:
        return None
    means = {True: Reduction.MEAN_WITH_PADDING, False: Reduction.MEAN}
    reduction = means[given["count_include_pad"]] if "count_include_pad" in given else None
    lists = window, given["stride"] or window, given["padding"], given.get("dilation", [1])
    return Start(_layer(Reduction.MAXIMUM if reduction is None else reduction, x, node, *lists), x)


def _upsampling(node: fx.Node, x: fx.Node, given: dict[str, Any]) -> Start | None:
    sizes = zip(form_of(x).shape[2:], form_of(node).shape[2:], strict=True)
    scales = [after / before for before, after in sizes]
    asked = given["scales_h"], given["scales_w"]
    if any(it % 1 or wish not in (None, it) for it, wish in zip(scales, asked, strict=True)):
        return None
    return Start(_layer(Reduction.NEAREST, x, node, [1], [int(it) for it in scales]), x)
