"""A made-up machine: the kernel's files in one folder, and packages' metadata in another."""

import os
import shutil
import sys

import pytest

from lanewise.doctor import checkup, child, trials
from lanewise.doctor.packages import Packages

TORCH, SDK = "2.13.0+rocm10.0.0", "10.0.0"
VERSIONS = {
    "gfx90a": 90010,
    "gfx1036": 100306,
    "gfx1100": 110000,
    "gfx1103": 110003,
    "gfx1151": 110501,
    "gfx1201": 120001,
}
FAMILIES = {"gfx1100": "gfx110x", "gfx1151": "gfx115x", "gfx1201": "gfx12-0"}


def torch_wheels(arch):
    return [f"amd-torch-device-{it}" for it in (arch, FAMILIES.get(arch)) if it]


class Machine:
    def __init__(self, folder):
        self.root, self.site, self.gpus = folder / "root", folder / "site packages", 0
        self.site.mkdir()
        self.write("proc/sys/kernel/osrelease", "6.18.4-generic\n")

    def write(self, name, text=""):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def remove(self, name):
        path = self.root / name
        shutil.rmtree(path) if path.is_dir() else path.unlink()

    def add_gpu(self, arch):
        self.gpus += 1
        nodes, minor = "sys/class/kfd/kfd/topology/nodes", 127 + self.gpus
        self.write(
            f"{nodes}/0/properties", "cpu_cores_count 16\nsimd_count 0\ngfx_target_version 0\n"
        )
        properties = {
            "cpu_cores_count": 0,
            "simd_count": 192,
            "simd_per_cu": 2,
            "wave_front_size": 32,
            "gfx_target_version": VERSIONS[arch],
            "vendor_id": 4098,
            "device_id": 29772,
            "drm_render_minor": minor,
            "max_engine_clk_fcompute": 2482,
            "unique_id": minor,
        }
        self.write(
            f"{nodes}/{self.gpus}/properties", "".join(f"{k} {v}\n" for k, v in properties.items())
        )
        self.write(f"{nodes}/{self.gpus}/name", "ip discovery\n")
        sensors = {
            "vendor": "0x1002",
            "class": "0x030000",
            "revision": "0xc8",
            "gpu_busy_percent": 7,
            "pp_dpm_sclk": "0: 500Mhz \n1: 1200Mhz *\n2: 2482Mhz ",
            "pp_dpm_mclk": "0: 96Mhz *",
            "mem_info_vram_used": 1 << 30,
            "mem_info_vram_total": 24 << 30,
        }
        for name, text in sensors.items():
            self.write(f"sys/class/drm/renderD{minor}/device/{name}", f"{text}\n")
        self.write("dev/kfd")
        self.write(f"dev/dri/renderD{minor}")

    def install(self, name, version, requires=(), files=None):
        self.uninstall(name)
        folder = self.site / f"{name.replace('-', '_')}-{version}.dist-info"
        folder.mkdir()
        fields = [
            f"Name: {name}",
            f"Version: {version}",
            *(f"Requires-Dist: {it}" for it in requires),
        ]
        (folder / "METADATA").write_text("\n".join(["Metadata-Version: 2.4", *fields, ""]))
        for file, text in (files or {}).items():
            (self.site / file).parent.mkdir(parents=True, exist_ok=True)
            (self.site / file).write_text(text)

    def uninstall(self, name):
        for folder in self.site.glob(f"{name.replace('-', '_')}-*.dist-info"):
            shutil.rmtree(folder)

    def install_amds_wheels(self, *architectures):
        """As `pip install torch[device-ARCH]` from AMD's index leaves them."""
        extras = [
            f'{wheel} == {TORCH}; extra == "device-{arch}"'
            for arch in VERSIONS
            for wheel in torch_wheels(arch)
        ]
        triton = "3.8.0+git4cff872c.rocm10.0.0"
        version = {
            "torch/version.py": "cuda: Optional[str] = None\nhip: Optional[str] = '7.15.26333'\n"
        }
        self.install("torch", TORCH, [*extras, f"triton=={triton}"], version)
        self.install("triton", triton)
        self.install("rocm-bootstrap", "0.3.0")
        self.install(
            "rocm", SDK, [f'rocm-sdk-device-{it}=={SDK}; extra == "device-{it}"' for it in VERSIONS]
        )
        for name in ("core", "libraries", *(f"device-{it}" for it in architectures)):
            self.install(f"rocm-sdk-{name}", SDK)
        for wheel in (wheel for arch in architectures for wheel in torch_wheels(arch)):
            self.install(wheel, TORCH)

    def install_torch_that(self, code, version="2.8.0+rocm6.4"):
        self.install("torch", version, files={"torch/__init__.py": code})

    def examine(self, **options):
        return checkup.examine(self.root, **options)

    def found(self, **options):
        return {it.id: it for it in self.examine(**options).diagnoses}

    def only(self, name, severity="error"):
        found = self.found()
        assert {key: it.severity for key, it in found.items()} == {name: severity}
        return found[name]


@pytest.fixture
def machine(tmp_path, monkeypatch):
    machine, run = Machine(tmp_path), child.run

    def run_quickly(trial, *arguments, **options):
        if trial is trials.system:
            return child.Outcome(list(trial(*arguments)), None)
        return run(trial, *arguments, **options)

    monkeypatch.setattr(child, "run", run_quickly)
    monkeypatch.setattr(checkup, "Packages", lambda: Packages([str(machine.site)]))
    monkeypatch.setattr(sys, "path", [str(machine.site), *sys.path])
    monkeypatch.setattr(sys, "prefix", str(tmp_path / ".venv"))
    monkeypatch.chdir(tmp_path)
    for name in set(checkup.VARIABLES) & set(os.environ):
        monkeypatch.delenv(name)
    return machine


@pytest.fixture
def radeon(machine):
    machine.add_gpu("gfx1100")
    machine.install_amds_wheels("gfx1100")
    return machine
