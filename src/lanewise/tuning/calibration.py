"""Measures the figures of the time model that differ most between cards of one chip."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict

import torch

from lanewise.analysis.performance.timing import launch_us
from lanewise.judging.places import Place
from lanewise.measure.timer import Work, time_together
from lanewise.operators.spec import fastest_path
from lanewise.results.tuning import Calibrated
from lanewise.targets import load_target
from lanewise.targets.performance import load_speeds
from lanewise.targets.performance.calibrations import (
    Calibration,
    calibration_file,
    save_calibration,
)

ARRAY_BYTES = 2 << 30
ROUNDS = 15
SHORTEST_LAUNCH_US = 0.1


def calibrate(place: Place, chip: str) -> Calibrated:
    """From here on, `sim:CHIP` predicts with what was measured."""
    speeds = load_speeds(chip)
    before = {**asdict(speeds.dram), "launch_us": launch_us(load_target(chip), speeds)}
    calibration = from_times(chip, place.product, *_measure(place))
    save_calibration(chip, calibration)
    load_speeds.cache_clear()
    figures = {
        name: (before[name], it) for name, it in asdict(calibration).items() if name in before
    }
    return Calibrated(chip, str(calibration_file(chip)), figures)


def _measure(place: Place) -> tuple[int, list[float]]:
    torch.cuda.empty_cache()
    size_bytes = min(ARRAY_BYTES, torch.cuda.mem_get_info(place.memory)[0] // 4)
    source = torch.randn(size_bytes // 4, device=place.memory)
    target, one = torch.empty_like(source), source[:1]
    add, total = fastest_path("add"), fastest_path("sum")
    works: list[Work] = [
        lambda: add(one, one),
        lambda: total(source),
        lambda: target.fill_(1.5),
        lambda: torch.neg(source, out=target),
    ]
    return source.nbytes, [it.median_us for it in time_together(works, place.clock, ROUNDS)]


def from_times(chip: str, product: str, size_bytes: int, times_us: Sequence[float]) -> Calibration:
    """The times, each with a launch in it, are those of one load, a read, a write and a copy."""
    speeds = load_speeds(chip)
    life_us = (speeds.blocks.life_cycles + speeds.dram.latency_cycles) / load_target(chip).clock_mhz
    one_load_us, *longer_us = times_us
    read_us, write_us, copy_us = (each - one_load_us for each in longer_us)
    return Calibration(
        product,
        read_gbs=round(size_bytes / read_us / 1e3, 1),
        write_gbs=round(size_bytes / write_us / 1e3, 1),
        turnaround=round(max(0, copy_us / (read_us + write_us) - 1), 3),
        launch_us=round(max(SHORTEST_LAUNCH_US, one_load_us - life_us), 2),
    )
