"""The model that a user is given: the original's own state, behind a method that picks a path."""

from __future__ import annotations

import functools
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import torch
from torch import nn

from lanewise.models.catalog import changed_copy
from lanewise.models.changes import Calls, NotApplicable, NotCovered
from lanewise.models.general.capture import Call, Captured
from lanewise.models.modes import first_in_training, is_training
from lanewise.models.plans import Plan, fingerprint
from lanewise.models.signatures import Naming, signature_of
from lanewise.models.simulation import simulated_chip
from lanewise.models.snapshots import Snapshot
from lanewise.models.tensors import tensors_in
from lanewise.report.phrases import shortened

M = TypeVar("M", bound=nn.Module)

MOST_SHOWN = 200
_ORIGINAL = "_lanewise_original"


class _Detour(Exception):
    """The user hears once of each `kind`."""

    def __init__(self, kind: str, reason: str):
        super().__init__(reason)
        self.kind = kind


class Router:
    """Sends each call to the changed copy, or to the original.

    The copy is made again whenever the model has been edited, so it never answers from old weights.
    A `strict` one raises NotCovered where it would take the original path.
    """

    def __init__(self, model: nn.Module, plan: Plan, device: torch.device, strict: bool = False):
        self._model, self._plan, self._device, self._strict = model, plan, device, strict
        self._device_type = device.type  # which takes a microsecond to ask for
        self._naming = Naming(getattr(model, plan.method))
        self._lock = threading.Lock()
        self._warned: set[str] = set()
        self.calls: list[Calls] = []
        self._build()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if not torch.compiler.is_compiling() and not torch.jit.is_tracing():  # type: ignore[attr-defined,no-untyped-call]
            try:
                named = self._naming(args, kwargs)
                self._admit(named)
                return self._run(named, args, kwargs)
            except (_Detour, NotCovered) as detour:
                self._tell(detour)
        return getattr(self._model, self._plan.method)(*args, **kwargs)

    def _admit(self, named: Mapping[str, Any]) -> None:
        if is_training(self._model):
            raise _training("the model")
        if torch.is_autocast_enabled(self._device_type):
            raise _Detour("autocast", "autocast is on; convert the model's own type instead")
        if self._plan.method != "forward":
            return
        if torch.is_grad_enabled() and (
            any(it.requires_grad for it in self._model.parameters())
            or any(it.requires_grad for it in tensors_in(named))
        ):
            raise _Detour("gradients", "gradients are wanted; for inference, use torch.no_grad()")
        if torch._C._are_functorch_transforms_active():
            raise _Detour("gradients", "it is called inside a function transform, such as vmap")
        signature = signature_of(named, self._device_type == "cuda")
        if signature != self._plan.inputs:
            covered, given = (shortened(it, MOST_SHOWN) for it in (self._plan.inputs, signature))
            raise _Detour("inputs", f"its plan covers ({covered}), and not ({given})")

    def _run(self, named: Mapping[str, Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if not self._plan.changes:
            return getattr(self._model, self._plan.method)(*args, **kwargs)
        method, snapshot = self._method, self._snapshot
        given = tensors_in(named) if self._plan.method == "forward" else []
        if isinstance(method, Captured) and not torch.is_grad_enabled():
            call = Call.of(self._plan.inputs, named, given, args, kwargs)
            if call.key in method.graphs and not snapshot.holds_any(given):
                # A replay has no side effects, so the model is looked over while the GPU works.
                outputs = method.answer(call)
                if snapshot.is_current():
                    return outputs
        if not snapshot.is_current():
            with self._lock:
                self._build()
        if isinstance(method := self._method, _Detour):
            raise _Detour(method.kind, str(method))
        # Graphs work on copies of their inputs, so `context is self.null` would be false there.
        if self._snapshot.holds_any(given):
            raise _Detour("inputs", "it is given one of its own tensors")
        with torch.no_grad(), simulated_chip(self._plan.chip):
            return method(*args, **kwargs)

    def _build(self) -> None:
        self._method: Callable[..., Any] | _Detour = _Detour("model", "it is being edited")
        try:
            self._method = self._changed_method()
        except _Detour as detour:
            self._method = detour.with_traceback(None)
        self._snapshot = Snapshot(self._model)

    def _changed_method(self) -> Callable[..., Any]:
        model, plan = self._model, self._plan
        if path := first_in_training(model):
            raise _training(path)
        devices = {it.device for it in model.parameters()} or {self._device}
        if fingerprint(model) != plan.fingerprint or self._device not in devices:
            raise _Detour("model", "its layers, type or device have changed since it was planned")
        try:
            with torch.no_grad(), simulated_chip(plan.chip):
                copy, self.calls = changed_copy(model, plan.changes)
        except (NotApplicable, torch.OutOfMemoryError) as error:
            raise _Detour("model", f"its plan cannot be applied: {error}") from None
        method: Callable[..., Any] = getattr(copy, plan.method)
        return method

    def _tell(self, detour: Exception) -> None:
        if self._strict:
            raise NotCovered(str(detour)) from None
        kind = detour.kind if isinstance(detour, _Detour) else "inputs"
        if kind not in self._warned:
            self._warned.add(kind)
            message = f"lanewise: {type(self._model).__name__} takes its original path: {detour}"
            warnings.warn(message, RuntimeWarning, stacklevel=3)


def _training(what: str) -> _Detour:
    return _Detour("training", f"{what} is in training mode; call .eval()")


def drop_in(model: M, method: str, router: Callable[..., Any], **more: Any) -> M:
    """An instance of the model's class that has the model's very attributes, and `more`.

    So `.eval()`, `.to()`, hooks and `state_dict()` act on both, as with torch.compile. Nothing is
    stored on the model, and a copy or a pickle is of the original.
    """
    routed = functools.wraps(getattr(model, method))(functools.partial(router))
    members = {
        method: property(lambda _: routed),
        "__module__": type(model).__module__,
        "__reduce_ex__": lambda _, protocol: (original_of, (model,)),
        _ORIGINAL: staticmethod(lambda: model),
        **more,
    }
    front: M = object.__new__(type(type(model).__name__, (type(model),), members))
    object.__setattr__(front, "__dict__", vars(model))
    return front


def original_of(model: M) -> M:
    """What a drop-in stands for. Any other model is its own."""
    original: M = getattr(type(model), _ORIGINAL, lambda: model)()
    return original
