"""Which GPUs this machine has, read from the kernel's files without starting any of them."""

from __future__ import annotations

import contextlib
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from lanewise.targets import target_names

ROOT = Path("/")
MAX_READ_CHARACTERS = 1 << 20


def vendors(root: Path = ROOT) -> list[str]:
    """Whose drivers are there. WSL has one device for all vendors."""
    nodes = {"nvidia": ("nvidiactl", "dxg"), "amd": ("kfd", "dxg")}
    return [
        vendor
        for vendor, names in nodes.items()
        if any((root / "dev" / name).exists() for name in names)
    ]


def installed_model(root: Path = ROOT) -> str | None:
    """The simulated chip that models the first installed GPU that has a model."""
    models = [chip_model(product, "") for product in nvidia_products(root)]
    models += [chip_model("", gfx_name(it["gfx_target_version"])) for _, it in kfd_nodes(root)]
    return next(filter(None, models), None)


def chip_model(product: str, arch: str) -> str | None:
    """AMD's chips are modelled by architecture, and NVIDIA's by product."""
    words = [arch.partition(":")[0], *re.split(r"\W+", product.lower())]
    return next((word for word in words if word in target_names()), None)


def kfd_nodes(root: Path) -> Iterator[tuple[Path, dict[str, int]]]:
    """The folder and the properties of each AMD GPU, in the order of the runtime."""
    nodes = (root / "sys/class/kfd/kfd/topology/nodes").glob("*/properties")
    for node in sorted(nodes, key=lambda path: path.parent.name.zfill(4)):
        lines = re.findall(r"^(\w+)[ \t]+([0-9]{1,20})[ \t]*$", read(node), re.MULTILINE)
        facts = {key: int(value) for key, value in lines}
        if facts.get("gfx_target_version") and facts.get("simd_count"):
            yield node.parent, facts


def gfx_name(version: int) -> str:
    """From major x 10,000 + minor x 100 + stepping; so 90010 is gfx90a."""
    return f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}"


def nvidia_products(root: Path) -> list[str]:
    files = sorted((root / "proc/driver/nvidia/gpus").glob("*/information"))
    products = re.findall(r"^Model:\s*(.+)$", "\n".join(map(read, files)), re.MULTILINE)
    if not products and root == ROOT and "nvidia" in vendors():
        # Sandboxes and WSL do not show the driver's part of /proc.
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
            return subprocess.check_output(
                query, text=True, timeout=10, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            ).splitlines()
    return products


def read(path: Path) -> str:
    """Empty if it is absent, or of a GPU that this process may not see."""
    try:
        with path.open(errors="replace") as file:
            return file.read(MAX_READ_CHARACTERS)
    except OSError:
        return ""
