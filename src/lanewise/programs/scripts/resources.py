"""The registers, spills and occupancy of a Triton kernel that is loaded on a real GPU."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Any

import torch

from lanewise.devices.installed import chip_model
from lanewise.results.kernels import LaunchShape
from lanewise.results.resources import LaunchResources, Resources
from lanewise.targets import Target, load_target
from lanewise.targets.occupancy import REGISTER_BYTES, occupancy


def launch_resources(kernel: Any, shape: LaunchShape) -> LaunchResources:
    """Occupancy is left out on an AMD chip that has no model: their register files differ."""
    target = _chip(kernel.metadata.target.backend, torch.cuda.current_device())
    if "_lanewise_resources" not in vars(kernel):
        kernel._lanewise_resources = _compiled(kernel, target)
    compiled: Resources = kernel._lanewise_resources
    return LaunchResources(compiled, occupancy(target, compiled, shape) if target else None)


def _compiled(kernel: Any, target: Target | None) -> Resources:
    if target and target.vendor == "amd":
        from lanewise.compiler.triton.kernels import TritonKernel

        return TritonKernel(kernel.src, kernel.metadata, target).resources
    # Triton's `n_spills` is a thread's words of local memory, and all of its LDS is dynamic.
    spills = kernel.n_spills
    return Resources(
        kernel.n_regs,
        scratch_bytes=spills * REGISTER_BYTES,
        lds_bytes=0,
        spilled_vgprs=spills,
        compiler="Triton",
    )


@functools.cache
def _chip(backend: str, index: int) -> Target | None:
    """The nearest model, with this card's own counts."""
    card = torch.cuda.get_device_properties(index)
    if backend == "hip":
        if (model := chip_model("", card.gcnArchName)) is None:
            return None
        target = load_target(model)
        unit = replace(target.multiprocessor, count=card.multi_processor_count)
        return replace(target, multiprocessor=unit)
    target = load_target("h100")
    unit = target.multiprocessor
    unit = replace(
        unit,
        count=card.multi_processor_count,
        wave_slots_per_simd=card.max_threads_per_multi_processor // card.warp_size // unit.simds,
        lds_bytes=card.shared_memory_per_multiprocessor,
    )
    return replace(target, multiprocessor=unit)
