"""`lanewise tune`, on an operator whose variants are as fast and as right as the test says."""

import json
import sys
from dataclasses import replace
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
import torch
from amd_builds import Recorder
from typer.testing import CliRunner

import lanewise as lw
from lanewise.cli import app
from lanewise.measure.clocks import ModelClock
from lanewise.operators import spec, tables
from lanewise.operators.chips import chip_of
from lanewise.operators.spec import Case, load_operator
from lanewise.targets.performance import load_speeds
from lanewise.targets.performance.calibrations import calibration_file, save_calibration
from lanewise.tuning import calibration, session

CARD = replace(chip_of(Recorder("gfx1201")), card="a-radeon")


class Speed(NamedTuple):
    time_us: float
    flaw: str = ""


class Pretence:
    """`add` on a card that is not there."""

    def __init__(self):
        self.variants, self.now_us = [], 0.0

    def add(self, a, b, simulator=None):
        variant = tables.choose("add", CARD, str(a.dtype), a.shape, self.variants)
        if variant.flaw == "refused":
            raise lw.CompileError("too many registers\nand more")
        if variant.flaw == "large" and len(a) > 10_000:
            raise torch.OutOfMemoryError
        self.now_us += variant.time_us
        return a + b + (variant.flaw == "wrong")

    def tune(self, variants, *words):
        self.variants = variants
        done = CliRunner().invoke(app, ["tune", *words, "--json", "-"], catch_exceptions=False)
        return done.exit_code, done.stderr, json.loads(done.stdout)

    def time_us(self, n):
        before_us = self.now_us
        self.add(torch.ones(n), torch.ones(n))
        return self.now_us - before_us


@pytest.fixture
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("LANEWISE_HOME", str(tmp_path))
    yield
    load_speeds.cache_clear()
    tables._tables.cache_clear()


@pytest.fixture
def card(own_home, monkeypatch):
    card = Pretence()
    operator = replace(load_operator("add"), fastest=card.add, cases=(Case((500,), "float32"),))
    place = SimpleNamespace(
        device=SimpleNamespace(name="gpu:0"),
        product="A Radeon",
        memory=torch.device("cpu"),
        clock=ModelClock(lambda: card.now_us, None),
    )
    monkeypatch.setattr(spec, "operator_names", lambda: ["add"])
    monkeypatch.setattr(spec, "load_operator", lambda name: operator)
    monkeypatch.setattr(sys.modules["lanewise.cli.tune"], "_gpu", lambda device: 0)
    monkeypatch.setattr(session, "GpuPlace", lambda *_, **__: place)
    monkeypatch.setattr(session, "chip_of", lambda device: CARD)
    monkeypatch.setattr(session, "versions", lambda gpu: {})
    monkeypatch.setattr(calibration, "_measure", lambda place: (10**9, [5, 2005, 2505, 4955]))
    return card


def test_the_fastest_variant_is_kept_and_the_model_is_calibrated(card):
    status, text, document = card.tune([Speed(10), Speed(5), Speed(7)])
    assert (status, card.time_us(500), card.time_us(5000)) == (0, 5, 10)
    assert "add: right on 6 of 6 small cases" in text
    assert "2.00x  time_us=5" in text
    (case,) = document["operators"][0]["cases"]
    assert [it["time_us"] for it in case["variants"]] == [10, 5, 7]
    speeds = load_speeds("gfx1201")
    assert (speeds.dram.read_gbs, speeds.dram.write_gbs, speeds.dram.turnaround) == (500, 400, 0.1)
    assert 4.5 < speeds.blocks.launch_us == document["calibration"]["launch_us"] < 5
    assert "launch" not in speeds.borrowed


def test_a_gain_within_the_noise_leaves_the_default(card):
    _, _, document = card.tune([Speed(1000), Speed(995)], "add", "--shape", "300")
    assert card.time_us(300) == 1000
    assert document["calibration"] is None


def test_a_wrong_variant_is_never_chosen_and_fails_the_run(card):
    status, text, document = card.tune([Speed(2, "wrong"), Speed(1, "refused"), Speed(9)], "add")
    assert (status, card.time_us(500), document["operators"][0]["correct"]) == (1, 9, False)
    assert "right on 0 of 6" in text
    assert "WRONG on float32 500 with time_us=2 flaw=wrong: it differs in every element" in text
    assert "flaw=refused cannot run here: too many registers\n" in text


def test_an_operator_that_the_card_cannot_build_fails_the_run_but_does_not_end_it(card):
    status, text, document = card.tune([Speed(1, "refused")])
    assert status == 1
    assert "too many registers" in text
    assert document["calibration"]


def test_a_case_that_does_not_fit_is_skipped(card):
    status, text, _ = card.tune([Speed(2, "large")], "add", "--shape", "20000")
    assert status == 0
    assert "too little memory" in text


def test_predictions_follow_a_calibration(tmp_path, monkeypatch):
    from lanewise.devices.selection import choose_device, open_device
    from lanewise.targets.performance import calibrations

    def predicted_us():
        load_speeds.cache_clear()
        with lw.watch() as report:
            spec.fastest_path("add")(x, x, open_device(choose_device("sim:gfx1151")))
        return report.kernels[0].time_us

    x = np.ones(64, np.float32)
    monkeypatch.setattr(calibrations, "tuning_folder", lambda: tmp_path)
    try:
        before_us = predicted_us()
        save_calibration("gfx1151", calibrations.Calibration("A Radeon", 200, 200, 0, 50))
        assert predicted_us() > 50 > before_us
        file = calibration_file("gfx1151")
        file.write_text(file.read_text().replace("200", "NaN"))
        with pytest.warns(RuntimeWarning, match="read_gbs is nan"):
            assert predicted_us() == before_us
    finally:
        load_speeds.cache_clear()


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["--device", "sim"], 3, "tune needs a GPU"),
        (["sofmax"], 2, "did you mean softmax"),
        (["--shape", "4,4"], 2, "one operator at a time"),
        (["--json", "no/such/folder.json"], 2, "there is no folder"),
    ],
)
def test_what_cannot_be_done_is_refused_at_once(words, status, message):
    error = CliRunner().invoke(app, ["tune", *words]).exception
    assert error.exit_status == status
    assert message in str(error)


@pytest.mark.gpu
def test_on_a_gpu(own_home):
    words = ["tune", "softmax", "--shape", "64,5001", "--json", "-"]
    done = CliRunner().invoke(app, words, catch_exceptions=False)
    (softmax,) = json.loads(done.stdout)["operators"]
    assert done.exit_code == 0
    assert len(tables.read_table(tables.Path(softmax["table"]))) == 1
