import json
import os
import subprocess
import sys

import pytest
from command_line import LANEWISE
from in_process import lanewise

from lanewise.doctor import checkup, child, trials
from lanewise.report.doctor import checkup_json, checkup_text
from lanewise.results.doctor import Gpu


def doctor(*words, **variables):
    command = [*LANEWISE, "doctor", "--json", "-", *words]
    done = subprocess.run(command, capture_output=True, env=os.environ | variables, check=False)
    assert done.stderr == b""
    return done.returncode, json.loads(done.stdout)


def test_this_machine_passes_on_its_gpu_or_on_the_simulator():
    status, document = doctor()
    passed = {gate["id"]: gate["passed"] for gate in document["gates"]}
    on_gpu = True if document["gpus"] else None
    assert passed == {"system": on_gpu, "torch": on_gpu, "hip": True, "triton": True}, document
    assert (status, document["diagnoses"]) == (0, [])


def test_the_command_reads_a_sysroot_and_the_packages_on_its_path(machine):
    machine.add_gpu("gfx1100")
    machine.install_amds_wheels("gfx1201")
    status, document = doctor("--sysroot", machine.root, PYTHONPATH=str(machine.site))
    assert (status, document["gpus"][0]["arch"]) == (1, "gfx1100")
    assert [it["id"] for it in document["diagnoses"]] == ["device-wheel-missing"]


@pytest.mark.parametrize(
    ("code", "cause", "limit_s"),
    [
        ("raise OSError('libamdhip64.so.7: cannot open')", "OSError: libamdhip64.so.7", 60),
        ("import os; print('last words', flush=True); os.abort()", "(Aborted): last words", 60),
        ("import sys; sys.exit(0)", "it exited with 0", 60),
        ("import time; time.sleep(600)", "stopped after 0.5 s", 0.5),
    ],
)
def test_a_torch_that_cannot_be_imported(machine, code, cause, limit_s):
    machine.add_gpu("gfx1100")
    machine.install_torch_that(code)
    examined = machine.examine(timeout_s=limit_s)
    (diagnosis,) = examined.diagnoses
    assert (diagnosis.id, examined.is_broken) == ("torch-import-failed", True)
    assert cause in diagnosis.message
    assert examined.gpus[0].arch == "gfx1100"


@pytest.fixture
def launches(radeon, monkeypatch):
    """Examines the made-up machine as if it were this one. Each trial fails as it is told to."""
    survey = child.run

    def examine(**failures):
        def run(trial, *arguments, **options):
            if trial is trials.system:
                return survey(trial, radeon.root, **options)
            seen = Gpu("amd", "gfx1100", "Radeon", 0, multiprocessor_count=96)
            failure = failures.get(trial.__name__)
            return child.Outcome([trials.Torch(gpus=(seen,))], failure and child.Failure(failure))

        monkeypatch.setattr(child, "run", run)
        examined = checkup.examine()
        found = [(it.id, it.severity) for it in examined.diagnoses]
        return examined, [gate.passed for gate in examined.gates], found

    return examine


def test_the_runtimes_view_of_a_gpu_joins_the_kernels(launches):
    examined, passed, found = launches()
    (gpu,) = examined.gpus
    assert (passed, found) == ([True] * 4, [])
    assert (gpu.name, gpu.compute_units, gpu.multiprocessor_count) == ("Radeon", 96, 96)


def test_a_failure_that_no_rule_explains_is_still_an_error(launches):
    examined, passed, found = launches(triton_kernel="fatal error: Python.h: No such file")
    assert (passed, found) == ([True, True, True, False], [("triton-kernel-failed", "error")])
    assert "python3-dev" in examined.diagnoses[0].fix


def test_a_cause_is_told_once_and_is_only_a_warning_if_all_works(launches, radeon):
    radeon.uninstall("amd-torch-device-gfx1100")
    _, passed, found = launches(torch_computes="device kernel image is invalid")
    assert (passed, found) == ([True, False, True, None], [("device-wheel-missing", "error")])
    assert launches()[2] == [("device-wheel-missing", "warning")]


def test_nothing_is_launched_under_an_override_that_could_hang_the_gpu(launches, monkeypatch):
    monkeypatch.setenv("HSA_OVERRIDE_GFX_VERSION", "9.0.0")
    assert launches()[1] == [False, None, None, None]


def test_a_wrong_answer_fails_its_gate(monkeypatch):
    monkeypatch.setattr(trials, "KERNEL", trials.KERNEL.replace("i < n", "i < n - 1"))
    with pytest.raises(trials.LanewiseError, match="wrong answer"):
        list(trials.hip_kernel(["sim"]))


def test_the_report_holds_no_name_and_no_secret(machine, monkeypatch):
    variables = {
        "USER": "jdoe",
        "HOME": "/nfs/people/jane",
        "HF_TOKEN": "hf_0123456789",
        "HIP_API_KEY": "hush",
        "ROCM_PATH": "/nfs/people/jane/rocm",
        "LD_LIBRARY_PATH": "/scratch/jdoe_env/lib:/home/other/lib:/mnt/c/Users/Jane/lib",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    machine.install_torch_that("raise OSError('https://me:hush@x/ hf_0123456789 /tmp/jdoe/a.so')")
    examined = machine.examine()
    said = checkup_text(examined) + json.dumps(checkup_json(examined))
    assert [it for it in ("jdoe", "jane", "other", "hush", "hf_0") if it in said.lower()] == []
    assert examined.environment["ROCM_PATH"] == "'~/rocm'"
    assert not examined.is_broken  # with no GPU, HIP programs run without torch


@pytest.mark.parametrize(
    "words", [["--sysroot", "/no/such"], ["--timeout", "nan"], ["--json", "."]]
)
def test_bad_requests(words):
    assert lanewise("doctor", *words).status == 2


def test_another_platform_is_told_what_works(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(trials.LanewiseError, match="WSL"):
        checkup.examine()
