import csv
import json
import random
from dataclasses import replace
from pathlib import Path

import pytest
from command_line import run
from in_process import lanewise

from lanewise.measure.profilers.files import read_run
from lanewise.measure.regressions import compare_runs
from lanewise.records.exchange import to_document
from lanewise.report.stored.comparison import comparison_text
from lanewise.report.stored.exports import to_csv, to_markdown
from lanewise.report.stored.run import import_json, show_text
from lanewise.results.errors import InputError
from lanewise.results.records import Measurement, Record


def timed(time_us, name="sum", count=40, time_is="measured", **fields):
    draw = random.Random(time_us)
    samples_us = [time_us * draw.uniform(0.998, 1.002) for _ in range(count)]
    return Measurement(name, "float32 [8]", time_us, time_is, samples_us=samples_us, **fields)


def save(store, *measurements, kind="bench", subject="sum", **fields):
    return store.save(Record(kind, subject, "gpu:0", measurements=measurements, **fields))


def test_lists_newest_first_and_filters(store):
    assert "no run is kept yet" in lanewise("runs", "list").stdout
    save(store, subject="100%.py")
    save(store, kind="run", subject="a\nb\x1b[2J.hip")

    def listed(*words):
        return [it["id"] for it in lanewise("runs", "list", "--json", "-", *words).json["runs"]]

    assert (listed(), listed("--limit", 1), listed("--kind", "bench")) == ([2, 1], [2], [1])
    assert (listed("%"), listed("GPU:0"), listed("none")) == ([1], [2, 1], [])
    _, newest, _ = lanewise("runs", "list").stdout.splitlines()
    assert newest.split()[2:] == ["run", "a\\nb\\x1b[2J.hip", "gpu:0"]


def test_a_programs_run_is_kept_with_its_source_and_its_findings(store, request):
    home = request.config.rootpath / ".lanewise_cache"  # for its compiled checks
    store.path.parent.mkdir()
    (home / "cache").mkdir(parents=True, exist_ok=True)
    (store.path.parent / "cache").symlink_to(home / "cache")
    source = request.config.rootpath / "examples/missing_barrier.hip"
    ran = run(source)
    kept = lanewise("runs", "show", "last", "--json", "-").json
    assert kept["document"] == ran.document
    assert (kept["kind"], kept["device"], len(kept["sources"][str(source)])) == (
        "run",
        "sim:gfx1201",
        64,
    )
    (kernel,) = kept["measurements"]
    assert (kernel["time_is"], kernel["samples_us"]) == ("predicted", [kernel["time_us"]])
    assert "race on staged[31]" in lanewise("runs", "show", 1).stdout


@pytest.mark.parametrize(
    ("before", "after", "speed", "status"),
    [
        (timed(100), timed(100.5), "same", 0),
        (timed(100), timed(104), "slower", 1),
        (timed(100), timed(90), "faster", 0),
        (timed(100, count=1), timed(104, count=1), "inconclusive", 0),
        (timed(100, count=0), timed(150, count=0), "inconclusive", 1),
        (timed(100, count=1, time_is="predicted"), timed(104, time_is="predicted"), "slower", 1),
        (timed(100, time_is="predicted"), timed(200), None, 2),
        (timed(100, correct=True), timed(50, correct=False), None, 1),
        (timed(0), timed(0), "same", 0),
    ],
)
def test_compare_can_fail_a_job(store, before, after, speed, status):
    save(store, before), save(store, after)
    assert lanewise("runs", "compare", 1, 2).status == 0
    said = lanewise("runs", "compare", "last~1", "last", "--fail-on-regression", "--json", "-")
    assert (said.json["changes"][0]["speed"], said.status) == (speed, status)


def test_processes_that_disagree_are_not_one_verdict(store):
    mixed = [*timed(100).samples_us, *timed(110).samples_us, *timed(110).samples_us]
    save(store, timed(100))
    save(store, replace(timed(110), samples_us=mixed, rounds=(40, 40, 40)))
    save(store, replace(timed(110), samples_us=mixed))
    speeds = [lanewise("runs", "compare", 1, it, "--json", "-").json for it in (2, 3)]
    assert [it["changes"][0]["speed"] for it in speeds] == ["inconclusive", "slower"]


def test_compare_names_each_condition_that_differs(store):
    save(
        store,
        timed(1),
        timed(1, "old"),
        product="A",
        versions={"torch": "2"},
        method={"cache": "cold"},
    )
    save(
        store,
        timed(2),
        timed(1, "new"),
        product="B",
        versions={"torch": "3"},
        method={"cache": "warm"},
    )
    said = lanewise("runs", "compare", 1, 2, "--threshold", "150%", "--fail-on-regression")
    assert said.status == 0
    for words in (
        "GPU differs: A, then B",
        "cache differs: cold, then warm",
        "torch differs: 2, then 3",
    ):
        assert words in said.stdout
    assert "only in the first run" in said.stdout and "only in the second run" in said.stdout


@pytest.mark.parametrize(("kind", "speeds"), [("run", ["faster"]), ("bench", [None, None])])
def test_a_launch_shape_may_change_but_a_case_may_not(store, kind, speeds):
    save(store, timed(9), kind=kind), save(store, replace(timed(3), case="other"), kind=kind)
    changes = lanewise("runs", "compare", 1, 2, "--json", "-").json["changes"]
    assert [it["speed"] for it in changes] == speeds


def test_compare_names_the_sources_that_were_edited(store):
    save(store, sources={"a.hip": "1", "b.h": "2"})
    save(store, sources={"a.hip": "1", "b.h": "3", "new.h": "4"})
    assert "\nedited: b.h\n" in lanewise("runs", "compare", 1, 2).stdout


def test_an_exported_run_is_a_baseline_and_imports_whole(store):
    save(store, timed(100, rounds=(20, 20), details={"gbs": 3}), notes=("n",), document={"a": [1]})
    save(store, timed(120))
    assert lanewise("runs", "export", 1, "-o", "base.json").status == 0
    assert lanewise("runs", "compare", "base.json", 2, "--fail-on-regression").status == 1
    Path("base.json").write_text(Path("base.json").read_text(), encoding="utf-16")
    assert lanewise("runs", "import", "base.json", "--json", "-").json["id"] == 3
    assert store.load(3) == replace(store.load(1), id=3)


def test_json_never_shares_its_stream_with_another_format(store):
    save(store, timed(100))
    said = lanewise("runs", "export", 1, "--json", "-", "--format", "csv")
    assert (said.status, said.stdout) == (2, "")
    assert lanewise("runs", "export", 1, "--json", "-", "-o", "run.csv").json
    assert Path("run.csv").exists()


def changed(value, odd):
    """Each copy of a JSON value in which one part is replaced by `odd`."""
    yield odd
    if isinstance(value, dict):
        yield from (value | {key: it} for key in value for it in changed(value[key], odd))
    elif isinstance(value, list) and value:
        yield from ([it, *value[1:]] for it in changed(value[0], odd))


@pytest.mark.parametrize(
    "odd", [None, True, -1, 0, 10**400, 1e308, "", "\ud800", [[]], {}], ids=type
)
def test_an_exported_run_with_any_field_changed_is_shown_or_refused(store, odd):
    details = {"total_us": 3, "mean_us": 2, "counters": {"a": 1}}
    measurements = (
        timed(9, count=2, rounds=(1, 1), details=details),
        Measurement("m", details=details),
    )
    save(store, *measurements, document={"findings": [{"message": "m", "line": 1}]})
    stored, refused = store.load(1), []
    whole = json.loads(json.dumps(to_document(stored)))
    for order in (1, -1):
        for document in changed(whole | {"measurements": whole["measurements"][::order]}, odd):
            Path("odd.json").write_text(json.dumps(document))
            try:
                found = read_run(Path("odd.json"))
            except InputError:
                refused.append(document)
                continue
            compared = comparison_text(compare_runs(stored, found, 0.02))
            texts = [show_text(found, whole=True), to_csv(found), to_markdown(found), compared]
            assert "".join(texts).encode()
            json.dumps(import_json(found), allow_nan=False)
    assert odd in refused


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"format": 1,\n "measurements": [', "odd.json:2: the file is cut off"),
        ('{"format": 2, "measurements": []}', "from a newer Lanewise"),
        ('{"rocprofiler-sdk-tool": []}', "not an exported run"),
        ('{"a": ' + "[" * 100_000, "nested deeper"),
    ],
    ids=["cut", "newer", "other", "deep"],
)
def test_json_that_is_no_exported_run(store, text, cause):
    Path("odd.json").write_text(text)
    said = lanewise("runs", "import", "odd.json")
    assert (said.status, cause in said.stderr) == (2, True)


def test_exported_cells_never_become_formulas_or_markup(store):
    names = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\r=1", "a;=1", "a|<b>[c](d)", "a_b"]
    save(store, *(timed(5, name) for name in names), subject="=cmd")
    rows = list(
        csv.DictReader(lanewise("runs", "export", 1, "--format", "csv").stdout.splitlines())
    )
    assert [row["name"] for row in rows] == [
        *("'=1+1", "'+1", "'-1", "'@SUM(A1)", "' =1", "'\t'=1", "\\r=1", "a;'=1", *names[-2:])
    ]
    assert {(row["subject"], row["median_us"], row["time_is"]) for row in rows} == {
        ("'=cmd", "5.0", "measured")
    }
    lanewise("runs", "export", 1, "-o", "run.md")
    assert "| a\\|&lt;b&gt;\\[c\\](d) |" in Path("run.md").read_text()
    assert "| a_b |" in Path("run.md").read_text()


def test_an_import_is_still_printed_when_the_store_is_damaged(store):
    store.path.parent.mkdir()
    store.path.write_text("not a database at all")
    Path("a.log").write_text("RESULT implementation=tree median_ms=0.25 time_is=measured\n")
    said = lanewise("runs", "import", "a.log", "--json", "-")
    assert (said.json["id"], said.json["kernels"][0]["time_us"], said.status) == (None, 250, 3)
    assert "is damaged" in said.stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["show", "7"], "there is no run 7"),
        (["show", "9" * 25], "there is no run 99"),
        (["show", "last~1"], "the store holds 1"),
        (["show", "latest"], "no run or file called 'latest'"),
        (["compare", "1", "1", "--threshold", "nan"], "takes a percentage"),
        (["export", "1", "-o", "home/records.sqlite"], "would be overwritten"),
        (["import", "a.log", "--json", "a.log"], "would be overwritten"),
        (["list", "--json", "nowhere/a.json"], "there is no folder"),
        (["export", "1", "-o", "/dev/full"], "No space left"),
    ],
)
def test_bad_requests(store, words, cause):
    save(store, timed(1))
    Path("a.log").write_text("mine")
    said = lanewise("runs", *words)
    assert (said.status, cause in said.stderr) == (2, True), said.stderr
    assert Path("a.log").read_text() == "mine"
