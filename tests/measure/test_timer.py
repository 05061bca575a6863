import itertools
import random
import time
from collections import Counter

import pytest

from lanewise.measure.clocks import GpuClock, HostClock, ModelClock, WaitsForGpuError
from lanewise.measure.timer import (
    BUDGET_US,
    MIN_SAMPLES,
    Clock,
    Counts,
    Entrant,
    Reading,
    compare,
    measure,
    time_together,
)
from lanewise.measure.tracing import Activity, TraceClock, between_marks, busy_us
from lanewise.results.errors import UnsupportedError


class Reported(Clock):
    """For make-believe work, which returns its own time. `scale` is read anew for each sample."""

    def __init__(self, scale=lambda: 1, clock_mhz=lambda: None):
        self.scale, self.clock_mhz = scale, clock_mhz

    def read(self, works):
        return [Reading((work() or 1) * self.scale(), self.clock_mhz()) for work in works]


def unsteady(seed, noise):
    """A device that wanders by several percent, jitters by `noise`, and sometimes stalls."""
    rng, level = random.Random(seed), [1.0]

    def scale():
        level[0] *= 1 + rng.gauss(0, 0.003)
        return level[0] * rng.lognormvariate(0, noise) * (3 if rng.random() < 0.02 else 1)

    return Reported(scale)


def test_the_first_calls_are_not_timed():
    times_us = itertools.chain([1e9, 900, 80], itertools.repeat(5))
    (timing,) = time_together([lambda: next(times_us)], Reported(), rounds=9)
    assert timing.samples_us == (5,) * 9


def test_drift_hits_all_work_alike_and_is_noticed():
    ticks = itertools.count()
    one, two = time_together([lambda: 10, lambda: 20], Reported(lambda: 1 + next(ticks) / 100))
    assert two.median_us / one.median_us == pytest.approx(2, rel=0.01)
    assert one.drift > 0.5


def test_no_work_always_goes_first():
    order = []
    time_together([lambda index=index: order.append(index) for index in range(3)], Reported(), 30)
    assert set(order[-90::3]) == {0, 1, 2}


def test_slow_work_keeps_to_its_budget():
    timings = time_together([lambda: 1, lambda: BUDGET_US / 10, lambda: 1e9], Reported(), 50)
    assert [timing.samples for timing in timings] == [50, 10, MIN_SAMPLES]


@pytest.mark.parametrize(("warmup", "repeat"), [(0, 1), (7, 230)])
def test_counts_that_are_given_are_kept_however_slow_the_work(warmup, repeat):
    calls = []
    entrant = Entrant(lambda: calls.append(1), lambda output: None)
    (outcome,) = measure([entrant], Reported(lambda: 1e9), Counts(warmup, repeat))
    assert (outcome.timing.samples, len(calls)) == (repeat, 2 + warmup + repeat)


def test_work_is_checked_before_and_after_it_is_timed():
    def right_for(runs):
        calls = itertools.count()
        return Entrant(lambda: next(calls) < runs, lambda right: None if right else "no")

    outcomes = measure([right_for(runs) for runs in (0, 1, 50, 999)], Reported(), Counts())
    assert [it.failed for it in outcomes] == ["before", "before", "after", None]
    assert [it.timing is not None for it in outcomes] == [False, False, False, True]


def test_throttling_is_counted():
    clocks_mhz = itertools.cycle([2000, 1990, 1950, 1400])
    clock = Reported(clock_mhz=lambda: next(clocks_mhz))
    clock.top_mhz = 2000
    (timing,) = time_together([lambda: 5], clock)
    assert (timing.throttled, timing.clock_mhz) == (0.25, 1970)


@pytest.mark.parametrize("noise", [0.002, 0.02, 0.2])
def test_work_is_seldom_faster_or_slower_than_itself(noise):
    clock = unsteady(1, noise)
    said = Counter(compare(lambda: 50, lambda: 50, clock, Counts()).speed for _ in range(100))
    assert said["faster"] + said["slower"] <= 2
    assert said.most_common(1)[0][0] == ("inconclusive" if noise > 0.1 else "same")


@pytest.mark.parametrize(("time_us", "speed"), [(103, "slower"), (97, "faster")])
def test_three_percent_is_found(time_us, speed):
    clock = unsteady(2, 0.02)
    found = [compare(lambda: 100, lambda: time_us, clock, Counts()).speed for _ in range(100)]
    assert found.count(speed) >= 95


def test_going_first_is_no_advantage():
    first_is_quick = itertools.cycle([1, 1.2])
    comparison = compare(lambda: 9, lambda: 9, Reported(lambda: next(first_is_quick)), Counts())
    assert comparison.speed == "inconclusive"


def test_a_prediction_is_how_far_the_work_moved_the_clock():
    launches_us = [100.0]
    for flush, launches in [(lambda: None, 3), (None, 7)]:
        clock = ModelClock(lambda: sum(launches_us), flush)
        assert clock.read([lambda: launches_us.extend([4.0, 2.5])]) == [Reading(6.5)]
        assert len(launches_us) == launches


def test_the_host_clock_counts_waiting():
    assert HostClock(None).read([lambda: time.sleep(0.002)])[0].time_us >= 2000


def test_a_trace_counts_overlap_once_and_gaps_never():
    def mark(at):
        return Activity(at, at + 900, "at::cuda::(anonymous namespace)::spin_kernel(long)", 7)

    work = [
        Activity(5000, 9000, "a", 7),
        Activity(6000, 7000, "b", 8),
        Activity(8000, 10_000, "c", 8),
    ]
    late = Activity(50_000, 51_000, "d", 7)
    trace = [Activity(0, 800, "flush", 7), mark(1000), *work, late, mark(60_000)]
    assert [busy_us(each) for each in between_marks(trace, 1)] == [6.0]
    with pytest.raises(UnsupportedError, match="2 of the timer's 4 marks"):
        between_marks(trace, 2)


@pytest.mark.gpu
@pytest.mark.parametrize("clock", [GpuClock, TraceClock])
def test_device_time_leaves_out_the_hosts_delay(clock):
    import torch

    x = torch.ones(1024, device="cuda")

    def dawdle():
        x.neg_()
        time.sleep(0.005)
        x.neg_()

    (timing,) = time_together([dawdle], clock(0), rounds=5)
    assert 0.5 < timing.median_us < 2500


@pytest.mark.gpu
def test_only_a_trace_times_work_that_synchronises():
    import torch

    work = torch.ones(1, device="cuda").item
    with pytest.raises(WaitsForGpuError, match="waits for the GPU"):
        GpuClock(0)(work)
    assert time_together([work], TraceClock(0), rounds=3)[0].median_us > 0.5
