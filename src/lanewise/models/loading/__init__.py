"""From a name on the command line to a workload on its device."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import torch

from lanewise.models import conv
from lanewise.models.failures import blaming_the_model, require_weights
from lanewise.models.loading import files
from lanewise.models.weights import randomise
from lanewise.models.workloads import Request, Workload


def load(request: Request, device: torch.device) -> Workload:
    if files.is_python(request.name):
        workload = files.load(request)
    elif loaded := conv.load(request):
        workload = loaded
    else:
        from lanewise.models.loading import hub

        workload = hub.load(request, device)
    require_weights(workload.model)
    with blaming_the_model():
        workload = _placed(workload, device, getattr(torch, request.dtype or "", None))
        if request.random_weights and workload.weights != "random":  # a loader may draw its own
            randomise(workload.model.eval(), workload.fresh().profiled)
            workload = replace(workload, weights="random")
    return workload


def run_once(**request: Any) -> None:
    """For the script that is written for a user's own kernel."""
    workload = load(Request(**request), torch.device("cuda"))
    with torch.no_grad():
        workload.run(workload.model.eval())


def _placed(workload: Workload, device: torch.device, dtype: torch.dtype | None) -> Workload:
    """Integers keep their type. A model that was made in the type may keep its wider parts."""

    def place(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.to(device, dtype if tensor.is_floating_point() else None)

    model = workload.model.to(device)
    if dtype and getattr(model, "dtype", None) != dtype:
        model.to(dtype)
    return workload.with_inputs(place)
