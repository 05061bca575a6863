"""Every torch operator passes through here: it gets a side, a time, and a note of what it wrote."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch._C import DispatchKey, DispatchKeySet
from torch.utils._python_dispatch import TorchDispatchMode

from lanewise.devices import storages
from lanewise.devices.torch_shim import arithmetic, sides
from lanewise.devices.torch_shim.costs import Roofline
from lanewise.devices.torch_shim.sides import Side, side_of, storage_of, tensors_in, thread
from lanewise.targets import Target

__tracebackhide__ = True  # from pytest

# On a GPU too, these take some of their tensors from the host.
_MAY_MIX = ("copy_", "_foreach_", "_fused_", "_ctc_loss", "_pack_padded", "is_same_size", "set_")
_INDEXED = frozenset("index index_put index_put_ _index_put_impl_ _unsafe_index".split())
# They do not read their first argument.
_OVERWRITING = frozenset("copy_ fill_ zero_ normal_ uniform_ random_ bernoulli_".split())


@dataclass(frozen=True)
class _Facts:
    """`mutated` has the position and the name of each argument whose elements it writes."""

    name: str
    mutated: tuple[tuple[int, str], ...]
    is_composite: bool
    is_foreign: bool
    is_free: bool
    reads_first: bool


@functools.cache
def _facts(operator: Any) -> _Facts:
    name = operator.overloadpacket.__name__
    writes = torch.Tag.inplace_view not in operator.tags
    arguments = enumerate(operator._schema.arguments)
    return _Facts(
        name=name,
        mutated=tuple((at, it.name) for at, it in arguments if it.is_write and writes),
        is_composite=_has_kernel(operator, DispatchKey.CompositeImplicitAutograd)
        and not _has_kernel(operator, DispatchKey.CPU),
        is_foreign=operator.namespace not in ("aten", "prim", "profiler"),
        is_free="empty" in name,
        reads_first=not (name in _OVERWRITING or name.endswith("_like") or name.startswith("new_")),
    )


def _has_kernel(operator: Any, key: DispatchKey) -> bool:
    name = operator.name()
    return torch._C._dispatch_has_kernel(name) and bool(
        torch._C._dispatch_has_kernel_for_dispatch_key(name, key)
    )


class Operators(TorchDispatchMode):  # type: ignore[no-untyped-call]
    supports_higher_order_operators = True

    def __init__(self, target: Target, spend: Callable[[float], object]):
        """`spend` is given each operator's time, in microseconds."""
        super().__init__()  # type: ignore[no-untyped-call]
        self._target, self._spend = target, spend
        self._roofline = Roofline(target)

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # that would import Dynamo, which takes longer than torch itself

    @contextlib.contextmanager
    def in_this_thread(self) -> Iterator[None]:
        """Unlike `with self`, this changes nothing that threads share."""
        torch._C._push_on_torch_dispatch_stack(self)
        try:
            yield
        finally:
            torch._C._pop_torch_dispatch_stack(None)

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if any(kind.__torch_dispatch__ is not Tensor.__torch_dispatch__ for kind in types):
            return NotImplemented  # the subclass goes first, and its operators come back here
        if isinstance(func, torch._ops.HigherOrderOperator):  # such as flex_attention
            inputs = tensors_in(args)
            result = func(*args, **(kwargs or {}))
            _place_results(result, inputs, [], side_of(inputs[0]) if inputs else Side.UNDECIDED)
            return result
        facts, kwargs, wanted = _facts(func), dict(kwargs or {}), thread.wanted
        if facts.is_composite or facts.is_foreign:
            return self._look_inside(func, facts, args, kwargs)
        if sides.side_named(kwargs.get("device")) is Side.DEVICE:
            kwargs["device"], wanted = torch.device("cpu"), Side.DEVICE
        inputs = tensors_in([args, list(kwargs.values())])
        mutated = tensors_in(
            [args[at] if at < len(args) else kwargs.get(name) for at, name in facts.mutated]
        )
        source = _common_side(facts, inputs, mutated)
        side = wanted or source
        if Side.DEVICE not in (source, side):
            result = func(*args, **kwargs)
            _place_results(result, inputs, mutated, side)
            return result

        def run() -> Any:
            return self._run(func, facts, args, kwargs, inputs, mutated, side)

        return run() if thread.captured is None else _captured(run, facts, mutated)

    def _run(
        self,
        func: Any,
        facts: _Facts,
        args: Sequence[Any],
        kwargs: dict[str, Any],
        inputs: list[Tensor],
        mutated: list[Tensor],
        side: Side,
    ) -> Any:
        call = func, facts.name, args, kwargs
        result = arithmetic.placeholder(*call) if thread.is_benchmarking else None
        if result is None:
            result = arithmetic.compute(*call)
        written = [*mutated, *_place_results(result, inputs, mutated, side)]
        self._require_room()
        for tensor in mutated:
            storages.written(tensor)
        if written and not facts.is_free:
            self._spend(self._time_us(facts, args, inputs, written))
        return result

    def _time_us(
        self, facts: _Facts, args: Sequence[Any], inputs: list[Tensor], written: list[Tensor]
    ) -> float:
        if facts.name in ("copy_", "_to_copy"):
            ends = {side_of(it) is Side.DEVICE for it in (inputs[-1], written[0])}
            if len(ends) == 2 and inputs[-1].dim():
                return self._roofline.transfer_us(written[0])
        given = tensors_in(args)  # what comes by name is an out=
        return self._roofline.operator_us(facts.name, args, given[not facts.reads_first :], written)

    def _require_room(self) -> None:
        capacity_bytes = self._target.memory_bytes
        if sides.usage.allocated_bytes > capacity_bytes:
            raise torch.OutOfMemoryError(
                f"out of memory: the tensors on sim:{self._target.name} would take "
                f"{sides.usage.allocated_bytes:,} bytes, and it has {capacity_bytes:,}"
            )

    def _look_inside(
        self, func: Any, facts: _Facts, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> Any:
        """An operator that is made of others, or a library's own, which may launch kernels."""
        inputs = tensors_in([args, list(kwargs.values())])
        on_device = any(side_of(tensor) is Side.DEVICE for tensor in inputs)
        if facts.is_composite:
            kernel = functools.partial(func._op_dk, DispatchKey.CompositeImplicitAutograd)
        elif any(storage_of(it) is None or it.is_meta for it in inputs):
            return func(*args, **kwargs)
        else:
            as_gpu = on_device and _has_python_gpu_kernel(func)
            keys = DispatchKeySet(DispatchKey.CUDA if as_gpu else DispatchKey.CPU)
            kernel = functools.partial(func.redispatch, keys)
        with self.in_this_thread():
            result = kernel(*args, **kwargs)
        for tensor in tensors_in(result):
            if on_device and side_of(tensor) is Side.UNDECIDED:
                sides.place(storage_of(tensor), Side.DEVICE)
        return result


def _has_python_gpu_kernel(operator: Any) -> bool:
    """One in C++ would need a real GPU."""
    return f"{operator.name().replace('::', '/')}/CUDA" in torch.library._impls


def _common_side(facts: _Facts, inputs: list[Tensor], mutated: list[Tensor]) -> Side:
    """Raises where a GPU would, if they are not all on one side."""
    found = [side_of(tensor) for tensor in inputs]
    on_host = [
        it for it, side in zip(inputs, found, strict=True) if side in (Side.HOST, Side.PINNED)
    ]
    if Side.DEVICE not in found:
        # A number that Python passed arrives as a host tensor too, and decides nothing.
        is_decided = any(it.dim() for it in on_host) or 0 < len(on_host) == len(inputs)
        return Side.HOST if is_decided else Side.UNDECIDED
    if facts.name in _INDEXED:
        if found[0] is Side.HOST:
            raise RuntimeError(
                "indices should be either on cpu or on the same device as the indexed tensor (cpu)"
            )
    elif not facts.name.startswith(_MAY_MIX):
        for tensor in on_host:
            if (tensor.dim() and tensor.numel()) or any(tensor is it for it in mutated):
                raise RuntimeError(
                    "Expected all tensors to be on the same device, but found at least two "
                    f"devices, {sides.GPU} and cpu! (in {facts.name})"
                )
    return Side.DEVICE


def _place_results(
    result: Any, inputs: list[Tensor], mutated: list[Tensor], side: Side
) -> list[Tensor]:
    """Returns those that are new, and not views of an input."""
    for tensor in mutated:
        if side_of(tensor) is Side.UNDECIDED:
            sides.place(storage_of(tensor), side)
    known = [storage_of(tensor) for tensor in inputs]
    new = [it for it in tensors_in(result) if all(storage_of(it) is not old for old in known)]
    for tensor in new:
        sides.place(storage_of(tensor), side)
    return new


def _captured(run: Callable[[], Any], facts: _Facts, mutated: list[Tensor]) -> Any:
    """A graph changes nothing until it is replayed, but its results must exist at once."""
    assert thread.captured is not None
    before = [tensor.clone() for tensor in mutated]
    result = run()
    for tensor, kept in zip(mutated, before, strict=True):
        tensor.copy_(kept)
    if not facts.is_free:
        thread.captured.append(functools.partial(refill, result, run))
    return result


def refill(result: Any, run: Callable[[], Any]) -> None:
    """Compute `result` again, into the memory that it has."""
    with torch.no_grad(), torch.utils._python_dispatch._disable_current_modes():
        for old, new in zip(tensors_in(result), tensors_in(run()), strict=True):
            if storage_of(old) is not storage_of(new):
                old.data.copy_(new)
