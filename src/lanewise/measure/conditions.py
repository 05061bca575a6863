"""What a time depends on besides the work: the software, the caches, the precision of fp32."""

from __future__ import annotations

import contextlib
import importlib
import platform
import re
from collections.abc import Iterator
from pathlib import Path

from lanewise.devices.installed import chip_model
from lanewise.devices.selection import open_gpu
from lanewise.targets.performance import load_speeds

LARGEST_RADEON_CACHE_BYTES = 128 << 20


def versions(gpu: int | None) -> dict[str, str | None]:
    import torch

    packages = {name: _version_of(name) for name in ("lanewise", "torch", "triton")}
    driver = None if gpu is None else driver_version(open_gpu(gpu).card.vendor)
    return {**packages, "cuda": torch.version.cuda, "rocm": torch.version.hip, "driver": driver}


def driver_version(vendor: str, root: Path = Path("/")) -> str:
    """AMD's driver has no version of its own when it comes with the kernel, and nor has WSL's."""
    module = "amdgpu" if vendor == "amd" else "nvidia"
    with contextlib.suppress(OSError):
        return (root / "sys/module" / module / "version").read_text(errors="replace").strip()
    with contextlib.suppress(OSError):  # sandboxes hide /sys, but the library is named for it
        mapped = (root / "proc/self/maps").read_text(errors="replace")
        if library := re.search(r"/libcuda\.so\.(\d{3,}[\d.]+)", mapped):
            return library[1]
    return f"of Linux {platform.release()}"


def largest_cache_bytes(gpu: int) -> int:
    """No API tells of the Infinity Cache, so for a Radeon that has no model it is a bound."""
    import torch

    card = open_gpu(gpu).card
    l2_bytes: int = torch.cuda.get_device_properties(gpu).L2_cache_size
    if card.vendor == "nvidia":
        return l2_bytes
    model = chip_model(card.product, card.arch)
    return max(l2_bytes, modelled_cache_bytes(model) if model else LARGEST_RADEON_CACHE_BYTES)


def modelled_cache_bytes(chip: str) -> int:
    return max(cache.size_bytes * cache.copies for cache in load_speeds(chip).caches)


@contextlib.contextmanager
def exact_float32() -> Iterator[None]:
    """TF32 off for PyTorch's matmuls and convolutions: with it, the sides would do unlike work."""
    import torch

    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    before = matmul.allow_tf32, cudnn.allow_tf32
    matmul.allow_tf32 = cudnn.allow_tf32 = False
    try:
        yield
    finally:
        matmul.allow_tf32, cudnn.allow_tf32 = before


def _version_of(module: str) -> str | None:
    """Asked of the module, since ROCm's Triton is installed under other names."""
    try:
        return str(importlib.import_module(module).__version__)
    except ImportError:
        return None
