"""`lanewise bench` on a built-in operator, from its flags to what it writes."""

import json
import shlex
import sys

import pytest

from lanewise.bench import contenders, runner
from lanewise.operators.ladder import Rung, ladder
from lanewise.operators.spec import load_operator
from lanewise.records.database import StoreError
from lanewise.records.store import Store

QUICK = ("add", "--only", "ops", "--shape", "999")


def test_the_simulator_checks_a_ladder_and_labels_its_predictions(bench):
    status, out, err = bench("add", "--shape", "40001", "--json", "-")
    document = json.loads(out)
    assert (status, document["format"], document["device"]["simulated"]) == (0, 1, True)
    (case,) = document["cases"]
    assert [row["name"] for row in case["rows"]] == [
        *(rung.name for rung in ladder(load_operator("add"))),
        *("lw.ops.add", "torch eager", "torch.compile"),
    ]
    for row in case["rows"]:
        assert row["speed_vs_best_peer"] is row["quartiles_us"] is row["speed"] is None
        if row["kind"] == "peer":
            assert row["correct"] is row["time_us"] is row["time_is"] is row["gbs"] is None
            assert f"not run: {row['reason']}" in err
        else:
            assert (row["correct"], row["time_is"]) == (True, "predicted")
            assert row["gbs"] == pytest.approx(40001 * 12 / row["time_us"] / 1000, rel=1e-4)
            share = row["gbs"] / document["peaks"]["dram_gbs"]
            assert row["share_of_limit"] == pytest.approx(share, rel=1e-4)
    assert (case["cpu"]["time_is"], case["cpu"]["scope"]) == ("measured", "host")
    assert (document["data_sheet"]["dram_gbs"], case["fits_in_cache"]) == (640, True)
    counters = [row["counter"] and row["counter"]["name"] for row in case["rows"][:3]]
    assert counters == [None, "global_sectors", "global_load_requests"]
    assert "predicted us" in err


def test_warm_caches_are_quicker_and_flagged(bench):
    def run(cache):
        words = "--shape", "2^18", "--only", "ops", "--cache", cache, "--no-cpu", "--json", "-"
        _, out, err = bench("add", *words)
        return json.loads(out)["cases"][0]["rows"][0]["time_us"], "which is warm" in err

    (cold_us, cold_flag), (warm_us, warm_flag) = run("cold"), run("warm")
    assert (warm_us < cold_us, cold_flag, warm_flag) == (True, False, True)


@pytest.mark.parametrize(
    ("mistake", "told"),
    [("i < n - 1", "is nan"), ("i <= n", "02_coalesced.hip:")],
    ids=["an element left out", "out of bounds"],
)
def test_a_wrong_rung_is_not_timed(bench, tmp_path, monkeypatch, mistake, told):
    add = load_operator("add")
    right = next(rung for rung in ladder(add) if "coalesced" in rung.name)
    wrong = Rung(add, "hip", tmp_path / f"1{right.path.name}")
    wrong.path.write_text(right.path.read_text().replace("i < n", mistake))
    monkeypatch.setattr(contenders, "ladder", lambda operator: [wrong, right])
    file = tmp_path / "result.json"
    status, out, err = bench("add", "--shape", "999", "--json", file, "--lines")
    wrong_row, right_row, *_ = json.loads(file.read_text())["cases"][0]["rows"]
    assert (status, wrong_row["correct"], wrong_row["time_us"]) == (1, False, None)
    assert told in wrong_row["reason"]
    assert "WRONG" in err
    assert {"correct=FAIL", "precheck=FAIL", "median_ms=NA"} < set(out.splitlines()[1].split())
    assert right_row["time_us"] > 0


def test_a_run_is_kept_with_its_sources_and_samples(bench):
    _, out, _ = bench(*QUICK, "--warmup", "1", "--repeat", "7", "--json", "-")
    record = Store().load(json.loads(out)["id"]).record
    assert len(record.sources["lanewise/operators/add"]) == 64
    assert (record.device, record.method["repeat"]) == ("sim:gfx1201", 7)
    assert "torch" in record.versions
    kept = [(it.time_is, len(it.samples_us)) for it in record.measurements]
    assert kept == [("predicted", 0), ("measured", 7)]


def test_a_store_that_fails_costs_only_a_message(bench, monkeypatch):
    def refuse(store, record):
        raise StoreError("the disk is full")

    monkeypatch.setattr(Store, "save", refuse)
    status, out, err = bench(*QUICK)
    assert (status, "lw.ops.add" in out, "not kept: the disk is full" in err) == (0, True, True)


def test_an_interrupted_sweep_keeps_its_finished_cases(bench, monkeypatch):
    run = runner.Bench.run

    def run_first(self, case, progress):
        if case.shape != (999,):
            raise KeyboardInterrupt
        return run(self, case, progress)

    monkeypatch.setattr(runner.Bench, "run", run_first)
    status, out, _ = bench(*QUICK, "--shape", "5", "--json", "-")
    document = json.loads(out)
    assert (status, len(document["cases"])) == (130, 1)
    assert document["notes"] == ["it stopped before its end: interrupted"]


def test_every_simulated_line_says_so(bench):
    _, out, _ = bench(*QUICK, "--lines")
    env, result = (
        dict(it.split("=", 1) for it in shlex.split(line)[1:]) for line in out.splitlines()
    )
    assert (env["gpu"], env["simulated"]) == ("AMD Radeon RX 9070 XT (simulated)", "1")
    assert (result["time_is"], result["correct"], result["shape"]) == ("predicted", "OK", "999")
    assert {"operator", "implementation", "runtime", "dtype", "median_ms"} < set(result)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["summ"], "did you mean sum?"),
        (["../add"], "no problem called"),
        (["nowhere.py"], "no such file"),
        (["add", "nowhere.hip"], "no such file"),
        (["add", "--shape", "3,4"], "takes n"),
        (["add", "--dtype", "int8"], "not one of float32, float16, bfloat16"),
        (["add", "--device", "sim:gfx9"], "unknown device"),
        (["add", "--json", "no/such/folder/out.json"], "there is no folder"),
        (["add", "--json", "."], "it is a folder"),
        (["add", "--html", "mine.py"], "is a source file"),
        (["add", "--json", "out", "--html", "./out"], "give each its own file"),
        (["add", "--json", "-", "--lines"], "both want standard output"),
        (["add", "--only", "cuda"], "no row matches 'cuda'"),
        (["add", "--baseline", "wide"], "could be hip/03_wide_accesses or triton/"),
        (["add", "--repeat", "0"], "--repeat"),
        (["add", "--budget", "nan"], "not a positive number"),
    ],
)
def test_unusable_input(bench, words, message):
    status, out, err = bench(*words)
    assert (status, out) == (2, "")
    assert message in err


@pytest.mark.parametrize(
    ("words", "wanted", "message"),
    [
        (["add", "--shape", "2^40"], 3, "smaller --shape"),
        (["add", "--scope", "host"], 3, "needs a GPU"),
        (["attention", "--shape", "1,3,8,32,2,8"], 2, "PyTorch's attention refuses"),
    ],
)
def test_a_case_that_cannot_be_run(bench, words, wanted, message):
    status, _, err = bench(*words)
    assert (status, message in err) == (wanted, True)


def test_without_torch_one_line_says_what_to_install(bench, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    status, _, err = bench("add")
    assert (status, err.count("\n")) == (3, 1)
    assert "pip install '/path/to/lanewise[torch]'" in err


@pytest.mark.gpu
def test_a_gpu_measures_every_row(bench):
    status, out, _ = bench("sum", "--device", "gpu", "--shape", "2^20", "--json", "-")
    rows = json.loads(out)["cases"][0]["rows"]
    assert status == 0
    assert {(row["correct"], row["time_is"]) for row in rows} == {(True, "measured")}
    assert max(row["speed_vs_best_peer"] for row in rows if row["kind"] == "peer") == 1
    assert [row["name"] for row in rows if row["speed"]] == ["lw.ops.sum"]
