import math
import random

from lanewise.measure.statistics import (
    median_interval,
    paired,
    pool_comparisons,
    pool_timings,
    summarize,
)


def test_only_the_mean_feels_an_outlier():
    timing = summarize([3, 1, 1000, 2, 4])
    assert (timing.min_us, timing.low_us, timing.median_us, timing.high_us) == (1, 2, 3, 4)
    assert (timing.mean_us, timing.interval_us, timing.drift) == (202, None, None)
    assert summarize([7]).median_us == 7


def test_the_interval_takes_the_ranks_that_the_sign_tests_table_gives():
    intervals = [median_interval(range(1, count + 1)) for count in (7, 8, 20, 100)]
    assert intervals == [None, (1, 8), (4, 17), (37, 64)]


def test_the_interval_holds_a_skewed_median():
    rng = random.Random(0)
    intervals = [median_interval([rng.expovariate(1) for _ in range(60)]) for _ in range(1000)]
    assert 985 <= sum(low <= math.log(2) <= high for low, high in intervals) < 1000


def test_processes_that_disagree_settle_nothing():
    quick, level = paired([11] * 9, [10] * 9), paired([10] * 9, [10] * 9)
    assert (quick.speed, level.speed) == ("faster", "same")
    assert pool_comparisons([quick, quick]).speed == "faster"
    assert pool_comparisons([quick, quick, level]).speed == "inconclusive"
    pooled = pool_timings([summarize([10] * 50), summarize([10] * 50), summarize([12] * 9)])
    assert (pooled.median_us, pooled.interval_us, pooled.samples) == (10, (10, 12), 109)
    assert ([it.median_us for it in pooled.processes], pooled.drift) == ([10, 10, 12], None)
