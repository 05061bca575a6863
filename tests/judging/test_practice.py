"""The practice problems' solutions and starters before the judge, and a few injected faults."""

import sys
from pathlib import Path

import pytest

from lanewise.judging.judge import Judge, read_candidate
from lanewise.judging.practice import SUFFIXES, load_spec, problem_names, solution_path
from lanewise.judging.practice.starters import starter
from lanewise.operators.spec import operator_names
from lanewise.results.verdicts import Assignment, Source, Terms

FAULTS = Path(__file__).parents[2] / "benchmarks" / "faults"
IN_TRITON = ("embedding", "histogram", "cross_entropy")


def small_judge(name, device="sim:gfx1201"):
    spec = load_spec(name)
    sizes = zip(spec.dimensions, spec.edge_shapes[1], strict=False)
    return Judge(Assignment(name, device, tuple(f"{word}={size}" for word, size in sizes)))


def solutions():
    """Usually one for each problem that has no ladder. The ladders have tests of their own."""
    for name in problem_names():
        for language in SUFFIXES:
            is_usual = name not in operator_names() and (name in IN_TRITON) == (language != "hip")
            marks = [pytest.mark.slow] * (not is_usual) + [pytest.mark.triton] * (language != "hip")
            yield pytest.param(name, language, "sim:gfx1201", marks=marks)
            yield pytest.param(name, language, "sim:gfx942", marks=pytest.mark.slow)
            yield pytest.param(name, language, "gpu", marks=[pytest.mark.gpu, pytest.mark.slow])


@pytest.mark.parametrize(("name", "language", "device"), list(solutions()))
def test_a_solution_is_correct_with_no_finding(name, language, device):
    with small_judge(name, device) as judge:
        verdict = judge.judge(read_candidate(solution_path(name, language)), Terms(timed=False))
    assert verdict.is_correct, verdict.reason
    assert not verdict.findings and len({it.case for it in verdict.checks}) > 1


@pytest.mark.parametrize(
    "name",
    [pytest.param(it, marks=[pytest.mark.slow] * (it != "rope")) for it in problem_names()],
)
def test_a_starter_runs_and_lacks_only_its_answer(name):
    with small_judge(name) as judge:
        for language, suffix in SUFFIXES.items():
            file = name + suffix
            verdict = judge.judge(Source(file, starter(name, language, file)))
            assert (verdict.verdict, verdict.cause) == ("wrong", "mismatch"), verdict.reason


def test_injected_faults_that_change_a_result_are_caught(monkeypatch):
    monkeypatch.setattr(sys, "path", [str(FAULTS), *sys.path])
    import inject
    import mutants

    assert len({it.text for it in mutants.sample(0)[:280]}) >= 270
    oracle, chosen = inject.Oracle("sim:gfx1201"), mutants.sample(0, ["hip"], ["swiglu"])[:3]
    try:
        entries = list(inject.examine("swiglu", None, chosen, "sim:gfx1201", oracle))
    finally:
        oracle.close()
    assert [it["effect"] for it in entries] == ["changed"] * 3
    assert [it["verdict"] for it in entries] == ["wrong", "wrong", "invalid"]  # a grid of nothing
