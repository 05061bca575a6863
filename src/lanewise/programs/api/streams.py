"""Streams, their host functions, and events."""

from __future__ import annotations

import ctypes

from lanewise.programs.api.codes import ApiError, Code
from lanewise.programs.api.dispatch import operation
from lanewise.programs.api.native import Address, FloatOut, IntOut, Signed, WordOut
from lanewise.programs.api.runtime import NON_BLOCKING, Runtime
from lanewise.programs.api.state import Event, Stream, Work, WorkKind

DISABLE_TIMING = 0x2
EVENT_FLAGS = 0xE000_0007
RECORD_EXTERNAL = 0x1
# The least and the greatest priority. Greater is more negative.
PRIORITIES = {"amd": (1, -1), "nvidia": (0, -5)}
# Two events with nothing between them are still apart, and programs divide by the difference.
EVENT_US = 0.5

HostFunction = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
Callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)


@operation
def create_stream(runtime: Runtime, handle: WordOut, flags: int, priority: Signed) -> None:
    if flags & ~NON_BLOCKING:
        raise ApiError(Code.InvalidValue, f"{flags:#x} is not a stream's flag")
    least, greatest = PRIORITIES[runtime.target.vendor]
    handle.set(runtime.new_handle(Stream(flags, max(greatest, min(least, priority)))))


@operation
def destroy_stream(runtime: Runtime, handle: int) -> None:
    runtime.destroy(handle, Stream)


@operation
def check_stream(runtime: Runtime, stream: Stream) -> None:
    """Looking the stream up is all there is to do."""


@operation
def describe_stream(runtime: Runtime, stream: Stream, flags: IntOut, priority: IntOut) -> None:
    flags.set(stream.flags)
    priority.set(stream.priority)


@operation
def priority_range(runtime: Runtime, least: IntOut, greatest: IntOut) -> None:
    for slot, priority in zip((least, greatest), PRIORITIES[runtime.target.vendor], strict=True):
        slot.set(priority)


@operation
def synchronize_stream(runtime: Runtime, stream: Stream) -> None:
    if stream.capture:
        stream.capture.invalidated = True
        raise ApiError(Code.StreamCaptureUnsupported, "the stream is being captured")
    runtime.synchronize()


@operation
def launch_host_function(runtime: Runtime, stream: Stream, function: Address, data: int) -> None:
    def run() -> None:
        runtime.print_pending()
        HostFunction(function)(data)

    runtime.submit(stream, Work(WorkKind.HOST, run))


@operation
def add_callback(
    runtime: Runtime, stream: Stream, handle: int, function: Address, data: int
) -> None:
    """Unlike a host function, a callback runs after a fault too, and is told of it."""
    if stream.capture:
        why = "a callback cannot be captured"
        raise ApiError(Code.StreamCaptureUnsupported, why, fix="use hipLaunchHostFunc")
    runtime.print_pending()
    Callback(function)(handle, runtime.fault or 0, data)


@operation
def create_event(runtime: Runtime, handle: WordOut, flags: int) -> None:
    if flags & ~EVENT_FLAGS:
        raise ApiError(Code.InvalidValue, f"{flags:#x} is not an event's flag")
    handle.set(runtime.new_handle(Event(flags)))


@operation
def destroy_event(runtime: Runtime, handle: int) -> None:
    runtime.destroy(handle, Event)


@operation
def record_event(runtime: Runtime, event: Event, stream: Stream, flags: int) -> None:
    if stream.capture and not flags & RECORD_EXTERNAL:  # it only marks a place in the graph
        event.capture, event.frontier = stream.capture, stream.frontier
        return

    def run() -> None:
        runtime.machine.clock_us += EVENT_US
        event.clock_us, event.stream, event.capture = runtime.machine.clock_us, stream, None

    runtime.submit(stream, Work(WorkKind.EVENT, run))


@operation
def wait_for_event(runtime: Runtime, stream: Stream, event: Event) -> None:
    """Outside a capture the event's work is already done. Inside, the stream joins the capture."""
    capture = event.capture
    if capture is None or not capture.streams:
        if event.stream in runtime.unjoined and event.stream is not stream:
            runtime.unjoined ^= {event.stream}
            runtime.unjoined |= {stream} if stream.flags & NON_BLOCKING else set()
        return
    if stream is runtime.null_stream or stream.capture not in (None, capture):
        capture.invalidated = True
        raise ApiError(Code.StreamCaptureIsolation, "the stream cannot join the event's capture")
    if stream.capture is None:
        stream.capture, stream.frontier = capture, []
        capture.streams.append(stream)
        runtime.captured_streams.add(stream)
    stream.frontier = list(dict.fromkeys([*stream.frontier, *event.frontier]))


@operation
def synchronize_event(runtime: Runtime, event: Event) -> None:
    runtime.synchronize()


@operation
def elapsed_time(runtime: Runtime, time_ms: FloatOut, start: Event, stop: Event) -> None:
    if (start.flags | stop.flags) & DISABLE_TIMING:
        raise ApiError(Code.InvalidHandle, "an event was created with hipEventDisableTiming")
    if runtime.fault:
        runtime.synchronize()
    if start.clock_us is None or stop.clock_us is None:
        raise ApiError(Code.InvalidHandle, "an event has not been recorded")
    time_ms.set((stop.clock_us - start.clock_us) / 1e3)
