"""Profiles the kernels of tests/analysis/performance.hip, without launching them."""

import functools
import struct
from pathlib import Path

import numpy as np

from lanewise.analysis.builds import Builds
from lanewise.analysis.performance import Profiler
from lanewise.compiler.options import Options
from lanewise.compiler.units import load_unit
from lanewise.results.kernels import LaunchShape
from lanewise.results.resources import LaunchResources
from lanewise.simulator.machine import Machine
from lanewise.targets import load_target
from lanewise.targets.occupancy import occupancy

SOURCE = Path(__file__).parent / "analysis" / "performance.hip"
ARRAY_BYTES = 64 << 20


class Chip:
    def __init__(self, name):
        self.machine = Machine(load_target(name), checked=False)
        self.builds = Builds(self.machine, [load_unit(SOURCE, Options())], checked=False)
        self.kernels = {it.signature.name: it for it in self.builds.real.kernels.values()}
        self.arrays = [self.machine.memory.allocate(ARRAY_BYTES).address for _ in range(2)]

    def predict(self, profiler, name, grid, block, *more, arrays=None):
        kernel, shape = self.kernels[name], LaunchShape(_three(grid), _three(block))
        compiled = self.builds.resources[kernel.signature.symbol]
        resources = LaunchResources(compiled, occupancy(self.machine.target, compiled, shape))
        arguments = [struct.pack("<Q", it) for it in arrays or self.arrays]
        return profiler.profile(kernel, shape, arguments + list(map(self._packed, more)), resources)

    def _packed(self, argument):
        if isinstance(argument, np.ndarray):
            placed = self.machine.memory.attach(argument.ctypes.data, argument.nbytes, "array")
            return struct.pack("<Q", placed.address)
        return struct.pack("<i", argument)


chip_called = functools.cache(Chip)


def profile_of(*launch, chip="h100", effort="normal"):
    """A first launch's."""
    simulated = chip_called(chip)
    return simulated.predict(Profiler(simulated.machine, effort), *launch).profile


def line_of(mark):
    lines = SOURCE.read_text().splitlines()
    (number,) = [at for at, line in enumerate(lines, 1) if line.endswith(f"// {mark}")]
    return number


def _three(size):
    return (*size, 1, 1)[:3] if isinstance(size, tuple) else (size, 1, 1)
