"""The launch of one layer or one formula. It is prepared when it first runs, for only then are the
strides of what torch computed known. They are the same in every run."""

from __future__ import annotations

import torch
from torch import Tensor, fx

from lanewise.models.conv import launches
from lanewise.models.conv.formulas import Formula
from lanewise.models.conv.fusion import layer_of
from lanewise.models.conv.launches import Operands
from lanewise.models.conv.layers import Reduction
from lanewise.models.conv.patterns import MAX_ELEMENTS
from lanewise.models.conv.sources import source_of
from lanewise.models.conv.strides import allocate, channels_last
from lanewise.models.conv.tracing import form_of
from lanewise.operators.hip import PACK_BYTES, Launch


class LayerStep:
    def __init__(self, node: fx.Node):
        self.layer = layer_of(node)
        # A kernel that starts early reads its weights at once, so nothing ahead may write them.
        is_first = any(it.op == "placeholder" for it in node.all_input_nodes)
        self._starts_early = not is_first and not isinstance(node.args[1], fx.Node)
        self._launch: Launch | None = None
        self._to_turn: list[str] = []

    def __call__(self, *tensors: Tensor) -> None:
        operands = Operands(*tensors)
        if self._launch is None:
            self._to_turn = self._unfit(operands)
        if self._to_turn:
            operands = operands._replace(**{it: _turned(it, operands) for it in self._to_turn})
        if self._launch is None:
            starts_early = self._starts_early and "weights" not in self._to_turn
            self._launch = launches.launch_for(self.layer, operands, starts_early)
        self._launch(*operands.addresses())

    def _unfit(self, operands: Operands) -> list[str]:
        """The operands that the kernel cannot read as they lie."""
        layer, (x, weights, _, residual, _) = self.layer, operands
        is_dense = layer.reduction is Reduction.DENSE
        if not is_dense:
            reads_x = launches.pitch_of(x) is not None
        elif layer.gathers:
            reads_x = launches.span_bytes(x) <= MAX_ELEMENTS * x.element_size()
        else:
            reads_x = launches.widest_access(layer.channels, x) == layer.pack
        reads = {"x": reads_x, "residual": residual is None or launches.pitch_of(residual)}
        if weights is not None:
            is_last = is_dense and weights.is_contiguous(memory_format=torch.channels_last)
            # Those that are mapped from a file may start at any byte.
            unit = PACK_BYTES if is_dense and not layer.gathers else weights.element_size()
            is_aligned = not weights.data_ptr() % unit
            reads["weights"] = is_aligned and (is_last or weights.is_contiguous())
        return [name for name, it in reads.items() if not it]


class FormulaStep:
    def __init__(self, node: fx.Node):
        self.formula: Formula = node.meta["formula"]
        self._launch: Launch | None = None

    def __call__(self, *tensors: Tensor) -> None:
        if self._launch is None:
            source = source_of(self.formula.graph, tensors[:-1], self.formula.form)
            self._launch = launches.formula_launch(source, tensors)
        self._launch(*(it.data_ptr() for it in tensors))


def _turned(name: str, operands: Operands) -> Tensor:
    tensor: Tensor = getattr(operands, name)
    if name == "weights":
        return tensor.clone(memory_format=torch.contiguous_format)
    return allocate(channels_last(form_of(tensor))).copy_(tensor)
