"""The clocks that the timer reads: a GPU's events, the host's own, and the simulator's model."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any, Literal

from lanewise.measure.timer import Clock, Reading, Work
from lanewise.results.errors import OutOfMemoryError, UnsupportedError
from lanewise.results.timings import Method

# No API gives the size of the Infinity Cache behind AMD's L2. The largest holds 256 MiB.
MIN_FLUSH_BYTES = 512 << 20
MIN_HOLD_US, MAX_HOLD_US = 100, 400_000
PROBE_US = 40
SHORTEST_US = 0.1  # what work that launches nothing reads as, so that ratios stay finite
CALIBRATION_SAMPLES = 15
CALIBRATION_LAUNCHES = 9
# Of the time that each further empty kernel adds, what a profiler calls the kernel's own. The rest
# is the gap before it. On an H100 they are 0.9 us each.
OWN_SHARE = 0.5
# On some Radeons the spinning kernel counts a fixed 100 MHz, which says nothing of throttling.
SLOWEST_CORE_MHZ = 150


class WaitsForGpuError(UnsupportedError):
    """Events cannot time work that synchronises. `TraceClock` can."""


class Caches:
    """Brings a GPU's caches to the same state before each sample."""

    def __init__(self, index: int, cold: bool):
        import torch

        self.state: Literal["cold", "warm"] = "cold" if cold else "warm"
        size_bytes = max(MIN_FLUSH_BYTES, 2 * torch.cuda.get_device_properties(index).L2_cache_size)
        try:
            self._buffer = torch.empty(size_bytes * cold, dtype=torch.uint8, device=f"cuda:{index}")
        except torch.OutOfMemoryError as error:
            raise OutOfMemoryError(
                f"gpu:{index} has no room for the {size_bytes >> 20} MiB that clear its caches",
                fix="free some of its memory, or time with warm caches",
            ) from error

    def prepare_for(self, work: Work) -> None:
        if self.state == "cold":
            self._buffer.zero_()
        else:
            work()  # the caches hold whatever ran last, which may be another contender's data


class GpuClock(Clock):
    """Device time, between two events on torch's current stream.

    A spinning kernel holds the stream while the host queues the work, so that the GPU never waits
    for the host between the events. Another, of a known number of cycles, follows the work: how
    long it takes is the clock that the GPU was left running at.
    """

    def __init__(self, index: int, *, cold: bool = True):
        import torch

        self._index = index
        self._caches = Caches(index, cold)
        self._hold_us: float = MIN_HOLD_US
        with torch.cuda.device(index):
            self._events: list[Any] = [torch.cuda.Event(enable_timing=True) for _ in range(3)]  # type: ignore[no-untyped-call]
            self._spin_mhz = self._rate_of_spinning()
            self._probe_cycles = round(PROBE_US * self._spin_mhz)
            self._overhead_us, self._probe_overhead_us = self._overheads()
        if self._spin_mhz > SLOWEST_CORE_MHZ:
            rated_khz = getattr(torch.cuda.get_device_properties(index), "clock_rate", 0)
            self.top_mhz = rated_khz / 1000 or self._spin_mhz
        self.method = Method("device", "events", self._caches.state, self._overhead_us)

    def __call__(self, work: Work) -> float:
        """One sample, in microseconds."""
        return self.read([work])[0].time_us

    def once(self, work: Work, before: Work, after: Work) -> float | None:
        """For work that must not be repeated: its time with the events' overhead still in it.

        `before` and `after` are queued on either side, untimed. None if the host was late.
        """
        sample = self._attempt(work, self._probe_cycles, before, after)
        return sample and sample[0]

    def read(self, works: Sequence[Work]) -> list[Reading]:
        import torch

        readings = []
        with torch.cuda.device(self._index):
            for work in works:
                work_us, probe_us = self._sample(work, self._probe_cycles)
                clock_mhz = self._probe_cycles / max(probe_us - self._probe_overhead_us, 1.0)
                time_us = max(work_us - self._overhead_us, SHORTEST_US)
                readings.append(Reading(time_us, self.top_mhz and clock_mhz))
        return readings

    def _sample(self, work: Work, probe_cycles: int) -> tuple[float, float]:
        """Taken again, with a longer hold, if the GPU got to the work before all was queued."""
        while not (sample := self._attempt(work, probe_cycles)):
            pass
        return sample

    def _attempt(
        self, work: Work, probe_cycles: int, before: Work = tuple, after: Work = tuple
    ) -> tuple[float, float] | None:
        start, stop, probed = self._events
        spin(round(self._hold_us * self._spin_mhz))
        before()
        self._caches.prepare_for(work)
        start.record()
        work()
        stop.record()
        after()
        spin(probe_cycles)
        probed.record()
        host_was_late = start.query()
        probed.synchronize()
        if not host_was_late:
            self._hold_us = max(MIN_HOLD_US, self._hold_us * 0.9)
            return start.elapsed_time(stop) * 1000, stop.elapsed_time(probed) * 1000
        self._hold_us *= 3
        if self._hold_us <= MAX_HOLD_US:
            return None
        self._hold_us = MIN_HOLD_US
        raise WaitsForGpuError(
            "the work waits for the GPU, so events cannot tell its device time from the host's",
            fix="take out what synchronises, such as .item() or a copy to the host",
        )

    def _rate_of_spinning(self) -> float:
        """The best of a few tries, because an idle GPU needs some milliseconds to speed up."""
        start, stop, _ = self._events
        cycles, rates_mhz = 1 << 20, []
        for _ in range(8):
            spin(cycles)
            start.record()
            spin(cycles)
            stop.record()
            stop.synchronize()
            rates_mhz.append(cycles / start.elapsed_time(stop) / 1000)
        return float(max(rates_mhz))

    def _overheads(self) -> tuple[float, float]:
        """What events add to any work, and what they and its launch add to the probe.

        The first is the time of an empty kernel between events, less the kernel's own.
        """

        def empty_kernels(count: int) -> list[float]:
            def launch() -> None:
                for _ in range(count):
                    spin(0)

            samples = [self._sample(launch, probe_cycles=0) for _ in range(CALIBRATION_SAMPLES)]
            return [statistics.median(each) for each in zip(*samples, strict=True)]

        (one_us, probe_us), (many_us, _) = empty_kernels(1), empty_kernels(CALIBRATION_LAUNCHES)
        further_us = (many_us - one_us) / (CALIBRATION_LAUNCHES - 1)
        return max(0.0, one_us - OWN_SHARE * further_us), probe_us


class HostClock(Clock):
    """The time that a caller waits: from before the call until the whole GPU is idle again.

    With no `index` the work is the CPU's own, and its caches are left as they are.
    """

    def __init__(
        self,
        index: int | None,
        *,
        cold: bool = True,
        scope: Literal["host", "end-to-end"] = "host",
    ):
        self._index = index
        self._caches = None if index is None else Caches(index, cold)
        self.method = Method(scope, "host", self._caches.state if self._caches else None)

    def read(self, works: Sequence[Work]) -> list[Reading]:
        return list(map(self._sample, works))

    def _sample(self, work: Work) -> Reading:
        if self._caches:
            self._caches.prepare_for(work)
        self._wait()
        start_ns = time.perf_counter_ns()
        work()
        self._wait()
        return Reading(max((time.perf_counter_ns() - start_ns) / 1000, SHORTEST_US))

    def _wait(self) -> None:
        if self._index is not None:
            import torch

            torch.cuda.synchronize(self._index)


class ModelClock(Clock):
    """Predictions. `now_us` reads a simulated device's clock, which each launch moves on.

    With no `flush` to empty its caches, they are warmed.
    """

    def __init__(self, now_us: Callable[[], float], flush: Callable[[], object] | None):
        self._now_us, self._flush = now_us, flush
        self.method = Method("device", "model", "cold" if flush else "warm")

    def read(self, works: Sequence[Work]) -> list[Reading]:
        return list(map(self._sample, works))

    def _sample(self, work: Work) -> Reading:
        (self._flush or work)()
        before_us = self._now_us()
        work()
        return Reading(self._now_us() - before_us)


def spin(cycles: int) -> None:
    """Launches one thread that does nothing for so long."""
    import torch

    torch.cuda._sleep(cycles)  # type: ignore[no-untyped-call]
