"""Which bytes of memory hold defined values: a shadow byte for each, as state.Shadow says.

A unit counts as undefined only if all of its bytes are, so a word that is part padding is not.
A float, or what an atomic updates, has no padding: it is read `strictly`, and one byte is enough.
Each function here gives or takes one mask of undefined lanes for each unit of an access.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence

from lanewise.simulator.wave.address import Address
from lanewise.simulator.wave.code import Code, Reg
from lanewise.simulator.wave.context import Wave, tally
from lanewise.simulator.wave.regions import Access, Shape, if_one_run
from lanewise.simulator.wave.state import BLOCK, Fault, Record, Shadow, Space


def after_load(wave: Wave, site: Reg, shape: Shape, address: Address, strictly: bool) -> list[Reg]:
    code = wave.code
    masks = [code.variable(code.constant(0)) for _ in range(shape.count)]
    with code.when(_has_shadow(shape.access(wave.worker.address, site, False)), rarely=True):
        arguments = (wave.worker.address, site, wave.mask, address.whole().spread(code.lanes))
        found = code.call(
            f"read_shadow.{shape}.{strictly}", functools.partial(_read, shape, strictly), *arguments
        )
        for mask, lanes in zip(masks, found, strict=True):
            mask.set(lanes)
    return [mask.get() for mask in masks]


def after_store(
    wave: Wave,
    site: Reg,
    shape: Shape,
    address: Address,
    undefined: Sequence[Reg],
    is_of_struct: bool,
) -> Reg:
    """Returns the lanes that put a wholly undefined value into global memory."""
    code = wave.code
    escaped = code.variable(code.constant(0))
    tainted = functools.reduce(Reg.__or__, undefined) & wave.mask
    access = shape.access(wave.worker.address, site, True)
    with code.when(_has_shadow(access) | tainted.nonzero(), rarely=True):
        arguments = (
            wave.worker.address,
            site,
            wave.mask,
            address.whole().spread(code.lanes),
            *undefined,
        )
        write = functools.partial(_write, shape, is_of_struct)
        escaped.set(code.call(f"write_shadow.{shape}.{is_of_struct}", write, *arguments)[0])
    return escaped.get()


def after_defined_store(wave: Wave, site: Reg, shape: Shape, address: Address) -> None:
    after_store(wave, site, shape, address, [wave.code.constant(0)] * shape.count, False)


def after_copy(worker: Record, size: Reg, to: tuple[Reg, Record], source: Reg | None) -> None:
    """`to` is the host's address and its region; `source` is the source's shadow, or 0 for none."""
    code, (place, region) = size.code, to
    with code.when(region["shadow"].nonzero()):
        code.fill(place + region["shadow"], Shadow.DEFINED, size)
        if source:
            with code.when(source.nonzero() & region["space"].test("ne", Space.GLOBAL)):
                code.external("memmove", "i64", place + region["shadow"], source, size)
                _note_taint(worker)


def interleaved_load(wave: Wave, site: Reg, address: Reg, rows: Sequence[Reg]) -> list[Reg]:
    """A row's shadow is two masks: the lanes that wrote it, and those whose value was defined."""
    shadows = [row + wave.worker["own_shadow"] for row in rows]
    unwritten = wave.mask & ~functools.reduce(Reg.__and__, (it.load() for it in shadows))
    with wave.code.when(unwritten.nonzero(), rarely=True):
        tally(wave.worker, site, Fault.UNDEFINED_READ, unwritten, address)
    return [~(shadow + 8).load() for shadow in shadows]


def interleaved_store(
    wave: Wave, lanes: Reg, rows: Sequence[Reg], undefined: Sequence[Reg]
) -> None:
    for row, mask in zip(rows, undefined, strict=True):
        written = row + wave.worker["own_shadow"]
        written.store(written.load() | lanes)
        (written + 8).store(((written + 8).load() & ~lanes) | (lanes & ~mask))


def _has_shadow(access: Access) -> Reg:
    """After a search, the lanes may be in several regions, and the site knows only the last."""
    worker, region = access.worker, access.region
    is_wanted = (worker.field("global_shadowed") + region["space"] * 8).load()
    return (region["shadow"] & is_wanted | worker["searched"]).nonzero()


def _note_taint(worker: Record) -> None:
    BLOCK.at(worker["block"])["lds_tainted"], worker["lds_shadowed"] = 1, -1


def _repeated(byte: Shadow, shape: Shape) -> int:
    return int.from_bytes(bytes([byte]) * shape.unit_bytes)


def _each_lane(access: Access, mask: Reg, addresses: Reg) -> Iterator[tuple[Reg, Reg, Reg]]:
    """Yields, for each lane whose access was made: its bit, its address, and its host address."""
    code = mask.code
    listed = code.variable(addresses)
    with code.each_lane(mask) as lane:
        host = access.locate(listed[lane], lane, blamed=code.constant(0))
        with code.when(host.nonzero()):
            yield code.constant(1) << lane, listed[lane], host
    access.worker["searched"] = 0


def _read(
    shape: Shape, strictly: bool, code: Code, worker: Reg, site: Reg, mask: Reg, addresses: Reg
) -> None:
    access, defined = shape.access(worker, site, False), _repeated(Shadow.DEFINED, shape)
    zero = code.constant(0)
    with code.when(mask.test("eq", code.all_lanes) & access.region["shadow"].nonzero()):
        for row in if_one_run(shape, access, Address(addresses)):
            words = (row + access.region["shadow"]).load(shape.unit, shape.count * code.lanes)
            with code.when(code.reduce("and", words).test("eq", defined)):
                access.worker["searched"] = 0
                code.ret(*[zero] * shape.count)
    undefined = [code.variable(zero) for _ in range(shape.count)]
    for bit, address, host in _each_lane(access, mask, addresses):
        with code.when(access.region["shadow"].nonzero()):
            places = shape.units_at(host + access.region["shadow"])
            for at, (lanes, place) in enumerate(zip(undefined, places, strict=True)):
                word = place.load(shape.unit)
                is_undefined = (
                    word.test("ne", defined) if strictly else (word & defined).test("eq", 0)
                )
                with code.when(is_undefined, rarely=True):
                    lanes.set(lanes.get() | bit)
                    blamed = (word & _repeated(Shadow.TAINTED, shape)).nonzero().pick(0, bit)
                    unit_address = address + at * shape.unit_bytes
                    tally(access.worker, site, Fault.UNDEFINED_READ, blamed, unit_address)
    code.ret(*(lanes.get() for lanes in undefined))


def _write(
    shape: Shape,
    is_of_struct: bool,
    code: Code,
    worker: Reg,
    site: Reg,
    mask: Reg,
    addresses: Reg,
    *undefined: Reg,
) -> None:
    """An undefined value is reported as it reaches global memory, and then counts as defined.

    A struct's undefined part may be padding, so there it counts as never written instead.
    """
    access, zero = shape.access(worker, site, True), code.constant(0)
    defined, tainted = (
        code.constant(_repeated(it, shape), shape.unit) for it in (Shadow.DEFINED, Shadow.TAINTED)
    )
    tainted_lanes = functools.reduce(Reg.__or__, undefined) & mask
    is_plain = mask.test("eq", code.all_lanes) & tainted_lanes.test("eq", 0)
    with code.when(is_plain & access.region["shadow"].nonzero()):
        for row in if_one_run(shape, access, Address(addresses)):
            (row + access.region["shadow"]).store(defined.spread(shape.count * code.lanes))
            access.worker["searched"] = 0
            code.ret(zero)
    in_global = code.variable(zero)
    for bit, _, host in _each_lane(access, mask, addresses):
        is_global = access.region["space"].test("eq", Space.GLOBAL)
        in_global.set(in_global.get() | is_global.pick(bit, 0))
        with code.when(access.region["shadow"].nonzero()):
            places = shape.units_at(host + access.region["shadow"])
            for place, lanes in zip(places, undefined, strict=True):
                mark = is_global.pick(Shadow.NEVER_WRITTEN if is_of_struct else defined, tainted)
                place.store((lanes & bit).nonzero().pick(mark, defined))
    with code.when((tainted_lanes & ~in_global.get()).nonzero()):
        _note_taint(access.worker)
    code.ret(functools.reduce(Reg.__and__, undefined) & in_global.get())
