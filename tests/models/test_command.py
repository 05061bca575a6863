"""`lanewise model`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from command_line import LANEWISE
from in_process import lanewise
from small_models import trying
from torch.nn import functional as F

from lanewise.judging.python_files import PythonFile
from lanewise.models.general import HandwrittenGelu
from lanewise.models.hot_spots.problems import problem_text
from lanewise.models.operands import Operand
from lanewise.models.profile import kernel_name
from lanewise.models.recording import recording

HERE = Path(__file__).parent
NET = """
import torch
from small_models import Gelu
print("building")
layers = {"<script>": torch.nn.Linear(48, 96), "gelu": Gelu(), "norm": torch.nn.LayerNorm(96)}
model = torch.nn.Sequential(__import__("collections").OrderedDict(layers)).eval()
example_inputs = torch.randn(20, 48)
"""
OWN_KERNEL = """
import torch, triton, triton.language as tl

@triton.jit
def double(x, out, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, 2 * tl.load(x + at))

class Model(torch.nn.Module):
    def forward(self, x):
        assert x.is_cuda
        double[(2,)](x, out := torch.empty_like(x), 64)
        return out.sigmoid()

def get_inputs():
    return [torch.randn(128, device="cuda")]
"""
GPT2 = {"model_type": "gpt2", "n_layer": 1, "n_embd": 32, "n_head": 2, "vocab_size": 64}


@pytest.fixture(autouse=True)
def _in_a_folder_with_one_cheap_change(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("net.py").write_text(NET)
    with trying(HandwrittenGelu()):
        yield


def test_with_no_gpu_it_lists_operators_and_checks_changes():
    said = lanewise("model", "net.py", "--json", "-", "--html", "page.html", "--output", "out")
    assert said.status == 0 and "building" in said.stderr
    document = said.json
    linear = document["profile"]["operators"][0]
    assert linear["shapes"] == [[20, 48], [96, 48], [96]] and linear["module"] == "<script>"
    assert (linear["flops"], linear["bytes"]) == (2 * 20 * 48 * 96, 4 * (960 + 4608 + 96 + 1920))
    assert linear["time_us"] is document["speedup"] is document["helped"] is None
    assert [(it["outcome"], it["calls"]) for it in document["attempts"]] == [("checked", 1)]
    assert [it["operator"] for it in document["hot_spots"]] == ["linear", "layer_norm"]
    page = Path("page.html").read_text()
    assert "&lt;script&gt;" in page and "<script" not in page
    assert "handwritten_gelu: checked" in lanewise("runs", "show", document["id"]).stdout


def test_a_plan_is_applied_only_to_what_it_was_made_for():
    assert lanewise("model", "net.py", "--save", "plan.json").status == 0
    again = lanewise("model", "net.py", "--plan", "plan.json", "--json", "-").json
    assert [(it["change"], it["outcome"]) for it in again["attempts"]] == [("plan", "checked")]
    assert again["summary"].startswith("The plan is right")
    Path("longer.py").write_text(NET.replace("20, 48", "21, 48"))
    for words, told in [
        (["net.py", "--device", "sim:gfx942"], "the plan is for sim:gfx1201"),
        (["net.py", "--dtype", "float16"], "for another model"),
        (["longer.py"], "and not forward(input=float32[21, 48])"),
    ]:
        said = lanewise("model", *words, "--plan", "plan.json")
        assert said.status == 2 and told in said.stderr
    text = Path("plan.json").read_text()
    for old, new, status, told in [
        ("handwritten_gelu", "later", 3, "upgrade Lanewise"),
        ('"gelu"', '"norm"', 1, "norm does not compute GELU"),
    ]:
        Path("edited.json").write_text(text.replace(old, new))
        said = lanewise("model", "net.py", "--plan", "edited.json")
        assert said.status == status and told in said.stdout + said.stderr


def test_random_weights_are_named_wherever_a_figure_is():
    pytest.importorskip("transformers")
    Path("config.json").write_text(json.dumps(GPT2))
    assert "--random-weights" in lanewise("model", ".").stderr
    words = "--random-weights", "--length", 9, "--json", "out.json", "--html", "page.html"
    words += "--image-size", 32
    said, document = lanewise("model", ".", *words), json.loads(Path("out.json").read_text())
    assert document["model"]["weights"] == "random"
    assert document["model"]["inputs"] == "input_ids=int64[1, 9]"
    assert document["attempts"][0]["outcome"] == "checked"
    assert [it.split()[0] for it in document["notes"] if "not used" in it] == ["--image-size"]
    listed = lanewise("runs", "show", document["id"]).stdout
    assert all(
        "random weights" in it for it in (said.stdout, Path("page.html").read_text(), listed)
    )


def test_a_models_own_code_runs_only_if_it_is_trusted():
    pytest.importorskip("transformers")
    config = {"model_type": "mine", "auto_map": {"AutoConfig": "mine.Config"}}
    Path("config.json").write_text(json.dumps(config))
    Path("mine.py").write_text("open('ran', 'w')")
    said = lanewise("model", ".", "--random-weights")
    assert said.status == 2 and "--trust-remote-code" in said.stderr and not Path("ran").exists()


def test_a_model_too_large_for_memory_is_refused_before_it_is_built():
    pytest.importorskip("transformers")
    Path("config.json").write_text(json.dumps(GPT2 | {"n_embd": 1 << 20}))
    said = lanewise("model", ".", "--random-weights")
    assert said.status == 3 and "the model's weights take 52," in said.stderr


@pytest.mark.parametrize(
    ("text", "status", "told"),
    [
        ("def broken(:", 2, "bad.py:1: this is not Python"),
        ("x = 1\nraise ValueError('no')", 2, "bad.py:2: ValueError: no"),
        ("import sys; sys.exit()", 2, "SystemExit"),
        (NET + "model.forward = lambda x: exit(4)", 2, "bad.py:8: the model fails"),
        ("model = 3", 2, "must build an nn.Module"),
        (NET.replace("example_inputs", "other"), 2, "no example inputs"),
        (NET.replace("20, 48", "20, 47"), 2, "fails on its example inputs"),
        (NET.replace("20, 48", "1 << 30, 1 << 20"), 3, "does not fit in memory"),
    ],
)
def test_a_bad_file_is_told_by_its_line(text, status, told):
    Path("bad.py").write_text(text)
    said = lanewise("model", "bad.py")
    assert said.status == status and told in said.stderr


@pytest.mark.parametrize(
    ("words", "told"),
    [
        (["missing.py"], "missing.py"),
        (["./no/such/folder"], "there is no file or folder"),
        (["."], "no folder with a config.json"),
        (["net.py", "--plan", "net.py"], "is not a plan"),
        (["net.py", "--save", "net.py"], "would be overwritten"),
        (["net.py", "--save", "a.json", "--json", "a.json"], "both name a.json"),
        (["net.py", "--model", "openai:any"], "add --optimize"),
    ],
)
def test_bad_flags_are_refused(words, told):
    said = lanewise("model", *words)
    assert said.status == 2 and told in said.stderr


@pytest.mark.parametrize(
    "call",
    [
        lambda: F.conv2d(torch.randn(1, 32, 20, 20), torch.randn(32, 1, 3, 3), None, 2, groups=32),
        lambda: F.embedding(torch.tensor([[3, 90]]), torch.randn(100, 16)),
        lambda: torch.cat([torch.randn(4, 17), torch.randn(4, 40)], 1),
        lambda: torch.randn(20, 30).T.masked_fill(torch.randn(30, 20) > 0, -torch.inf),
        lambda: torch.randn(20, 30).half().add_(torch.randn(30).half(), alpha=2),
        lambda: F.batch_norm(torch.randn(2, 16, 5), torch.randn(16), torch.rand(16) + 0.1),
        lambda: F.gelu(torch.randn(2, 3, 50).permute(2, 0, 1), approximate="tanh"),
    ],
)
def test_a_problem_repeats_the_call_with_its_shapes_and_layouts(call):
    with recording(torch.nn.Identity(), (), spreads=True) as seen:
        wanted = call()
    Path("problem.py").write_text(problem_text(seen.steps[-1], 1))
    defined = PythonFile(Path("problem.py")).run()
    out = defined["Model"]()(*defined["get_inputs"]())
    assert Operand.of(out) == Operand.of(wanted) and not out.isnan().any()


def test_a_kernel_is_named_without_its_arguments():
    assert kernel_name("void at::native::(anonymous namespace)::fill<4, a::b>(int)") == "fill"
    assert kernel_name("void cutlass::Kernel2<cutlass_80_gemm>(x::Params)") == "cutlass_80_gemm"


@pytest.mark.triton
def test_a_triton_kernel_is_listed_by_its_file_and_line():
    Path("own.py").write_text(OWN_KERNEL.replace("is_cuda", "is_cpu").replace("cuda", "cpu"))
    document = lanewise("model", "own.py", "--json", "-").json
    (own,) = (it for it in document["profile"]["operators"] if it["triton"])
    assert (own["name"], own["file"], own["line"], own["bytes"]) == ("double", "own.py", 5, 1024)
    assert any(it["command"].endswith("--kernel double") for it in document["hot_spots"])
    Path("own.py").write_text(Path("own.py").read_text().replace("tl.load", "tl.lode"))
    assert "own.py:7: " in lanewise("model", "own.py").stderr


@pytest.mark.slow
def test_a_file_that_asks_for_cuda_gets_it_and_the_agents_winner_is_tried():
    Path("own.py").write_text(OWN_KERNEL)
    words = ["model", "own.py", "--optimize", "--budget", "1", "--json", "-", "--output", "out"]
    done = subprocess.run([*LANEWISE, *words], capture_output=True, text=True, timeout=600)
    document = json.loads(done.stdout or pytest.fail(done.stderr))
    (winner,) = (it for it in document["attempts"] if it["outcome"] != "not-applicable")
    assert (winner["change"], winner["outcome"], winner["calls"]) == ("winner", "checked", 1)


@pytest.mark.gpu
def test_on_a_gpu_each_kernel_is_put_down_to_its_operator():
    Path("own.py").write_text(OWN_KERNEL)
    profile = lanewise("model", "own.py", "--json", "-").json["profile"]
    operators = {it["name"]: it for it in profile["operators"]}
    assert operators.keys() == {"double", "sigmoid"} and profile["launches"] == 2
    assert operators["double"]["kernels"] == ["double"] and operators["double"]["line"] == 5
    assert profile["busy_us"] == pytest.approx(sum(it["time_us"] for it in operators.values()))


def test_capture_on_the_simulators_stand_in_for_a_gpu():
    words = ["-m", "pytest", "--lanewise=sim", "-p", "no:cacheprovider", HERE / "test_capture.py"]
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0 and "17 passed" in done.stdout, done.stdout
