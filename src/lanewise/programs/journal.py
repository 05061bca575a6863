"""The supervisor's record of a hosted run, kept as messages arrive."""

from __future__ import annotations

from dataclasses import replace

from lanewise.programs import messages
from lanewise.programs.crashes import PAGE_BYTES, Crash, access_finding, crash_finding
from lanewise.programs.host_lines import HostLines
from lanewise.programs.supervisor import Ending, describe_signal
from lanewise.results.errors import LanewiseError, UnsupportedError
from lanewise.results.findings import Finding, Location, causes, collapse
from lanewise.results.kernels import LaunchShape
from lanewise.results.runs import KernelRun, LaunchRecord

# A loop may repeat one mistake for ever; the list is collapsed whenever it has grown by this much.
COLLAPSE_EVERY = 10_000


class Journal:
    def __init__(self, lines: HostLines | None = None):
        """Only a compiled program has `lines`, and sends the addresses that they explain."""
        self.launches: list[LaunchRecord] = []
        self.notes: list[str] = []
        self.measured: dict[tuple[str, LaunchShape], KernelRun] = {}
        self.replayed: messages.Replayed | None = None
        self.not_explained: LanewiseError | None = None
        self._lines = lines
        self._findings: list[Finding] = []
        self._allocated: dict[int, messages.Allocated] = {}
        self._freed_at: dict[int, int] = {}
        self._running: messages.LaunchBegan | None = None
        self._gave_up: messages.GaveUp | None = None
        self._crash: Crash | None = None

    def read(self, line: bytes) -> None:
        if line.startswith(b"crash "):
            self._crash = self._crash or Crash.parse(line.decode(errors="replace").split()[1:])
        elif line.startswith(b"frames ") and self._crash and not self._crash.frames:
            self._crash = replace(self._crash, frames=tuple(map(int, line.split()[1:])))
        elif message := messages.decode(line):
            self.add(message)

    @property
    def latest_finding(self) -> Finding:
        return self._findings[-1]

    def error(self, ending: Ending) -> LanewiseError | None:
        """Why Lanewise could not see the program to its end, if it could not."""
        running = self._running
        if self._gave_up:
            error = self._gave_up.error
            error.where = error.where or self._line(self._gave_up.site)
            return error
        if running and self._crash and self._simulator_crashed():
            return UnsupportedError(
                f"the simulator crashed in kernel {running.kernel}, "
                f"with {describe_signal(self._crash.signal)}",
                where=running.where,
                fix="unless the host code has corrupted memory, this is a fault in Lanewise",
            )
        return ending.error(running.kernel if running else None)

    def findings(self, ending: Ending) -> tuple[Finding, ...]:
        if self._crash and ending.killed_by:
            last = [] if self._simulator_crashed() else [self._explain(self._crash)]
        elif self._running:
            last = [_at(it, self._running.where) for it in ending.findings(self._running.kernel)]
        else:
            last = [_between_launches(it) for it in ending.findings()]
        return causes([*self._findings, *last])

    def _simulator_crashed(self) -> bool:
        """Its own threads have none of the program's code on their stacks, and are in no call."""
        crash = self._crash
        return bool(self._running and crash and (crash.api or not self._line(*crash.frames)))

    def add(self, message: messages.Message) -> None:
        match message:
            case messages.LaunchBegan():
                self._running = message
            case messages.LaunchEnded(record, findings):
                self._running = None
                self.launches += [record] if record else []
                for finding in findings:
                    self._keep(finding)
            case messages.Allocated():
                self._allocated[message.address] = message
            case messages.Freed(address, site):
                self._freed_at[address] = site
            case messages.HostFinding(finding, site, address):
                self._keep(self._with_history(_at(finding, self._line(site)), address))
            case messages.GaveUp():
                self._gave_up = message
            case messages.Note(text) if text not in self.notes:
                self.notes.append(text)
            case messages.Measured(kernels):
                self.measured |= {(it.full_name, it.shape): it for it in kernels}
            case messages.Replayed():
                self.replayed = message
            case messages.NotExplained(error):
                self.not_explained = error

    def _line(self, *sites: int) -> Location | None:
        return self._lines.first(sites) if self._lines else None

    def _keep(self, finding: Finding) -> None:
        self._findings.append(finding)
        if len(self._findings) % COLLAPSE_EVERY == 0:
            self._findings = list(collapse(self._findings))

    def _explain(self, crash: Crash) -> Finding:
        where = self._line(*crash.frames)
        if crash.touched_memory and crash.address is not None and not crash.api:
            for block in self._allocated.values():
                offset = crash.address - block.address
                if -PAGE_BYTES <= offset < block.size_bytes + 2 * PAGE_BYTES:
                    freed = block.address in self._freed_at
                    finding = access_finding(block.kind, offset, block.size_bytes, freed)
                    return self._with_history(_at(finding, where), block.address)
        return _at(crash_finding(crash), where)

    def _with_history(self, finding: Finding, address: int | None) -> Finding:
        """Add the lines that allocated and freed the memory at `address`."""
        block = None if address is None else self._allocated.get(address)
        if block is None:
            return finding
        sites = {"allocated": block.site, "freed": self._freed_at.get(block.address, 0)}
        for what, site in sites.items():
            if where := self._line(site):
                same_file = where.file == finding.file
                place = f"line {where.line}" if same_file else str(where)
                finding = replace(
                    finding,
                    message=f"{finding.message}\n{place}: it was {what} here",
                    other_line=where.line if same_file else finding.other_line,
                )
        return finding


def _between_launches(finding: Finding) -> Finding:
    return replace(finding, message=f"{finding.message}, while no kernel was running")


def _at(finding: Finding, where: Location | None) -> Finding:
    return replace(finding, file=where.file, line=where.line) if where else finding
