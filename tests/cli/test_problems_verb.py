"""`lanewise problems`: the list, one problem, the files that it writes, and the best result."""

import ast
import math
from pathlib import Path

import pytest
from in_process import lanewise

from lanewise.judging.practice import load_spec, problem_names, solution_path
from lanewise.judging.practice.starters import parameters
from lanewise.records.store import Store
from lanewise.results.records import Measurement, Record


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LANEWISE_HOME", str(tmp_path / "home"))


def keep(kind, name, correct=True, time_is="predicted", **details):
    row = Measurement(name, "float32 8", 10.0, time_is, correct=correct, details=details)
    device = "gpu:0" if time_is == "measured" else "sim:gfx1201"
    return Store().save(Record(kind, "add", device, sources={"a/k.hip": ""}, measurements=(row,)))


def best():
    (problem,) = lanewise("problems", "add", "--json", "-").json["problems"]
    return problem["attempts"], problem["best"] and problem["best"]["share_of_limit"]


def test_the_list_rises_in_level():
    problems = lanewise("problems", "--json", "-").json["problems"]
    levels = [it["level"] for it in problems]
    assert len(problems) >= 15 and levels == sorted(levels) and set(levels) == {1, 2, 3, 4, 5}
    assert "0 of 17 solved. Next: lanewise problems add" in lanewise("problems").stdout


@pytest.mark.parametrize("name", problem_names())
def test_the_stated_arrays_are_the_ones_that_are_drawn(name):
    torch = pytest.importorskip("torch")
    spec, arrays = load_spec(name), [it for it in parameters(name) if it.shape is not None]
    shape = (7, 5, 3, 11, 13)[: len(spec.dimensions)]
    case = type(spec.cases[0])(shape, arrays[-1].type)
    inputs = spec.draw_inputs(case, torch.Generator())
    sizes = dict(zip(spec.dimensions, shape, strict=True))
    for stated, drawn in zip(arrays, [*inputs, spec.reference(*inputs)], strict=True):
        assert tuple(eval(it, sizes) for it in stated.shape) == drawn.shape
        assert f"torch.{stated.type}" == str(drawn.dtype)
    if name != "embedding":  # whose table is not all read
        moved = sum(math.prod(eval(it, sizes) for it in array.shape) for array in arrays)
        assert spec.elements_moved(shape) == moved


@pytest.mark.parametrize("name", problem_names())
def test_a_problem_is_shown_and_started(name):
    assert 'extern "C" void solve(' in lanewise("problems", name).stdout
    assert lanewise("problems", name, "--start", "triton").status == 0
    *_, solve = ast.parse(Path(f"{name}.py").read_text()).body
    assert [it.arg for it in solve.args.args] == [it.name for it in parameters(name)]


def test_a_file_is_never_replaced():
    Path("rope.hip").write_text("mine")
    Path("link.hip").symlink_to("elsewhere.hip")
    for more in ([], ["-o", "."], ["-o", "link.hip"]):
        said = lanewise("problems", "rope", "--start", "hip", *more)
        assert said.status == 2 and "is already there" in said.stderr
    assert Path("rope.hip").read_text() == "mine" and not Path("elsewhere.hip").exists()


def test_a_solution_is_written_beside_the_starter():
    said = lanewise("problems", "rope", "--solution", "hip", "--json", "-")
    assert said.json["written"] == "rope_solution.hip"
    assert Path("rope_solution.hip").read_text() == solution_path("rope", "hip").read_text()


@pytest.mark.parametrize(
    ("words", "told"),
    [
        (["layernorm"], "did you mean layer_norm?"),
        (["--start", "hip"], "needs a problem"),
        (["add", "-o", "k.hip"], "--start or --solution"),
        (["add", "--start", "hip", "--solution", "hip"], "one at a time"),
        (["add", "--start", "hip", "-o", "k.py"], "must end in .hip"),
        (["add", "--start", "hip", "-o", "no/k.hip"], "cannot write no/k.hip"),
    ],
)
def test_bad_words_are_refused(words, told):
    said = lanewise("problems", *words)
    assert said.status == 2 and told in said.stderr


def test_the_best_result_is_the_users_own_right_one_and_measured_if_any_is():
    keep("judge", "k.hip", correct=False, share_of_limit=0.9)
    assert best() == (1, None) and "not right yet, in 1 run" in lanewise("problems").stdout
    keep("judge", "k.hip", share_of_limit=0.6)
    keep("bench", "k.hip", share_of_limit=0.5)
    keep("bench", "lw.ops.add", share_of_limit=0.99)
    assert best() == (3, 0.6)
    keep("judge", "k.hip", time_is="measured", share_of_limit=0.4)
    assert "40% of the limit, measured on gpu:0" in lanewise("problems").stdout


def test_a_damaged_store_costs_only_the_results():
    Path("home").mkdir()
    Path("home/records.sqlite").write_text("not a database" * 100)
    said = lanewise("problems")
    assert said.status == 0 and "attention" in said.stdout and "left out" in said.stderr
