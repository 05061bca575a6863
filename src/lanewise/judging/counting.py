"""Counts what torch's operators do: in a reference for the roofline, and in a candidate."""

from __future__ import annotations

import contextlib
import re
import sys
import types
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only
from torch.utils.flop_counter import flop_registry

from lanewise.judging.trials import Trial, bytes_in, tensors_in

_REDUCING = re.compile(
    r"softmax|norm|pool|loss|^(cum.*|a?(arg)?m(ax|in)|sum|mean|prod|var|std|logsumexp)$"
)
_HOUSEKEEPING = re.compile(
    r"(new_)?(empty|zeros|ones|full)(_like|_strided)?|fill|zero|arange|scalar_tensor|set|resize"
    r"|detach|lift_fresh|unsafe_view|local_scalar_dense|record_stream|is_.*|pin_memory|as_strided"
    r"|(un)?squeeze|t|transpose|record_function.*"
)
_COPIES = ("clone", "copy", "to_copy")
TO_HOST = "copy to the host"
FEW_ELEMENTS = 16
META = torch.device("meta")


class Counted(NamedTuple):
    """`flops` is a lower bound: products in full, and one an element for other arithmetic.

    `bytes_moved` counts once each input that was used, and each output that is not an input.
    `unused` are places among the input tensors, and `work` is as in `Counting`.
    """

    output: Any
    flops: int | None
    bytes_moved: int
    unused: list[int]
    work: Counter[str]


def run_counted(trial: Trial, inputs: Sequence[Any]) -> Counted:
    with Counting() as counting:
        output = trial.reference(*inputs, **trial.keywords)
    given = tensors_in([inputs, trial.parameters])
    # A kernel that is not torch's shows no use of anything.
    used = [it for it in given if storage_id(it) in counting.used] or given
    in_use = set(map(storage_id, used))
    new = [it for it in tensors_in(output) if storage_id(it) not in in_use]
    unused = [at for at, it in enumerate(tensors_in(inputs)) if storage_id(it) not in in_use]
    return Counted(output, counting.flops or None, bytes_in([used, new]), unused, counting.work)


def cost_of(trial: Trial, inputs: Sequence[Any]) -> tuple[int, int | None]:
    """Its bytes and FLOPs, from inputs that hold no values."""
    try:
        counted = run_counted(trial, inputs)
    except (NotImplementedError, RuntimeError) as error:
        if not re.search("meta|data.dependent", str(error), re.IGNORECASE):
            raise
        return 2 * bytes_in(inputs), None
    return counted.bytes_moved, counted.flops


def storage_id(tensor: Tensor) -> int:
    return int(tensor.untyped_storage()._cdata) if tensor.layout == torch.strided else id(tensor)


class _Mode(TorchDispatchMode):  # type: ignore[no-untyped-call]
    supports_higher_order_operators = True

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # skipping it means importing it, which takes seconds


@contextlib.contextmanager
def weightless() -> Iterator[None]:
    """Inside, tensors have shapes and no memory, whichever device they are asked for on.

    torch's rules for shapes would import Dynamo, which takes seconds, only to switch it off.
    """
    stand_in: Any = types.ModuleType("torch._dynamo")
    stand_in.disable = lambda function, *_, **__: function
    sys.modules.setdefault(stand_in.__name__, stand_in)
    try:
        with _Weightless():
            yield
    finally:
        if sys.modules[stand_in.__name__] is stand_in:
            del sys.modules[stand_in.__name__]


class _Weightless(_Mode):  # type: ignore[no-untyped-call]
    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is torch.ops.aten._local_scalar_dense.default and args[0].is_meta:
            return 1
        if torch.Tag.nondeterministic_seeded in func.tags and func._schema.is_mutable:
            return args[0]
        changes = {"device": META, "generator": None, "pin_memory": False}
        kwargs = {name: changes.get(name, it) for name, it in (kwargs or {}).items()}
        return func(
            *tree_map_only(
                Tensor, lambda it: it if it.is_meta else torch.empty_like(it, device=META), args
            ),
            **kwargs,
        )


class Counting(_Mode):  # type: ignore[no-untyped-call]
    """`work` has the operators that compute or rearrange, each with its FLOPs or its elements."""

    def __init__(self) -> None:
        super().__init__()
        self.flops, self.used, self.work = 0, set[int](), Counter[str]()

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        output = func(*args, **kwargs or {})
        self.used.update(map(storage_id, tensors_in([args, kwargs])))
        elements = max((it.numel() for it in tensors_in([args, output])), default=0)
        if isinstance(func, torch._ops.HigherOrderOperator):
            self.work[func.__name__] += elements * ("triton" not in func.__name__)
            return output
        name, flops = func.overloadpacket.__name__.strip("_"), 0
        if formula := flop_registry.get(func.overloadpacket):
            flops = formula(*args, **kwargs or {}, out_val=output)
        elif name == "scaled_dot_product_flash_attention_for_cpu":  # torch has only the GPU's
            flops = 4 * args[0].numel() * args[1].shape[-2]
        elif (torch.Tag.pointwise in func.tags and name != "clone") or _REDUCING.search(name):
            flops = elements
        self.flops += flops
        if label := _label(func, name, args, output):
            self.work[label] += flops or elements
        self.ran(name, args, output)
        return output

    def ran(self, name: str, args: Sequence[Any], output: Any) -> None:
        """Heard after each operator."""


def _label(func: Any, name: str, args: Sequence[Any], output: Any) -> str | None:
    """None for views, fills, plain copies and casts, and for a user's own operators."""
    if func.namespace != "aten" or func.is_view or _HOUSEKEEPING.fullmatch(name):
        return None
    if name not in _COPIES:
        return re.sub(r"(scaled_dot_product)_.*", r"\1_attention", name)
    source = tensors_in(args)[-1]
    if source.numel() <= FEW_ELEMENTS:
        return None
    if source.is_cuda and not output.is_cuda:
        return TO_HOST
    return "contiguous" if output.is_contiguous() and not source.is_contiguous() else None
