"""What a model needs in order to run with no GPU."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import os
import warnings
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from torch import Tensor
from torch.overrides import TorchFunctionMode

from lanewise.devices.selection import VARIABLE, choose_device
from lanewise.models.interception import Interceptor, is_composite, name_of
from lanewise.targets import load_target
from lanewise.targets.stand_ins import triton_chip

if TYPE_CHECKING:
    from lanewise.devices.sim import SimulatedDevice


@contextlib.contextmanager
def simulated_chip(chip: str) -> Iterator[None]:
    """Inside, our kernels run on that chip, if it is a simulated one."""
    before = os.environ.get(VARIABLE)
    if not chip.startswith("sim:") or before == chip:
        yield
        return
    os.environ[VARIABLE] = chip
    try:
        yield
    finally:
        os.environ.pop(VARIABLE, None)
        os.environ.update({} if before is None else {VARIABLE: before})


def running_triton(is_needed: bool) -> contextlib.AbstractContextManager[object]:
    """Inside, Triton's kernels take tensors on the CPU."""
    if not is_needed or not importlib.util.find_spec("triton"):
        return contextlib.nullcontext()
    from lanewise.devices.triton import simulating

    warnings.filterwarnings("ignore", "TRITON_DEFAULT_FP_FUSION")  # 3.9 tells every script of it
    return simulating(_triton_device(choose_device(None, "sim").chip))


@functools.cache
def _triton_device(chip: str) -> SimulatedDevice:
    from lanewise.devices.sim import SimulatedDevice

    return SimulatedDevice(triton_chip(load_target(chip))[0])


class AsIfOnGpu(TorchFunctionMode):
    """Enough for a kernel's launcher, which asserts `is_cuda` and allocates on "cuda"."""

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func == Tensor.is_cuda.__get__:  # type: ignore[attr-defined]
            return True
        if func is Tensor.cuda:
            return args[0]
        on_host = {"device": "cpu"} if "device" in (kwargs or {}) else {}
        return func(*args, **(kwargs or {}) | on_host)


class GpuArithmetic(Interceptor):  # type: ignore[no-untyped-call]
    """Sums 16-bit products in float32, as a GPU does. Most CPUs are very slow at them otherwise."""

    def intercept(self, operator: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        from lanewise.devices.torch_shim.arithmetic import compute

        if is_composite(operator):
            return self.look_inside(operator, args, kwargs)
        return compute(operator, name_of(operator), args, kwargs)
