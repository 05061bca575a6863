"""What Python asks of a tensor's device, and the functions that make or move a tensor."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import _get_current_function_mode_stack
from torch.utils._device import DeviceContext, _device_constructors

from lanewise.devices import storages
from lanewise.devices.torch_shim import sides
from lanewise.devices.torch_shim.sides import GPU, Side, is_on_device, side_named, side_of, thread

__tracebackhide__ = True  # from pytest

_BASE: Any = torch._C.TensorBase
_FACTORIES = """
    arange bartlett_window blackman_window empty empty_permuted empty_strided eye fft.fftfreq
    fft.rfftfreq full hamming_window hann_window kaiser_window linspace logspace normal ones rand
    randint randn randperm range scalar_tensor tril_indices triu_indices zeros
"""
_LIKES = """
    empty_like full_like ones_like rand_like randint_like randn_like zeros_like Tensor.new_empty
    Tensor.new_empty_strided Tensor.new_full Tensor.new_ones Tensor.new_zeros
"""
_FROM_DATA = "as_tensor asarray tensor"
# Larger blocks come fresh from the system, and are zeros already.
_MOST_REUSED_BYTES = 32 << 20

unwritten_byte = 0


def install() -> None:
    _device_constructors()  # cached, so that `with torch.device(...)` still knows the originals
    for name in _FACTORIES.split():
        _wrap(name, _factory)
    for name in _LIKES.split():
        _wrap(name, _like)
    for name in _FROM_DATA.split():
        _wrap(name, _from_data)
    for name, member in vars(_Patched).items():
        if not name.startswith("__") or name == "__deepcopy__":
            setattr(Tensor, name, member)
    _wrap("_C._nn._parse_to", _with_named_device)
    vars(torch._C._dynamo.guards)["_empty_strided_cuda"] = _inductors_empty
    torch.serialization.register_package(0, _saved_location, _restored)


def _wrap(path: str, wrapper: Callable[..., Any]) -> None:
    parent, _, name = f"torch.{path}".rpartition(".")
    owner = functools.reduce(getattr, parent.split(".")[1:], torch)
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    setattr(owner, name, wrapped)
    scripting: Any = torch.jit._builtins
    if builtin := scripting._find_builtin(original):
        scripting._register_builtin(wrapped, builtin)


def _default_device() -> torch.device | None:
    modes = reversed(_get_current_function_mode_stack())  # type: ignore[no-untyped-call]
    return next((mode.device for mode in modes if isinstance(mode, DeviceContext)), None)


def _factory(make: Any, /, *args: Any, device: Any = None, **kwargs: Any) -> Any:
    if device is None and (kwargs.get("out") is not None or make.__name__ == "normal"):
        return make(*args, **kwargs)
    if device is None:
        device = _default_device() or "cpu"
    return _made(make, args, kwargs, device)


def _like(make: Any, /, *args: Any, device: Any = None, **kwargs: Any) -> Any:
    model = args[0] if args else kwargs.get("input")
    if device is None and isinstance(model, Tensor) and is_on_device(model):
        device = GPU
    return make(*args, **kwargs) if device is None else _made(make, args, kwargs, device)


def _made(make: Any, args: Any, kwargs: dict[str, Any], device: Any) -> Any:
    side = side_named(device)
    if side is None:
        return make(*args, **kwargs, device=device)
    if kwargs.pop("pin_memory", False):
        side = Side.PINNED
    elif thread.is_unmasked:
        side = Side.UNDECIDED
    with sides.setting("wanted", side):
        tensor = make(*args, **kwargs, device="cpu")
    if "empty" in make.__name__ and side_of(tensor) is Side.DEVICE:
        _leave_unwritten(tensor.untyped_storage())
    return tensor


def _inductors_empty(shape: Any, strides: Any, dtype: torch.dtype) -> Tensor:
    """What code that torch.compile wrote, and someone saved as a script, allocates with."""
    return torch.empty_strided(shape, strides, dtype=dtype, device=GPU)


def _leave_unwritten(storage: Any) -> None:
    """Filled, so that what a buggy kernel computes does not depend on what the heap held."""
    if storage.nbytes() and (unwritten_byte or storage.nbytes() <= _MOST_REUSED_BYTES):
        ctypes.memset(storage.data_ptr(), unwritten_byte, storage.nbytes())
    storages.allocated(storage, defined=False)


def _from_data(make: Any, /, *args: Any, device: Any = None, **kwargs: Any) -> Any:
    if device is None:
        device = _default_device()
    side = Side.PINNED if kwargs.pop("pin_memory", False) else side_named(device)
    if side is None:
        return make(*args, **kwargs, device=device)
    tensor = make(*args, **kwargs, device="cpu")
    if tensor.is_leaf and not any(tensor is given for given in args):
        return _moved(tensor.detach(), side).requires_grad_(tensor.requires_grad)
    return _moved(tensor, side)


def _with_named_device(parse: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A build with no GPU does not know what a bare index means."""
    if args and type(args[0]) is int:
        args = (f"cuda:{args[0]}", *args[1:])
    if type(kwargs.get("device")) is int:
        kwargs["device"] = f"cuda:{kwargs['device']}"
    if args and isinstance(args[0], Tensor):
        args = (args[0].device, args[0].dtype, *args[1:])
    return parse(*args, **kwargs)


def _moved(tensor: Tensor, side: Side, **options: Any) -> Tensor:
    """`options` are those of `Tensor.to`."""
    source = Side.DEVICE if is_on_device(tensor) else Side.HOST
    if (side is source and side_of(tensor) is not Side.UNDECIDED) or thread.is_unmasked:
        return _BASE.to(tensor, "cpu", **options)  # type: ignore[no-any-return]
    with sides.setting("wanted", side):
        moved: Tensor = _BASE.to(tensor, "cpu", **{**options, "copy": True})
    if moved.grad_fn:  # autograd sees no change of device, so it would not move the gradient back
        moved.grad_fn.register_hook(
            lambda gradients, _: tuple(it if it is None else _moved(it, source) for it in gradients)
        )
    return moved


def _saved_location(storage: Any) -> str | None:
    return str(GPU) if sides.side_of_storage(storage) is Side.DEVICE else None


def _restored(storage: Any, location: str) -> Any:
    if not location.startswith(("cuda", "cpu")):
        return None
    sides.place(storage, Side.DEVICE if location.startswith("cuda") else Side.HOST)
    return storage


class _Patched:
    """Never instantiated: these members replace Tensor's own."""

    @property
    def device(self: Any) -> torch.device:
        return GPU if is_on_device(self) else _BASE.device.__get__(self)

    @property
    def is_cuda(self: Any) -> bool:
        return is_on_device(self) or _BASE.is_cuda.__get__(self)

    @property
    def is_cpu(self: Any) -> bool:
        return not is_on_device(self) and _BASE.is_cpu.__get__(self)

    def get_device(self: Any) -> int:
        return 0 if is_on_device(self) else _BASE.get_device(self)

    def to(self: Any, *args: Any, copy: bool = False, **kwargs: Any) -> Any:
        device, dtype, _, memory_format = torch._C._nn._parse_to(*args, **kwargs)
        if (side := side_named(device)) is None:
            return _BASE.to(self, *args, **kwargs, copy=copy)
        return _moved(self, side, dtype=dtype, copy=copy, memory_format=memory_format)

    def cuda(self: Any, device: Any = None, non_blocking: bool = False, **kwargs: Any) -> Any:
        return self.to(GPU if device is None else device, **kwargs)

    def cpu(self: Any, **kwargs: Any) -> Any:
        return self.to("cpu", **kwargs)

    def type_as(self: Any, other: Tensor) -> Any:
        return self.to(other)

    def type(self: Any, dtype: Any = None, non_blocking: bool = False, **kwargs: Any) -> Any:
        if dtype is None:
            name = _BASE.type(self)
            return name.replace("torch.", "torch.cuda.") if is_on_device(self) else name
        if isinstance(dtype, torch.dtype):
            return self.to(dtype)
        name = dtype if isinstance(dtype, str) else f"{dtype.__module__}.{dtype.__name__}"
        converted = _BASE.type(self, name.replace(".cuda", ""), **kwargs)
        return converted.to(GPU if ".cuda" in name else "cpu")

    def new(self: Any, *args: Any, device: Any = None, **kwargs: Any) -> Any:
        made = _BASE.new(self, *args, **kwargs)
        return made.to(self.device if device is None else device)

    def new_tensor(
        self: Any, data: Any, *, dtype: Any = None, device: Any = None, **kwargs: Any
    ) -> Any:
        device = self.device if device is None else device
        return torch.tensor(data, dtype=dtype or self.dtype, device=device, **kwargs)

    def pin_memory(self: Any, device: Any = None) -> Any:
        if is_on_device(self):
            raise RuntimeError(f"cannot pin '{self.type()}' only dense CPU tensors can be pinned")
        return self if self.is_pinned() else _moved(self, Side.PINNED)

    def is_pinned(self: Any, device: Any = None) -> bool:
        return side_of(self) is Side.PINNED

    def record_stream(self: Any, stream: Any) -> None:
        """Work runs when it is submitted, so no memory is reused too soon."""

    def numpy(self: Any, *, force: bool = False) -> Any:
        if is_on_device(self) and not force:
            raise TypeError(
                f"can't convert {GPU} device type tensor to numpy. "
                "Use Tensor.cpu() to copy the tensor to host memory first."
            )
        return _BASE.numpy(self.cpu() if force else self, force=force)

    def __deepcopy__(self: Any, memo: dict[int, Any]) -> Any:
        with sides.setting("is_unmasked", True):
            copied = _deepcopy(self, memo)
        sides.place(sides.storage_of(copied), side_of(self))
        return copied


_deepcopy: Any = Tensor.__deepcopy__
