"""What a campaign on a script's kernel ends with: a patch, and the script's times around it."""

from __future__ import annotations

from dataclasses import dataclass

from lanewise.results.runs import TimeIs


@dataclass(frozen=True)
class ScriptTime:
    """One run. `kernel_us` is the sum over the kernel's `launches`, and `device_us` that over all.

    On the simulator there is no `wall_s`, and torch's own operators are in neither sum.
    """

    launches: int
    kernel_us: float | None
    device_us: float | None
    wall_s: float | None


@dataclass(frozen=True)
class Patch:
    """`file` is None if nothing was found to change. `command` applies it.

    `failure` says why the best candidate gives no patch, or none that the script survives.
    """

    script: str
    kernel: str
    time_is: TimeIs
    file: str | None = None
    command: str | None = None
    diff: str | None = None
    before: ScriptTime | None = None
    after: ScriptTime | None = None
    failure: str | None = None
    notes: tuple[str, ...] = ()
