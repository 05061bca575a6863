"""All that the rules go by, and what follows from it at once."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from lanewise.devices.installed import gfx_name
from lanewise.doctor.packages import Build, Packages
from lanewise.doctor.system import System
from lanewise.doctor.trials import Torch
from lanewise.results.doctor import Gpu

OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"
# The chips whose code their nearest relatives can run, by the first digits that they share.
_RELATIVES = {"gfx103": "10.3.0", "gfx110": "11.0.0", "gfx115": "11.0.0", "gfx120": "12.0.1"}


@dataclass(frozen=True)
class Facts:
    system: System
    packages: Packages
    variables: Mapping[str, str]
    torch: Torch = field(default_factory=Torch)

    @cached_property
    def torch_build(self) -> Build | None:
        told: dict[str, Build] = {"HIP": "rocm", "CUDA": "cuda"}
        return told.get((self.torch.runtime or "").partition(" ")[0]) or self.packages.torch_build()

    @cached_property
    def vendor(self) -> str | None:
        """Whose GPU is to be used. Many machines with an NVIDIA card have a Radeon in the CPU."""
        system, build = self.system, self.torch_build
        present = {gpu.vendor for gpu in system.gpus} | system.pci_vendors
        present |= {"amd"} & system.drivers if not present else set()
        present |= {"nvidia"} if system.node("/dev/nvidiactl") or system.has_wsl_cuda else set()
        if system.is_wsl and (build == "rocm" or system.rocm_version or system.unloadable_dxg):
            present.add("amd")
        if len(present) < 2:
            return next(iter(present), None)
        has_card = any(gpu.vendor == "amd" and not gpu.integrated for gpu in system.gpus)
        has_nvidia = system.node("/dev/nvidiactl") or system.has_wsl_cuda
        return "amd" if build == "rocm" or (has_card and not has_nvidia) else "nvidia"

    @cached_property
    def working_gpus(self) -> list[Gpu]:
        """Those that programs see, less an integrated one that stands beside a card."""
        ours = [it for it in self.system.gpus if it.vendor == self.vendor]
        visible = sorted((it for it in ours if it.index is not None), key=lambda it: it.index or 0)
        cards = [it for it in visible if not it.integrated]
        # HIP_VISIBLE_DEVICES=0, from some recipe, may have left only a GPU that torch cannot use.
        if visible and not cards and self.hip_chooses:
            arch = self.runs_as(visible[0].arch or "")
            cards = [
                it for it in ours if not it.integrated and self.torch_has_kernels(arch) is False
            ]
        return cards or visible or ours

    @property
    def hip_chooses(self) -> bool:
        return bool({"HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"} & set(self.variables))

    @property
    def amd_architectures(self) -> list[str]:
        amd = (it.arch for it in self.working_gpus if it.vendor == "amd")
        return list(dict.fromkeys(filter(None, amd)))

    @property
    def override(self) -> str | None:
        """The architecture that the runtime is told to pretend to, if it is told so properly."""
        return overriding_arch(self.variables.get(OVERRIDE, ""))

    def runs_as(self, arch: str) -> str:
        """An override is followed only to a relative. Any other is a fault of its own."""
        return self.override if self.override and are_relatives(arch, self.override) else arch

    def torch_has_kernels(self, arch: str) -> bool | None:
        if self.packages.starting("amd-torch-device-"):
            return f"amd-torch-device-{arch}" in self.packages
        built = [it for it in self.torch.architectures if it.startswith("gfx")]
        generic = (it.removesuffix("-generic").replace("-", "") for it in built if "generic" in it)
        return arch in built or arch.startswith(tuple(generic)) if built else None


def overriding_arch(version: str) -> str | None:
    parts = re.fullmatch(r"([1-9][0-9]?)\.([0-9]{1,2})\.([0-9]{1,2})", version.strip())
    return parts and gfx_name(int(parts[1]) * 10000 + int(parts[2]) * 100 + int(parts[3]))


def stopgap(arch: str) -> str | None:
    """The override under which this chip may run a relative's kernels."""
    return _RELATIVES.get(arch[:-1])


def are_relatives(arch: str, other: str) -> bool:
    return arch == other or (stopgap(arch) is not None and stopgap(arch) == stopgap(other))
