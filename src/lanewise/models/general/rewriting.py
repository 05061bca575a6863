"""Runs a model with some of its operators' calls replaced, and leaves its Python as it is."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import _get_current_dispatch_mode_stack

from lanewise.models.interception import Interceptor, by_name, case_of, name_of, storage_id
from lanewise.models.operands import found_in

Arguments = Mapping[str, Any]

_RESHAPES = frozenset("view _unsafe_view reshape flatten unflatten squeeze unsqueeze".split())


@dataclass(frozen=True)
class Fusion:
    """A product that waits to see whether an activation comes next."""

    new_output: Callable[[Arguments], Tensor]
    run: Callable[[Arguments, str], Tensor]


Replacement = Callable[[Arguments], Tensor] | Fusion


def replace_cases(model: nn.Module, cases: Sequence[str], replacement: Replacement) -> None:
    if not isinstance(model.forward, _Rewritten):
        model.forward = _Rewritten(model.forward)
    for case in cases:
        model.forward.table.setdefault(case.partition("(")[0], {})[case] = replacement


def activation_in(name: str, arguments: Arguments) -> str | None:
    """As `lw.ops.matmul` spells it."""
    if name == "gelu" and arguments.get("approximate") == "tanh":
        return "gelu_tanh"
    return name if name in ("relu", "gelu", "silu") else None


def settle() -> None:
    """Computes whatever is still put off. Nothing may be owed across the edge of a graph."""
    for mode in _get_current_dispatch_mode_stack():
        if isinstance(mode, _Rewriter):
            mode.pay(lambda _: True)


class _Rewritten:
    def __init__(self, forward: Callable[..., Any]):
        self.__wrapped__ = forward
        self.table: dict[str, dict[str, Replacement]] = {}

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        rewriter = _Rewriter(self.table)
        with rewriter.active():
            outputs = self.__wrapped__(*args, **kwargs)
            rewriter.pay(lambda _: True)
        return outputs


@dataclass(frozen=True, eq=False)
class _Debt:
    """A product whose output the model has been given, with nothing in it yet."""

    memory: StorageWeakRef
    shape: torch.Size
    operator: Any
    args: Sequence[Any]
    fusion: Fusion


class _Rewriter(Interceptor):
    """A debt lasts while its memory does, so a model that reads the product itself gets it too."""

    def __init__(self, table: Mapping[str, Mapping[str, Replacement]]):
        super().__init__()  # type: ignore[no-untyped-call]
        self._table = table
        self._debts: list[_Debt] = []
        self._latest: _Debt | None = None

    def intercept(self, operator: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        name = name_of(operator)
        if self._debts and not (name in _RESHAPES and args[0].is_contiguous()):
            if (fused := self._fused(name, operator, args, kwargs)) is not None:
                return fused
            self._pay_for(operator, [args, kwargs])
        if name in self._table:
            arguments = by_name(operator, args, kwargs)
            replacement = self._table[name].get(case_of(name, arguments))
            if isinstance(replacement, Fusion):
                out = replacement.new_output(arguments)
                memory = StorageWeakRef(out.untyped_storage())  # type: ignore[no-untyped-call]
                self._latest = _Debt(memory, out.shape, operator, args, replacement)
                self._debts.append(self._latest)
                return out
            if replacement:
                return replacement(arguments)
        return operator(*args, **kwargs)

    def pay(self, is_due: Callable[[_Debt], bool]) -> None:
        alive = [it for it in self._debts if not it.memory.expired()]  # type: ignore[no-untyped-call]
        due = list(filter(is_due, alive))
        self._debts, self._latest = [it for it in alive if it not in due], None
        for debt in due:
            memory = torch.UntypedStorage._new_with_weak_ptr(debt.memory.cdata)
            out = debt.args[0].new_empty(0).set_(memory, 0, debt.shape)
            debt.operator.overloadpacket.out(*debt.args, out=out)

    def _fused(
        self, name: str, operator: Any, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> Tensor | None:
        activation, debt = activation_in(name, kwargs), self._latest
        if not debt or not activation or "out" in kwargs:
            return None
        given = args[0]
        is_whole = given.is_contiguous() and given.numel() == debt.shape.numel()
        if storage_id(given) != debt.memory.cdata or not is_whole:
            return None
        self._latest = None
        return debt.fusion.run(by_name(debt.operator, debt.args, {}), activation).view(given.shape)

    def _pay_for(self, operator: Any, arguments: Any) -> None:
        """What writes to any tensor may write to a debt's factors."""
        read, latest = set(map(storage_id, found_in(arguments, Tensor))), self._latest
        writes = operator._schema.is_mutable
        self.pay(lambda it: writes or it is latest or it.memory.cdata in read)
