"""Writes a formula's kernel: a thread works out one element, from the end back to the leaves."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from torch import Tensor, fx

from lanewise.models.conv.patterns import arguments, mean_of_softmax
from lanewise.models.conv.strides import with_strides
from lanewise.models.conv.tracing import Form, aten, form_of
from lanewise.models.tensors import type_name
from lanewise.operators.hip import ELEMENT_TYPES, float_bytes

# A block takes a tile of the output, so that where it transposes, it still uses whole sectors.
THREADS, MAX_LANES = 512, 32

ARITHMETIC = {
    aten.add.Tensor: "{} + {}",
    aten.sub.Tensor: "{} - {}",
    aten.mul.Tensor: "{} * {}",
    aten.div.Tensor: "{} / {}",
    aten.neg.default: "-{}",
    aten.exp.default: "expf({})",
    aten.relu.default: "activate<RELU>({})",
    aten.silu.default: "{0} * gate({0})",
    aten.sigmoid.default: "gate({})",
    aten.hardsigmoid.default: "hard_gate({})",
    aten.pow.Tensor_Scalar: "powf({}, {})",
    mean_of_softmax: "",
}
_RESHAPES = aten.reshape.default, aten.unsqueeze.default, aten.squeeze.dim, aten.squeeze.dims
MOVES = frozenset(
    {
        *_RESHAPES,
        aten.expand.default,
        aten.permute.default,
        aten.select.int,
        aten.slice.Tensor,
        aten.transpose.int,
    }
)

Index = tuple[str, ...]


class Source(NamedTuple):
    """The kernel `formula` takes a pointer to each leaf, and then one to the output."""

    text: str
    blocks: int


def source_of(graph: fx.Graph, leaves: Sequence[Tensor], out: Form) -> Source:
    *nodes, end = graph.nodes
    names = [f"leaf{at}" for at in range(len(leaves))]
    places = [it for it in nodes if it.op == "placeholder"]
    writer = _Writer(dict(zip(places, zip(names, leaves, strict=True), strict=True)))

    *slow, fast = sorted(
        range(len(out.shape)), key=lambda it: (out.shape[it] > 1, -out.strides[it])
    )
    width, rows = out.shape[fast], math.prod(out.shape) // out.shape[fast]
    lanes = min(MAX_LANES if rows > 1 else THREADS, 1 << (width - 1).bit_length())
    across = -(-width // lanes)
    index = dict(zip(slow, writer.unravel("row", [out.shape[it] for it in slow]), strict=True))
    index[fast] = "column"
    value = writer.value(end.args[0], tuple(index[it] for it in range(len(out.shape))))

    kind = _element(out.dtype)
    pointers = [
        f"const {_element(it.dtype)}* {name}" for name, it in zip(names, leaves, strict=True)
    ]
    lines = [
        "#include <early_start.h>",
        "#include <layers.h>",
        f"__global__ void __launch_bounds__({THREADS})",
        f"formula({', '.join(pointers)}, {kind}* out) {{",
        "admit_next_kernel();",
        f"const unsigned row = blockIdx.x / {across} * {THREADS // lanes} + threadIdx.x / {lanes};",
        f"const unsigned column = blockIdx.x % {across} * {lanes} + threadIdx.x % {lanes};",
        "await_earlier_kernel();",
        f"if (row >= {rows} || column >= {width}) return;",
        *writer.lines,
        f"out[row * {width} + column] = narrow<{kind}>({value});",
        "}\n",
    ]
    return Source("\n".join(lines), across * -(-rows // (THREADS // lanes)))


class _Writer:
    def __init__(self, leaves: dict[fx.Node, tuple[str, Tensor]]):
        self.lines: list[str] = []
        self._leaves = leaves
        self._known: dict[str, str] = {}  # the names of the expressions that are in scope

    def value(self, node: Any, index: Index) -> str:
        """An index that is longer than the node's shape is broadcast."""
        if not isinstance(node, fx.Node):
            return f"__uint_as_float({int.from_bytes(float_bytes(node), 'little'):#x}u)"
        shape = form_of(node).shape
        mine = index[len(index) - len(shape) :]
        index = tuple("0" if size == 1 else at for size, at in zip(shape, mine, strict=True))
        if node in self._leaves:
            name, tensor = self._leaves[node]
            return self._name("float", f"widen({name}[{_dot(index, tensor.stride(), 'll')}])")
        if node.target is aten.cat.default:
            return self._concatenation(node, index)
        if node.target is mean_of_softmax:
            return self._mean_of_softmax(node, index)
        if node.target in ARITHMETIC:
            operands = [self.value(it, index) for it in node.args]
            return self._name("float", ARITHMETIC[node.target].format(*operands))
        return self.value(node.args[0], self._moved(node, index))

    def unravel(self, flat: str, shape: Sequence[int]) -> Index:
        return tuple(
            self._name("unsigned", f"({flat}) / {math.prod(shape[at + 1 :])} % {size}")
            for at, size in enumerate(shape)
        )

    def _moved(self, node: fx.Node, index: Index) -> Index:
        """Where that element of a view lies in what it is a view of."""
        if node.target in (with_strides, aten.expand.default):
            return index
        before, moved = form_of(node.args[0]).shape, list(index)
        if node.target in _RESHAPES:
            after = form_of(node).shape
            steps = [math.prod(after[at + 1 :]) for at in range(len(after))]
            return self.unravel(_dot(index, steps), before)
        given = arguments(node)
        if node.target is aten.permute.default:
            for at, dim in zip(index, given["dims"], strict=True):
                moved[dim] = at
        elif node.target is aten.transpose.int and index:
            moved[given["dim0"]], moved[given["dim1"]] = index[given["dim1"]], index[given["dim0"]]
        elif node.target is aten.select.int:
            dim = given["dim"] % len(before)
            moved.insert(dim, str(given["index"] % before[dim]))
        elif node.target is aten.slice.Tensor:
            dim = given["dim"]
            start = range(before[dim])[given["start"] : given["end"]].start
            moved[dim] = self._name("unsigned", f"{start} + {index[dim]} * {given['step']}")
        return tuple(moved)

    def _concatenation(self, node: fx.Node, index: Index) -> str:
        parts, dim = arguments(node).values()
        name, start = f"v{len(self.lines)}", 0
        self.lines.append(f"float {name};")
        for at, part in enumerate(parts):
            end = start + form_of(part).shape[dim]
            test = f"if ({index[dim]} < {end})" if at < len(parts) - 1 else ""
            with self._block(f"else {test}" if at else test):
                inner = list(index)
                inner[dim] = self._name("unsigned", f"{index[dim]} - {start}")
                self.lines.append(f"{name} = {self.value(part, tuple(inner))};")
            start = end
        return name

    def _mean_of_softmax(self, node: fx.Node, index: Index) -> str:
        x, weights = node.args
        bins = [str(it) for it in range(form_of(x).shape[1])]
        logits = [self.value(x, (index[0], at, *index[2:])) for at in bins]
        top = logits[0]
        for it in logits[1:]:
            top = self._name("float", f"fmaxf({top}, {it})")
        powers = [self._name("float", f"__expf({it} - {top})") for it in logits]
        factors = [self.value(weights, ("0", at, "0", "0")) for at in bins]
        total = " + ".join(f"{a} * {b}" for a, b in zip(powers, factors, strict=True))
        return self._name("float", f"({total}) / ({' + '.join(powers)})")

    def _name(self, kind: str, expression: str) -> str:
        if expression not in self._known:
            name = self._known[expression] = f"v{len(self.lines)}"
            self.lines.append(f"const {kind} {name} = {expression};")
        return self._known[expression]

    @contextlib.contextmanager
    def _block(self, head: str) -> Iterator[None]:
        outer = dict(self._known)
        self.lines.append(f"{head} {{")
        yield
        self.lines.append("}")
        self._known = outer


def _dot(index: Index, steps: Sequence[int], suffix: str = "") -> str:
    terms = (f"{at} * {step}{suffix}" for at, step in zip(index, steps, strict=True) if at != "0")
    return " + ".join(terms) or "0"


def _element(dtype: Any) -> str:
    return ELEMENT_TYPES[type_name(dtype)]
