"""Triton kernels on the simulator: Triton compiles for the simulated chip, and we launch."""

from __future__ import annotations

import contextlib
import importlib.util
from collections.abc import Iterator
from typing import TYPE_CHECKING, TypeVar

from lanewise.results.errors import UnsupportedError

if TYPE_CHECKING:
    from lanewise.devices.sim import SimulatedDevice
    from lanewise.devices.triton.driver import SimulatedDriver

D = TypeVar("D", bound="SimulatedDriver")


def require() -> None:
    if missing := [name for name in ("torch", "triton") if not importlib.util.find_spec(name)]:
        raise UnsupportedError(f"running Triton kernels needs: pip install {' '.join(missing)}")


@contextlib.contextmanager
def simulating(device: SimulatedDevice) -> Iterator[SimulatedDriver]:
    """Inside, Triton kernels take tensors on the CPU, and run on that device."""
    require()
    from lanewise.devices.triton.driver import SimulatedDriver

    with activated(SimulatedDriver(device)) as driver:
        yield driver


@contextlib.contextmanager
def activated(driver: D) -> Iterator[D]:
    from triton.runtime import driver as drivers

    before = drivers._active  # `active` would look for a GPU
    drivers.set_active(driver)
    try:
        yield driver
    finally:
        drivers.set_active(before)
