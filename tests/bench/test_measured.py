"""What only a GPU's run has, on made-up timings: verdicts, warnings, processes, and the page."""

import json
import shlex
from dataclasses import replace
from html.parser import HTMLParser

import pytest

from lanewise.bench import processes
from lanewise.bench.counters import COUNTERS, explain
from lanewise.bench.forecast import probe_case, too_slow
from lanewise.bench.request import Request
from lanewise.measure.peaks import data_sheet
from lanewise.measure.statistics import paired, summarize
from lanewise.measure.timer import Counts
from lanewise.operators.spec import Case, load_operator
from lanewise.report.bench import charts, lines, text
from lanewise.report.bench.document import to_json, to_record
from lanewise.report.bench.page import page_html
from lanewise.results.bench import BenchResult, CaseResult, Conditions, Row
from lanewise.results.peaks import Peaks
from lanewise.results.timings import Method

METHOD = Method("device", "events", "cold", 2.1)
PEAKS = Peaks(3000, {"bfloat16": 800}, "measured on 2026-01-01")
PRODUCT = "NVIDIA H100 80GB HBM3"
CONDITIONS = Conditions(
    *("matmul", "gpu:0", PRODUCT, "sm_90", 32, 132, 50 << 20, METHOD, None, None, 1),
    *("standard normal", {"torch": "2.11"}, {}, PEAKS, data_sheet(PRODUCT)),
)
NASTY = "<script>'a b'\x1b.py"


def case_of(side, slowdown=2.0):
    bytes_moved, flops = 6 * side**2, 2 * side**3
    limit = PEAKS.limit(bytes_moved, flops, "bfloat16")
    ours, theirs = ([limit.time_us * it] * 20 for it in (slowdown, 4))
    timing = replace(summarize(ours), clock_mhz=1500, throttled=0.8)
    rows = (
        Row(NASTY, "candidate", "triton", correct=True, timing=timing, versus=paired(theirs, ours)),
        Row("cuBLAS", "peer", "torch", correct=True, timing=summarize(theirs)),
    )
    return CaseResult(
        (side,) * 3, "bfloat16", {}, bytes_moved, flops, METHOD, False, limit, rows, "cuBLAS"
    )


def test_the_views_agree_on_the_figures():
    result = BenchResult(CONDITIONS, (case_of(4096),))
    row = json.loads(json.dumps(to_json(result), allow_nan=False))["cases"][0]["rows"][0]
    assert (row["tflops"], row["share_of_limit"], row["speed_vs_best_peer"]) == (400, 0.5, 2)
    assert (row["speed"], row["speedup"]) == ("faster", {"median": 2, "low": 2, "high": 2})
    table = text.case_table(result.cases[0], CONDITIONS)
    assert "400       50%        2.000  faster than cuBLAS (2.000 to 2.000x)" in table
    assert "80% of samples, median 1,500 MHz" in table
    assert "\x1b" not in table
    line = next(lines.result_lines(result.cases[0], CONDITIONS))
    assert {"tflops=400", "time_is=measured", "median_ms=0.343597"} < set(shlex.split(line))


def test_processes_are_pooled_and_must_agree(monkeypatch):
    slowdowns = iter([2, 2, 4])

    def measure(_measurement, tell):
        tell(CONDITIONS)
        tell(case_of(4096, next(slowdowns)))

    monkeypatch.setattr(processes, "in_fresh_process", measure)
    news = []
    processes.run_request(Request("matmul", processes=3), news.append)
    conditions, case = news
    assert case.rows[0].versus.speed == "inconclusive"
    kept = to_record(BenchResult(conditions, (case,))).measurements[0]
    assert (kept.rounds, len(kept.samples_us)) == ((20, 20, 20), 60)


def test_the_page_draws_each_point_and_keeps_names_as_text():
    result = BenchResult(CONDITIONS, tuple(map(case_of, (256, 1024, 4096))))
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.append(tag)
    parser.feed(page_html(result))
    assert (tags.count("details"), tags.count("circle"), tags.count("script")) == (3, 12, 0)
    (roofline,) = charts.rooflines(result)
    assert roofline.roofs[0].points[1] == pytest.approx((800 / 3, 800))
    for chart in (roofline, *charts.sweeps(result)):
        for mark in (mark for series in chart.series for mark in series.marks):
            assert 0 < chart.x(mark.x) < charts.WIDTH and 0 < chart.y(mark.y) < charts.HEIGHT


def test_only_a_case_that_could_be_too_slow_is_probed_and_its_heads_are_left_alone():
    attention, case = load_operator("attention"), Case((1, 16, 16384, 128), "bfloat16")
    assert probe_case(attention, case, 2800, Counts()).shape == (1, 16, 4096, 128)
    assert probe_case(attention, case, 2800, Counts(budget_us=3e6)) is None
    assert too_slow(1.9e6, Counts()) is None
    assert "about 31 s" in too_slow(3.1e7, Counts())


def test_a_step_is_told_by_the_counter_that_its_comment_names_if_that_improved():
    before = dict.fromkeys(COUNTERS, 1000)
    after = before | {"barriers": 500, "wave_instructions": 10, "blocks": 1}
    assert (
        explain(before, after, "no atomics, and one barrier in place of two").counter == "barriers"
    )
    assert explain(before, after, "the same bits every time").counter == "wave_instructions"
    assert explain(before, before | {"dram_bytes": 990}, "DRAM traffic") is None
