"""What the child processes do. Each trial yields what it learns, and raises if a step fails."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lanewise.doctor.system import System, survey
from lanewise.results.doctor import Gpu
from lanewise.results.errors import LanewiseError

COUNT, BLOCK = 1000, 256  # the last block is not full
KERNEL = """
extern "C" __global__ void double_and_count(const float* x, float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = 2 * x[i] + i;
}
"""


@dataclass(frozen=True)
class Torch:
    """`runtime` is such as "HIP 7.15". `architectures` are those that it has kernels for."""

    runtime: str | None = None
    architectures: tuple[str, ...] = ()
    gpus: tuple[Gpu, ...] = ()


def system(root: Path) -> Iterator[System]:
    yield survey(root)


def torch_computes(indexes: Sequence[int]) -> Iterator[Torch]:
    """Yields once it is imported. With no `indexes` it launches nothing."""
    import torch

    facts = _build_of(torch)
    yield facts
    if not indexes:
        return
    torch.cuda.init()  # type: ignore[no-untyped-call]
    yield replace(facts, gpus=tuple(_gpus(torch)))
    for index in indexes:
        # Small whole numbers are exact in any precision that the matrix product may use.
        x = (torch.arange(64 * 64) % 7).reshape(64, 64).float()
        on_gpu = x.to(f"cuda:{index}")
        _require((on_gpu * 2 + 1).cpu().equal(x * 2 + 1), f"x * 2 + 1 on gpu:{index}")
        _require((on_gpu @ on_gpu).cpu().equal(x @ x), f"x @ x on gpu:{index}")


def hip_kernel(devices: Sequence[str]) -> Iterator[str]:
    import numpy as np

    from lanewise.devices.module import compile

    for device in devices:
        x, y = np.arange(COUNT, dtype=np.float32), np.full(COUNT, np.nan, np.float32)
        compile(KERNEL, device).double_and_count[-(-COUNT // BLOCK), BLOCK](x, y, COUNT)
        _require(np.array_equal(y, 3 * x), f"the kernel on {device}")
        yield device


def triton_kernel(devices: Sequence[str]) -> Iterator[str]:
    import torch

    from lanewise.doctor.triton_kernel import double_and_count

    for device in devices:
        with _triton_on(device) as place:
            x = torch.arange(COUNT, dtype=torch.float32)
            y = torch.full_like(x, torch.nan).to(place)
            double_and_count[(-(-COUNT // BLOCK),)](x.to(place), y, COUNT, BLOCK)
            _require(y.cpu().equal(3 * x), f"the kernel on {device}")
        yield device


@contextlib.contextmanager
def _triton_on(device: str) -> Iterator[str]:
    """Gives torch's name for where the tensors must be."""
    kind, _, which = device.partition(":")
    if kind == "gpu":
        import torch

        with torch.cuda.device(int(which)):
            yield f"cuda:{which}"
    else:
        from lanewise.devices.sim import SimulatedDevice
        from lanewise.devices.triton import simulating
        from lanewise.targets import load_target

        with simulating(SimulatedDevice(load_target(which))):
            yield "cpu"


def _require(is_right: bool, what: str) -> None:
    if not is_right:
        raise LanewiseError(f"{what} gave a wrong answer")


def _build_of(torch: Any) -> Torch:
    runtime, architectures = None, []
    with contextlib.suppress(AttributeError):
        hip, cuda = torch.version.hip, torch.version.cuda
        runtime = f"HIP {hip}" if hip else cuda and f"CUDA {cuda}"
    with contextlib.suppress(AttributeError):
        # The public call gives nothing unless a GPU works, which is what is in doubt.
        architectures = torch.cuda.get_arch_list() or torch._C._cuda_getArchFlags().split()
    return Torch(runtime, tuple(it.partition(":")[0] for it in architectures))


def _gpus(torch: Any) -> Iterator[Gpu]:
    for index in range(torch.cuda.device_count()):
        it, is_amd = torch.cuda.get_device_properties(index), bool(torch.version.hip)
        yield Gpu(
            "amd" if is_amd else "nvidia",
            it.gcnArchName.partition(":")[0] if is_amd else f"sm_{it.major}{it.minor}",
            it.name,
            index,
            wave_size=it.warp_size,
            compute_units=None if is_amd else it.multi_processor_count,
            multiprocessor_count=it.multi_processor_count,
            memory_bytes=it.total_memory,
        )
