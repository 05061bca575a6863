"""The whole command, with the real judge on the simulator."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from command_line import LANEWISE
from in_process import lanewise

from lanewise.agent.knobs.screen import Screen
from lanewise.agent.tasks import default_start, make_task
from lanewise.records import store
from lanewise.results.campaigns import History, Rules
from lanewise.results.verdicts import Assignment, Source, Statement

PROBLEM = """import torch
n = 4099
class Model(torch.nn.Module):
    def forward(self, x): return x + x
def get_inputs(): return [torch.randn(n)]
def get_init_inputs(): return []
"""
# One block does it all, so more threads are faster; 2,048 are too many to launch.
HIP = """#include <hip/hip_runtime.h>
#include "../twice.h"
#define THREADS 32  // tune: 32, 256, 2048
__global__ void k(const float* x, float* y, int n) {
  for (int i = threadIdx.x; i < n; i += THREADS) y[i] = twice(x[i]);
}
extern "C" void solve(const float* x, float* y, int n) { k<<<1, THREADS>>>(x, y, n); }"""
TRITON = """import triton, triton.language as tl
@triton.jit
def k(x, y, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, 2 * tl.load(x + at, mask=at < n), mask=at < n)
def solve(x, y, n): k[(triton.cdiv(n, 64),)](x, y, n, BLOCK=64)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The caches stay shared, and only the store is this test's own."""
    monkeypatch.setattr(store, "FILE_NAME", str(tmp_path / "records.sqlite"))
    monkeypatch.setenv("LANEWISE_DEVICE", "sim")
    monkeypatch.chdir(tmp_path)
    Path("problem.py").write_text(PROBLEM)
    Path("kernels").mkdir()
    Path("kernels/k.hip").write_text(HIP, newline="\r\n")
    Path("twice.h").write_text("__device__ inline float twice(float x) { return 2 * x; }\n")


def test_a_campaign_that_is_killed_resumes_and_leaves_a_diff_that_applies():
    words = ["optimize", "problem.py", "--start", "kernels/k.hip", "--resume"]
    setup = f"from lanewise.records import store; store.FILE_NAME = {store.FILE_NAME!r}; "
    command = [*LANEWISE[:-1], setup + LANEWISE[-1], *words]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as first:
        line = next(it for it in first.stdout if "THREADS=" in it)
        os.kill(first.pid, signal.SIGKILL)
    assert "leads" in line and "unfinished" in lanewise("runs", "list").stdout
    Path("twice.h").unlink()  # the campaign has its own

    found = lanewise(*words, "--json", "-").json
    rows = [(it["verdict"], it["accepted"], it["time_is"]) for it in found["candidates"]]
    assert rows == [("correct", None, "predicted")] * 2
    assert "2,048 threads" in found["pruned"][0]["reason"]
    assert (found["id"], found["stopped"], len(found["shortlist"])) == (1, "exhausted", 2)
    assert len(lanewise("runs", "replay", 1, "--json", "-").json["decisions"]) == 2
    assert Path(found["best"]).parent.with_name("twice.h").is_file()
    subprocess.run(["patch", "-p0", "-i", found["diff"]], check=True)
    assert Path("kernels/k.hip").read_bytes() == Path(found["best"]).read_bytes()
    assert "THREADS 256 " in Path(found["best"]).read_text()


@pytest.mark.slow
def test_a_wrong_start_is_not_tuned_and_measuring_again_agrees():
    Path("twice.h").write_text("__device__ inline float twice(float x) { return 3 * x; }\n")
    said = lanewise("optimize", "problem.py", "--start", "kernels/k.hip", "--json", "found.json")
    found = json.loads(Path("found.json").read_text())
    assert (said.status, found["best"], len(found["candidates"])) == (1, None, 1)
    again = lanewise("runs", "replay", "last", "--measure", "--json", "-").json
    assert (again["agrees"], [it["verdict"] for it in again["measured"]]) == (True, ["wrong"])


def objections(name, *texts):
    Path(name).write_text(texts[0])
    task, _ = make_task(Assignment("problem.py"), Path(name))
    history = History(1, task, Statement("problem.py", "sim:gfx1201", "", ""), 0, Rules())
    screen = Screen(history, Source(name, texts[0]), pytest.fail)
    try:
        return [screen.objection(Source(name, it)) for it in texts]
    finally:
        screen.close()


def test_the_compilers_figures_prune_hip():
    kernel = """__global__ void k(float* x, int at) {{
      __shared__ volatile float lds[{}]; volatile float own[{}];
      own[at] = lds[at]; lds[threadIdx.x] = *x = own[threadIdx.x]; }}"""
    kernel = "#include <hip/hip_runtime.h>\n" + kernel
    found = objections("k.hip", *(kernel.format(*it) for it in [(64, 4), (64, 400), (40000, 4)]))
    assert found[0] is None and "spills 1,6" in found[1]
    assert found[2] == "it needs 160,000 bytes of LDS, and the limit is 65,536"


@pytest.mark.triton
def test_the_compilers_figures_prune_triton_and_other_failures_are_left_to_the_judge():
    texts = TRITON, TRITON.replace("=64", "=48"), "raise SystemExit", TRITON + "\n"
    found = objections("k.py", *texts)
    assert [bool(it) for it in found] == [False, True, False, False]
    assert "power of 2" in found[1]


def test_a_python_start_takes_its_own_modules_along():
    Path("kernels/own").mkdir()
    texts = {"k.py": "import torch, own.a", "own/a.py": "from . import b", "own/b.py": "import k"}
    for name, text in {**texts, "unused.py": ""}.items():
        Path("kernels", name).write_text(text)
    task, text = make_task(Assignment("add"), Path("kernels/k.py"))
    assert {task.name: text, **task.companions} == texts


def test_the_start_when_none_is_given():
    assert default_start("softmax", "sim:gfx1201").name == "softmax.hip"
    assert default_start("softmax", "gpu:0").name == "softmax.py"
    assert default_start("problem.py", "sim") is None
    Path("kernels/submission.py").write_text(TRITON)
    assert default_start("kernels", "sim") == Path("kernels/submission.py")


@pytest.mark.parametrize(
    ("words", "told"),
    [
        ("", "name a problem"),
        ("sofmax", "did you mean softmax?"),
        ("problem.py", "give one with --start"),
        ("add --start none.py", "no such file"),
        ("add kernels/k.hip", "write --start kernels/k.hip"),
        ("add --time soon", "no length of time"),
        ("add --knob BLOK=1", "no number called 'BLOK'"),
        ("add --base-url http://localhost:1", "name one with --model"),
        ("add --output problem.py/out", "not a folder"),
        ("add --kernel k --set n=1", "leave out"),
        ("--resume", "no campaign to resume"),
        ("--resume 7", "there is no run 7"),
    ],
)
def test_what_is_refused_stores_nothing(words, told):
    said = lanewise("optimize", *words.split())
    assert (said.status, told in said.stderr) == (2, True), said.stderr
    assert not Path(store.FILE_NAME).exists()
