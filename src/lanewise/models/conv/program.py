"""Runs a fused graph: our layers and formulas as prepared launches, and the rest by torch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, fx

from lanewise.models.conv.branches import MAIN, Branches, Streams, branch_out, in_line
from lanewise.models.conv.formulas import computed, gather_formulas
from lanewise.models.conv.fusion import fused
from lanewise.models.conv.placement import Place, place
from lanewise.models.conv.steps import FormulaStep, LayerStep
from lanewise.models.conv.strides import allocate, allow_other_strides, channels_last
from lanewise.models.conv.tracing import Trace, form_of
from lanewise.models.general.rewriting import settle
from lanewise.models.tensors import map_tensors

Ends = dict[fx.Node, tuple[list[fx.Node], list[fx.Node]]]


class Program:
    """For inputs just like those that were traced. It can be captured, and only then branches."""

    def __init__(self, trace: Trace, has_branches: bool):
        graph, self._result = trace.graph, trace.result
        self._places = place(graph)
        allow_other_strides(graph, self._places)
        self._forms = {it: channels_last(form_of(it)) for it, _ in self._places.values()}
        gather_formulas(graph, self._places)
        self.layers = {it: LayerStep(it) for it in graph.nodes if it.target is fused}
        self.formulas = {it: FormulaStep(it) for it in graph.nodes if it.target is computed}
        for node, step in self.formulas.items():
            self._places[node], self._forms[node] = Place(node, 0), step.formula.form
        self._steps = self.layers | self.formulas
        self._inputs = [it for it in graph.nodes if it.op == "placeholder"]
        self._in_line = in_line(graph)
        self._branched = self._in_line
        if has_branches:
            self._branched = branch_out(graph, self._steps, self._places)
        self.has_branches = any(it != MAIN for it in self._branched.branch.values())
        self._ends = {id(it): self._last_uses(it) for it in (self._in_line, self._branched)}

    def __call__(self, inputs: Sequence[Tensor]) -> Any:
        is_captured = inputs[0].is_cuda and torch.cuda.is_current_stream_capturing()
        plan = self._branched if is_captured else self._in_line
        values: dict[fx.Node, Any] = dict(zip(self._inputs, inputs, strict=True))
        # What the main branch frees later may still be in use there when another branch writes.
        aside = {self._places[it].owner for it in self._steps if plan.branch[it] != MAIN}
        buffers = {owner: allocate(self._forms[owner]) for owner in aside}
        streams, ends = Streams(plan), self._ends[id(plan)]
        for node in plan.order:
            if node.op == "placeholder":
                continue
            args, kwargs = fx.map_arg((node.args, node.kwargs), values.__getitem__)
            if node not in self._places:
                work = list if node.op == "output" else node.target
                values[node] = streams.run(node, work, *args, **kwargs)
            else:
                values[node] = self._in_buffer(node, buffers)
                if step := self._steps.get(node):
                    settle()  # another change may have put off a product that this reads
                    streams.run(node, step, *args, values[node])
            for held, dead in zip((values, buffers), ends.get(node, ()), strict=False):
                for it in dead:
                    del held[it]
        outputs = iter(values[plan.order[-1]])
        return map_tensors(lambda _: next(outputs), self._result)

    def _in_buffer(self, node: fx.Node, buffers: dict[fx.Node, Tensor]) -> Tensor:
        owner, start = self._places[node]
        if owner not in buffers:
            buffers[owner] = allocate(self._forms[owner])
        whole = buffers[owner]
        return whole if owner is node else whole.narrow(1, start, form_of(node).shape[1])

    def _last_uses(self, plan: Branches) -> Ends:
        """The values and the buffers to let go after each node: none that another branch uses."""
        aside = [it for it in plan.order if plan.branch[it] != MAIN]
        kept = {value for it in aside for value in (it, *it.all_input_nodes)}
        values = {x: it for it in plan.order for x in it.all_input_nodes if x not in kept}
        buffers = {self._places[it].owner: it for it in plan.order if it in self._places}
        ends: Ends = {}
        for which, last_uses in enumerate((values, buffers)):
            for dead, last in last_uses.items():
                ends.setdefault(last, ([], []))[which].append(dead)
        return ends
