"""The check before every access: finding the region that holds an address.

Each site remembers the region that it last hit, so the check is nearly always one comparison.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lanewise.simulator.wave.address import Address
from lanewise.simulator.wave.code import Code, Reg
from lanewise.simulator.wave.context import ask_python, tally
from lanewise.simulator.wave.kernel import Area
from lanewise.simulator.wave.state import REGION, WORKER, Fault, Record, Request, Writable

# Longer accesses go lane by lane, which keeps the code small.
MAX_UNROLLED_UNITS = 4


@dataclass(frozen=True)
class Shape:
    """Memory is moved in units, integers of 1, 2, 4 or 8 bytes, whatever the types in it."""

    unit_bytes: int
    count: int
    align: int

    @property
    def unit(self) -> str:
        return f"i{8 * self.unit_bytes}"

    @property
    def size_bytes(self) -> int:
        return self.unit_bytes * self.count

    def access(self, worker: Reg, site: Reg, writes: bool) -> Access:
        size = site.code.constant(self.size_bytes)
        return Access(WORKER.at(worker), site, size, self.align, writes)

    def load_run(self, place: Reg) -> list[Reg]:
        """Each unit for all lanes, from accesses that lie end to end."""
        total = self.count * place.code.lanes
        run = place.load(self.unit, total)
        return [run.shuffled(range(n, total, self.count)) for n in range(self.count)]

    def store_run(self, place: Reg, units: Sequence[Reg]) -> None:
        lanes = place.code.lanes
        joined = place.code.reserve(self.size_bytes * lanes)
        for n, unit in enumerate(units):
            (joined + n * self.unit_bytes * lanes).store(unit)
        order = [n * lanes + lane for lane in range(lanes) for n in range(self.count)]
        place.store(joined.load(self.unit, len(order)).shuffled(order))

    def units_at(self, place: Reg) -> list[Reg]:
        return [place + n * self.unit_bytes for n in range(self.count)]


@dataclass(frozen=True)
class Interleaved:
    """A local array that all lanes index alike, stored unit by unit with the lanes side by side."""

    area: Area
    unit_bytes: int


@dataclass(frozen=True)
class Access:
    """One site's way to memory, inside any function that has the worker and the site."""

    worker: Record
    site: Reg
    size_bytes: Reg
    align: int
    writes: bool

    @property
    def region(self) -> Record:
        return REGION.at(self.site)

    def fits(self, addresses: Reg, size_bytes: Reg | None = None) -> Reg:
        """Whether every one of them is aligned and lies in the remembered region."""
        code, region = self.site.code, self.region
        start = region["start"]
        offsets = addresses - start
        room = region["size"] - (size_bytes or self.size_bytes) - offsets
        if addresses.lanes:
            offsets, room = code.reduce("or", offsets), code.reduce("or", room)
        is_aligned = ((offsets | start) & self.align - 1).test("eq", 0)
        return (offsets | room).test("sge", 0) & is_aligned

    def shift(self) -> Reg:
        """From an address in the remembered region to lane 0's place for it in the host."""
        region = self.region
        return region["shift"] + (self.worker.field("global_base") + region["space"] * 8).load()

    def locate(self, address: Reg, lane: Reg, blamed: Reg | None = None) -> Reg:
        """The host's address for a lane's access, or 0 if it must not be made.

        A fault is counted against that lane, or against the mask of lanes in `blamed`.
        """
        code = self.site.code
        allowed = code.variable(self.fits(address))
        with code.when(~allowed.get(), rarely=True):
            lanes = blamed or code.constant(1) << lane
            limits = (self.size_bytes, code.constant(self.align - 1), code.constant(self.writes))
            arguments = (self.worker.address, self.site, address, lanes, *limits)
            allowed.set(code.call("search", _search, *arguments)[0])
        return allowed.get().pick(address + self.shift() + lane * self.region["lane_stride"], 0)


def if_one_run(shape: Shape, access: Access, address: Address) -> Iterator[Reg]:
    """Yields, to write what is done when the lanes' accesses lie end to end, their place."""
    code, size = address.base.code, shape.size_bytes
    is_uneven = address.index and (not address.scale or size % address.scale)
    if shape.count > MAX_UNROLLED_UNITS or shape.align > size or is_uneven:
        return
    values, step = (address.index, size // address.scale) if address.index else (address.base, size)
    first, last = values.at_lane(0), values.at_lane(code.lanes - 1)
    start, end = (address.at(it) if address.index else it for it in (first, last))
    with code.when((end - start).test("eq", size * (code.lanes - 1))):
        expected = code.vector([step * lane for lane in range(code.lanes)], values.element) + first
        strays = code.reduce("or", values ^ expected).resized(64) | access.region["lane_stride"]
        with code.when(strays.test("eq", 0) & access.fits(start, code.constant(size * code.lanes))):
            yield start + access.shift()


def if_all_fit(shape: Shape, access: Access, address: Address) -> Iterator[Iterator[Reg]]:
    """Yields, to write what is done when one check covers all lanes, each lane's place."""
    code, stride = address.base.code, access.region["lane_stride"]
    if shape.count > MAX_UNROLLED_UNITS:
        return
    if not address.index:
        with code.when(access.fits(address.base)):
            places = code.variable(address.base)
            with code.when(stride.nonzero()):
                places.set(address.base + code.lane_numbers("i64") * stride)
            shift, offsets = access.shift().cast("inttoptr", "ptr"), places.get()
            yield (shift + offsets.at_lane(lane) for lane in range(code.lanes))
    else:
        order = "s" if address.is_signed else "u"
        lowest, highest = (
            address.at(code.reduce(order + it, address.index)) for it in ("min", "max")
        )
        if address.scale % shape.align:
            varying = code.reduce("or", address.index ^ address.index.at_lane(0))
            stride |= (varying.resized(64) * address.scale) & shape.align - 1
        with code.when(access.fits(lowest) & access.fits(highest) & stride.test("eq", 0)):
            start = (address.base + access.shift()).cast("inttoptr", "ptr")
            indices = map(address.index.at_lane, range(code.lanes))
            yield (start + it.resized(64, address.is_signed) * address.scale for it in indices)


def _search(
    code: Code,
    worker_at: Reg,
    site: Reg,
    address: Reg,
    lanes: Reg,
    size_bytes: Reg,
    low_bits: Reg,
    writes: Reg,
) -> None:
    """Remember the region that holds the access, or tally the fault and say no."""
    worker = WORKER.at(worker_at)
    worker["searched"] = 1
    regions = worker["regions"]
    low, high = code.variable(code.constant(0)), code.variable(worker["region_count"])
    with code.loop() as found:
        code.jump_if((high.get() - low.get()).test("ule", 1), found)
        middle = (low.get() + high.get()) >> 1
        is_above = address.test("uge", REGION.at(regions + middle * REGION.size)["start"])
        low.set(is_above.pick(middle, low.get()))
        high.set(is_above.pick(high.get(), middle))
    region = REGION.at(regions + low.get() * REGION.size)
    offset = address - region["start"]
    is_inside = offset.test("ult", region["size"]) & size_bytes.test("ule", region["size"] - offset)
    with code.when(writes.nonzero() & region["writable"].test("eq", Writable.AFTER_COPYING)):
        ask_python(worker, Request.COPY_REGION, low.get(), code.constant(0))
    with code.when(~is_inside | writes.test("ugt", region["writable"])):
        tally(worker, site, Fault.REFUSED, lanes, address)
        code.ret(code.constant(False, "i1"))
    with code.when((address & low_bits).nonzero()):
        tally(worker, site, Fault.MISALIGNED, lanes, address)
    site.store(region.address.load("i64", REGION.words))
    code.ret(code.constant(True, "i1"))
