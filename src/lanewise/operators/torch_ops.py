"""The fastest paths as torch operators, which a tracer can record without looking inside."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from lanewise.operators.operands import refuse_gradient
from lanewise.operators.scratch import MAY_KEEP
from lanewise.operators.spec import fastest_path


def _run(operator: str, *arguments: Any) -> Tensor:
    token = MAY_KEEP.set(False)
    try:
        out: Tensor = fastest_path(operator)(*arguments)
    finally:
        MAY_KEEP.reset(token)
    return out


@torch.library.custom_op("lanewise::add", mutates_args=())
def _add(a: Tensor, b: Tensor) -> Tensor:
    return _run("add", a, b)


@torch.library.custom_op("lanewise::sum", mutates_args=())
def _sum(x: Tensor) -> Tensor:
    return _run("sum", x)


@torch.library.custom_op("lanewise::softmax", mutates_args=())
def _softmax(x: Tensor) -> Tensor:
    return _run("softmax", x)


@torch.library.custom_op("lanewise::rms_norm", mutates_args=())
def _rms_norm(x: Tensor, weight: Tensor | None, eps: float | None) -> Tensor:
    return _run("rms_norm", x, weight, eps)


@torch.library.custom_op("lanewise::matmul", mutates_args=())
def _matmul(a: Tensor, b: Tensor, bias: Tensor | None, activation: str | None) -> Tensor:
    return _run("matmul", a, b, bias, activation)


@torch.library.custom_op("lanewise::attention", mutates_args=())
def _attention(q: Tensor, k: Tensor, v: Tensor, causal: bool, scale: float | None) -> Tensor:
    return _run("attention", q, k, v, causal, scale)


_add.register_fake(lambda a, b: torch.empty_like(a))
_sum.register_fake(lambda x: x.new_empty(()))
_softmax.register_fake(lambda x: x.new_empty(x.shape))
_rms_norm.register_fake(lambda x, *_: x.new_empty(x.shape))
_matmul.register_fake(lambda a, b, *_: a.new_empty(torch.matmul(a, b).shape))
_attention.register_fake(lambda q, k, v, *_: q.new_empty((*q.shape[:-1], v.shape[-1])))

_ARRAYS = {
    "add": ("a", "b"),
    "sum": ("x",),
    "softmax": ("x",),
    "rms_norm": ("x", "weight"),
    "matmul": ("a", "b", "bias"),
    "attention": ("q", "k", "v"),
}
_run_untraced = torch.compiler.disable(_run)  # type: ignore[no-untyped-call]


def traced(operator: str, *arguments: Any) -> Any:
    for name, array in zip(_ARRAYS[operator], arguments, strict=False):
        if isinstance(array, Tensor):
            refuse_gradient(array, name)
        elif array is not None:
            return _run_untraced(operator, *arguments)
    return getattr(torch.ops.lanewise, operator).default(*arguments)
