"""Predictions against recorded measurements. Nothing here is timed, so the results never vary."""

import itertools
import json
import statistics
from pathlib import Path

import pytest
from command_line import run

CASES = Path(__file__).parents[1] / "cases" / "timing"
VALIDATION = Path(__file__).parents[2] / "benchmarks" / "chip_constants" / "validation"


def kernels(chip, *words):
    return run("--no-checks", "--device", f"sim:{chip}", *words).document["kernels"]


def pairs_us(program, measured):
    found = kernels("h100", program)
    assert {it["name"] for it in found} == measured.keys()
    return [(measured[it["name"]]["time_us"], it["time_us"]) for it in found]


def assert_close(pairs):
    assert statistics.median(abs(predicted / real - 1) for real, predicted in pairs) <= 0.2
    assert all(0.5 <= predicted / real <= 2 for real, predicted in pairs), pairs


def test_the_timing_cases_are_close_and_in_order():
    expected = json.loads((CASES / "expected.json").read_text())
    pairs = [
        it for file, case in expected.items() for it in pairs_us(CASES / file, case["kernels"])
    ]
    assert_close(pairs)
    for fast, slow in itertools.combinations(sorted(pairs), 2):
        assert slow[0] < 1.5 * fast[0] or slow[1] > fast[1]


@pytest.mark.parametrize(
    "times",
    [
        pytest.param(it, id=it.stem, marks=[pytest.mark.slow] * (it.stem != "held_out"))
        for it in sorted(VALIDATION.glob("*.json"))
    ],
)
def test_the_validation_kernels_are_close(times):
    assert_close(pairs_us(times.with_suffix(".hip"), json.loads(times.read_text())))


@pytest.mark.parametrize(
    ("chip", "published_us"), [("gfx1201", [235, 772, 1888]), ("gfx1151", [574, 5185, 2182])]
)
def test_strides_17_and_257_swap_places_between_the_radeons(chip, published_us):
    gathers = kernels(chip, VALIDATION / "radeon.hip")
    times_us = [it["time_us"] for it in gathers]
    assert times_us == pytest.approx(published_us, rel=0.35)
    assert (times_us[1] < times_us[2]) == (published_us[1] < published_us[2])
    assert [it["limited_by"] for it in gathers] == ["dram", "dram", "infinity-cache"]


@pytest.mark.parametrize(("power", "published_us"), [(24, 289), (26, 1121)])
def test_the_w7900s_additions(power, published_us):
    (add,) = kernels("gfx1100", VALIDATION / "radeon.hip", "--", str(power))
    assert add["time_us"] == pytest.approx(published_us, rel=0.2)
