"""The user's own problems and candidates, which run in a process of their own."""

import hashlib
import json
import textwrap
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "swiglu"
SMALL = ("--set", "rows=3", "--set", "columns=401")
TORCH_MODEL = """
import torch
calls = []
class ModelNew(torch.nn.Module):
    def forward(self, gate, up):
        calls.append(1)
        {}
        return torch.nn.functional.silu(gate) * up
"""


def written(folder, files):
    for name, text in files.items():
        (folder / name).write_text(textwrap.dedent(text))
    return [folder / name for name in files]


@pytest.mark.parametrize("device", ["sim", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_each_candidate_gets_its_own_verdict(bench, tmp_path, device):
    triton = (EXAMPLE / "fused.py").read_text()
    others = {
        "talks.py": TORCH_MODEL.format("print('RESULT', columns)"),
        "solves.py": "def solve(g, u, out, columns): out[:, :columns] = g * g.sigmoid() * u",
        "raises.py": TORCH_MODEL.format("1 / 0"),
        "tires.py": TORCH_MODEL.format("if len(calls) > 2: return up * 1"),
        "scribbles.py": TORCH_MODEL.format("return torch.nn.functional.silu(gate).mul_(up.neg_())"),
    }
    if device == "sim":
        others["overruns.py"] = triton.replace("gate + at, mask=at < n", "gate + at")
    files = [EXAMPLE / "fused.py", EXAMPLE / "fused.hip", *written(tmp_path, others)]
    words = *SMALL, "--device", device, "--skip", "compile", "--json", "-"
    status, out, _ = bench(EXAMPLE / "problem.py", *files, *words)
    document = json.loads(out)
    (case,) = document["cases"]
    assert (status, case["shape"], case["bytes"], case["flops"]) == (1, [3, 401], 14436, 2406)
    assert document["sources"] == {
        str(it): hashlib.sha256(it.read_bytes()).hexdigest()
        for it in (EXAMPLE / "problem.py", *files)
    }
    rows = {row["name"]: row for row in case["rows"]}
    assert all(
        rows[name]["time_us"] > 0 for name in ("fused.py", "fused.hip", "talks.py", "solves.py")
    )
    told = {
        "raises.py": "raises.py:7: ZeroDivisionError",
        "tires.py": "right at first, but after the timing",
        "scribbles.py": "changed input 1",
        "overruns.py": "overruns.py:13: error",
    }
    for name in told.keys() & others.keys():
        assert (rows[name]["correct"], rows[name]["time_us"]) == (False, None)
        assert told[name] in rows[name]["reason"]


def test_a_crash_names_the_candidate(bench, tmp_path):
    (file,) = written(tmp_path, {"dies.py": "import ctypes\ndef add(a, b): ctypes.string_at(0)"})
    status, _, err = bench("add", file, "--shape", "5", "--skip", "ops")
    assert (status, "crashed (Segmentation fault) while checking dies.py" in err) == (1, True)


def test_a_gpu_mode_task_is_checked_by_its_own_checker(bench, tmp_path):
    (tmp_path / "task").mkdir()
    written(tmp_path, {"common.py": "FACTOR = 3"})
    task = {
        "task.yml": """
            files:
              - {"name": "submission.py", "source": "@SUBMISSION@"}
              - {"name": "utils.py", "source": "../common.py"}
              - {"name": "reference.py", "source": "reference.py"}
            tests: [{"size": 33, "flip": True}]
            benchmarks: [{"size": 100000000, "flip": False}]
            """,
        "reference.py": """
            import torch
            from utils import FACTOR
            def generate_input(size, flip):
                return torch.rand(size, device="cuda"), torch.zeros(size, device="cuda")
            def ref_kernel(data):
                return data[0] * FACTOR
            def check_implementation(data, output):
                return "" if torch.allclose(output, ref_kernel(data)) else "not tripled"
            """,
    }
    written(tmp_path / "task", task)
    kernel = "from utils import FACTOR\ndef custom_kernel(data): return data[1].add_(data[0] * {})"
    files = written(tmp_path, {"right.py": kernel.format("FACTOR"), "wrong.py": kernel.format(2)})
    status, out, _ = bench(tmp_path / "task", *files, "--json", "-")
    (case,) = json.loads(out)["cases"]
    right, wrong, _ = case["rows"]
    assert (status, case["options"], case["bytes"]) == (1, {"size": 33, "flip": True}, 264)
    assert right["correct"]
    assert wrong["reason"].startswith("on [33] and [33], it differs in every element (33 of 33)")
    assert wrong["reason"].endswith("The task's checker says: not tripled")
