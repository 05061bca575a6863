"""Autotuning, prediction, counters and advice, and kernels that Triton's cache already holds."""

import runpy
from types import SimpleNamespace

import pytest
import torch
import triton
import triton.language as tl
from triton_running import empty, faultless, line_in, random, watched

from lanewise.compiler.triton.kernels import TritonKernel
from lanewise.devices.sim import predicting
from lanewise.targets import load_target
from lanewise.targets.stand_ins import triton_chip

pytestmark = pytest.mark.triton


@triton.jit
def increment(x, stride, BLOCK: tl.constexpr):
    at = (tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)) * stride
    value = tl.load(x + at)
    tl.store(x + at, value + 1)


def test_counters_resources_and_machine_code_are_at_python_lines():
    with faultless() as report:
        compiled = increment[(8,)](torch.zeros(4096), 1, BLOCK=512)
    (kernel,) = report.kernels
    lines = {it.line: it.counters for it in kernel.lines if it.file == __file__}
    load, store = (lines[line_in(increment, marker)] for marker in ("tl.load", "tl.store"))
    assert (load.global_load_requests, load.global_load_sectors) == (32, 512)  # 16 bytes a lane
    assert (store.global_store_requests, store.global_store_sectors) == (32, 512)
    assert kernel.name == "increment" and kernel.resources.vgprs == compiled.n_regs > 0


def test_advice_speaks_of_tiles():
    with faultless() as report:
        increment[(256,)](torch.zeros(256 * 512 * 48), 48, BLOCK=512)
    assert "use a 2-D tile" in str(report) and "threadIdx" not in str(report)


def test_a_prediction_changes_nothing_and_is_near_the_launchs_own_time():
    x = torch.zeros(1 << 20)
    with watched() as report:
        with predicting(cold=True, reported=False) as prediction:
            increment[(2048,)](x, 1, BLOCK=512)
        assert not x.any() and not report.kernels
        increment[(2048,)](x, 1, BLOCK=512)
    assert prediction.time_us == pytest.approx(report.kernels[0].time_us, rel=0.1)


def test_the_autotuner_runs_only_the_configuration_that_is_predicted_fastest():
    configs = [triton.Config({"BLOCK": block}, num_warps=4) for block in (1, 512)]
    configs.append(triton.Config({"BLOCK": 512}, num_warps=64))  # more threads than a block has
    tuned, x = triton.autotune(configs, key=[])(increment), torch.zeros(1 << 18)
    with faultless() as report:
        tuned[lambda it: (len(x) // it["BLOCK"],)](x, 1)
    assert tuned.best_config is configs[1] and (x == 1).all() and len(report.kernels) == 1


def test_an_empty_grid_launches_nothing():
    with watched() as report:
        increment[(0,)](empty(0), 1, BLOCK=512)
    assert not report.kernels and not report.findings


def test_a_copy_of_a_file_is_told_of_under_its_own_name(tmp_path):
    text = "import triton, triton.language as tl\n@triton.jit\ndef k(x):\n  tl.store(x + 9, 1)\n"
    for name in ("first.py", 'sec"ond é.py'):
        (tmp_path / name).write_text(text)
        with watched() as report:
            runpy.run_path(str(tmp_path / name))["k"][(1,)](random(2))
        assert [(it.file, it.line) for it in report.findings] == [(str(tmp_path / name), 4)]


def test_an_amd_chip_stands_in_for_an_nvidia_one():
    target, note = triton_chip(load_target("h100"))
    assert target.name == "gfx1201" and "h100" in note and "sim:gfx1201" in note
    assert triton_chip(load_target("gfx942")) == (load_target("gfx942"), None)


def test_tritons_library_is_known_when_another_environment_filled_the_cache():
    path = "/other/lib/python3.12/site-packages/triton/language/standard.py"
    spelled = TritonKernel.spelled(SimpleNamespace(_own_file=None), path)
    assert spelled == "<built-in>/triton/language/standard.py"
