"""Tuned operators. They run on the GPU that holds their tensors, and on the simulator otherwise.

They take torch tensors or NumPy arrays of float32, float16 or bfloat16, of any size and layout,
and compute in float32. None has a gradient.
"""

import sys as _sys
import typing as _typing

from lanewise.operators.spec import fastest_path as _fastest_path

__all__ = ["add", "attention", "matmul", "rms_norm", "softmax", "sum"]

_Array = _typing.TypeVar("_Array")


def add(a: _Array, b: _Array) -> _Array:
    """`a + b` as a new array. The two must have the same shape, type and device."""
    out: _Array = _route("add")(a, b)
    return out


def sum(x: _typing.Any) -> _typing.Any:
    """The sum of all of `x`, in its type: a tensor of no dimensions, or a NumPy scalar.

    The same array gives the same bits every time.
    """
    return _route("sum")(x)


def softmax(x: _Array) -> _Array:
    """`exp(x) / sum(exp(x))` along the last dimension, as `torch.softmax(x, -1)`."""
    out: _Array = _route("softmax")(x)
    return out


def rms_norm(x: _Array, weight: _Array | None = None, eps: float | None = 1e-6) -> _Array:
    """`x / sqrt(mean(x * x) + eps) * weight` along the last dimension.

    `weight` has one element for each column. As in PyTorch, `eps=None` is float32's epsilon.
    """
    out: _Array = _route("rms_norm")(x, weight, eps)
    return out


def matmul(
    a: _Array, b: _Array, bias: _Array | None = None, activation: str | None = None
) -> _Array:
    """`activation(a @ b + bias)`, rounded once. float32 is never taken for TF32.

    Either operand may be a transposed view, and `bias` has one element for each column.
    """
    out: _Array = _route("matmul")(a, b, bias, activation)
    return out


def attention(
    q: _Array, k: _Array, v: _Array, causal: bool = False, scale: float | None = None
) -> _Array:
    """`softmax(q @ k.mT * scale) @ v`, for 16-bit arrays of [batch, heads, length, head size].

    `k` and `v` may have fewer heads than `q`, and another length. `causal` aligns the mask at the
    bottom right, so the last query sees every key. `scale` is 1 / sqrt(head size) unless given.
    """
    out: _Array = _route("attention")(q, k, v, causal, scale)
    return out


def _route(operator: str) -> _typing.Callable[..., _typing.Any]:
    """Only for a tracer is torch's dispatcher worth its cost, which is more than a launch's."""
    torch = _sys.modules.get("torch")
    if torch is not None and (torch.compiler.is_compiling() or torch._C._is_tracing()):
        from lanewise.operators.torch_ops import traced

        return lambda *arguments: traced(operator, *arguments)
    return _fastest_path(operator)
