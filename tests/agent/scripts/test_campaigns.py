"""A script's kernel, from its capture on the simulator to its patch."""

import subprocess
from contextlib import closing

import pytest

from lanewise.agent import scripts
from lanewise.agent.campaign import Campaign
from lanewise.agent.scripts.recording import load_recording
from lanewise.agent.tasks import make_task
from lanewise.records.store import Store
from lanewise.report.patch import patch_text
from lanewise.results.campaigns import Proposal, Sitting
from lanewise.results.errors import InputError, LanewiseError

pytestmark = pytest.mark.triton

KERNELS = """\
import triton
import triton.language as tl

@triton.heuristics({"EVEN": lambda given: given["width"] % given["BLOCK"] == 0})
@triton.jit
def gather(table, ids, bias, sums, width, stride, BLOCK: tl.constexpr, EVEN: tl.constexpr):
    i = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    inside = None if EVEN else i < width
    row = tl.load(table + tl.load(ids + tl.program_id(0)) * width + i, mask=inside)
    at = sums + tl.program_id(0) * stride + i
    tl.store(at, tl.load(at, mask=inside) + row + tl.load(bias + i, mask=inside), mask=inside)

def add_rows(layer, ids, sums):
    width = sums.shape[1]
    grid = len(ids), triton.cdiv(width, 8)
    gather[grid](layer.table, ids, layer.bias, sums, width, sums.stride(0), BLOCK=8)
"""
SCRIPT = """\
import sys
import torch
from kernels import add_rows

class Layer:
    def __init__(self, width):
        self.table = torch.randn(9, width, device="cuda")
        self.bias = torch.zeros(width, device="cuda")

for tokens, width in ((3, 77), (int(sys.argv[1]), 512)):
    layer, ids = Layer(width), torch.randint(9, (tokens,), device="cuda")
    sums = torch.ones(tokens, width + 8, device="cuda")[:, 4:-4]
    add_rows(layer, ids, sums)
    torch.testing.assert_close(sums, 1 + layer.table[ids])
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kernels.py").write_text(KERNELS)
    (tmp_path / "train.py").write_text(SCRIPT)


def test_a_kernel_in_a_module_is_captured_judged_and_patched(tmp_path):
    assignment, start = scripts.prepare("train.py", "gather", ["40"], "sim", print)
    timed, other = load_recording(start.parent).launches
    (sums,) = (timed.views[it] for it in timed.outputs)
    assert (sums.shape, sums.strides, sums.offset) == ((40, 512), (520, 1), 4)
    assert other.views[other.outputs[0]].shape == (3, 77)

    task, text = make_task(assignment, start)
    store = Store(tmp_path / "records.sqlite")
    with closing(Campaign.open(task, Sitting("test"), text, store=store)) as campaign:
        no_bias = campaign.submit(Proposal(text.replace("+ tl.load(bias + i, mask=inside)", "")))
        campaign.submit(Proposal(text.replace("8)", "512)")))
        patch = scripts.conclude(campaign.finish(), tmp_path)
    assert no_bias.verdict.verdict == "wrong"

    assert (patch.before.launches, patch.after.launches, patch.time_is) == (2, 2, "predicted")
    assert patch.after.kernel_us < patch.before.kernel_us and "predicted" in patch_text(patch)
    assert (tmp_path / "kernels.py").read_text() == KERNELS
    subprocess.run(["git", "apply", patch.file], check=True)
    assert (tmp_path / "kernels.py").read_text() == KERNELS.replace("8)", "512)")


@pytest.mark.parametrize(
    ("text", "kernel", "status", "told"),
    [
        ("print('no data'); exit(4)", "gather", 1, "ends with status 4\n  no data"),
        ("exit('sk-' + 'a' * 30)", "gather", 1, r"status 1\n  \[redacted\]"),
        ("print(", "gather", 2, "SyntaxError"),
        ("", "gather", 2, "imports no Triton"),
        ("", "../gather", 2, "the name of a function"),
    ],
)
def test_a_script_that_gives_no_launch_is_refused(tmp_path, text, kernel, status, told):
    (tmp_path / "bad.py").write_text(text)
    with pytest.raises(LanewiseError, match=told) as raised:
        scripts.prepare("bad.py", kernel, [], "sim", print)
    assert raised.value.exit_status == status


@pytest.mark.slow
def test_a_misspelt_kernel_is_told_with_its_nearest():
    with pytest.raises(InputError, match="did you mean gather"):
        scripts.prepare("train.py", "gahter", ["1"], "sim", print)
