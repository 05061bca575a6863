"""Rules that can be seen broken only from inside the candidate's process."""

from __future__ import annotations

import importlib.util
import operator
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from types import FunctionType
from typing import Any

import torch
from torch import Tensor
from torch.utils._device import DeviceContext
from torch.utils._pytree import tree_leaves

from lanewise.judging.processes.channel import FailedError

_GUARDED = tuple(
    """time timeit statistics json pickle socket torch torch.cuda torch.cuda.streams torch.testing
    torch.nn.functional torch.autograd.profiler triton.testing""".split()
)
_OURS = tuple(f"lanewise.{it}" for it in "judging measure results devices programs".split())
# Of torch's many classes, those that time or compare.
_CLASSES = ("Tensor", "Event", "Stream", "profile")
_COPIES = ("aten/copy_/CUDA", "aten/clone/CUDA", "aten/fill_.Scalar/CUDA", "aten/zero_/CUDA")
_LIBRARIES = ("torch", "triton", "lanewise", "concurrent", "tqdm", "multiprocessing")


class Guard:
    """Remembers the functions and constants that the judge relies on, before a candidate loads."""

    def __init__(self) -> None:
        self._kept = [_Kept(label, owner) for label, owner in _owners()]
        specs = filter(None, map(importlib.util.find_spec, ("torch", "triton")))
        self._libraries = tuple(f"{Path(it.origin).parent}/" for it in specs if it.origin)
        self._hooks = _hooks()

    def check(self) -> None:
        for name, now in _hooks().items():
            if now != self._hooks[name]:
                raise FailedError("rule", f"it left {name} in place, to run between its calls")
        for kept in self._kept:
            for name, now in kept.changes():
                if not self._is_librarys_doing(name, now):
                    reason = f"it replaced {kept.label}.{name}, which the judge relies on"
                    raise FailedError("rule", reason)

    def _is_librarys_doing(self, name: str, now: Any) -> bool:
        """Dynamo, for one, wraps some of torch's functions when it is imported."""
        is_wrapper = type(now) is FunctionType and name.strip("_") in now.__name__
        return is_wrapper and now.__code__.co_filename.startswith(self._libraries)


def _hooks() -> dict[str, object]:
    """Through these, its code would run inside the judge's own calls, and so outside the timing."""
    modes = torch.overrides._get_current_function_mode_stack()  # type: ignore[no-untyped-call]
    kernels = torch.library._impls
    return {
        "a dispatch mode": torch._C._len_torch_dispatch_stack(),
        "a function mode": [it for it in modes if type(it) is not DeviceContext],
        "a tracer": (sys.gettrace(), sys.getprofile()),
        "its own kernel for one of torch's copies": [it for it in _COPIES if it in kernels],
    }


def _owners() -> Iterator[tuple[str, Any]]:
    for name, module in list(sys.modules.items()):
        if name in _GUARDED or name.startswith(_OURS):
            yield name, module
            for key, it in list(vars(module).items()):
                is_class = issubclass(type(it), type)
                if is_class and (
                    it.__module__ == name if name.startswith(_OURS) else key in _CLASSES
                ):
                    yield f"{name}.{key}", it


class _Kept:
    """A module's or a class's. An inherited method is kept as None, so that one in front shows."""

    def __init__(self, label: str, owner: Any):
        self.label, self._now = label, vars(owner)
        own = dict(self._now)
        self._members = {
            name: it
            for name, it in own.items()
            if callable(it) or name.isupper() or type(it) is property
        }
        if isinstance(owner, type):
            self._members |= {it: None for it in dir(owner) if it not in own and it[0] != "_"}
        functions = self._members.items()
        self._codes = [
            (name, it, it.__code__) for name, it in functions if type(it) is FunctionType
        ]

    def changes(self) -> list[tuple[str, Any]]:
        members, changes = self._members, []
        if not all(map(operator.is_, map(self._now.get, members), members.values())):
            changes = [(k, now) for k, it in members.items() if (now := self._now.get(k)) is not it]
        return changes + [(name, None) for name, it, code in self._codes if it.__code__ is not code]


def require_joined(before: set[threading.Thread]) -> None:
    for thread in set(threading.enumerate()) - before:
        work = getattr(thread, "_target", None) or getattr(thread, "function", None) or type(thread)
        is_librarys = str(getattr(work, "__module__", "")).partition(".")[0] in _LIBRARIES
        if not is_librarys and not isinstance(thread, threading._DummyThread):
            raise FailedError("rule", "it returned while a thread that it started was running")


def plain_tensors(output: object) -> list[Tensor]:
    """Any other kind could put off its work until it is looked at."""
    tensors = []
    for leaf in tree_leaves(output):
        kind = type(leaf)
        if kind in (Tensor, torch.nn.Parameter):
            if any(hasattr(Tensor, name) for name in vars(leaf)):
                raise FailedError("rule", "it returned a tensor whose methods it has replaced")
            tensors.append(leaf.detach() if leaf.layout == torch.strided else leaf.to_dense())
        elif issubclass(kind, Tensor) or hasattr(kind, "__torch_function__"):
            raise FailedError("rule", f"it returned a {kind.__name__}, and not a plain tensor")
    return tensors
