"""Lets a dispatch mode see torch's operators as the user wrote them: `linear`, and not `addmm`."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C import DispatchKey
from torch._C._dynamo import eval_frame
from torch.utils._python_dispatch import TorchDispatchMode

from lanewise.models.operands import Operand, mapped


class Interceptor(TorchDispatchMode):  # type: ignore[no-untyped-call]
    supports_higher_order_operators = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # skipping it means importing it, which takes seconds

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if not isinstance(func, torch._ops.OpOverload):  # such as flex_attention
            return func(*args, **kwargs or {})
        return self.intercept(func, args, kwargs or {})

    def intercept(self, operator: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        """It is autograd that takes a composite operator apart before any mode sees it."""
        with torch._C._AutoDispatchBelowAutograd(), self:
            yield

    def look_inside(self, operator: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        with self:
            return operator._op_dk(DispatchKey.CompositeImplicitAutograd, *args, **kwargs)


# Inside a function of the user's that is compiled, torch.compile would go on to compile ours.
_SKIP = eval_frame._FrameAction.SKIP
eval_frame.set_code_exec_strategy(
    Interceptor.__torch_dispatch__.__code__, eval_frame._FrameExecStrategy(_SKIP, _SKIP)
)


@functools.cache
def is_composite(operator: Any) -> bool:
    """Whether it is made only of other operators."""
    has = functools.partial(torch._C._dispatch_has_kernel_for_dispatch_key, operator.name())
    return bool(
        torch._C._dispatch_has_kernel(operator.name())
        and has(DispatchKey.CompositeImplicitAutograd)
        and not has(DispatchKey.CPU)
    )


def name_of(operator: Any) -> str:
    return str(operator.overloadpacket.__name__)


def by_name(operator: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """Those left at their defaults are missing."""
    names = (it.name for it in operator._schema.arguments)
    return dict(zip(names, args, strict=False)) | dict(kwargs)


def case_of(name: str, arguments: Mapping[str, Any]) -> str:
    """The same for all calls that differ only in their tensors' values. Plans store it."""
    shown = mapped(dict(arguments), Tensor, Operand.of)
    return f"{name}({', '.join(f'{key}={it!r}' for key, it in shown.items() if it is not None)})"


def has_memory(tensor: Tensor) -> bool:
    """A sparse tensor has none of its own, and nor has one that wraps others."""
    is_wrapper = type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__
    return torch._C._has_storage(tensor) and not is_wrapper


def storage_id(tensor: Tensor) -> int:
    """Views share it. It may be given to another tensor once this one's memory is freed."""
    return int(tensor.untyped_storage()._cdata) if has_memory(tensor) else id(tensor)
