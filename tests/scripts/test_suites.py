"""The suites beside this file, run as a kernel project would run its own."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from command_line import run

SUITES = Path(__file__).parent / "suites"
QUIET = ["-q", "-rA", "-p", "no:cacheprovider"]


def pytest_in_a_process(*words):
    command = [sys.executable, "-m", "pytest", *QUIET, *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)


def outcomes(output):
    return {name: it for it, name in re.findall(r"(?m)^(PASSED|FAILED|ERROR) \S+::(\w+)", output)}


@pytest.mark.triton
def test_scripts_get_what_they_expect_of_a_gpu():
    ran = run("-m", "pytest", "--", *QUIET, SUITES / "like_a_gpu.py", SUITES / "with_kernels.py")
    assert ran.status == 0, ran.stdout + ran.stderr
    assert ran.findings == []
    assert "skipped" not in ran.stdout
    assert {"double", "fill"} < {it["name"] for it in ran.document["kernels"]}


@pytest.mark.gpu
def test_a_real_gpu_agrees_with_those_expectations():
    done = pytest_in_a_process(SUITES / "like_a_gpu.py")
    assert done.returncode == 0, done.stdout


@pytest.mark.triton
def test_a_finding_fails_the_test_that_caused_it():
    done = pytest_in_a_process("--lanewise=sim:gfx942", SUITES / "with_bugs.py")
    assert done.returncode == 1
    assert outcomes(done.stdout) == {
        "test_out_of_bounds": "FAILED",
        "test_between_two_bugs": "PASSED",
        "test_uninitialized": "FAILED",
    }
    assert "with_bugs.py:14: error: " in done.stdout
    assert re.search(r"ran on sim:gfx942 .*: 2 errors\n  3 launches of 2 kernels", done.stdout)


@pytest.mark.slow
def test_workers_have_the_gpu_from_the_start_and_report_to_lanewise_run(tmp_path):
    (tmp_path / "conftest.py").write_text("import torch\nassert torch.cuda.is_available()")
    shutil.copy(SUITES / "with_bugs.py", tmp_path / "test_bugs.py")
    ran = run("-m", "pytest", "--", *QUIET, "-n", "1", cwd=tmp_path)
    assert (ran.status, ran.document["program_status"]) == (1, 1)
    assert [kind for kind, _, _ in ran.findings] == ["out-of-bounds", "uninitialized"]


def test_the_plug_in_does_nothing_unless_asked(tmp_path):
    (test := tmp_path / "test_modules.py").write_text(
        "import sys\n"
        "def test_modules():\n"
        "    assert 'lanewise.pytest_plugin' in sys.modules\n"
        "    assert not {'numpy', 'torch', 'lanewise.devices', 'typer'} & set(sys.modules)\n"
    )
    done = pytest_in_a_process("-W", "error", test)
    assert done.returncode == 0, done.stdout
    assert not re.search(r"(?m)^lanewise|= lanewise =", done.stdout)


def test_an_unknown_device_is_a_usage_error(tmp_path):
    done = pytest_in_a_process("--lanewise=gfx942", tmp_path)
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert "did you mean sim:gfx942?" in done.stderr
