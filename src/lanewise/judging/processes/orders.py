"""What the referee asks of a booth, and what the booth tells it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from lanewise.judging.processes.tray import Handle, Parcel
from lanewise.operators.spec import Case
from lanewise.results.findings import Finding
from lanewise.results.timings import Method
from lanewise.results.verdicts import Array, Assignment, KernelReport, PeerName, Source

# watched: launches and operators are noted. muted: so too, but its kernels are not launched,
# and torch's last result may follow the outputs. events, trace: it is timed by that clock.
Manner = Literal["plain", "watched", "muted", "events", "trace"]


@dataclass(frozen=True)
class Entry:
    """A candidate, under its whole path, or else a peer. It works in `scratch`, which is empty."""

    assignment: Assignment
    who: Source | PeerName
    scratch: str


@dataclass(frozen=True)
class Order:
    """One call. The last of its fields are those of the trial.

    With `same_place` the last inputs are filled anew, and passed again. A timed call spins for
    `delay_cycles` as well, by which the referee tests the clock.
    """

    manner: Manner
    tray: Handle
    inputs: Parcel
    same_place: bool
    delay_cycles: int
    case: Case
    weights_seed: int
    outputs: tuple[Array, ...]
    writes_inputs: bool
    buffers: tuple[int, ...]


@dataclass(frozen=True)
class Called:
    """The `outputs` follow the inputs on the tray, if they fit. `work` is torch's, by operator.

    `kernels` is None where launches cannot be seen. A timed call with no `time_us` is to be made
    again; with `needs_trace`, events cannot time it. `to_host` counts the elements that a simulated
    `solve` copied off the device.
    """

    outputs: tuple[Array, ...] = ()
    kernels: tuple[KernelReport, ...] | None = None
    work: Mapping[str, int] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    time_us: float | None = None
    method: Method | None = None
    needs_trace: bool = False
    notes: tuple[str, ...] = ()
    to_host: int = 0
