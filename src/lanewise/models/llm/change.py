"""The one change that is made to a language model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from torch import nn

from lanewise.models.changes import Calls, Change, Settings
from lanewise.models.copies import sharing_copy
from lanewise.models.llm.network import read_network
from lanewise.models.references import References
from lanewise.models.workloads import Workload
from lanewise.results.models import Agreement

MOST_SIMULATED_WEIGHTS = 2 * 10**9  # a step takes a few seconds for each billion


class FusedDecoding(Change):
    name = "fused-decoding"
    summary = "a static cache, five fused kernels a layer, and a captured step"
    method = "generate"

    def propose(self, workload: Workload, model: nn.Module) -> Sequence[Settings]:
        read_network(model)
        return [{}]

    def apply(self, model: nn.Module, settings: Settings, calls: Calls) -> None:
        from lanewise.models.llm.generation import install

        install(model, calls)

    def check_parts(self, workload: Workload, settings: Settings) -> Sequence[Agreement]:
        """All layers are alike, so the first stands for the rest."""
        if sum(it.numel() for it in workload.model.parameters()) <= MOST_SIMULATED_WEIGHTS:
            return ()
        shallow: Any = sharing_copy(workload.model)
        shallow.model.layers = shallow.model.layers[:1]
        changed, small = sharing_copy(shallow), replace(workload.small(), model=shallow)
        self.apply(changed, settings, Calls())
        agreements = References(small, is_random=False).check(changed, small.outputs(changed))
        return [replace(it, what=f"the first layer alone, on {it.what}") for it in agreements]
