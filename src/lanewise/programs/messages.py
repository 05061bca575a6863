"""What the supervisor and the process that hosts a program or a script tell each other.

A `site` is the return address of a runtime call, as an offset in the program's shared object.
"""

from __future__ import annotations

import binascii
import os
import pickle
from dataclasses import dataclass

from lanewise.compiler.host import Program
from lanewise.compiler.units import Unit
from lanewise.results.errors import LanewiseError
from lanewise.results.findings import Finding, Location
from lanewise.results.kernels import LaunchShape
from lanewise.results.runs import Checks, KernelRun, LaunchRecord
from lanewise.targets import Target


@dataclass(frozen=True)
class Plan:
    """All that the hosting process is told. Each of `units` registers itself by its key."""

    program: Program
    units: dict[int, Unit]
    target: Target
    checks: Checks
    traces: bool
    argv: tuple[str, ...]

    @property
    def checked(self) -> bool:
        return self.checks != "none"


@dataclass(frozen=True)
class LaunchBegan:
    kernel: str
    where: Location | None


@dataclass(frozen=True)
class LaunchEnded:
    """With no `record` if the launch was refused."""

    record: LaunchRecord | None
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class Allocated:
    """Kept by the supervisor, which has to explain a bad address after the process has died."""

    address: int
    size_bytes: int
    kind: str
    site: int


@dataclass(frozen=True)
class Freed:
    address: int
    site: int


@dataclass(frozen=True)
class HostFinding:
    """A finding about a runtime call. `address` names the allocation that it concerns."""

    finding: Finding
    site: int
    address: int | None = None


@dataclass(frozen=True)
class GaveUp:
    error: LanewiseError
    site: int = 0


@dataclass(frozen=True)
class Note:
    """A sentence for the report, about the run as a whole."""

    text: str


@dataclass(frozen=True)
class Measured:
    """Kernels of a script on a GPU. Each replaces what was told before of that kernel and shape."""

    kernels: tuple[KernelRun, ...]


@dataclass(frozen=True)
class Replayed:
    """What the simulated `chip` made of a launch that had that `shape` on the GPU."""

    shape: LaunchShape
    chip: str
    record: LaunchRecord
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class NotExplained:
    error: LanewiseError


Message = (
    LaunchBegan
    | LaunchEnded
    | Allocated
    | Freed
    | HostFinding
    | GaveUp
    | Note
    | Measured
    | Replayed
    | NotExplained
)


def send(channel: int, message: Message) -> None:
    """One line a message, unbuffered, so that a crash loses nothing."""
    line = memoryview(binascii.b2a_base64(pickle.dumps(message)))
    while line:
        line = line[os.write(channel, line) :]


def decode(line: bytes) -> Message | None:
    """None for a line that a crash cut short."""
    try:
        message: Message = pickle.loads(binascii.a2b_base64(line))
    except (ValueError, EOFError, pickle.UnpicklingError):
        return None
    return message
