"""The simulated device as one program sees it: its handles, its clock and its sticky error."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable
from typing import TypeVar

from lanewise.analysis.builds import Builds
from lanewise.analysis.inspector import Inspector
from lanewise.programs import messages
from lanewise.programs.api import native
from lanewise.programs.api.codes import ApiError, Code
from lanewise.programs.api.state import (
    Block,
    DeviceCode,
    Function,
    Handle,
    Node,
    Pool,
    Stream,
    Work,
    WorkKind,
)
from lanewise.programs.progress import ProgressLine
from lanewise.results.findings import Finding
from lanewise.simulator.machine import Machine, Module

H = TypeVar("H", bound=Handle)

# Handles look like pointers, but lie where nothing is mapped, and are never reused.
FIRST_HANDLE = 0x7A_0000_0000
NON_BLOCKING = 1


class Runtime:
    """`api` and `site` say which call is being served, and where the program made it.

    `unjoined` are the streams with work that the default stream does not wait for.
    """

    def __init__(self, plan: messages.Plan, send: Callable[[messages.Message], object]):
        self.plan, self.send = plan, send
        self.target = plan.target
        self.machine = Machine(plan.target, plan.checked)
        self.inspector = Inspector(self.machine, plan.checks, plan.traces)
        self.memory = self.machine.memory
        self.progress = ProgressLine()
        self.api = ""
        self.site = 0
        self.launch_count = self.bytes_to_host = 0
        self.skips_kernels = False
        self.printed: list[bytes] = []

        # A fault stops the device at once, but the host hears of it only when it next waits.
        self.fault: Code | None = None
        self.sticky_error: Code | None = None

        self.null_stream, self.blocking_stream, self.recorder = Stream(), Stream(), Stream()
        self._handles: dict[int, Handle] = {
            0: self.null_stream,
            1: self.null_stream,  # hipStreamLegacy
            2: Stream(),  # hipStreamPerThread
            3: self.blocking_stream,
            4: self.recorder,
        }
        self._new_handles = itertools.count(FIRST_HANDLE, 64)
        self._recorded: dict[int, Work] = {}
        self.captured_streams: set[Stream] = set()
        self.unjoined: set[Stream] = set()

        self.code = _device_code(plan)
        self.functions: dict[int, Function] = {}
        self.variables: dict[int, tuple[DeviceCode, str]] = {}
        self.blocks: dict[int, Block] = {}
        self.lost_to_reset: set[int] = set()
        self.limits: dict[int, int] = {}
        self.default_pool = self.current_pool = Pool()
        self.default_pool.handle = self.new_handle(self.default_pool)

    def report(self, finding: Finding, address: int | None = None) -> None:
        self.send(messages.HostFinding(finding, self.site, address))

    def new_handle(self, thing: Handle) -> int:
        handle = next(self._new_handles)
        self._handles[handle] = thing
        return handle

    def look_up(self, handle: int, kind: type[H]) -> H:
        thing = self._handles.get(handle)
        if not isinstance(thing, kind):
            why = f"the {kind.noun} was never created, or is already destroyed"
            raise ApiError(Code.InvalidHandle, why)
        return thing

    def destroy(self, handle: int, kind: type[H]) -> H:
        thing = self.look_up(handle, kind)
        if handle < FIRST_HANDLE:
            raise ApiError(Code.InvalidHandle, "a default stream cannot be destroyed")
        del self._handles[handle]
        return thing

    def builds(self, code: DeviceCode) -> Builds:
        if code.builds is None:
            code.builds = Builds(self.machine, code.units, self.plan.checked)
        return code.builds

    def load(self, code: DeviceCode) -> Module:
        return self.builds(code).real

    def unload(self, code: DeviceCode) -> None:
        if code.builds:
            for variable in code.builds.real.variables.values():
                self.memory.free(variable)
        code.builds = None

    def submit(self, stream: Stream, work: Work) -> None:
        """Running each piece as it comes is one of the orders that streams allow."""
        if stream is self.recorder:
            self._recorded[threading.get_ident()] = work
        elif stream.capture:
            if stream.capture.invalidated:
                raise ApiError(Code.StreamCaptureInvalidated)
            stream.frontier = [Node(work, stream.frontier)]
            stream.capture.graph.nodes += stream.frontier
        else:
            if stream in (self.null_stream, self.blocking_stream):
                self._refuse_to_wait_for_capture()
            if stream is self.blocking_stream:
                self.synchronize()
            if stream.flags & NON_BLOCKING and work.kind != WorkKind.EVENT:
                self.unjoined.add(stream)
            if not self.fault and not (self.skips_kernels and work.kind == WorkKind.KERNEL):
                work.run()

    def take_recorded(self) -> Work:
        return self._recorded.pop(threading.get_ident())

    def synchronize(self) -> None:
        """What waiting for the device brings: its printed text, and news of a fault."""
        self.print_pending()
        self.unjoined.clear()
        self.sticky_error = self.fault
        if self.fault:
            raise ApiError(self.fault)

    def print_pending(self) -> None:
        if self.printed:
            native.print_bytes(b"".join(self.printed))
            self.printed.clear()

    def _refuse_to_wait_for_capture(self) -> None:
        for stream in self.captured_streams:
            if stream.capture and not stream.flags & NON_BLOCKING:
                stream.capture.invalidated = True
                raise ApiError(
                    Code.StreamCaptureImplicit,
                    "the default stream would have to wait for a stream that is being captured",
                    fix="send this work to the captured stream",
                )


def _device_code(plan: messages.Plan) -> dict[int, DeviceCode]:
    units = {key: unit for key, unit in plan.units.items() if unit.language != "c"}
    if any(unit.options.relocatable for unit in units.values()):
        return dict.fromkeys(units, DeviceCode([*units.values()]))
    return {key: DeviceCode([unit]) for key, unit in units.items()}
