"""One simulated chip with all its observers: what `lanewise run` and `lw.watch` launch through."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from lanewise.analysis.builds import KernelBuilds
from lanewise.analysis.performance import Profiler
from lanewise.analysis.performance.profiler import Effort
from lanewise.analysis.races import RaceObserver
from lanewise.analysis.trace import record_trace
from lanewise.analysis.views import ViewObserver
from lanewise.results.kernels import LaunchShape, SimulatedLaunch
from lanewise.results.profiles import Prediction
from lanewise.results.resources import LaunchResources, Resources
from lanewise.results.runs import Checks, LaunchRecord
from lanewise.simulator.execution import Progress
from lanewise.simulator.machine import Kernel, Machine
from lanewise.targets import Target
from lanewise.targets.occupancy import occupancy

# What the race observer may spend by default, in events. It takes some 2 million a second.
EVENTS_PER_KERNEL = 4_000_000
EVENTS_PER_LAUNCH = 2_000_000
EVENTS_PER_NEW_SHAPE = 20_000
EVENTS_TO_BEGIN = 10_000
# More would not fit on the page.
MOST_TRACES = 32
TRACES_PER_KERNEL = 4

_EFFORTS: dict[Checks, Effort] = {
    "none": "quick",
    "default": "normal",
    "thorough": "thorough",
}


@dataclass(frozen=True)
class Inspected:
    launch: SimulatedLaunch
    record: LaunchRecord


class Inspector:
    """With `traces`, the first launch of each kernel and shape is also recorded for the page.

    The `effort` that goes into counters and times follows the checks, unless it is given.
    """

    def __init__(
        self, machine: Machine, checks: Checks, traces: bool = False, effort: Effort | None = None
    ):
        self.machine = machine
        self.checks = checks
        self.traces = traces
        self._profiler = Profiler(self.machine, effort or _EFFORTS[checks])
        self._guesser = Profiler(self.machine, "quick")
        self._traced: list[Kernel] = []
        self._events_left: dict[Kernel, int] = {}
        self._placed: dict[tuple[Kernel, LaunchShape], LaunchResources | None] = {}
        self._launched: set[tuple[Kernel, LaunchShape]] = set()

    def launch(
        self,
        builds: KernelBuilds,
        kernel: Kernel,
        shape: LaunchShape,
        arguments: Sequence[bytes],
        cooperative: bool = False,
        progress: Progress | None = None,
    ) -> Inspected:
        """Advances the machine's clock by the predicted time."""
        machine = self.machine
        machine.progress = progress
        kernel.native  # noqa: B018  what we lack is told of the source's own build, not a rehearsal's
        is_first = (kernel, shape) not in self._launched
        self._launched.add((kernel, shape))
        resources = self._resources(builds, kernel, shape)
        prediction = self._profiler.profile(builds.to_profile(kernel), shape, arguments, resources)
        is_traced = is_first and self._takes_trace(kernel)
        trace = record_trace(machine, kernel, shape, arguments) if is_traced else None

        most_events = self._race_budget(kernel, is_first)
        races = RaceObserver() if most_events else None
        sliced = [it for it in machine.memory.live() if it.is_partly_passed] if races else []
        views = ViewObserver(races, sliced) if races and sliced else None
        real = builds.to_run(kernel, arguments)
        launch = machine.launch(real, shape, arguments, cooperative, views or races, most_events)
        if races:
            self._events_left[kernel] -= max(races.events, EVENTS_TO_BEGIN)
            found = (*races.findings(), *(views.findings() if views else ()))
            launch = replace(launch, findings=(*launch.findings, *found))
        record = self._record(kernel, shape, prediction, resources if is_first else None)
        host_seconds = launch.host_seconds + prediction.cpu_seconds
        checked = launch.observed_all
        return Inspected(
            launch, replace(record, host_seconds=host_seconds, fully_checked=checked, trace=trace)
        )

    def predict(
        self, builds: KernelBuilds, kernel: Kernel, shape: LaunchShape, arguments: Sequence[bytes]
    ) -> LaunchRecord:
        """Advances the clock as a launch would, from a few blocks, and changes no memory."""
        resources = self._resources(builds, kernel, shape)
        prediction = self._guesser.profile(builds.to_profile(kernel), shape, arguments, resources)
        return self._record(kernel, shape, prediction, resources)

    def flush_caches(self) -> None:
        self._profiler.flush_caches()
        self._guesser.flush_caches()

    def _record(
        self,
        kernel: Kernel,
        shape: LaunchShape,
        prediction: Prediction,
        resources: LaunchResources | None,
    ) -> LaunchRecord:
        self.machine.clock_us += prediction.time_us
        return LaunchRecord(
            name=kernel.signature.name,
            full_name=kernel.signature.full_name,
            shape=shape,
            time_us=prediction.time_us,
            host_seconds=prediction.cpu_seconds,
            static_lds_bytes=kernel.static_lds_bytes,
            profile=prediction.profile,
            resources=resources,
        )

    def _resources(
        self, builds: KernelBuilds, kernel: Kernel, shape: LaunchShape
    ) -> LaunchResources | None:
        if (kernel, shape) not in self._placed:
            compiled = builds.resources.get(kernel.signature.symbol)
            self._placed[kernel, shape] = _placed(compiled, self.machine.target, shape)
        return self._placed[kernel, shape]

    def _takes_trace(self, kernel: Kernel) -> bool:
        is_full = (
            len(self._traced) == MOST_TRACES or self._traced.count(kernel) == TRACES_PER_KERNEL
        )
        if is_full or not self.traces:
            return False
        self._traced.append(kernel)
        return True

    def _race_budget(self, kernel: Kernel, is_new_shape: bool) -> float:
        left = self._events_left.setdefault(kernel, EVENTS_PER_KERNEL)
        if self.checks != "default":
            return math.inf if self.checks == "thorough" else 0
        return min(left, EVENTS_PER_LAUNCH) if left > 0 else EVENTS_PER_NEW_SHAPE * is_new_shape


def _placed(
    compiled: Resources | None, target: Target, shape: LaunchShape
) -> LaunchResources | None:
    return LaunchResources(compiled, occupancy(target, compiled, shape)) if compiled else None
