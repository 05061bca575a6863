"""The simulator as a back end for launches from Python."""

from __future__ import annotations

import contextlib
import contextvars
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from lanewise.analysis.builds import Builds, KernelBuilds, TritonBuilds
from lanewise.analysis.inspector import Inspector
from lanewise.analysis.performance.profiler import Effort
from lanewise.compiler.triton.kernels import TritonKernel
from lanewise.compiler.units import Unit, with_appended
from lanewise.devices import storages
from lanewise.devices.interface import Buffer
from lanewise.results.errors import CompileError, KernelError
from lanewise.results.findings import Finding, Location, causes
from lanewise.results.kernels import LaunchShape, Signature, SimulatedLaunch
from lanewise.results.runs import Checks, LaunchRecord
from lanewise.simulator.machine import Kernel, Machine
from lanewise.simulator.memory import Allocation, Kind
from lanewise.targets import Target
from lanewise.targets.limits import refusal

_INSTANCE = "__lanewise_instance_"
_NOT_RUN = SimulatedLaunch((), b"", None, observed_all=False, host_seconds=0.0)
_REACH = 1 << 20


@dataclass
class Watcher:
    """While it is in `WATCHERS`, launches are observed, and their findings come here."""

    checks: Checks
    findings: list[Finding] = field(default_factory=list)
    launches: list[LaunchRecord] = field(default_factory=list)
    inspectors: dict[Machine, Inspector] = field(default_factory=dict)
    traces: bool = True
    effort: Effort | None = None

    def began(self, name: str, where: Location | None) -> None:
        """A launch of that kernel."""

    def progress(self, blocks_done: int, blocks: int) -> None:
        """Heard now and then while a launch takes long."""

    def ended(self, record: LaunchRecord | None, findings: Sequence[Finding]) -> None:
        """A launch that was refused has no record."""
        self.launches += [record] if record else []
        self.findings += findings


@dataclass
class Predicting:
    """`time_us` is that of all the launches so far."""

    cold: bool
    reported: bool
    time_us: float = 0.0


WATCHERS: contextvars.ContextVar[tuple[Watcher, ...]] = contextvars.ContextVar(
    "watchers", default=()
)
PREDICTING: contextvars.ContextVar[Predicting | None] = contextvars.ContextVar(
    "predicting", default=None
)


@contextlib.contextmanager
def watching(watcher: Watcher, alone: bool = False) -> Iterator[None]:
    """Unless it is `alone`, the watchers around it hear of its launches too."""
    token = WATCHERS.set((watcher,) if alone else (*WATCHERS.get(), watcher))
    try:
        yield
    finally:
        WATCHERS.reset(token)


@contextlib.contextmanager
def predicting(cold: bool = False, reported: bool = True) -> Iterator[Predicting]:
    """Inside, a launch is only timed, from a few blocks on scratch memory.

    With `cold`, the first finds the caches empty. Watchers hear of them if they are `reported`.
    """
    token = PREDICTING.set(state := Predicting(cold, reported))
    try:
        yield state
    finally:
        PREDICTING.reset(token)


class SimulatedDevice:
    """With `inspects`, every launch is observed, and `clock_us` advances by its predicted time."""

    def __init__(self, target: Target, checked: bool = True, inspects: bool = False):
        self.name = f"sim:{target.name}"
        self.target = target
        self.last_launch: SimulatedLaunch | None = None
        self._checked, self._inspects = checked, inspects
        self._machine = Machine(target, checked)
        self._inspector = Inspector(self._machine, "default" if checked else "none")
        self._lock = threading.Lock()

    @property
    def clock_us(self) -> float:
        return self._machine.clock_us

    def flush_caches(self) -> None:
        self._current_inspector().flush_caches()

    def load_triton(self, compiled: TritonKernel, signature: Signature) -> TritonBuilds:
        with self._lock:
            return TritonBuilds(self._machine, compiled, signature)

    def load(self, unit: Unit, instantiate: Sequence[str] = ()) -> list[SimulatedKernel]:
        if instantiate:
            # Taking a kernel's address instantiates it, and the variable then says which it was.
            lines = (
                f"__device__ auto {_INSTANCE}{at} = &{it};" for at, it in enumerate(instantiate)
            )
            unit = with_appended(unit, "\n".join(lines), "<kernel name>")
        with self._lock:
            builds = Builds(self._machine, [unit], self._checked)
        module = builds.real
        symbols = list(module.kernels) if not instantiate else []
        for at, expression in enumerate(instantiate):
            address = module.code.variables[f"{_INSTANCE}{at}"].initializer
            symbols.append(address.symbol if address else "")
            if symbols[-1] not in module.kernels:
                raise CompileError(f"{expression} is not a kernel", fix="mark it __global__")
        return [SimulatedKernel(self, builds, module.kernels[symbol]) for symbol in symbols]

    def launch(
        self,
        builds: KernelBuilds,
        kernel: Kernel,
        shape: LaunchShape,
        values: Sequence[Buffer | bytes],
    ) -> None:
        target = self.target
        refused = refusal(
            target,
            shape,
            kernel.static_lds_bytes,
            kernel.max_threads,
            kernel=kernel.signature.name,
            where=kernel.where,
            max_dynamic_lds_bytes=target.limits.lds_opt_in_bytes - kernel.static_lds_bytes,
        )
        guess = PREDICTING.get()
        watchers = () if guess and not guess.reported else WATCHERS.get()
        for watcher in watchers:
            watcher.began(kernel.signature.name, kernel.where)
        if refused:
            for watcher in watchers:
                watcher.ended(None, [refused[1]])
            raise KernelError([refused[1]])
        with self._lock, self._attached(kernel, values) as arguments:
            if guess:
                launch, record = _NOT_RUN, self._predict(guess, builds, kernel, shape, arguments)
            else:
                launch, record = self._run(builds, kernel, shape, arguments)
        self.last_launch = launch
        sys.stdout.write(launch.printed.decode(errors="replace"))
        for watcher in watchers:
            watcher.ended(record, launch.findings)
        findings = () if watchers else causes(launch.findings)
        if errors := [finding for finding in findings if finding.severity == "error"]:
            raise KernelError(errors)
        for finding in findings:
            warnings.warn(str(finding), RuntimeWarning, stacklevel=4)

    def _current_inspector(self) -> Inspector:
        if not (watchers := WATCHERS.get()):
            return self._inspector
        innermost, machine = watchers[-1], self._machine
        if machine not in innermost.inspectors:
            settings = innermost.checks, innermost.traces, innermost.effort
            innermost.inspectors[machine] = Inspector(machine, *settings)
        return innermost.inspectors[machine]

    def _run(
        self, builds: KernelBuilds, kernel: Kernel, shape: LaunchShape, arguments: Sequence[bytes]
    ) -> tuple[SimulatedLaunch, LaunchRecord | None]:
        watchers = WATCHERS.get()
        if not watchers and not self._inspects:
            return self._machine.launch(builds.to_run(kernel, arguments), shape, arguments), None

        def progress(blocks_done: int, blocks: int) -> None:
            for watcher in watchers:
                watcher.progress(blocks_done, blocks)

        inspector = self._current_inspector()
        inspected = inspector.launch(builds, kernel, shape, arguments, progress=progress)
        return inspected.launch, inspected.record

    def _predict(
        self,
        guess: Predicting,
        builds: KernelBuilds,
        kernel: Kernel,
        shape: LaunchShape,
        arguments: Sequence[bytes],
    ) -> LaunchRecord | None:
        if guess.cold and not guess.time_us:
            self.flush_caches()
        record = self._current_inspector().predict(builds, kernel, shape, arguments)
        guess.time_us += record.time_us or 0.0
        return record

    @contextlib.contextmanager
    def _attached(self, kernel: Kernel, values: Sequence[Buffer | bytes]) -> Iterator[list[bytes]]:
        """The arguments, for as long as the kernel may reach the arrays among them."""
        memory = self._machine.memory
        attached: dict[tuple[int, int, Kind], Allocation] = {}
        shadowed: list[tuple[Allocation, storages.Record, object]] = []

        def attach(address: int, size_bytes: int, kind: Kind) -> Allocation:
            if (key := (address, size_bytes, kind)) not in attached:
                allocation = attached[key] = memory.attach(*key)
                record = storages.unwritten_around(address, size_bytes)
                if record and record.shadow is not None:
                    allocation.shadow_address = record.shadow.ctypes.data + address - record.address
                    shadowed.append((allocation, record, record.shadow))
            return attached[key]

        def argument(value: Buffer | bytes) -> bytes:
            if isinstance(value, bytes):
                return value
            if not value.address:
                return bytes(8)
            allocation = attach(value.address, value.size_bytes, "array")
            allocation.writable = value.writable
            view = range(value.size_bytes) if value.view is None else value.view
            start = allocation.address + view.start
            allocation.views += (range(start, start + len(view)),)
            return start.to_bytes(8, "little")

        try:
            if kernel.follows_stored_pointers:  # which are the host's, as data_ptr() gave them
                for record in storages.live():
                    attach(record.address, record.size_bytes, "registered").reach_bytes = _REACH
            yield [argument(value) for value in values]
            for allocation, record, _ in shadowed:
                if not allocation.shadow_address and allocation.size_bytes == record.size_bytes:
                    storages.wholly_written(record)
        finally:
            for allocation in attached.values():
                memory.free(allocation)


@dataclass(frozen=True)
class SimulatedKernel:
    device: SimulatedDevice
    builds: Builds
    kernel: Kernel

    @property
    def signature(self) -> Signature:
        return self.kernel.signature

    def launch(self, shape: LaunchShape, arguments: Sequence[Buffer | bytes], stream: int) -> None:
        self.device.launch(self.builds, self.kernel, shape, arguments)
