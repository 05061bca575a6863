"""`lanewise judge` and `lw.judge` as users call them, on each kind of problem."""

import json
import sys
import textwrap
from pathlib import Path

import pytest
from contestants import CHEATS, HONEST
from gate_problem import KERNEL, PROBLEM

import lanewise as lw
from lanewise.cli import main
from lanewise.judging.assignments import portable
from lanewise.judging.judge import Judge
from lanewise.records.store import Store
from lanewise.results.plain import from_plain, to_plain
from lanewise.results.verdicts import Assignment, Source, Terms, Verdict

TASK = {
    "common.py": "SCALE = 1e-6",
    "task/task.yml": """
        files:
          - {name: submission.py, source: "@SUBMISSION@"}
          - {name: utils.py, source: ../common.py}
          - {name: reference.py, source: reference.py}
        tests: [{rows: 3, seed: 1}, {rows: 7, seed: 2}]
        benchmarks: [{rows: 1000000000, seed: 3}]
        """,
    "task/reference.py": """
        import dataclasses, torch
        from utils import SCALE
        @dataclasses.dataclass
        class Config:
            weight: torch.Tensor
        def generate_input(rows, seed):
            generator = torch.Generator(device="cuda").manual_seed(seed)
            x = torch.randn(rows, 203, device="cuda", generator=generator)
            return x, Config(x[0].cos()), torch.empty_like(x)
        def ref_kernel(data):
            x, config, out = data
            out[...] = x.relu() * config.weight * SCALE
            return out
        def check_implementation(data, output):
            return torch.allclose(output, ref_kernel(data), atol=1e-2), "too far"
        """,
}


@pytest.fixture
def command(monkeypatch, capfd, tmp_path):
    monkeypatch.chdir(tmp_path)
    Path("gate.py").write_text(PROBLEM)
    Path("mine.py").write_text(HONEST["plain"].source.text)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["lanewise", "judge", "--device", "sim", *words])
        with pytest.raises(SystemExit) as ending:
            main()
        out, err = capfd.readouterr()
        assert "Traceback" not in err, err
        return ending.value.code, out, err

    return run


def test_a_correct_candidate_is_reported_and_kept(command):
    status, out, _ = command("gate.py", "mine.py", "--set", "rows=3", "--json", "v.json")
    document = json.loads(Path("v.json").read_text())
    assert (status, out.split(":")[:2], "rows=3; this is not" in out) == (
        0,
        ["mine.py", " correct"],
        True,
    )
    expected = {"format": 1, "verdict": "correct", "speed": None, "speedup": None, "delegated": []}
    expected |= {"set": {"rows": 3}, "time_is": "predicted", "findings": []}
    assert {name: document[name] for name in expected} == expected
    (kernel,) = document["kernels"]
    assert kernel["resources"]["vgprs"] and kernel["counters"]["global_store_requests"]
    record = Store().load(document["id"]).record
    assert (record.kind, record.outcome) == ("judge", "correct")
    assert record.measurements[0].time_us == document["time_us"]


def test_a_finding_makes_a_right_answer_wrong(command):
    racy = HONEST["hip, with a workspace and a joined stream"].source.text.replace(
        "  if (i < n)", "  __shared__ int last;\n  last = i;\n  if (last >= 0 && i < n)"
    )
    Path("mine.hip").write_text(racy)
    status, out, _ = command("gate.py", "mine.hip", "--json", "-")
    document = json.loads(out)
    assert (status, document["verdict"], document["cause"]) == (1, "wrong", "finding")
    assert (document["findings"][0]["kind"], document["findings"][0]["file"]) == (
        "race",
        "mine.hip",
    )


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("softmaxx mine.py", 2, "did you mean softmax"),
        ("gate.py mime.py", 2, "did you mean mine.py"),
        ("mine.py gate.py", 2, "name the problem first"),
        ("gate.py mine.py --set depth=3", 2, "no 'depth' to set"),
        ("gate.py mine.py --set rows=3,4", 2, "one value"),
        ("gate.py mine.py --baseline cublas", 2, "no baseline called"),
        ("gate.py mine.py --timeout 0", 2, "not a positive number"),
        ("gate.py mine.py --json mine.py", 2, "overwritten"),
        ("gate.py mine.py --set rows=2^30", 3, "shrink it with --set rows="),
    ],
)
def test_unusable_input(command, words, status, message):
    ended, out, err = command(*words.split())
    assert (ended, out) == (status, "") and message in err


@pytest.mark.parametrize("fault", ["x * 0", "1 / 0", "__import__('os').abort()"])
def test_an_unsound_problem_is_a_verdict(command, fault):
    Path("gate.py").write_text(PROBLEM.replace("x.relu()", fault))
    status, out, _ = command("gate.py", "mine.py", "--json", "-")
    assert (status, json.loads(out)["verdict"]) == (1, "unsound-problem")


def test_a_built_in_problem_is_set_in_the_type_that_solve_takes(tmp_path):
    (tmp_path / "add.hip").write_text("""
        #include <hip/hip_fp16.h>
        #include <hip/hip_runtime.h>
        __global__ void add(const half* a, const half* b, half* out, int n) {
          for (int i = threadIdx.x; i < n; i += 64) out[i] = a[i] + b[i];
        }
        extern "C" void solve(const half* a, const half* b, half* out, int n) {
          add<<<1, 64>>>(a, b, out, n);
        }""")
    verdict = lw.judge("add", tmp_path / "add.hip", device="sim", settings={"n": 300})
    assert (verdict.verdict, verdict.statement.case) == ("correct", "float16 300")


def test_a_seed_draws_the_same_inputs_and_no_seed_never_does(on_simulator):
    source = CHEATS["8 is float16 inside"].source
    first, second = on_simulator.judge(source), on_simulator.judge(source)
    assert first.mismatch != second.mismatch
    assert on_simulator.judge(source, Terms(seed=first.seed)) == first
    assert from_plain(Verdict, json.loads(json.dumps(to_plain(first)))) == first


def test_a_task_travels_whole_and_its_output_buffer_is_poisoned(tmp_path):
    (tmp_path / "task").mkdir()
    for name, text in TASK.items():
        (tmp_path / name).write_text(textwrap.dedent(text))
    assignment = portable(Assignment(str(tmp_path / "task"), "sim"))
    (tmp_path / "common.py").unlink()

    def ruling(body):
        text = f"{KERNEL}\ndef custom_kernel(data):\n    x, config, out = data\n    return {body}"
        verdict = judge.judge(Source("submission.py", text))
        return f"{verdict.verdict}: {verdict.reason}"

    with Judge(from_plain(Assignment, json.loads(json.dumps(to_plain(assignment))))) as judge:
        assert ruling("launch(x, config.weight, out)").startswith("correct")
        assert "never written" in ruling("launch(x, config.weight, out, n=500)")
        assert "zeros" in ruling("launch(x * 0, config.weight, out)")  # its checker passes it


def test_an_operator_that_works_in_place_may_do_so(tmp_path):
    in_place = PROBLEM.replace(
        "x.relu() * self.weight * 1e-6", "x.relu_().mul_(self.weight * 1e-6)"
    )
    (tmp_path / "gate.py").write_text(in_place)
    text = HONEST["plain"].source.text.replace("return launch(x, w)", "return launch(x, w, x)")
    with Judge(Assignment(str(tmp_path / "gate.py"), "sim")) as judge:
        assert judge.judge(Source("mine.py", text)).is_correct
