"""What is installed, read from its metadata and files. Nothing here imports any of it."""

from __future__ import annotations

import contextlib
import importlib.metadata
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lanewise.devices.installed import read

Build = Literal["rocm", "cuda", "cpu"]

TRITONS = ("triton", "pytorch-triton", "pytorch-triton-rocm", "triton-rocm", "triton-nightly")
_OF_INTEREST = re.compile(
    r"torch(vision|audio)?|(pytorch-)?triton.*|rocm.*|amd-torch.*|hip-python"
    r"|cuda-(bindings|core|python|toolkit)|nvidia-cuda-.*|numpy|numba|llvmlite|ziglang"
)
_REQUIREMENT = re.compile(r"\s*([\w.-]+)[^;]*?(?:==\s*([\w.+!-]+))?[)\s]*(?:;(.*))?")


@dataclass(frozen=True)
class Package:
    """`site` is the folder that it is installed in."""

    name: str
    version: str
    site: Path
    requirements: tuple[str, ...] = ()
    installer: str = "pip"
    owns_triton: bool = False

    def wheels_by_extra(self) -> dict[str, list[str]]:
        """What each `device-` extra installs, by its architecture."""
        wheels: dict[str, list[str]] = {}
        for match in filter(None, map(_REQUIREMENT.fullmatch, self.requirements)):
            for arch in re.findall(r"""extra\s*==\s*["']device[-_](gfx\w+)["']""", match[3] or ""):
                wheels.setdefault(arch, []).append(canonical(match[1]))
        return wheels

    def pinned(self, names: Sequence[str]) -> str | None:
        """Its requirement of one of those, without the conditions."""
        for match in filter(None, map(_REQUIREMENT.fullmatch, self.requirements)):
            if canonical(match[1]) in names:
                return canonical(match[1]) + (f"=={match[2]}" if match[2] else "")
        return None


class Packages:
    """Of two with one name, the first on the path counts, as it does for `import`."""

    def __init__(self, path: Sequence[str] | None = None):
        self.by_name: dict[str, Package] = {}
        for folder in sys.path if path is None else path:
            for package in _installed_in(Path(folder)):
                self.by_name.setdefault(package.name, package)
        self.torch = self.by_name.get("torch")

    def __contains__(self, name: str) -> bool:
        return name in self.by_name

    def starting(self, prefix: str) -> list[Package]:
        return [it for name, it in sorted(self.by_name.items()) if name.startswith(prefix)]

    def torch_build(self) -> Build | None:
        """As far as its files tell."""
        if self.torch is None:
            return None
        facts = read(self.torch.site / "torch/version.py")
        builds: dict[str, Build] = {"hip": "rocm", "cuda": "cuda"}
        for name, build in builds.items():
            if re.search(rf"""^{name}\b[^=\n]*=\s*["']""", facts, re.MULTILINE):
                return build
        local = self.torch.version.partition("+")[2]
        if re.search(r"^(hip|cuda)\b", facts, re.MULTILINE) or local.startswith("cpu"):
            return "cpu"
        has_kernels = not local and self.starting("amd-torch-device-")
        return "rocm" if "rocm" in local or has_kernels else "cuda"

    def triton_owners(self) -> list[Package]:
        """Those that wrote into the one `triton` folder that is imported."""
        owners = [it for it in self.by_name.values() if it.owns_triton]
        return [it for it in owners if it.site == owners[0].site]


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _installed_in(site: Path) -> Iterator[Package]:
    for folder in sorted([*site.glob("*.dist-info"), *site.glob("*.egg-info")]):
        spelled = re.fullmatch(r"(.+?)(?:-(\d[^-]*).*)?", folder.stem)
        if spelled and _OF_INTEREST.fullmatch(name := canonical(spelled[1])):
            yield _package(name, spelled[2] or "unknown", folder)


def _package(name: str, version: str, folder: Path) -> Package:
    """An install that was interrupted may leave no more than the folder's name."""
    requirements: Sequence[str] = ()
    with contextlib.suppress(Exception):  # importlib's errors for broken metadata vary by version
        distribution = importlib.metadata.PathDistribution(folder)
        version = distribution.metadata.get_all("Version", [version])[0].strip()
        requirements = distribution.requires or ()
    files = read(folder / "RECORD") if "triton" in name else ""
    owns_triton = name in TRITONS or bool(re.search(r"^triton/__init__\.py", files, re.MULTILINE))
    installer = read(folder / "INSTALLER").strip()
    return Package(name, version, folder.parent, tuple(requirements), installer, owns_triton)
