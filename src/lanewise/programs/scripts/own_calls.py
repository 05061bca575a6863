"""`lanewise.compile`'s kernels and `lanewise.ops`, in a script whose "cuda" tensors are simulated.

They are shown the tensors as they really are, on the CPU, and so choose the simulator.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from lanewise.devices.arrays import ArgumentError
from lanewise.devices.torch_shim import sides, streams
from lanewise.devices.torch_shim.operators import refill
from lanewise.devices.torch_shim.sides import Side, is_on_device, tensors_in, thread


def adapt_kernels(module: Any) -> None:
    launch = module.Kernel._launch

    def submit(kernel: Any, *args: Any, **kwargs: Any) -> None:
        if kernel._module._named is None:  # with device=, it copies what lives elsewhere
            _are_on_device(args)
        streams.submit(functools.partial(_unmasked, launch, kernel, *args, **kwargs))

    module.Kernel._launch = submit


def operate(operator: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    side = Side.DEVICE if _are_on_device([*args, *kwargs.values()]) else Side.HOST
    run = functools.partial(_unmasked, operator, *args, **kwargs)
    with sides.setting("captured", None):
        result = run()
    for tensor in tensors_in(result):
        sides.place(sides.storage_of(tensor), side)
    if thread.captured is not None:
        thread.captured.append(functools.partial(refill, result, run))
    return result


def _unmasked(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    with sides.setting("is_unmasked", True):
        return function(*args, **kwargs)


def _are_on_device(values: Any) -> bool:
    places = {is_on_device(tensor) for tensor in tensors_in(values)}
    if len(places) > 1:
        message = f"some tensors are on {sides.GPU}, and others on the CPU"
        raise ArgumentError(message, fix="move them to one device with .to")
    return True in places
