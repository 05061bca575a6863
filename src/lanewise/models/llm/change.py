"""The one change that is made to a language model."""

from __future__ import annotations

from collections.abc import Sequence

from torch import nn

from lanewise.models.changes import Calls, Change, Settings
from lanewise.models.llm.network import read_network
from lanewise.models.workloads import Workload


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
