"""Runs nets through the convolutions' change, on the simulator or with torch for the kernels."""

import math

import torch
from torch.nn import functional as F

from lanewise.models.agreement import agree, wider_type
from lanewise.models.changes import Calls
from lanewise.models.conv import CHANGES, steps
from lanewise.models.conv.layers import Curve, Reduction
from lanewise.models.copies import sharing_copy, widened
from lanewise.models.tensors import map_tensors, tensors_in
from lanewise.models.weights import randomise

CURVES = {
    Curve.NONE: lambda x, it: x,
    Curve.CLAMP: lambda x, it: x.clamp(it.low, it.high),
    Curve.LEAKY: lambda x, it: F.leaky_relu(x, it.low),
    Curve.SILU: lambda x, it: F.silu(x),
    Curve.SIGMOID: lambda x, it: x.sigmoid(),
    Curve.HARDSWISH: lambda x, it: F.hardswish(x),
    Curve.HARDSIGMOID: lambda x, it: F.hardsigmoid(x),
    Curve.GELU: lambda x, it: F.gelu(x),
    Curve.GELU_TANH: lambda x, it: F.gelu(x, approximate="tanh"),
    Curve.MISH: lambda x, it: F.mish(x),
}


def by_torch(layer, x, weights, affine, residual):
    """What a layer means, in float64."""
    down, across = layer.y, layer.x
    window, stride = (down.window, across.window), (down.stride, across.stride)
    dilation = down.dilation, across.dilation

    def padded(image, value=0.0, margin=False):
        ends = [(it.padding, it.span(it.out_size) - it.size - it.padding) for it in (across, down)]
        inner = [it for start, end in ends for it in (start, min(start, end))]
        outer = [it for start, end in ends for it in (0, end - min(start, end))]
        return F.pad(F.pad(image, inner, value=1.0 if margin else value), outer, value=value)

    x = x.double()
    if layer.reduction is Reduction.NEAREST:
        y = x.repeat_interleave(stride[0], 2).repeat_interleave(stride[1], 3)
    elif layer.reduction is Reduction.MAXIMUM:
        y = F.max_pool2d(padded(x, -math.inf), window, stride, 0, dilation)
    elif weights is None:
        counted = padded(torch.ones_like(x), margin=layer.reduction is Reduction.MEAN_WITH_PADDING)
        y = F.avg_pool2d(padded(x), window, stride) / F.avg_pool2d(counted, window, stride)
    else:
        groups = x.shape[1] // weights.shape[1]
        y = F.conv2d(padded(x), weights.double(), None, stride, 0, dilation, groups)
    if affine is not None:
        y = y * affine[:, 0, None, None] + affine[:, 1, None, None]
    y = CURVES[layer.activation.curve](y, layer.activation) + (0 if residual is None else residual)
    return y.relu() if layer.ends_in_relu else y


def without_kernels(monkeypatch):
    """All but the kernels, which take seconds each to compile for the simulator."""

    def layer(step, *tensors):
        tensors[-1].copy_(by_torch(step.layer, *tensors[:-1]))

    def formula(step, *tensors):
        given, values = iter(tensors), {}
        *nodes, end = step.formula.graph.nodes
        for node in nodes:
            args = torch.fx.map_arg(node.args, values.get)
            values[node] = next(given) if node.op == "placeholder" else node.target(*args)
        tensors[-1].copy_(values[end.args[0]])

    monkeypatch.setattr(steps.LayerStep, "__call__", layer)
    monkeypatch.setattr(steps.FormulaStep, "__call__", formula)


class Net(torch.nn.Module):
    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, *inputs):
        return self.function(self, *inputs)


def changed(model, **settings):
    copy, calls = sharing_copy(model), Calls()
    CHANGES[0].apply(copy, {"branches": True, **settings}, calls)
    return copy, calls


@torch.no_grad()
def check(model, x, **settings):
    """With random weights, in the type of x. Returns the changed copy and its count of calls."""
    randomise(model.eval(), lambda it: it(x.float()))
    model.to(x.dtype)
    fast, calls = changed(model, **settings)
    wide = wider_type(x.dtype)
    exact = sharing_copy(model, lambda it: widened(it, wide))
    for given in x, x.flip(-1):  # the second reuses the prepared launches
        got, original = fast(given.clone()), model(given.clone())
        assert agree("it", got, original, exact(given.to(wide))).fault is None
    assert map_tensors(lambda _: 0, got) == map_tensors(lambda _: 0, original)
    for ours, theirs in zip(tensors_in(got), tensors_in(original), strict=True):
        assert ours.is_contiguous() or not theirs.is_contiguous()
    return fast, calls


def program_of(fast):
    (program,) = fast.forward._programs.values()
    return program
