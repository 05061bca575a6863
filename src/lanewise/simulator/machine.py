"""One simulated chip: its memory, the code loaded on it, and its launches."""

from __future__ import annotations

import functools
import math
import re
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from lanewise.compiler.inlining import flattened
from lanewise.results.errors import OutOfMemoryError, UnsupportedError
from lanewise.results.kernels import LaunchShape, Signature, SimulatedLaunch
from lanewise.simulator.events import LaunchView, Observer, Rehearsal
from lanewise.simulator.execution import Execution, Progress
from lanewise.simulator.faults import Faults
from lanewise.simulator.ir import module as ir
from lanewise.simulator.ir.parser import UnknownSyntaxError
from lanewise.simulator.ir.syntax import Function
from lanewise.simulator.memory import Allocation, Memory
from lanewise.simulator.native import NativeKernel, native_kernel
from lanewise.simulator.places import Places
from lanewise.simulator.spaces import AddressSpace, AllocationTable
from lanewise.simulator.variables import place_variables
from lanewise.simulator.wave.kernel import KernelPlan, argument_offsets, lds_areas, static_lds_bytes
from lanewise.targets import Target

_LAUNCH_BOUNDS = re.compile(r'"(?:amdgpu-flat-work-group-size"="\d+,|nvvm.maxntid"=")(\d+)')


class Module:
    """`kernels` and `variables` are by symbol. Triton's IR names no parameter: `triton` does."""

    def __init__(
        self,
        path: Path,
        machine: Machine,
        checked: bool,
        beside: Module | None = None,
        triton: Signature | None = None,
    ):
        self.triton = triton
        self.key = path.parent.name
        self.target, self.checked = machine.target, checked
        self.code = ir.Module(path.read_text(encoding="utf-8"))
        shared = beside.variables if beside else {}
        self.variables: dict[str, Allocation] = place_variables(self.code, machine.memory, shared)
        functions = self.code.functions.values()
        self.kernels = {it.name: Kernel(self, it) for it in functions if it.is_kernel}


class Kernel:
    def __init__(self, module: Module, function: Function):
        self.module = module
        self.signature = module.triton or module.code.debug.signature(function)
        self.where = module.code.debug.location(function.debug)
        bounds = _LAUNCH_BOUNDS.search(function.attributes)
        self.max_threads = int(bounds[1]) if bounds else module.target.limits.threads_per_block
        self._function = function
        self._lds = lds_areas(module.code, function)
        self.static_lds_bytes = static_lds_bytes(self._lds)

    @property
    def follows_stored_pointers(self) -> bool:
        """Whether a Triton kernel may reach memory that no argument leads to."""
        if self.module.triton is None:
            return False
        plan = self.native.plan
        return plan.read_arguments is None or plan.written_arguments is None

    @functools.cached_property
    def native(self) -> NativeKernel:
        module, function = self.module, self._function
        plan = KernelPlan(module.target, module.checked, argument_offsets(function), self._lds)
        plan.is_triton, plan.max_threads = module.triton is not None, self.max_threads
        try:
            return native_kernel(module.code, module.key, function, plan)
        except UnknownSyntaxError as error:
            message = f"the simulator cannot read this part of the kernel's IR: {error}"
            raise UnsupportedError(message, where=self.where) from error


class Machine:
    """`clock_us` is what kernels read as the time. Whoever predicts their times advances it.

    While a launch or a rehearsal takes long, `progress` hears how many of its blocks are done.
    """

    def __init__(self, target: Target, checked: bool = True):
        self.target = target
        self.memory = Memory(target.memory_bytes, tracks_definedness=checked)
        self.clock_us = 0.0
        self.progress: Progress | None = None
        self._allocations = AllocationTable(self.memory)

    def load(self, ir_paths: Sequence[Path], checked: bool, beside: Module | None = None) -> Module:
        """Link the files into one module, which shares the variables of the build `beside` it."""
        return Module(flattened(ir_paths, checked), self, checked, beside)

    def load_triton(self, ir_path: Path, signature: Signature, checked: bool) -> Kernel:
        return Module(ir_path, self, checked, triton=signature).kernels[signature.symbol]

    def needs_checked_build(self, kernel: Kernel, arguments: Sequence[bytes]) -> bool:
        """Whether a Triton kernel may read unwritten memory, or index past 32 bits."""
        if not self.memory.tracks_definedness:
            return False
        if any(it.size_bytes >= 2**31 for it in self.memory.live()):
            return True
        read = kernel.native.plan.read_arguments
        addresses = (int.from_bytes(arguments[at], "little") for at in read or ())
        reached = self.memory.live() if read is None else map(self.memory.nearest, addresses)
        return any(it and it.shadow_address for it in reached)

    def launch(
        self,
        kernel: Kernel,
        shape: LaunchShape,
        arguments: Sequence[bytes],
        cooperative: bool = False,
        observer: Observer | None = None,
        most_events: float = math.inf,
    ) -> SimulatedLaunch:
        """Run it to its end. The shape must be one that the chip accepts."""
        kernel.native  # noqa: B018  compiling it is no part of the launch's time
        started = time.thread_time()
        execution, places = self._prepare(kernel, shape, arguments, observer, False)
        execution.run(observer, most_events)
        faults = Faults(execution, places, cooperative)
        for start in execution.shadowed_regions():
            if allocation := self.memory.nearest(start):
                self.memory.settle(allocation)
        return SimulatedLaunch(
            findings=faults.findings,
            printed=execution.calls.printed(),
            fault=faults.fault,
            observed_all=execution.observed_all,
            host_seconds=time.thread_time() - started + execution.cpu_seconds,
        )

    def rehearse(
        self,
        kernel: Kernel,
        shape: LaunchShape,
        arguments: Sequence[bytes],
        observer: Observer,
        blocks: Iterable[range],
        steps: bool = False,
    ) -> Rehearsal:
        """Run just those blocks, in that order, on memory that is thrown away.

        With `steps`, a wave's entering a basic block is an event too.
        """
        execution, _ = self._prepare(kernel, shape, arguments, observer, True)
        try:
            execution.rehearse(observer, blocks, steps)
        except OutOfMemoryError:  # for a copy of what it writes
            execution.observed_all = False
        finally:
            execution.space.end_rehearsal()
        return Rehearsal(
            counts=execution.counts(),
            blocks_done=execution.blocks_done,
            is_whole=execution.observed_all and not execution.stuck,
            most_cycles=execution.workers[0]["most_cycles"],
        )

    def _prepare(
        self,
        kernel: Kernel,
        shape: LaunchShape,
        arguments: Sequence[bytes],
        observer: Observer | None,
        is_rehearsal: bool,
    ) -> tuple[Execution, Places]:
        native = kernel.native
        space = AddressSpace(self._allocations, native.plan, shape, arguments, is_rehearsal)
        places = Places(native.plan, space, kernel.signature, arguments)
        symbols = [kernel.module.variables[name].address for name in native.plan.symbols]
        first_cycle = int(self.clock_us * self.target.clock_mhz)
        execution = Execution(native, shape, space, symbols, first_cycle, self.progress)
        if observer:
            known = execution.counts, space.may_be_written
            observer.begin(LaunchView(native.plan, shape, space.table, places, *known))
        return execution, places
