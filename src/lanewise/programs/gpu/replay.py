"""Runs a captured launch again, on a simulated chip."""

from __future__ import annotations

import ctypes
import time
from collections.abc import Sequence
from dataclasses import dataclass

from lanewise.analysis.builds import Builds
from lanewise.analysis.inspector import Inspected, Inspector
from lanewise.compiler.units import Unit
from lanewise.compiler.vendor.symbols import source_name
from lanewise.programs.gpu.capture import Capture, Region
from lanewise.programs.progress import ProgressLine
from lanewise.results.errors import UnsupportedError
from lanewise.results.runs import Checks
from lanewise.simulator.machine import Kernel, Machine, Module
from lanewise.simulator.memory import Allocation
from lanewise.simulator.variables import MANAGED_SUFFIX
from lanewise.targets import Target
from lanewise.targets.limits import refusal

WORD_BYTES = 8


@dataclass(frozen=True)
class Twin:
    """The simulator's build of a kernel that the vendor's compiler has built too."""

    builds: Builds
    kernel: Kernel


class Replayer:
    def __init__(self, units: Sequence[Unit], target: Target, checks: Checks, traces: bool):
        self.target, self.checks = target, checks
        checked = checks != "none"
        self._inspector = Inspector(Machine(target, checked), checks, traces)
        with_kernels = [unit for unit in units if unit.language != "c"]
        is_linked = any(unit.options.relocatable for unit in units)
        groups = [with_kernels] if is_linked else [[unit] for unit in with_kernels]
        builds = [Builds(self._inspector.machine, group, checked) for group in groups]
        self.twins = [Twin(it, kernel) for it in builds for kernel in it.real.kernels.values()]

    def twin_of(self, symbol: str) -> Twin | None:
        """Our headers and the vendor's spell some types differently, so symbols may not match."""
        theirs = source_name(symbol)
        ours = [(source_name(it.kernel.signature.symbol), it) for it in self.twins]
        alike = (
            [it for name, it in ours if name == theirs]
            or [it for name, it in ours if name.full_name == theirs.full_name]
            or [it for name, it in ours if name.name == theirs.name]
        )
        # Several files may each hold a copy of a kernel from one header.
        distinct = {(it.kernel.where, source_name(it.kernel.signature.symbol)) for it in alike}
        return alike[0] if len(distinct) == 1 else None

    def replay(self, capture: Capture, timeout_s: float | None) -> Inspected:
        twin, shape = self.twin_of(capture.symbol), capture.shape
        assert twin
        kernel, name = twin.kernel, twin.kernel.signature.name
        opt_in_bytes = self.target.limits.lds_opt_in_bytes
        if refused := refusal(
            self.target,
            shape,
            kernel.static_lds_bytes,
            kernel.max_threads,
            kernel=name,
            max_dynamic_lds_bytes=opt_in_bytes - kernel.static_lds_bytes,
        ):
            raise UnsupportedError(f"the launch cannot be replayed: {refused[1].message}")

        moved = self._restore(capture, twin.builds.real)
        arguments = [_relocated(argument, moved) for argument in capture.arguments]
        line, started = ProgressLine(), time.monotonic()

        def progress(done_blocks: int, total_blocks: int) -> None:
            line.show(name, 1, done_blocks, total_blocks)
            if timeout_s and time.monotonic() > started + timeout_s:
                message = f"the replay of {name} timed out after {timeout_s:g} s"
                raise UnsupportedError(message, fix="raise --timeout, or try a smaller problem")

        try:
            return self._inspector.launch(
                twin.builds, kernel, shape, arguments, capture.is_cooperative, progress
            )
        finally:
            line.erase()

    def _restore(self, capture: Capture, module: Module) -> dict[Region, Allocation]:
        """Gives the chip the captured memory, and returns the regions that changed address.

        What only the arguments point to moves far from all else, so that no overrun of it lands in
        a neighbour. The rest cannot, because a word in memory may only look like a pointer.
        """
        start = ctypes.addressof(ctypes.c_char.from_buffer(capture.memory))
        memory, moved = self._inspector.machine.memory, {}
        for region in sorted(capture.regions, key=lambda it: not it.is_fixed):
            host = None if region.offset is None else start + region.offset
            allocation = memory.adopt(region.address, region.size_bytes, host, region.is_fixed)
            if not region.is_fixed:
                moved[region] = allocation
            if region.kind == "variable":
                _replace_variable(module, region.symbol, allocation)
        return moved


def _replace_variable(module: Module, symbol: str, captured: Allocation) -> None:
    wanted, variables = source_name(symbol).full_name, module.variables
    for name in [it for it in variables if source_name(it).full_name == wanted]:
        storage = name + MANAGED_SUFFIX if name + MANAGED_SUFFIX in variables else name
        built = variables[storage]
        captured.kind, captured.name, captured.writable = built.kind, built.name, built.writable
        variables[storage] = captured
        if storage != name:
            ctypes.c_uint64.from_address(variables[name].host_address).value = captured.address


def _relocated(argument: bytes, moved: dict[Region, Allocation]) -> bytes:
    changed = bytearray(argument)
    for at in range(0, len(argument) - WORD_BYTES + 1, WORD_BYTES):
        word = int.from_bytes(argument[at : at + WORD_BYTES], "little")
        for region, allocation in moved.items():
            if 0 <= (offset := word - region.address) <= region.size_bytes:
                address = allocation.address + offset
                changed[at : at + WORD_BYTES] = address.to_bytes(WORD_BYTES, "little")
    return bytes(changed)
