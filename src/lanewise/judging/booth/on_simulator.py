"""The witness on the simulator, where every launch is checked in full."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from typing import Any, NoReturn

from lanewise.devices.sim import predicting
from lanewise.devices.torch_shim import streams, tensors
from lanewise.judging.answers import POISON_BYTE
from lanewise.judging.booth.witness import UNJOINED, Delegation, Witness
from lanewise.judging.places import HostingPlace, SimulatedPlace
from lanewise.judging.processes.channel import FailedError, Failure, found
from lanewise.judging.processes.orders import Called
from lanewise.programs.messages import GaveUp, LaunchEnded, Message, Note
from lanewise.results.findings import Finding, causes
from lanewise.results.kernels import LaunchShape
from lanewise.results.runs import KernelRun, LaunchRecord, kernel_runs
from lanewise.results.verdicts import KernelReport


class SimulatorWitness(Witness):
    """An error goes to `fail` at once: the candidate may catch it, or exit."""

    place: SimulatedPlace

    def __init__(self, chip: str, hosts_python: bool, fail: Callable[[Failure], NoReturn]):
        self._fail = fail
        self._launches: list[LaunchRecord] = []
        self._findings: list[Finding] = []
        self._notes: list[str] = []
        self._first: dict[tuple[str, LaunchShape], LaunchRecord] = {}
        kind = HostingPlace if hosts_python else SimulatedPlace
        self.place = kind(chip, cold=True, checks="thorough", hear=self._hear)
        tensors.unwritten_byte = POISON_BYTE

    def watch(self, call: Callable[[], object]) -> Called:
        self._launches.clear()
        streams.synchronize()
        to_host_before = self._to_host()
        with Delegation(_mark_work) as delegation:
            (reading,) = self.place.clock.read([call])
        delegation.require_full_precision()
        if streams.unjoined or any(it.runtime.unjoined for it in self.place.libraries.values()):
            raise FailedError("rule", UNJOINED)
        findings, self._findings = causes(self._findings), []
        return Called(
            kernels=tuple(map(_report, kernel_runs(self._launches, "predicted"))),
            work=delegation.work,
            findings=findings,
            time_us=reading.time_us,
            method=self.place.clock.method,
            notes=tuple(self._notes),
            to_host=self._to_host() - to_host_before,
        )

    @contextlib.contextmanager
    def muting(self) -> Iterator[None]:
        for library in self.place.libraries.values():
            library.runtime.skips_kernels = True
        with super().muting(), predicting(reported=False):
            yield

    def _to_host(self) -> int:
        return sum(it.to_host for it in self.place.libraries.values())

    def _hear(self, message: Message) -> None:
        if isinstance(message, Note):
            self._notes.append(message.text)
        elif isinstance(message, GaveUp):
            self._fail(Failure("unsupported", str(message.error)))
        elif isinstance(message, LaunchEnded):
            self._findings += message.findings
            if any(it.severity == "error" for it in message.findings):
                self._fail(found(*self._findings))
            if (record := message.record) and not record.is_rehearsal:
                first = self._first.setdefault((record.full_name, record.shape), record)
                profile = first.profile or record.profile
                self._launches.append(replace(record, profile=profile, resources=first.resources))
                streams.mark_work()


def _mark_work(name: str, _output: Any) -> None:
    if name.startswith(("copy", "fill", "zero")):
        streams.mark_work()


def _report(kernel: KernelRun) -> KernelReport:
    profile, shape = kernel.profile, kernel.shape
    return KernelReport(
        kernel.name,
        kernel.launches,
        kernel.time_us,
        shape.grid,
        shape.block,
        profile.limited_by if profile else None,
        profile.verdict if profile else None,
        asdict(profile.counters) if profile else None,
        kernel.needs,
        profile.advice if profile else (),
    )
