"""`run --profile`, with a mock that takes and writes what rocprofv3's manual describes."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from command_line import run
from in_process import lanewise

from lanewise.compiler.vendor import rocm
from lanewise.devices.driver import Card
from lanewise.programs.gpu.profile import run_profiled
from lanewise.report.profiled import profiled_json, profiled_text
from lanewise.results.errors import UnsupportedError
from lanewise.results.kernels import LaunchShape
from lanewise.results.profiles import Counters
from lanewise.results.runs import KernelRun, RunResult

ROCPROFV3 = """
import argparse, pathlib, subprocess, sys
parser, at = argparse.ArgumentParser(allow_abbrev=False), sys.argv.index("--")
parser.add_argument("--pmc", nargs="*")
parser.add_argument("-f", "--output-format", nargs="+", choices=["csv", "rocpd"], default=["rocpd"])
parser.add_argument("-d", "--output-directory", type=pathlib.Path)
options = parser.parse_args(sys.argv[1:at])
status = subprocess.call(sys.argv[at + 1 :])
values = {"SQ_INSTS_TEX_LOAD": 16, "SQ_INSTS_TEX_STORE": 4, "SQ_INSTS_LDS": 9, "FETCH_SIZE": 2}
(options.output_directory / "host").mkdir()
name = f"host/42_counter_collection.{options.output_format[0]}"
with open(options.output_directory / name, "w") as file:
    print("Dispatch_Id,Grid_Size,Kernel_Name,Workgroup_Size,Counter_Name,Counter_Value", file=file)
    for dispatch, (threads, factor) in enumerate([(128, 1), (128, 1), (256, 2)]):
        for name in options.pmc:
            value = values.get(name, 0) * factor
            print(f'{dispatch},{threads},"void scale<4u>(float*)",64,{name},{value:e}', file=file)
sys.exit(status)
"""
KERNELS = tuple(
    KernelRun("scale", "scale<4>", LaunchShape((blocks, 1, 1), (64, 1, 1)), 1, 5.0, "measured")
    for blocks in (2, 4)
)
TIMED = RunResult("gpu:0", False, 0, "none", kernels=KERNELS)


@pytest.fixture
def profile(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(rocm, "roots", list)
    gpu = SimpleNamespace(index=0, card=Card("amd", "Radeon", "gfx1201", 65536))
    script = tmp_path / "script.py"
    script.write_text("import sys; print('again'); open(sys.argv[1], 'w')")

    def profile(tool, simulate):
        if tool:
            (tmp_path / "rocprofv3").write_text(f"#!{sys.executable}\n{tool}")
            (tmp_path / "rocprofv3").chmod(0o755)
        arguments = [str(tmp_path / "ran")]
        return run_profiled(lambda: TIMED, [str(script)], arguments, simulate, gpu, 60, len)

    return profile


def simulate(device, _limit_s):
    counted = SimpleNamespace(counters=Counters(global_load_requests=8, shared_load_requests=9))
    return RunResult(device, True, 0, "none", kernels=(replace(KERNELS[0], profile=counted),))


def test_rocprofv3s_counters_stand_beside_the_simulators(profile, tmp_path, capfd):
    result = profile(ROCPROFV3, simulate)
    assert (tmp_path / "ran").exists() and capfd.readouterr().out == ""
    small, large = (
        {it["name"]: (it["measured"], it["simulated"]) for it in kernel["counters"]}
        for kernel in profiled_json(result.profiled)["kernels"]
    )
    assert small == {
        "global_load_requests": (16, 8),
        "global_store_requests": (4, 0),
        "shared_requests": (9, 9),
        "shared_conflict_passes": (None, 0),
        "fetched_bytes": (2048, None),
    }
    assert large["global_load_requests"] == (32, None)
    text = " ".join(profiled_text(result.profiled, result.kernels).split())
    assert "counted on sim:gfx1201 ratio global_load_requests 16 8 2.00" in text
    assert "shared_conflict_passes unavailable 0" in text and "stable_std" in text


def test_the_profilers_side_stands_when_the_simulator_cannot(profile):
    def refuse(_device, _limit_s):
        raise UnsupportedError("rocBLAS is not simulated")

    profiled = profile(ROCPROFV3, refuse).profiled
    assert profiled.kernels[0].counters[0].measured == 16
    assert "rocBLAS is not simulated" in profiled.notes[-1]


def test_a_profiler_that_fails_costs_no_time(profile):
    result = profile("raise SystemExit('E2025 Unable to find counter X\\nbye')", simulate)
    assert (result.kernels, result.exit_status) == (KERNELS, 3)
    assert result.error.message == "rocprofv3 gave no counters: E2025 Unable to find counter X"


def test_a_missing_profiler_is_named(profile):
    with pytest.raises(UnsupportedError, match="needs rocprofv3"):
        profile(None, simulate)


def test_it_needs_a_gpu(request):
    source = request.config.rootpath / "examples/block_sum.hip"
    said = lanewise("run", "--profile", "--device", "sim", source)
    assert (said.status, "real GPU" in said.stderr) == (2, True)


@pytest.mark.gpu
def test_ncu_counts_what_the_simulator_counts():
    if not Path("/dev/nvidiactl").exists():
        pytest.skip("needs an NVIDIA GPU")
    pytest.importorskip("ziglang")
    cases = Path(__file__).parents[2] / "cases/counters"
    expected = json.loads((cases / "expected.json").read_text())["strided_copy.hip"]["kernels"]
    kernels = run("--profile", cases / "strided_copy.hip").document["profile"]["kernels"]
    assert len(kernels) == len(expected)
    for kernel in kernels:
        pair = next(it for it in kernel["counters"] if it["name"] == "global_load_sectors")
        assert pair["measured"] == pair["simulated"] > 0
