"""`--explain` for a script: one Triton launch, made again on the simulator with copies."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import torch
import triton

from lanewise.devices.driver import Card
from lanewise.programs.gpu.capture import capture_limit_bytes
from lanewise.programs.gpu.explain import simulated_chip
from lanewise.programs.messages import Message, NotExplained, Replayed
from lanewise.programs.scripts.run import Settings
from lanewise.programs.scripts.tallies import Tally
from lanewise.results.errors import LanewiseError, UnsupportedError
from lanewise.results.findings import causes
from lanewise.targets.stand_ins import triton_chip

_KEPT_OPTIONS = ("num_warps", "num_stages", "enable_fp_fusion", "debug")


def replay(
    kernel: Any,
    tally: Tally,
    values: Sequence[Any],
    settings: Settings,
    tell: Callable[[Message], object],
) -> None:
    """Whatever stops it is told, and the script goes on."""
    try:
        tell(_replayed(kernel, tally, values, settings))
    except LanewiseError as error:
        tell(NotExplained(error))
    except (ImportError, triton.TritonError, RuntimeError) as error:
        cause = str(error).strip().rpartition("\n")[2]
        tell(NotExplained(UnsupportedError(f"{tally.name} cannot be simulated: {cause}")))


def _replayed(kernel: Any, tally: Tally, values: Sequence[Any], settings: Settings) -> Replayed:
    from lanewise.devices.sim import SimulatedDevice, Watcher, watching
    from lanewise.devices.triton import simulating

    if torch.cuda.is_current_stream_capturing():
        message = f"that launch of {tally.name} is part of a graph, so its memory cannot be copied"
        raise UnsupportedError(message, fix="explain a launch outside the graph")
    theirs = kernel.metadata.target
    is_amd = theirs.backend == "hip"
    arch = theirs.arch if is_amd else f"sm_{theirs.arch}"
    card = Card("amd" if is_amd else "nvidia", torch.cuda.get_device_name(), arch, 0)
    target, _ = triton_chip(simulated_chip(card))
    copies = _Copies()
    arguments = [copies.of(value) for value in values]
    options = {name: getattr(kernel.metadata, name) for name in _KEPT_OPTIONS}
    watcher = Watcher(settings.checks, traces=settings.traces)
    device = SimulatedDevice(target, settings.checks != "none")
    with watching(watcher, alone=True), simulating(device) as driver:
        if driver.get_current_target() == theirs:
            options = kernel.metadata._asdict()
        twin = triton.compile(kernel.src, driver.get_current_target(), options)
        twin[tally.shape.grid](*arguments)
    (record,) = watcher.launches
    record = dataclasses.replace(record, full_name=tally.full_name)
    return Replayed(tally.shape, target.name, record, causes(watcher.findings))


class _Copies:
    """Arguments with their tensors on the host. Views of one storage stay views of one."""

    def __init__(self) -> None:
        self._storages: dict[int, Any] = {}
        self._room_bytes = capture_limit_bytes()

    def of(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(self.of, value))
        if isinstance(value, torch.Tensor):
            storage = self._storage(value.untyped_storage())
            tensor = torch.empty(0, dtype=value.dtype, device="cpu")
            return tensor.set_(storage, value.storage_offset(), value.shape, value.stride())
        if isinstance(getattr(value, "base", None), torch.Tensor):  # a descriptor, or a cast
            value = copy.copy(value)
            value.base = self.of(value.base)
        return value

    def _storage(self, storage: Any) -> Any:
        if (address := storage.data_ptr()) not in self._storages:
            self._room_bytes -= storage.nbytes()
            if self._room_bytes < 0:
                raise UnsupportedError(
                    f"the launch's tensors take more than the {capture_limit_bytes() >> 20:,} MiB "
                    "that a capture holds on this machine",
                    fix="explain the kernel on a smaller problem",
                )
            self._storages[address] = (
                storage.clone() if storage.device.type == "cpu" else storage.cpu()
            )
        return self._storages[address]
