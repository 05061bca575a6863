"""Where a problem is run and timed: on a GPU, or on the simulator."""

from __future__ import annotations

import contextlib
import importlib.util
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from lanewise.compiler.units import Unit
from lanewise.devices.interface import Device
from lanewise.devices.selection import DeviceChoice, open_gpu
from lanewise.judging import native
from lanewise.judging.solve import Call
from lanewise.measure import conditions, peaks
from lanewise.measure.clocks import GpuClock, HostClock, ModelClock
from lanewise.measure.locks import gpu_lock
from lanewise.measure.timer import Clock
from lanewise.programs.messages import GaveUp, LaunchEnded, Message, Note
from lanewise.results.errors import KernelError, UnsupportedError
from lanewise.results.findings import causes
from lanewise.results.peaks import Peaks
from lanewise.results.runs import Checks
from lanewise.results.timings import Scope
from lanewise.targets import load_target

if TYPE_CHECKING:
    from lanewise.judging.simulated_solve import SimulatedLibrary

Hear = Callable[[Message], object]


class Place(ABC):
    """Trials are drawn in `memory`, and a user's Python gets its tensors in `python_memory`."""

    device: Device
    product: str
    gpu: int | None = None
    memory: torch.device
    python_memory: torch.device
    clock: Clock
    cache_bytes: int
    versions: dict[str, str | None]

    @property
    def triton_obstacle(self) -> str | None:
        return None if importlib.util.find_spec("triton") else "Triton is not installed"

    @abstractmethod
    def peaks(self, afresh: bool) -> Peaks: ...

    @abstractmethod
    def native_call(self, unit: Unit, given: list[Tensor], numbers: Sequence[float]) -> Call: ...

    def locked(self, alone: bool) -> contextlib.AbstractContextManager[object]:
        """Inside, no other process of Lanewise's times anything here; `alone`, none runs at all."""
        return contextlib.nullcontext()

    def running_triton(self) -> contextlib.AbstractContextManager[object]:
        """Inside, Triton kernels run here, on tensors in `memory`."""
        return contextlib.nullcontext()


def open_place(choice: DeviceChoice, scope: Scope, cold: bool, hosts_python: bool) -> Place:
    """With `hosts_python`, torch takes a simulated chip for its GPU until this process ends."""
    if choice.kind == "gpu":
        return GpuPlace(choice.index, scope, cold)
    if scope != "device":
        raise UnsupportedError(
            f"--scope {scope} needs a GPU: the simulator predicts only the device's time"
        )
    return (HostingPlace if hosts_python else SimulatedPlace)(choice.chip, cold)


class GpuPlace(Place):
    gpu: int

    def __init__(self, index: int, scope: Scope, cold: bool):
        self.device = device = open_gpu(index)
        self.gpu, self.product, self._card = index, device.card.product, device.card
        if not torch.cuda.is_available():
            raise UnsupportedError(
                f"torch {torch.__version__} cannot use {device.name} ({self.product})",
                fix="see what `lanewise doctor` says, or pass --device sim",
            )
        self.memory = self.python_memory = torch.device("cuda", index)
        torch.cuda.set_device(self.memory)  # Triton launches on the current device
        self.clock = (
            GpuClock(index, cold=cold)
            if scope == "device"
            else HostClock(index, cold=cold, scope=scope)
        )
        self.cache_bytes = conditions.largest_cache_bytes(index)
        self.versions = conditions.versions(index)

    def peaks(self, afresh: bool) -> Peaks:
        with self.locked(alone=True):
            return peaks.measured_peaks(self.gpu, afresh)

    def locked(self, alone: bool) -> contextlib.AbstractContextManager[object]:
        return gpu_lock(self.gpu, alone)

    def native_call(self, unit: Unit, given: list[Tensor], numbers: Sequence[float]) -> Call:
        return native.call_on_gpu(unit, self._card, given, numbers)


class SimulatedPlace(Place):
    """`hear` is told of each launch of a user's kernel. By default, an error in one is raised."""

    def __init__(self, chip: str, cold: bool, checks: Checks = "default", hear: Hear | None = None):
        from lanewise.devices.sim import SimulatedDevice

        self._target, self._checks, self._hear = load_target(chip), checks, hear or _raise_errors
        self.libraries: dict[str, SimulatedLibrary] = {}
        self.device = self._simulator = SimulatedDevice(self._target, inspects=True)
        self.product = self._target.product
        self.memory = self.python_memory = torch.device("cpu")
        self.clock = ModelClock(self._now_us, self._flush if cold else None)
        self.cache_bytes = conditions.modelled_cache_bytes(chip)
        self.versions = conditions.versions(None)

    @property
    def triton_obstacle(self) -> str | None:
        if self._target.vendor != "amd":
            return "Triton is simulated only on AMD's chips"
        return super().triton_obstacle

    def peaks(self, afresh: bool) -> Peaks:
        return peaks.modelled_peaks(self._target)

    def native_call(self, unit: Unit, given: list[Tensor], numbers: Sequence[float]) -> Call:
        from lanewise.judging.simulated_solve import SimulatedLibrary

        if (key := unit.digest) not in self.libraries:
            self.libraries[key] = SimulatedLibrary(unit, self._target, self._checks, self._hear)
        return lambda outputs: self.libraries[key].call(given, outputs, numbers)

    def running_triton(self) -> contextlib.AbstractContextManager[object]:
        from lanewise.devices.triton import simulating

        return simulating(self._simulator)

    def _now_us(self) -> float:
        machines = (it.runtime.machine for it in self.libraries.values())
        return self._simulator.clock_us + sum(it.clock_us for it in machines)

    def _flush(self) -> None:
        self._simulator.flush_caches()
        for library in self.libraries.values():
            library.runtime.inspector.flush_caches()


class HostingPlace(SimulatedPlace):
    """The simulator as `lanewise run` shows it to a script, with torch's operators on its clock."""

    def __init__(self, chip: str, cold: bool, checks: Checks = "default", hear: Hear | None = None):
        from lanewise.programs.scripts.run import Settings
        from lanewise.programs.scripts.simulation import TORCH_TIMES, Simulation

        def tell(message: Message) -> None:
            if message != Note(TORCH_TIMES):  # a result's own notes say it better
                self._hear(message)

        self._simulation = Simulation(chip, Settings(checks), tell)
        self._simulation.effort = "normal"
        super().__init__(self._simulation.target.name, cold, checks, hear)
        self._simulation.begin()  # only now: torch was to tell its real versions
        self.python_memory = torch.device("cuda", 0)

    def _now_us(self) -> float:
        return super()._now_us() + self._simulation.clock.read_us()

    def _flush(self) -> None:
        super()._flush()
        for inspector in self._simulation.inspectors.values():
            inspector.flush_caches()


def _raise_errors(message: Message) -> None:
    if isinstance(message, Note | GaveUp):
        text = message.text if isinstance(message, Note) else str(message.error)
        warnings.warn(text, RuntimeWarning, stacklevel=1)
    elif isinstance(message, LaunchEnded):
        findings = causes(message.findings)
        if errors := [it for it in findings if it.severity == "error"]:
            raise KernelError(errors)
        for finding in findings:
            warnings.warn(str(finding), RuntimeWarning, stacklevel=1)
