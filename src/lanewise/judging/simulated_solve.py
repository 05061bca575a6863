"""Calls a HIP or CUDA `solve` on the simulator."""

from __future__ import annotations

import _ctypes
import atexit
import ctypes
import os
from collections.abc import Callable, Sequence

from torch import Tensor

from lanewise.analysis.inspector import Inspector
from lanewise.compiler.host import build_program
from lanewise.compiler.units import Unit, with_appended
from lanewise.devices import storages
from lanewise.judging.answers import POISON_BYTE
from lanewise.judging.native import entry_of, load_library
from lanewise.programs.api import Runtime, bridge
from lanewise.programs.child import RUNTIME_VARIABLE
from lanewise.programs.host_lines import HostLines
from lanewise.programs.journal import Journal
from lanewise.programs.messages import HostFinding, LaunchEnded, Message, Plan
from lanewise.programs.simulated import SHIM
from lanewise.results.errors import LanewiseError
from lanewise.results.runs import Checks
from lanewise.simulator.memory import Allocation
from lanewise.targets import Target


class SimulatedLibrary:
    """A `solve` in this process, whose runtime calls the simulator serves. It keeps its statics.

    `hear` is told of each launch and each finding as it comes. What it raises ends the call.
    `to_host` counts what its calls copied off the device, in elements of their largest input.
    """

    def __init__(
        self, unit: Unit, target: Target, checks: Checks, hear: Callable[[Message], object]
    ):
        unit = with_appended(unit, "#undef main\nint main() {}", "<call of solve>")
        program = build_program([unit], target, True, [SHIM / "calls.c"])
        self._hear, self._journal = hear, Journal(HostLines(program.library, [unit.name]))
        self._raised: LanewiseError | None = None
        self.to_host = 0
        self._arrays: dict[tuple[int, int], Allocation] = {}
        self.runtime = Runtime(Plan(program, {1: unit}, target, checks, False, ()), self._tell)
        self.runtime.inspector = Inspector(self.runtime.machine, checks, effort="normal")
        self._bridge = bridge(self.runtime)
        os.environ[RUNTIME_VARIABLE] = str(ctypes.cast(self._bridge, ctypes.c_void_p).value)
        library = load_library(program.library)
        atexit.register(_ctypes.dlclose, library._handle)  # its destructors need Python
        self._solve = entry_of(library)
        del os.environ[RUNTIME_VARIABLE]

    def call(
        self, given: Sequence[Tensor], outputs: Sequence[Tensor], numbers: Sequence[float]
    ) -> None:
        """A tensor that was passed the last time too has the same address on the device again."""
        memory, kept = self.runtime.memory, self._arrays
        tensors = [*given, *outputs]
        keys = [(it.data_ptr(), it.nbytes) for it in tensors]
        reused = kept.keys() & keys[: len(given)]
        for key in kept.keys() - reused:
            memory.free(kept.pop(key))
        kept.update({key: memory.allocate(key[1]) for key in keys if key not in reused})
        for at, key in enumerate(keys):
            if at < len(given):
                ctypes.memmove(kept[key].host_address, *key)
                memory.define(kept[key].address, key[1])
            else:
                ctypes.memset(kept[key].host_address, POISON_BYTE, key[1])
        self.runtime.bytes_to_host = 0
        try:
            self._solve([kept[key].address for key in keys], numbers)
        finally:
            self.runtime.print_pending()
            self.runtime.fault = self.runtime.sticky_error = None
            raised, self._raised = self._raised, None
            if raised:
                raise raised
        largest = max(given or outputs, key=Tensor.numel)
        self.to_host += self.runtime.bytes_to_host // largest.element_size()
        for key, tensor in zip(keys, tensors, strict=True):
            ctypes.memmove(key[0], kept[key].host_address, key[1])
            storages.written(tensor)

    def _tell(self, message: Message) -> None:
        """An exception cannot cross the frames of `solve`, so it waits until that has returned."""
        self._journal.add(message)
        if isinstance(message, HostFinding):  # the journal has given it its line
            message = LaunchEnded(None, (self._journal.latest_finding,))
        try:
            self._hear(message)
        except LanewiseError as error:
            self._raised = self._raised or error
