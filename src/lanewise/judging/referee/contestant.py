"""The referee's end of a booth."""

from __future__ import annotations

import contextlib
import math
import os
import socket
import tempfile
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from lanewise.judging.candidates import builds_extension, is_python
from lanewise.judging.processes.channel import FailedError
from lanewise.judging.processes.children import Child, Limits
from lanewise.judging.processes.orders import Called, Entry, Manner, Order
from lanewise.judging.processes.tray import Handle, Tray, parcel_of, room_for
from lanewise.judging.referee.exam import Question
from lanewise.judging.rulings import sha256
from lanewise.judging.trials import Trial
from lanewise.results.errors import UnsupportedError
from lanewise.results.verdicts import Array, Assignment, PeerName, Source
from lanewise.targets.home import home

BOOTH = "lanewise.judging.booth.serving"
BUILDING_S = 600  # for torch.compile, and for a C++ extension against torch's headers
_FOR_TRITON = (
    "triton",
    "triton.testing",
    "triton.experimental.gluon",
    "triton.runtime.cache:triton_key",
)
_FOR_THE_SIMULATOR = (
    "lanewise.simulator.wave.scheduler",
    "lanewise.programs.scripts.triton_calls",
    "lanewise.judging.booth.on_simulator",
    "lanewise.judging.simulated_solve",
)


class Contestant:
    """A candidate or a baseline in a process of its own, which is stopped between its calls."""

    def __init__(
        self,
        control: socket.socket,
        assignment: Assignment,
        who: Source | PeerName,
        limits: Limits,
        gpu: int | None,
        tray: Tray,
    ):
        self.who, self._limits, self._gpu, self._tray = who, limits, gpu, tray
        self._given: Handle | None = None
        tray.wipe()
        self._stack = contextlib.ExitStack()
        self.scratch = self._stack.enter_context(
            tempfile.TemporaryDirectory(prefix="lanewise-", ignore_cleanup_errors=True)
        )
        settings, preload = {"TMPDIR": self.scratch}, [*_FOR_THE_SIMULATOR * (gpu is None)]
        self._builds = who == "compile"
        if isinstance(who, Source):
            self.path = Path(who.name).absolute()
            preload += _FOR_TRITON * is_python(self.path)
            # torch knows an extension by its name alone, and could take an older one for it.
            settings["TORCH_EXTENSIONS_DIR"] = str(home() / "cache/extensions" / sha256(who)[:32])
            self._builds = builds_extension(who.text) or "torch.compile" in who.text
            who = replace(who, name=str(self.path))
        # Inductor's cache would otherwise lie in the scratch folder, and be lost with it.
        inductors = os.environ.get("TORCHINDUCTOR_CACHE_DIR") or str(home() / "cache/inductor")
        settings["TORCHINDUCTOR_CACHE_DIR"] = inductors
        self.child = Child(control, BOOTH, self._tray.file, preload, settings)
        self._stack.callback(self.child.close)
        try:
            self.child.ask(bool, Limits(), "enter", Entry(assignment, who, self.scratch))
        except FailedError as error:
            self.close()
            raise UnsupportedError(f"a candidate's process cannot start: {error}") from None

    def call(
        self, question: Question, trial: Trial, manner: Manner, delay_cycles: int = 0
    ) -> tuple[Called, list[Tensor]]:
        """The outputs are empty stand-ins if they were too large to be the right ones."""
        parcel, storages = parcel_of(trial.inputs)
        sizes = [len(it) for it in storages]
        start = room_for(sizes)
        self._make_room(start + 2 * room_for(list(map(_bytes_in, trial.outputs))))
        for slot, storage in zip(self._tray.slots(sizes), storages, strict=True):
            slot.copy_(storage)
        self._wait()
        order = Order(
            manner,
            self._tray.handle,
            parcel,
            question.same_place,
            delay_cycles,
            question.case,
            question.weights_seed,
            trial.outputs,
            trial.writes_inputs,
            trial.buffers,
        )
        limits = self._limits
        if manner in ("plain", "watched") and self._builds and self._gpu is not None:
            limits = replace(limits, time_s=max(limits.time_s, BUILDING_S))
        called = self.child.ask(Called, limits, "call", order)
        self.child.pause()
        return called, self._outputs(called.outputs, start, storages[0].device)

    def close(self) -> None:
        self._stack.close()

    def _make_room(self, size_bytes: int) -> None:
        self._tray.reserve(size_bytes)
        if (handle := self._tray.handle) is self._given:
            return
        if self.child.ask(bool, self._limits, "take", handle):
            self._given = handle
        elif handle.on_gpu:
            self._tray.gpu = None
            self._make_room(size_bytes)
        else:
            raise FailedError("memory", "it has no room left for its inputs")

    def _outputs(self, arrays: tuple[Array, ...], start: int, memory: torch.device) -> list[Tensor]:
        try:
            shapes = [
                torch.empty(it.shape, dtype=getattr(torch, it.dtype), device="meta")
                for it in arrays
            ]
        except (AttributeError, TypeError, RuntimeError):
            raise FailedError("rule", "it told of an output that cannot exist") from None
        sizes = [it.nbytes for it in shapes]
        if start + room_for(sizes) > self._tray.handle.size_bytes:
            return shapes
        slots = (it.to(memory, copy=True) for it in self._tray.slots(sizes, start))
        outputs = [
            slot.view(it.dtype).view(it.shape) for slot, it in zip(slots, shapes, strict=True)
        ]
        self._wait()
        return outputs

    def _wait(self) -> None:
        if self._gpu is not None:
            torch.cuda.synchronize()


def _bytes_in(array: Array) -> int:
    return math.prod(array.shape) * int(getattr(torch, array.dtype).itemsize)
