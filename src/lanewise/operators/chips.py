"""What an operator needs to know of a device, real or simulated, to choose its kernel."""

from __future__ import annotations

import functools
import re
import sys
from dataclasses import dataclass

from lanewise.devices.driver import HopperShape
from lanewise.devices.gpu import GpuDevice
from lanewise.devices.installed import chip_model
from lanewise.devices.interface import Device
from lanewise.results.kernels import LaunchShape
from lanewise.targets import load_target

FEATURES = {"wmma": "the WMMA instructions of RDNA 3 or 4", "hopper": "a real Hopper GPU"}


@dataclass(frozen=True)
class Chip:
    """`model` is the simulated chip that is like it, and `card` names a real one's product."""

    model: str | None
    card: str | None
    arch: str
    wave_size: int
    multiprocessors: int
    max_lds_bytes: int
    l2_bytes: int

    @property
    def is_amd(self) -> bool:
        return self.arch.startswith("gfx")

    @functools.cached_property
    def features(self) -> frozenset[str]:
        has = {
            "wmma": self.arch.startswith(("gfx11", "gfx120")),
            "hopper": self.card is not None and self.arch.startswith("sm_90"),
        }
        return frozenset(name for name in FEATURES if has[name])

    def starting_early(self, shape: LaunchShape) -> LaunchShape:
        """For a kernel that calls `await_earlier_kernel` of include/early_start.h."""
        if "hopper" not in self.features:
            return shape
        return HopperShape(shape.grid, shape.block, shape.dynamic_lds_bytes, starts_early=True)


def chip_of(device: Device) -> Chip:
    return _real_chip(device) if isinstance(device, GpuDevice) else _simulated_chip(device.name)


@functools.cache
def _real_chip(device: GpuDevice) -> Chip:
    card, facts = device.card, sys.modules["torch"].cuda.get_device_properties(device.index)
    return Chip(
        model=chip_model(card.product, card.arch),
        card="-".join(re.findall(r"[a-z0-9]+", card.product.lower())) or card.arch,
        arch=card.arch.partition(":")[0],
        wave_size=facts.warp_size,
        multiprocessors=facts.multi_processor_count,
        max_lds_bytes=card.max_lds_bytes,
        l2_bytes=facts.L2_cache_size,
    )


@functools.cache
def _simulated_chip(device_name: str) -> Chip:
    target = load_target(device_name.removeprefix("sim:"))
    return Chip(
        model=target.name,
        card=None,
        arch=target.arch,
        wave_size=target.wave_size,
        multiprocessors=target.multiprocessor.count,
        max_lds_bytes=target.limits.lds_opt_in_bytes,
        l2_bytes=target.l2_bytes,
    )
