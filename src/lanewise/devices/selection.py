"""From what `--device`, `device=` or LANEWISE_DEVICE says to a back end."""

from __future__ import annotations

import difflib
import functools
import os
import re
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from lanewise.devices import installed
from lanewise.results.errors import InputError, UnsupportedError
from lanewise.targets import load_target, target_names

if TYPE_CHECKING:
    from lanewise.devices.driver import Driver
    from lanewise.devices.gpu import GpuDevice
    from lanewise.devices.interface import Device

DEFAULT_CHIP = "gfx1201"
VARIABLE = "LANEWISE_DEVICE"


@dataclass(frozen=True)
class DeviceChoice:
    """A GPU by its `index`, or a simulated `chip`."""

    kind: Literal["gpu", "sim"]
    index: int = 0
    chip: str = ""

    @property
    def name(self) -> str:
        return f"gpu:{self.index}" if self.kind == "gpu" else f"sim:{self.chip}"


_stand_in: DeviceChoice | None = None


def stand_in_for_gpus(chip: str) -> None:
    """From now on, this process takes that simulated chip for its GPU, and opens no real one."""
    global _stand_in
    _stand_in = DeviceChoice("sim", chip=chip)


def choose_device(
    spelling: str | None, default: str = "auto", arch: str | None = None
) -> DeviceChoice:
    """`spelling`, else LANEWISE_DEVICE, else `default`. A bare `sim` follows `arch` if it can."""
    origin = ""
    if spelling is None:
        spelling, origin = os.environ.get(VARIABLE) or default, f" (from {VARIABLE})"
    word = spelling.strip().lower()
    if _stand_in and word in ("auto", "gpu", "gpu:0", "sim"):
        return _stand_in
    if word == "auto":
        word = "gpu" if _has_working_gpu() else "sim"
    if gpu := re.fullmatch(r"gpu(?::([0-9]{1,6}))?", word):
        return DeviceChoice("gpu", index=open_gpu(int(gpu[1] or 0)).index)
    if word == "sim":
        return DeviceChoice("sim", chip=_simulated_chip(arch))
    if word in _simulators():
        return DeviceChoice("sim", chip=word.removeprefix("sim:"))
    raise InputError(f"unknown device {spelling!r}{origin}", fix=_suggestion(word))


def open_device(choice: DeviceChoice, wave_size: int | None = None) -> Device:
    if choice.kind == "gpu":
        return open_gpu(choice.index)
    from lanewise.devices.sim import SimulatedDevice

    return SimulatedDevice(load_target(choice.chip).with_wave_size(wave_size))


@functools.cache
def open_gpu(index: int) -> GpuDevice:
    from lanewise.devices.gpu import GpuDevice

    driver = gpu_driver()
    if index >= driver.count:
        present = ", ".join(f"gpu:{each}" for each in range(driver.count))
        raise UnsupportedError(f"there is no gpu:{index}", fix=f"this machine has {present}")
    return GpuDevice(driver, index)


@functools.cache
def gpu_driver() -> Driver:
    """The driver of the first vendor with a working GPU; torch's vendor is asked first."""
    if _stand_in:
        message = f"this run is on {_stand_in.name}, so it opens no GPU"
        raise UnsupportedError(message, fix="run it with --device gpu")
    vendors = installed.vendors()
    if getattr(sys.modules.get("torch.version"), "hip", None):
        vendors.reverse()
    failures = []
    for vendor in vendors:
        try:
            return _open_driver(vendor)
        except UnsupportedError as failure:
            failures.append(failure)
    if failures:
        raise failures[0]
    raise UnsupportedError(
        "this machine has no GPU: neither /dev/kfd (AMD) nor /dev/nvidiactl (NVIDIA) exists",
        fix='use the device "sim"; in a container, pass the GPU in when you start it',
    )


def _open_driver(vendor: str) -> Driver:
    if vendor == "amd":
        from lanewise.compiler.vendor.rocm import find_library
        from lanewise.devices.hip import HipDriver

        return HipDriver(find_library("amdhip64"))
    try:
        from lanewise.devices.cuda import CudaDriver
    except ImportError as error:
        raise UnsupportedError(
            f"NVIDIA's Python bindings cannot be imported: {error}",
            fix="pip install '/path/to/lanewise[cuda]'",
        ) from error
    return CudaDriver()


def _has_working_gpu() -> bool:
    try:
        open_gpu(0)
    except UnsupportedError:
        return False
    return True


def _simulated_chip(arch: str | None) -> str:
    matching = [name for name in target_names() if arch and load_target(name).arch == arch]
    model = installed.installed_model()
    return matching[0] if matching and model not in matching else model or DEFAULT_CHIP


def _simulators() -> list[str]:
    return [f"sim:{name}" for name in target_names()]


def _suggestion(word: str) -> str:
    known = ["auto", "gpu", "sim", *_simulators()]
    # What torch and the vendors call the same things.
    word = re.sub(r"^(cuda|hip|rocm)\b", "gpu", word).replace("cpu", "sim")
    if word in target_names():
        word = f"sim:{word}"
    is_gpu = re.fullmatch(r"gpu:[0-9]{1,6}", word)
    nearest = [word] if is_gpu else difflib.get_close_matches(word, known, n=1)
    choices = f"the devices are auto, gpu, gpu:N, sim, {', '.join(_simulators())}"
    return f"did you mean {nearest[0]}? ({choices})" if nearest else choices
