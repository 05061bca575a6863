"""What the code for one instruction can reach: the wave's records and its EXEC mask."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from lanewise.results.errors import CompileError, UnsupportedError
from lanewise.simulator.ir.debug import plain_name
from lanewise.simulator.ir.module import Module
from lanewise.simulator.ir.syntax import Instruction
from lanewise.simulator.wave import state
from lanewise.simulator.wave.address import Address
from lanewise.simulator.wave.code import Code, Reg
from lanewise.simulator.wave.kernel import Copies, KernelPlan, Scope, Site, SiteKind
from lanewise.simulator.wave.state import BLOCK, TALLY, WAVE, WORKER, Fault, Record


@dataclass
class Wave:
    """`mask` and `basic_block` move on as the translator does."""

    code: Code
    module: Module
    kernel: KernelPlan
    worker: Record
    record: Record
    mask: Reg
    basic_block: int = 0
    # The 64-bit values that are known to be a base plus a multiple of a 32-bit index.
    indexed: dict[Reg, Address] = field(default_factory=dict)
    copies: Mapping[Instruction, Copies] = field(default_factory=dict)
    access_sites: dict[Instruction, int] = field(default_factory=dict)

    @property
    def block(self) -> Record:
        return BLOCK.at(self.worker["block"])

    def call(self, name: str, write: Callable[..., Sequence[Reg]], *arguments: Reg) -> list[Reg]:
        """Call a function for the active lanes, which `write(wave, *parameters)` writes."""

        def inside(code: Code, worker: Reg, mask: Reg, *parameters: Reg) -> None:
            wave = replace(self, code=code, worker=WORKER.at(worker), mask=mask)
            code.ret(*write(wave, *parameters))

        return self.code.call(name, inside, self.worker.address, self.mask, *arguments)

    def first_active(self, values: Reg) -> Reg:
        return values.at_lane(self.code.first_lane(self.mask)) if values.lanes else values

    def new_site(
        self,
        kind: SiteKind,
        at: Instruction,
        size_bytes: int = 0,
        align: int = 1,
        note: str = "",
        is_uniform: bool = False,
    ) -> int:
        where = self.module.debug.location(at.location)
        site = Site(kind, where, self.basic_block, size_bytes, align, note, _scope(at), _traits(at))
        if kind in ("load", "store", "atomic"):
            self.access_sites.setdefault(at, len(self.kernel.sites))
        self.kernel.sites.append(
            replace(site, is_uniform=is_uniform, copies=self.copies.get(at, Copies()))
        )
        return len(self.kernel.sites) - 1

    def site_address(self, site: Reg | int) -> Reg:
        return self.worker.address + (site * state.SITE_BYTES + WORKER.size)

    def count_fault(self, kind: SiteKind, at: Instruction, lanes: Reg, note: str = "") -> None:
        """Count a fault that has no address."""
        site = self.site_address(self.new_site(kind, at, note=note))
        with self.code.when(lanes.nonzero(), rarely=True):
            tally(self.worker, site, Fault.REFUSED, lanes, self.code.constant(0))

    def undefined(self, symbol: str, at: Instruction) -> CompileError:
        return CompileError(
            f"device code uses {plain_name(symbol)}, which is declared but never defined",
            where=self.module.debug.location(at.location),
            fix="if another file defines it, name that file too and add -fgpu-rdc",
        )

    def unsupported(self, what: str, at: Instruction) -> UnsupportedError:
        page = "triton" if self.kernel.is_triton else "simulator"
        return UnsupportedError(
            f"the simulator does not support {what}",
            where=self.module.debug.location(at.location),
            fix=f"docs/{page}.md lists what it covers; --device gpu runs the program unchanged",
        )


def ask_python(worker: Record, number: int, *arguments: Reg) -> None:
    """`number` is a site's, or a Request."""
    code = worker.address.code
    listed = ", ".join(map(str, (worker.address, code.constant(number), *arguments)))
    code.say(f"call void {worker['service'].cast('inttoptr', 'ptr').text}({listed})")


def _scope(at: Instruction) -> Scope | None:
    if at.opcode not in ("fence", "atomicrmw", "cmpxchg") and "atomic" not in at.words:
        return None
    if at.scope.startswith(("wavefront", "singlethread")):
        return "wave"
    return "block" if at.scope.startswith(("workgroup", "block")) else "device"


def _traits(at: Instruction) -> frozenset[str]:
    words = {"release" if word in ("acq_rel", "seq_cst") else word for word in at.words}
    return frozenset(words & {"volatile", "release", "polls", "steers", "acquires", "guess"})


def tally(worker: Record, site: Reg, fault: Fault, lanes: Reg, address: Reg) -> None:
    """Count a fault in these lanes, and keep its details if it is the site's first."""

    def write(code: Code, worker_at: Reg, tally_at: Reg, lanes: Reg, address: Reg) -> None:
        worker, record = WORKER.at(worker_at), TALLY.at(tally_at)
        with code.when(record["count"].test("eq", 0)):
            record["block"] = BLOCK.at(worker["block"])["index"]
            record["thread"] = WAVE.at(worker["wave"])["first_thread"] + code.first_lane(lanes)
            record["address"] = address
        record["count"] += code.lane_count(lanes)
        code.ret()

    record = site + (state.REGION.size + fault * TALLY.size)
    site.code.call("tally", write, worker.address, record, lanes, address)
