"""`torch.autocast("cuda")`, by way of the CPU's autocast and what a GPU's does beyond it."""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch._C import DispatchKey, DispatchKeySet

from lanewise.devices.torch_shim.arithmetic import HALVES
from lanewise.devices.torch_shim.sides import is_on_device

# A GPU runs these in float32, and a CPU leaves them in the type of their arguments.
_IN_FLOAT32 = """
    acos asin cosh cumprod cumsum erfinv exp expm1 group_norm layer_norm log log10 log1p log2
    log_softmax.int logsumexp pow.Scalar pow.Tensor_Scalar pow.Tensor_Tensor reciprocal rsqrt sinh
    softmax.int softplus sum sum.dim_IntList tan
"""


def install() -> None:
    autocast: Any = torch.amp.autocast_mode.autocast
    enter, leave = autocast.__enter__, autocast.__exit__

    def enter_both(self: Any) -> Any:
        if self.device == "cuda":
            _float32_rules()
            self._on_cpu = autocast("cpu", self.fast_dtype, self._enabled, self._cache_enabled)
            enter(self._on_cpu)
        return enter(self)

    def leave_both(self: Any, *failure: Any) -> Any:
        leave(self, *failure)
        if self.device == "cuda":
            leave(self._on_cpu, *failure)

    autocast.__enter__, autocast.__exit__ = enter_both, leave_both


@functools.cache
def _float32_rules() -> Any:
    """They last as long as the library does, which the cache sees to."""
    library: Any = torch.library.Library("aten", "IMPL")  # type: ignore[no-untyped-call]
    for name in _IN_FLOAT32.split():
        if not torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::{name}", "AutocastCPU"):
            packet, _, overload = name.partition(".")
            operator = getattr(getattr(torch.ops.aten, packet), overload or "default")
            library.impl(name, functools.partial(_in_float32, operator), "AutocastCPU")
    return library


def _in_float32(operator: Any, *args: Any, **kwargs: Any) -> Any:
    def widened(value: Any) -> Any:
        is_half = isinstance(value, torch.Tensor) and value.dtype in HALVES
        return value.float() if is_half and is_on_device(value) else value

    with torch._C._ExcludeDispatchKeyGuard(DispatchKeySet(DispatchKey.AutocastCPU)):
        return operator(*map(widened, args), **kwargs)
