import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from lanewise.doctor import system
from lanewise.report.doctor import checkup_text

OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"
BUILT_FOR = "class cuda:\n    get_arch_list = lambda: ['gfx90a:xnack-', 'gfx1100', 'gfx1201']\n"


def commands(diagnosis):
    return [line.strip() for line in diagnosis.fix.split("\n") if line.startswith("  ")]


def test_a_healthy_system_raises_nothing_and_shows_its_gpu(radeon):
    radeon.write(
        "usr/share/libdrm/amdgpu.ids", "744C,\tC1,\tOther\n744C,\tC8,\tAMD Radeon RX 7900 XTX\n"
    )
    checkup = radeon.examine()
    assert checkup.diagnoses == ()
    assert [gate.passed for gate in checkup.gates] == [True, None, None, None]
    assert (
        "gpu:0: AMD Radeon RX 7900 XTX, gfx1100\n"
        "  waves of 32, 96 compute units, multiProcessorCount 48 (it counts pairs)\n"
        "  7% busy, clock 1,200 of 2,482 MHz, memory 1.0 of 24.0 GiB, memory clock 96 MHz\n"
    ) in checkup_text(checkup)


def test_other_healthy_systems(machine):
    assert machine.found() == {}
    machine.add_gpu("gfx1100")
    machine.add_gpu("gfx1036")
    machine.install_torch_that(BUILT_FOR)
    machine.install("pytorch-triton-rocm", "3.4.0")
    assert machine.found() == {}
    machine.install("rocm-sdk-libraries-gfx110X-all", "7.9.0")
    assert machine.found() == {}


def test_an_nvidia_card_beside_a_processors_radeon_is_healthy(machine):
    machine.add_gpu("gfx1036")
    machine.write("proc/driver/nvidia/gpus/0000:01:00.0/information", "Model: \t NVIDIA L4\n")
    machine.write("dev/nvidiactl")
    machine.install("torch", "2.13.0")
    assert machine.found() == {}
    machine.remove("dev/nvidiactl")
    assert "--gpus all" in machine.only("device-not-passed").fix


def test_a_gfx1100_with_only_gfx1201_wheels(machine):
    machine.add_gpu("gfx1100")
    machine.install_amds_wheels("gfx1201")
    machine.install("rocm-sdk-devel", "10.0.0")
    diagnosis = machine.only("device-wheel-missing")
    assert "is gfx1100" in diagnosis.message and "gfx1201" in diagnosis.message
    assert "device kernel image is invalid" in diagnosis.message
    install, link = commands(diagnosis)
    assert install.startswith("python -m pip install --index-url https://stable.")
    assert install.endswith(
        "'torch[device-gfx1100]==2.13.0+rocm10.0.0' 'rocm[device-gfx1100]==10.0.0'"
    )
    assert link == "rocm-sdk init"


def test_its_fix_is_a_diff_that_applies_to_the_users_project(machine):
    machine.add_gpu("gfx1100")
    machine.install_amds_wheels("gfx1201")
    text = '[project]\ndependencies = [\n  "numpy",\n  "torch[device-gfx1201]==2.13.0",\n]'
    Path("pyproject.toml").write_text(text)
    Path("uv.lock").touch()
    fix = machine.only("device-wheel-missing").fix
    assert Path("pyproject.toml").read_text() == text
    assert fix.endswith("then run:\n    uv sync")
    if shutil.which("patch"):
        subprocess.run(["patch", "-p1"], input=fix, text=True, check=True)
        assert Path("pyproject.toml").read_text() == text.replace("gfx1201", "gfx1100")


@pytest.mark.parametrize(
    ("wheel", "severity"),
    [
        ("amd-torch-device-gfx1100", "error"),  # the family's is not enough
        ("rocm-sdk-device-gfx1100", "error"),
        ("amd-torch-device-gfx110x", "warning"),
    ],
)
def test_one_wheel_is_missing(radeon, wheel, severity):
    radeon.uninstall(wheel)
    assert radeon.only("device-wheel-missing", severity).message.endswith(f"Missing: {wheel}")


def test_a_wheel_from_another_release(radeon):
    radeon.install("amd-torch-device-gfx1100", "2.12.0+rocm7.14.0")
    assert "==2.13.0+rocm10.0.0" in radeon.only("device-wheel-stale").fix


def test_placeholders(radeon):
    radeon.install("amd-torch-device-gfx1100", "0.0.1")
    assert radeon.only("placeholder-wheels").fix.endswith("gfx1100==2.13.0+rocm10.0.0")


def test_hollow_xnack_packs(machine):
    machine.add_gpu("gfx90a")
    machine.install_amds_wheels("gfx90a")
    (packs := machine.site / "torch/.kpack").mkdir()
    for mode, size in {"": 43 << 20, ":xnack-": 171 << 10, ":xnack+": 171 << 10}.items():
        with (packs / f"torch_gfx90a{mode}.kpack").open("wb") as file:
            file.truncate(size)
    subprocess.run("\n".join(commands(machine.only("hollow-kernel-pack"))), shell=True, check=True)
    assert [it.name for it in packs.iterdir()] == ["torch_gfx90a.kpack"]
    assert machine.found() == {}


def test_a_torch_that_was_not_built_for_the_gpu_and_its_stopgap(machine, monkeypatch):
    machine.add_gpu("gfx1151")
    machine.install_torch_that(BUILT_FOR)
    *_, install, stopgap = commands(machine.only("architecture-not-built"))
    assert install.endswith("'torch[device-gfx1151]'")
    assert stopgap == f"export {OVERRIDE}=11.0.0"
    monkeypatch.setenv(OVERRIDE, "11.0.0")
    machine.only("override-stopgap", "warning")


def test_the_older_layout_for_another_family(machine):
    machine.add_gpu("gfx1100")
    machine.install("torch", "2.9.0+rocm7.9.0")
    machine.install("rocm-sdk-libraries-gfx120X-all", "7.9.0")
    assert "gfx120x, but not for gfx1100" in machine.only("architecture-not-built").message


@pytest.mark.parametrize(
    ("arch", "value", "name"),
    [
        ("gfx90a", "10.3.0", "override-mismatch"),
        ("gfx1201", "11.0.0", "override-mismatch"),
        ("gfx1151", "11.0.0", "override-mismatch"),  # it has kernels of its own, and no others
        ("gfx1100", "", "override-malformed"),
        ("gfx1100", "gfx1100", "override-malformed"),
        ("gfx1100", "11.0", "override-malformed"),
    ],
)
def test_a_bad_override(machine, monkeypatch, arch, value, name):
    machine.add_gpu(arch)
    machine.install_amds_wheels(arch)
    monkeypatch.setenv(OVERRIDE, value)
    assert commands(machine.only(name)) == [f"unset {OVERRIDE}"]


def test_an_override_that_is_true_is_harmless(radeon, monkeypatch):
    monkeypatch.setenv(OVERRIDE, "11.0.0")
    assert radeon.found() == {}


def test_the_integrated_gpu_comes_first(machine, monkeypatch):
    machine.add_gpu("gfx1036")
    machine.add_gpu("gfx1100")
    machine.install_amds_wheels("gfx1100")
    assert commands(machine.only("integrated-gpu-first")) == ["export HIP_VISIBLE_DEVICES=1"]
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "0")
    assert commands(machine.only("integrated-gpu-first")) == ["export HIP_VISIBLE_DEVICES=1"]
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "1")
    assert machine.found() == {}
    assert [gpu.index for gpu in machine.examine().gpus] == [None, 0]
    monkeypatch.delenv("HIP_VISIBLE_DEVICES")
    monkeypatch.setenv("ROCR_VISIBLE_DEVICES", "GPU-0000000000000081")
    assert machine.found() == {}


@pytest.mark.parametrize("value", ["", "1", "-1", "gpu"])
def test_a_variable_hides_every_gpu(radeon, monkeypatch, value):
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", value)
    assert commands(radeon.only("gpus-hidden")) == ["unset HIP_VISIBLE_DEVICES"]


@pytest.mark.parametrize("node", ["dev/kfd", "dev/dri/renderD128"])
def test_not_in_the_devices_group(radeon, monkeypatch, node):
    for other in (radeon.root / "dev").rglob("*"):
        other.chmod(0o777)
    (radeon.root / node).chmod(0o660)
    if os.geteuid() == 0:
        os.chown(radeon.root / node, 0, 54321)
    monkeypatch.setattr(system.os, "geteuid", lambda: 54322)
    monkeypatch.setattr(system.os, "getegid", lambda: 54322)
    monkeypatch.setattr(system.os, "getgroups", list)
    diagnosis = radeon.only("permission-denied")
    assert f"/{node}, as you are not in its group" in diagnosis.message
    assert commands(diagnosis)[0].startswith("sudo usermod -aG ")
    monkeypatch.setattr(system.os, "getgroups", lambda: [(radeon.root / node).stat().st_gid])
    assert radeon.found() == {}


@pytest.mark.parametrize("missing", ["dev/kfd", "dev/dri", "dev"])
def test_a_container_without_the_devices(radeon, missing):
    radeon.remove(missing)
    assert "--device /dev/kfd --device /dev/dri" in radeon.only("device-not-passed").fix


def test_no_driver_and_a_driver_with_no_gpu(radeon):
    radeon.remove("sys/class/kfd/kfd/topology/nodes/1")
    radeon.only("driver-sees-no-gpu")
    radeon.remove("sys/class/kfd")
    radeon.remove("dev")
    assert "modprobe amdgpu" in radeon.only("driver-not-loaded").fix


@pytest.mark.parametrize(
    ("version", "facts", "words"),
    [
        ("2.13.0+cu130", "", "no NVIDIA driver"),
        ("2.13.0", "cuda: Optional[str] = '13.0'\nhip: Optional[str] = None\n", "no NVIDIA driver"),
        ("2.13.0", "cuda = None\nhip = None\n", "the CPU alone"),
    ],
)
def test_a_torch_for_another_vendor(machine, version, facts, words):
    machine.add_gpu("gfx1201")
    machine.install("torch", version, files={"torch/version.py": facts})
    diagnosis = machine.only("torch-wrong-build")
    remove, install = commands(diagnosis)
    assert words in diagnosis.message
    assert remove.endswith("uninstall -y torch") and install.endswith("'torch[device-gfx1201]'")


def test_two_tritons(radeon):
    radeon.install("pytorch-triton-rocm", "3.4.0")
    remove, install = commands(radeon.only("two-tritons"))
    assert remove.endswith("uninstall -y pytorch-triton-rocm triton")
    assert install.endswith(" triton==3.8.0+git4cff872c.rocm10.0.0")


def test_wsl_with_torchs_own_runtime(machine):
    machine.write("dev/dxg")
    machine.install("torch", "2.8.0+rocm6.4", files={"torch/lib/libhsa-runtime64.so": "/dev/kfd"})
    assert "libhsa-runtime64.so" in machine.only("wsl-bundled-runtime").fix
    (machine.site / "torch/lib/libhsa-runtime64.so").write_text("librocdxg.so")
    assert machine.found() == {}


def test_wsl_with_a_stale_loader_cache(machine, monkeypatch):
    machine.write("dev/dxg")
    machine.write("opt/rocm/lib/librocdxg.so")
    machine.install_amds_wheels("gfx1201")
    assert commands(machine.only("wsl-librocdxg"))[0] == "sudo ldconfig /opt/rocm/lib"
    monkeypatch.setenv("LD_LIBRARY_PATH", "/opt/rocm/lib/:/x")
    assert machine.found() == {}


def test_strix_halo_on_an_old_kernel(machine):
    machine.add_gpu("gfx1151")
    machine.install_amds_wheels("gfx1151")
    assert machine.found() == {}
    machine.write("proc/sys/kernel/osrelease", "6.8.0-51-generic\n")
    machine.only("old-kernel", "warning")


def test_any_file_may_be_garbled_or_a_folder(radeon):
    files = [it for it in radeon.root.parent.rglob("*") if it.is_file()]
    draw = random.Random(0)
    for file in files:
        whole = file.read_bytes()
        for garbled in (
            b"",
            draw.randbytes(200),
            whole[: len(whole) // 2],
            whole.replace(b"2", b"9" * 5000),
        ):
            file.write_bytes(garbled)
            assert "For a bug report" in checkup_text(radeon.examine())
        file.unlink()
        file.mkdir()
        assert radeon.examine().gates[0].id == "system"
        file.rmdir()
        file.write_bytes(whole)
