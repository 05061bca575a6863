"""The builds of a kernel: one that changes memory, and one that is rehearsed for counters."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Protocol

from lanewise.compiler.device import device_ir
from lanewise.compiler.resources import kernel_resources
from lanewise.compiler.triton.kernels import TritonKernel
from lanewise.compiler.units import Unit
from lanewise.results.errors import UnsupportedError
from lanewise.results.kernels import Signature
from lanewise.results.resources import Resources
from lanewise.simulator.machine import Kernel, Machine, Module


class KernelBuilds(Protocol):
    @property
    def resources(self) -> Mapping[str, Resources]:
        """By symbol."""

    def to_profile(self, kernel: Kernel) -> Kernel: ...

    def to_run(self, kernel: Kernel, arguments: Sequence[bytes]) -> Kernel: ...


class Builds:
    """The builds of some linked units. `real` is the one that changes memory and prints."""

    def __init__(self, machine: Machine, units: Sequence[Unit], checked: bool):
        self._machine, self._units = machine, units
        self._twins: dict[Kernel, Kernel] = {}
        self.real = machine.load([device_ir(it, machine.target, checked) for it in units], checked)

    @functools.cached_property
    def optimised(self) -> Module:
        if not self.real.checked:
            return self.real
        paths = [device_ir(unit, self._machine.target, checked=False) for unit in self._units]
        return self._machine.load(paths, checked=False, beside=self.real)

    def to_profile(self, kernel: Kernel) -> Kernel:
        """Its optimised twin, unless the optimiser has brought in something that we lack."""
        if kernel not in self._twins:
            twin = self.optimised.kernels.get(kernel.signature.symbol, kernel)
            try:
                twin.native  # noqa: B018
            except UnsupportedError:
                twin = kernel
            self._twins[kernel] = twin
        return self._twins[kernel]

    def to_run(self, kernel: Kernel, arguments: Sequence[bytes]) -> Kernel:
        return kernel

    @functools.cached_property
    def resources(self) -> dict[str, Resources]:
        found = (kernel_resources(unit, self._machine.target) for unit in self._units)
        return {symbol: each for resources in found for symbol, each in resources.items()}


class TritonBuilds:
    """Triton has one build, so its `kernel` does both jobs.

    Its only undefined values are those that it reads. Following them, and checking offsets for
    overflow, takes longer to compile and to run, so a twin does that for the launches that need it.
    """

    def __init__(self, machine: Machine, compiled: TritonKernel, signature: Signature):
        self._machine, self._compiled, self._signature = machine, compiled, signature
        self.kernel = machine.load_triton(compiled.ir_path, signature, checked=False)

    @functools.cached_property
    def resources(self) -> dict[str, Resources]:
        return {self._signature.symbol: self._compiled.resources}

    def to_profile(self, kernel: Kernel) -> Kernel:
        return kernel

    def to_run(self, kernel: Kernel, arguments: Sequence[bytes]) -> Kernel:
        return self._checked if self._machine.needs_checked_build(kernel, arguments) else kernel

    @functools.cached_property
    def _checked(self) -> Kernel:
        return self._machine.load_triton(self._compiled.ir_path, self._signature, checked=True)
