"""The driver that Triton talks to in place of a GPU's."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from operator import index
from typing import Any

import torch
from triton.backends.compiler import GPUTarget

from lanewise.analysis.builds import TritonBuilds
from lanewise.compiler.triton.kernels import TritonKernel
from lanewise.devices.arrays import NULL
from lanewise.devices.sim import SimulatedDevice, predicting
from lanewise.devices.triton.arguments import Binder, whole_storage
from lanewise.results.errors import UnsupportedError
from lanewise.results.kernels import LaunchShape
from lanewise.targets import Target


class _Ordinal(int):
    """Device 0, under a hash of its own: Triton keeps a function's kernels by device alone."""

    arch: str

    def __hash__(self) -> int:
        return hash(self.arch)


class SimulatedDriver:
    """It has the methods of Triton's `DriverBase` and `GPUDriver`, and asks no GPU anything."""

    def __init__(self, device: SimulatedDevice):
        if device.target.vendor != "amd":
            raise UnsupportedError(
                f"Triton kernels are simulated on AMD's chips, and {device.target.name} is not one"
            )
        self.device = device
        self.utils = _Utilities(device.target)
        self.launcher_cls = self._launcher
        self._ordinal = _Ordinal(0)
        self._ordinal.arch = device.target.arch

    def accept(self, name: str, tensor: Any) -> None:
        """Raises if the tensor may not be given to the parameter of that name."""
        if not tensor.is_cpu:
            raise ValueError(f"{name} is on {tensor.device}, but the simulator takes CPU tensors")

    @staticmethod
    def is_active() -> bool:
        return True

    def get_current_target(self) -> Any:
        target = self.device.target
        return GPUTarget("hip", target.arch, target.wave_sizes[0])

    def get_current_device(self) -> int:
        return self._ordinal

    def set_current_device(self, _index: int) -> None:
        """There is only one."""

    def get_current_stream(self, _index: int | None = None) -> int:
        return 0

    def get_device_capability(self, _index: int | None = None) -> tuple[int, int]:
        return self.device.target.version

    def get_active_torch_device(self) -> torch.device:
        return torch.device("cpu")

    def get_device_interface(self) -> Any:
        return torch.cuda

    def map_python_to_cpp_type(self, kind: str) -> str:
        from triton.backends.amd.driver import ty_to_cpp

        return str(ty_to_cpp(kind))

    def get_benchmarker(self) -> Callable[..., Any]:
        return _predicted_ms

    def get_empty_cache_for_benchmark(self) -> None:
        return None

    def clear_cache(self, _cache: object) -> None:
        self.device.flush_caches()

    def _launcher(self, source: Any, metadata: Any) -> _Launcher:
        known: dict[str, _Launcher] = vars(source).setdefault("_lanewise_launchers", {})
        if metadata.hash not in known:
            known[metadata.hash] = _Launcher(source, metadata, self.device.target)
        self.utils.loading = known[metadata.hash]
        return self.utils.loading


class _Utilities:
    """`loading` is the launcher that was made last: Triton loads its kernel next."""

    loading: _Launcher

    def __init__(self, target: Target):
        self._target = target

    def get_device_properties(self, _index: int | None = None) -> dict[str, object]:
        target = self._target
        return {
            "arch": target.arch,
            "warpSize": target.wave_size,
            "multiprocessor_count": target.multiprocessor.count,
            "max_shared_mem": target.limits.lds_bytes,
            "max_num_regs": target.registers_per_block,
            "max_threads_per_sm": target.threads_per_multiprocessor,
            "sm_clock_rate": target.clock_mhz * 1000,
            "mem_clock_rate": target.memory_clock_mhz * 1000,
            "mem_bus_width": target.memory_bus_bits,
            "cooperativeLaunch": 1,
        }

    def load_binary(self, name: str, *_: object) -> tuple[object, ...]:
        """A module, a function, its registers, its words of spills, and the most threads."""
        resources = self.loading.kernel.resources
        spills = (resources.scratch_bytes or 0) // 4
        # Triton would unload a module through whichever driver is active when it is collected.
        # With none, it asks for the launcher again at each launch.
        return None, name, resources.vgprs, spills, self._target.limits.threads_per_block


class _Launcher:
    """Triton keeps it with the compiled kernel, so it may come to serve several devices."""

    def __init__(self, source: Any, metadata: Any, target: Target):
        self.kernel = TritonKernel(source, metadata, target)
        self._binder = Binder(source, metadata.name)
        self._metadata = metadata
        self._builds_on = functools.lru_cache(4)(self._load)

    def __call__(self, x: int, y: int, z: int, _stream: int, *rest: Any) -> None:
        from triton.runtime import driver as drivers

        _function, _packed, described, enter, leave, *values = rest
        driver, metadata = drivers.active, self._metadata
        arguments = self._binder.bind(values, driver.accept)
        block = (metadata.num_warps * metadata.warp_size, 1, 1)
        shape = LaunchShape((index(x), index(y), index(z)), block, metadata.shared)
        if enter is not None:
            enter(described)
        if shape.blocks:
            size_bytes = shape.blocks * getattr(metadata, "global_scratch_size", 0)
            scratch = (
                torch.zeros(size_bytes, dtype=torch.uint8, device="cpu") if size_bytes else None
            )
            arguments += [NULL if scratch is None else whole_storage(scratch), NULL]
            builds = self._builds_on(driver.device)
            driver.device.launch(builds, builds.kernel, shape, arguments)
        if leave is not None:
            leave(described)

    def _load(self, device: SimulatedDevice) -> TritonBuilds:
        return device.load_triton(self.kernel, self._binder.signature)


def _predicted_ms(call: Callable[[], object], quantiles: Sequence[float] = (), **_: object) -> Any:
    """How the autotuner times a configuration."""
    with predicting(cold=True, reported=False) as prediction:
        call()
    time_ms = prediction.time_us / 1000
    return [time_ms] * len(quantiles) if quantiles else time_ms
