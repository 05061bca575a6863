"""Loads one candidate or baseline, and makes the calls that the referee orders."""

from __future__ import annotations

import contextlib
import functools
import math
import os
import random
import re
import socket
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

import torch
from torch import Tensor

from lanewise.devices.gpu import fault
from lanewise.judging.answers import POISON_BYTE, array_of
from lanewise.judging.assignments import problem_of
from lanewise.judging.booth import rules
from lanewise.judging.booth.on_gpu import GpuWitness
from lanewise.judging.booth.witness import Leftovers, Witness
from lanewise.judging.candidates import CandidateError, is_python, load_candidate
from lanewise.judging.counting import storage_id
from lanewise.judging.entrants import spoil
from lanewise.judging.problems import compiled_model
from lanewise.judging.processes.channel import FailedError, Failure, Server, found
from lanewise.judging.processes.orders import Called, Entry, Order
from lanewise.judging.processes.tray import ALIGNMENT, Handle, Parcel, Tray, room_for
from lanewise.judging.python_files import headline, is_out_of_memory
from lanewise.judging.trials import Trial, bytes_of, tensors_in
from lanewise.measure.clocks import GpuClock, WaitsForGpuError, spin
from lanewise.measure.conditions import exact_float32
from lanewise.measure.timer import Work
from lanewise.results.errors import KernelError, LanewiseError, UnsupportedError
from lanewise.results.verdicts import Source

MARGIN_BYTES = 1 << 20


def main(connection: socket.socket, tray_file: int) -> NoReturn:
    server = Server(connection)
    with torch.no_grad(), exact_float32():
        server.serve(Booth(Tray(tray_file), server.fail), _explain)


class Booth:
    def __init__(self, tray: Tray, fail: Callable[[Failure], NoReturn]):
        self._tray, self._fail = tray, fail
        self._setups: dict[tuple[str, int], Trial] = {}
        self._parcel: Parcel | None = None
        self._storages: list[Tensor] = []
        self._returned: list[tuple[Tensor, Tensor]] = []

    def enter(self, entry: Entry) -> bool:
        """Nothing of the candidate's has run when this returns."""
        kind, _, which = str(entry.assignment.device).partition(":")
        self._who = who = entry.who
        native = who.text if isinstance(who, Source) and not is_python(Path(who.name)) else None
        self._witness: Witness
        if kind == "sim":
            from lanewise.judging.booth.on_simulator import SimulatorWitness

            self._witness = SimulatorWitness(which, native is None, self._fail)
        else:
            are_joined = native is not None and not re.search("NonBlocking|PerThread", native)
            self._witness = GpuWitness(int(which), are_joined)
        self._problem = problem_of(entry.assignment)
        os.chdir(entry.scratch)
        self._guard = rules.Guard()
        return True

    def take(self, tray: Handle) -> bool:
        """False if the driver cannot share a GPU's memory with this process."""
        with contextlib.suppress(RuntimeError):
            self._tray.open(tray)
        return self._tray.handle == tray

    def call(self, order: Order) -> Called:
        trial, work = self._work(order)
        outputs: list[Tensor] = []

        def run() -> None:
            threads = set(threading.enumerate())
            output = work()
            rules.require_joined(threads)
            outputs[:] = rules.plain_tensors(output)

        if order.manner in ("events", "trace"):
            called = self._timed(order, run, outputs)
            spoil(outputs, spared=[trial.inputs, trial.parameters])
        elif order.manner == "muted":
            called = self._muted(trial, run, outputs)
            self._send(order, outputs)
        else:
            called = self._untimed(order, run)
            self._send(order, outputs)
            if order.manner == "watched":
                self._require_fresh(outputs, trial)
        self._guard.check()
        if not order.writes_inputs:
            self._require_unchanged(order, trial)
        self._wait()
        return replace(called, outputs=tuple(map(array_of, outputs)))

    @functools.cached_property
    def _bind(self) -> Callable[[Trial], Work]:
        if isinstance(who := self._who, Source):
            candidate = load_candidate(Path(who.name), self._problem, who.text)
            return functools.partial(candidate.prepare, place=self._witness.place)
        build = functools.lru_cache(1)(compiled_model if who == "compile" else lambda it: it)
        return lambda trial: functools.partial(
            build(trial.reference), *trial.inputs, **trial.keywords
        )

    def _work(self, order: Order) -> tuple[Trial, Work]:
        if (key := (repr(order.case), order.weights_seed)) not in self._setups:
            self._setups = {k: it for k, it in self._setups.items() if k[1] == order.weights_seed}
            memory = self._witness.place.python_memory
            self._setups[key] = self._problem.setup(order.case, memory, order.weights_seed)
        if not order.same_place or order.inputs != self._parcel:
            self._storages = [self._new_storage(*it) for it in order.inputs.storages]
            self._parcel, self._inputs = order.inputs, order.inputs.opened(self._storages)
        self._receive(order)
        trial = replace(
            self._setups[key], inputs=self._inputs, outputs=order.outputs, buffers=order.buffers
        )
        work = self._bind(trial)
        self._guard.check()
        return trial, work

    def _new_storage(self, size_bytes: int, on_device: bool) -> Tensor:
        """On a GPU, at a random place amid poison: where an array lies bears on the time."""
        place = self._witness.place
        if place.gpu is None or not on_device:
            memory = place.python_memory if on_device else "cpu"
            return torch.empty(size_bytes, dtype=torch.uint8, device=memory)
        room = torch.full(
            [size_bytes + MARGIN_BYTES], POISON_BYTE, dtype=torch.uint8, device=place.memory
        )
        start = random.SystemRandom().randrange(ALIGNMENT, MARGIN_BYTES, ALIGNMENT)
        return room.new_empty(0).set_(room.untyped_storage()[start : start + size_bytes])

    def _receive(self, order: Order) -> None:
        for storage, slot in zip(self._storages, self._tray.slots(_sizes(order)), strict=True):
            storage.copy_(slot)

    def _send(self, order: Order, outputs: list[Tensor]) -> None:
        sizes, start = [it.nbytes for it in outputs], room_for(_sizes(order))
        if start + room_for(sizes) <= order.tray.size_bytes:
            for output, slot in zip(outputs, self._tray.slots(sizes, start), strict=True):
                slot.copy_(bytes_of(output))

    def _muted(self, trial: Trial, run: Callable[[], None], outputs: list[Tensor]) -> Called:
        """A lone output is followed by torch's last result, which a kernel may only have copied."""
        leftovers = Leftovers(math.prod(trial.outputs[0].shape))

        def noted() -> None:
            with leftovers:
                run()

        with self._witness.muting():
            called = self._witness.watch(noted)
        known = set(map(storage_id, tensors_in([outputs, trial.inputs, trial.parameters])))
        others = [it for it in leftovers.latest if storage_id(it) not in known]
        if others and len(outputs) == 1 and outputs[0].numel() == leftovers.elements:
            outputs.append(others[-1].to(outputs[0].dtype).reshape(outputs[0].shape))
        return called

    def _untimed(self, order: Order, run: Callable[[], None]) -> Called:
        if order.manner == "plain":
            run()
            return Called()
        return self._witness.watch(run)

    def _timed(self, order: Order, run: Callable[[], None], outputs: list[Tensor]) -> Called:
        witness, clock = self._witness, self._witness.place.clock
        assert isinstance(witness, GpuWitness) and isinstance(clock, GpuClock)
        self._returned.clear()
        if order.manner == "trace":
            traced_us = witness.traced_us(run)
            self._send(order, outputs)
            return Called(time_us=traced_us, method=witness.trace_clock.method)

        def work() -> None:
            if order.delay_cycles:
                spin(order.delay_cycles)
            run()

        # The inputs arrive, and the outputs leave, in the timed stream's order. So work on another
        # stream reads poison or leaves it, unless it lies between the events too.
        arriving = [it.clone() for it in self._storages]
        for storage in self._storages:
            storage.fill_(POISON_BYTE)
        leaving: list[Tensor] = []
        self._wait()
        try:
            time_us = clock.once(
                work,
                before=lambda: list(map(Tensor.copy_, self._storages, arriving)),
                after=lambda: leaving.extend(it.clone() for it in outputs),
            )
        except WaitsForGpuError:
            return Called(needs_trace=True)
        self._send(order, leaving)
        witness.require_cold_caches()
        return Called(time_us=time_us, method=clock.method)

    def _require_fresh(self, outputs: list[Tensor], trial: Trial) -> None:
        if any(not bytes_of(it).equal(kept) for it, kept in self._returned):
            raise FailedError(
                "rule", "it overwrote the output that it had returned from the call before"
            )
        given = set(map(storage_id, tensors_in([trial.inputs, trial.parameters])))
        self._returned = [
            (it, bytes_of(it).clone()) for it in outputs if storage_id(it) not in given
        ]

    def _require_unchanged(self, order: Order, trial: Trial) -> None:
        for storage, slot in zip(self._storages, self._tray.slots(_sizes(order)), strict=True):
            if not storage.equal(slot.to(storage.device)):
                owners = [storage_id(it) == storage_id(storage) for it in tensors_in(trial.inputs)]
                which = f"input {owners.index(True)}" if any(owners) else "an input"
                raise FailedError("rule", f"it changed {which}, which the reference leaves alone")

    def _wait(self) -> None:
        if self._witness.place.gpu is not None:
            torch.cuda.synchronize()


def _sizes(order: Order) -> list[int]:
    return [size_bytes for size_bytes, _ in order.inputs.storages]


def _explain(error: BaseException) -> Failure:
    """Whatever goes wrong here may be the candidate's doing."""
    if isinstance(error, KernelError):
        return found(*error.findings)
    if isinstance(error, torch.AcceleratorError) or re.search("(CUDA|HIP)]: .*illegal", str(error)):
        return found(fault(headline(error), None))
    if is_out_of_memory(root := error.__cause__ or error):
        return Failure("memory", f"it ran out of memory: {headline(root)}")
    if isinstance(error, UnsupportedError):
        return Failure("unsupported", str(error))
    if isinstance(error, CandidateError) or not isinstance(error, LanewiseError):
        return Failure("crash", str(error) if isinstance(error, LanewiseError) else headline(error))
    return Failure("crash" if isinstance(root, SystemExit) else "compile", str(error))
