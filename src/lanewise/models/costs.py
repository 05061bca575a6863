"""The least traffic and arithmetic that an operator needs, from its operands' shapes."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from lanewise.models.operands import Operand, found_in

# The name of the left factor.
_PRODUCTS = {
    "linear": "input",
    **dict.fromkeys(["matmul", "mm", "bmm", "_int_mm", "_scaled_mm", "_grouped_mm", "mv"], "self"),
    "addmm": "mat1",
    "baddbmm": "batch1",
}
_CONVOLUTION = re.compile(r"_?conv(olution|(_transpose)?[123]d)")
# They read only as much of their first argument as they return.
_LOOK_UPS = frozenset("embedding gather index index_select take".split())
# Torch's fast paths: a whole layer, with its attention, as one operator.
FUSED_LAYERS = frozenset("_native_multi_head_attention _transformer_encoder_layer_fwd".split())
_RECURRENT = frozenset("lstm gru rnn_tanh rnn_relu".split())


def bytes_moved(name: str, arguments: Mapping[str, Any], results: Sequence[Operand]) -> int:
    read = [it.size_bytes for it in found_in(arguments, Operand)]
    written = sum(it.size_bytes for it in results)
    if name in _LOOK_UPS:
        read[0] = min(read[0], written)
    elif name in ("copy_", "fill_", "zero_") or name.endswith("_like") or name.startswith("new_"):
        read = read[1:]
    elif name.startswith(("index_put", "index_copy", "scatter")) and name.endswith("_"):
        return 2 * sum(read[1:])
    return sum(read) + written


def flops(name: str, arguments: Mapping[str, Any], results: Sequence[Operand]) -> int:
    """Of the operators that arithmetic can limit. For all others, traffic takes longer."""
    operands: list[Operand] = found_in(arguments, Operand)
    if not results or not operands or not operands[0].shape:
        return 0
    if name in _PRODUCTS:
        return int(2 * results[0].elements * arguments[_PRODUCTS[name]].shape[-1])
    if _CONVOLUTION.fullmatch(name):
        image, weight = operands[:2]
        is_transposed = "transpose" in name or arguments.get("transposed")
        return 2 * (image if is_transposed else results[0]).elements * math.prod(weight.shape[1:])
    if name == "scaled_dot_product_attention":
        q, k = operands[:2]
        work = 2 * (q.elements + results[0].elements) * k.shape[-2]
        return work // 2 if arguments.get("is_causal") else work
    if name in FUSED_LAYERS:
        x, weights = operands[0], [it for key, it in arguments.items() if "_weight" in key]
        return _projections(x, weights) + 4 * x.elements * x.shape[-2]
    if name in _RECURRENT:
        return _projections(operands[0], arguments["params"])
    return 0


def _projections(x: Operand, weights: Sequence[Any]) -> int:
    """Each matrix among the weights multiplies every token once."""
    matrices = (it for it in found_in(weights, Operand) if len(it.shape) == 2)
    return 2 * math.prod(x.shape[:-1]) * sum(it.elements for it in matrices)
