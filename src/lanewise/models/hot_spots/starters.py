"""A first Triton kernel for the simplest problems, so that the agent has knobs to turn."""

from __future__ import annotations

import string
from pathlib import Path

from lanewise.models.hot_spots.problems import input_names
from lanewise.models.operands import Operand, found_in
from lanewise.models.recording import Step

HERE = Path(__file__).parent

_POINTWISE = {
    "add": "x + other",
    "sub": "x - other",
    "mul": "x * other",
    "div": "x / other",
    "relu": "tl.maximum(x, 0.0, propagate_nan=tl.PropagateNan.ALL)",
    "sigmoid": "tl.sigmoid(x)",
    "silu": "x * tl.sigmoid(x)",
    "exp": "tl.exp(x)",
    "gelu": "0.5 * x * (1 + tl.erf(0.7071067811865476 * x))",
    "gelu tanh": "x * tl.sigmoid(1.5957691216057308 * (x + 0.044715 * x * x * x))",
}
MOST_COLUMNS = 16384  # a row is held in registers


def starter_text(step: Step) -> str | None:
    operands: list[Operand] = found_in(step.arguments, Operand)
    if len({it.dtype for it in [*operands, *step.results]}) > 1:
        return None
    if not operands[0].dtype.is_floating_point or operands[0].dtype.itemsize > 4:
        return None
    return _layer_norm(step) if step.name == "layer_norm" else _pointwise(step, operands)


def _pointwise(step: Step, operands: list[Operand]) -> str | None:
    options = [str(it) for name, it in step.arguments.items() if name not in ("self", "other")]
    formula = _POINTWISE.get(" ".join([step.name, *options]))
    names = input_names(step)
    has_scalar = "other" in step.arguments and "other" not in names
    if not formula or has_scalar or len({it.shape for it in operands}) > 1:
        return None
    loads = (f"{it} = tl.load({it}_ptr + at, mask=at < count).to(tl.float32)" for it in names)
    return _filled(
        "pointwise",
        inputs=", ".join(names),
        pointers=", ".join(f"{it}_ptr" for it in names),
        dense=", ".join(f"{it}.contiguous()" for it in names),
        loads="\n    ".join(loads),
        formula=formula,
    )


def _layer_norm(step: Step) -> str | None:
    shape = step.arguments["normalized_shape"]
    if input_names(step) != ["x", "weight", "bias"] or len(shape) > 1 or shape[0] > MOST_COLUMNS:
        return None
    return _filled("layer_norm", eps=repr(step.arguments.get("eps", 1e-5)))


def _filled(template: str, **parts: str) -> str:
    text = (HERE / f"{template}.py.in").read_text(encoding="utf-8")
    return string.Template(text).substitute(parts)
