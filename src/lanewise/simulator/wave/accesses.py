"""Loads, stores and copies. A refused load gives zero, and a refused store changes nothing."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from lanewise.simulator.ir.syntax import Instruction
from lanewise.simulator.ir.types import Scalar, Type, Vector, leaves, scalar_of
from lanewise.simulator.wave import numbers, shadows
from lanewise.simulator.wave.address import Address
from lanewise.simulator.wave.code import Code, Reg, bits_of
from lanewise.simulator.wave.context import Wave, tally
from lanewise.simulator.wave.kernel import SiteKind
from lanewise.simulator.wave.pointers import is_in_lds
from lanewise.simulator.wave.recording import record_access
from lanewise.simulator.wave.regions import Access, Interleaved, Shape, if_all_fit, if_one_run
from lanewise.simulator.wave.state import Fault, Space


@dataclass
class Loaded:
    """In a checked build, `undefined` has a mask of lanes for each of the parts."""

    parts: list[Reg] = field(default_factory=list)
    undefined: list[Reg] = field(default_factory=list)


def stored_bytes(kind: Type) -> int:
    if isinstance(kind, Vector):
        return -(-kind.count * kind.element.bits // 8)
    return kind.stored_bytes if isinstance(kind, Scalar) else kind.size


def pieces(kind: Type) -> Iterator[tuple[int, Type, slice]]:
    """A value's runs of bytes with no padding in them: offset, type, and which of its scalars."""
    if isinstance(kind, Scalar | Vector):
        yield 0, kind, slice(None)
    else:
        yield from ((at, leaf, slice(n, n + 1)) for n, (at, leaf) in enumerate(leaves(kind)))


def load(wave: Wave, at: Instruction, address: Address, local: Interleaved | None) -> Loaded:
    loaded, checked = Loaded(), wave.kernel.checked
    for offset, kind, _ in pieces(at.type):
        place = address + offset if offset else address
        shape, number = _site(wave, "load", at, kind, offset, place, local)
        if local:
            site = wave.site_address(number)
            is_inside, rows = _interleaved_rows(wave, site, shape, place.base, local)
            units = [is_inside.pick(row.load(shape.unit, wave.code.lanes), 0) for row in rows]
            masks = shadows.interleaved_load(wave, site, place.base, rows) if checked else []
            masks = [is_inside.pick(mask, 0) for mask in masks]
        else:
            strictly = checked and isinstance(kind, Scalar) and kind.is_float
            how = shape, place, is_in_lds(at), strictly
            write = functools.partial(_whole_load, *how)
            given = place.parts if not place.is_uniform else [place.whole()]
            found = wave.call(_name("read", *how), write, wave.code.constant(number), *given)
            units, masks = found[: shape.count], found[shape.count :]
        holders = [numbers.holder(leaf) for _, leaf in leaves(kind)]
        loaded.parts += numbers.regrouped(units, holders)
        if checked:
            widths = [8 * shape.unit_bytes] * shape.count
            loaded.undefined += numbers.regrouped_masks(masks, widths, list(map(bits_of, holders)))
    return loaded


def store(
    wave: Wave, at: Instruction, address: Address, value: Loaded, local: Interleaved | None
) -> Reg:
    """Returns the lanes that put a wholly undefined value into global memory."""
    code, checked = wave.code, wave.kernel.checked
    # The passes that cut a struct's copy into pieces leave their mark on the addresses' names.
    is_of_struct = ".sroa" in at.operands[1].name or at.operands[1].name.startswith(".")
    is_of_struct &= not wave.kernel.is_triton
    escaped = []
    for offset, kind, which in pieces(at.operands[0].type):
        place = address + offset if offset else address
        shape, number = _site(wave, "store", at, kind, offset, place, local)
        units = numbers.regrouped(value.parts[which], [shape.unit] * shape.count)
        widths = [part.bits for part in value.parts[which]], [unit.bits for unit in units]
        masks = numbers.regrouped_masks(value.undefined[which], *widths) if checked else []
        if local:
            site = wave.site_address(number)
            is_inside, rows = _interleaved_rows(wave, site, shape, place.base, local)
            lanes = is_inside.pick(wave.mask, 0)
            chosen = code.from_mask(lanes, 8 * shape.unit_bytes)
            for row, unit in zip(rows, units, strict=True):
                row.store(chosen.pick(unit, row.load(shape.unit, code.lanes)))
            if checked:
                shadows.interleaved_store(wave, lanes, rows, masks)
            continue
        how = shape, place, is_in_lds(at), is_of_struct
        given = (*place.parts, *(unit.spread(code.lanes) for unit in units), *masks)
        write = functools.partial(_whole_store, *how)
        escaped += wave.call(_name("write", *how), write, code.constant(number), *given)
    return functools.reduce(Reg.__and__, escaped) if escaped else code.constant(0)


def copy(wave: Wave, at: Instruction, target: Reg, source: Reg, size_bytes: Reg) -> None:
    """memcpy, memmove or, when the source is a byte, memset, of a long or computed size."""
    code, is_fill = wave.code, source.element == "i8"
    sizes = code.intrinsic("umin", size_bytes.resized(64), code.constant(1 << 60))
    load_site = None if is_fill else wave.new_site("load", at)
    store_site = wave.new_site("store", at)
    lists = [code.variable(it.spread(code.lanes)) for it in (target, source, sizes)]
    with code.each_lane(wave.mask) as lane:
        to, origin, size = (each[lane] for each in lists)
        with code.when(size.nonzero()):
            writing = Access(wave.worker, wave.site_address(store_site), size, 1, True)
            to, shadow = writing.locate(to, lane), None
            is_allowed = to.nonzero()
            if load_site is not None:
                reading = Access(wave.worker, wave.site_address(load_site), size, 1, False)
                origin = reading.locate(origin, lane)
                is_allowed &= origin.nonzero()
                shadow = (
                    reading.region["shadow"].nonzero().pick(origin + reading.region["shadow"], 0)
                )
            with code.when(is_allowed):
                if is_fill:
                    code.fill(to, origin, size)
                else:
                    code.external("memmove", "i64", to, origin, size)
                shadows.after_copy(wave.worker, size, (to, writing.region), shadow)
    wave.worker["changed_memory"] = 1
    if load_site is not None:
        record_access(wave, load_site, Address(source), [sizes])
    record_access(wave, store_site, Address(target), [sizes])


def _site(
    wave: Wave,
    what: SiteKind,
    at: Instruction,
    kind: Type,
    offset: int,
    place: Address,
    local: Interleaved | None,
) -> tuple[Shape, int]:
    scalar, size = scalar_of(kind), stored_bytes(kind)
    if scalar.is_pointer and scalar.bits < 64:
        raise wave.unsupported("keeping a 32-bit pointer in memory", at)
    unit = local.unit_bytes if local else math.gcd(size, 8 if scalar.bits >= 64 else 4)
    shape = Shape(unit, size // unit, math.gcd(at.align, offset, 16))
    return shape, wave.new_site(what, at, size, shape.align, is_uniform=place.is_uniform)


def _name(*traits: object) -> str:
    return ".".join(map(str, traits))


def _whole_load(
    shape: Shape, form: Address, in_lds: bool, strictly: bool, wave: Wave, number: Reg, *given: Reg
) -> list[Reg]:
    """The units, then their masks of undefined lanes. Sites share it, which keeps kernels short."""
    site = wave.site_address(number)
    address = form.taken_from([*given]) if len(given) > 1 else Address(given[0])
    units = _load_units(wave, site, shape, address)
    masks = shadows.after_load(wave, site, shape, address, strictly) if wave.kernel.checked else []
    record_access(wave, number, address, is_lds=in_lds)
    return [*units, *masks]


def _whole_store(
    shape: Shape, form: Address, in_lds: bool, of_struct: bool, wave: Wave, number: Reg, *given: Reg
) -> list[Reg]:
    """`given` is the address, the units, and in a checked build their masks of undefined lanes."""
    site, address = wave.site_address(number), form.taken_from(rest := [*given])
    units, masks, escaped = rest[: shape.count], rest[shape.count :], []
    arguments = (wave.worker.address, site, wave.mask, *address.parts, *units)
    wave.code.call(
        f"store.{shape}.{address}", functools.partial(_store, shape, address), *arguments
    )
    if wave.kernel.polls:  # deadlock is told from slow progress by whether memory changes
        space = shape.access(wave.worker.address, site, True).region["space"]
        wave.worker["changed_memory"] |= space.test("eq", Space.GLOBAL).resized(64)
    if wave.kernel.checked:
        escaped.append(shadows.after_store(wave, site, shape, address, masks, of_struct))
    elif wave.kernel.marks_written and not in_lds:
        shadows.after_defined_store(wave, site, shape, address)
    record_access(wave, number, address, units, in_lds)
    return escaped


def _load_units(wave: Wave, site: Reg, shape: Shape, address: Address) -> list[Reg]:
    code = wave.code
    if not address.is_uniform:
        write = functools.partial(_load, shape, address)
        arguments = (wave.worker.address, site, wave.mask, *address.parts)
        return code.call(f"load.{shape}.{address}", write, *arguments)
    access = shape.access(wave.worker.address, site, writes=False)
    host = access.locate(address.base, code.constant(0), blamed=wave.mask)
    zeros = code.reserve(shape.size_bytes)
    with code.when(host.test("eq", 0), rarely=True):
        code.fill(zeros, 0, shape.size_bytes)
    places = shape.units_at(host.nonzero().pick(host, zeros.as_integer()))
    return [place.load(shape.unit) for place in places]


def _load(
    shape: Shape, form: Address, code: Code, worker: Reg, site: Reg, mask: Reg, *rest: Reg
) -> None:
    access, addresses = shape.access(worker, site, writes=False), form.taken_from([*rest])
    zeros = code.constant(0, shape.unit).spread(code.lanes)
    with code.when(mask.test("eq", code.all_lanes)):
        for row in if_one_run(shape, access, addresses):
            code.ret(*shape.load_run(row))
        for hosts in if_all_fit(shape, access, addresses):
            units = [zeros] * shape.count
            for number, host in enumerate(hosts):
                pairs = zip(units, shape.units_at(host), strict=True)
                units = [unit.with_lane(number, place.load(shape.unit)) for unit, place in pairs]
            code.ret(*units)
    listed = code.variable(addresses.whole())
    results = [code.variable(zeros) for _ in range(shape.count)]
    with code.each_lane(mask) as lane:
        host = access.locate(listed[lane], lane)
        with code.when(host.nonzero()):
            for result, place in zip(results, shape.units_at(host), strict=True):
                result[lane] = place.load(shape.unit)
    code.ret(*(result.get() for result in results))


def _store(
    shape: Shape, form: Address, code: Code, worker: Reg, site: Reg, mask: Reg, *rest: Reg
) -> None:
    access = shape.access(worker, site, writes=True)
    addresses = form.taken_from(units := [*rest])
    with code.when(mask.test("eq", code.all_lanes)):
        for row in if_one_run(shape, access, addresses):
            shape.store_run(row, units)
            code.ret()
        for hosts in if_all_fit(shape, access, addresses):
            for number, host in enumerate(hosts):
                for unit, place in zip(units, shape.units_at(host), strict=True):
                    place.store(unit.at_lane(number))
            code.ret()
    listed, *values = (code.variable(each) for each in (addresses.whole(), *units))
    with code.each_lane(mask) as lane:
        host = access.locate(listed[lane], lane)
        with code.when(host.nonzero()):
            for value, place in zip(values, shape.units_at(host), strict=True):
                place.store(value[lane])
    code.ret()


def _interleaved_rows(
    wave: Wave, site: Reg, shape: Shape, address: Reg, local: Interleaved
) -> tuple[Reg, list[Reg]]:
    """Whether the access is inside the array, and where its units are (if not, the first ones)."""
    code, area = wave.code, local.area
    assert area.size_bytes is not None
    offset = address - area.address
    starts = max(area.size_bytes - shape.size_bytes + 1, 0)
    is_inside = offset.test("ult", starts) & (offset & shape.unit_bytes - 1).test("eq", 0)
    with code.when(~is_inside, rarely=True):
        tally(wave.worker, site, Fault.REFUSED, wave.mask, address)
    first = wave.record.address + area.offset + is_inside.pick(offset, 0) * code.lanes
    step = shape.unit_bytes * code.lanes if starts else 0
    return is_inside, [first + n * step for n in range(shape.count)]
