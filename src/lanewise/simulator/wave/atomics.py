"""Atomics, one lane after another in order of lane, with the host's own atomic instructions."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from lanewise.simulator.ir.syntax import Instruction
from lanewise.simulator.ir.types import Type, leaves, scalar_of
from lanewise.simulator.wave import numbers, shadows
from lanewise.simulator.wave.accesses import Loaded, stored_bytes
from lanewise.simulator.wave.address import Address
from lanewise.simulator.wave.code import Code, Reg
from lanewise.simulator.wave.context import Wave
from lanewise.simulator.wave.pointers import is_in_lds
from lanewise.simulator.wave.recording import record_access
from lanewise.simulator.wave.regions import Access, Shape
from lanewise.simulator.wave.state import WORKER, Space

_ON_FLOATS = {
    "fadd": "",
    "fsub": "",
    "fmax": "maxnum",
    "fmin": "minnum",
    "fmaximum": "maximum",
    "fminimum": "minimum",
}


def atomic(wave: Wave, at: Instruction, operands: Sequence[Sequence[Reg]]) -> Loaded:
    """An atomicrmw or a cmpxchg. A refused one returns zero.

    In a checked build, `undefined` has one mask: the lanes that found memory undefined.
    """
    code, kind = wave.code, at.operands[1].type
    size = stored_bytes(kind)
    if size not in (1, 2, 4, 8):
        raise wave.unsupported(f"an atomic operation on {size} bytes", at)
    is_swap = at.opcode == "cmpxchg"
    operation = "cmpxchg" if is_swap else next(word for word in at.words if word != "volatile")
    address, shape = Address(operands[0][0]), Shape(size, 1, size)
    number = wave.new_site("atomic", at, size, size, operation, is_uniform=address.is_uniform)
    site = wave.site_address(number)
    values = [numbers.regrouped(parts, [f"i{8 * size}"])[0] for parts in operands[1:]]
    spread = (each.spread(code.lanes) for each in (address.base, *values))
    write = functools.partial(_each_lane, operation, kind)
    name = f"atomic.{operation}.{scalar_of(kind).name}"
    (old,) = code.call(name, write, wave.worker.address, site, wave.mask, *spread)
    parts = numbers.regrouped([old], [numbers.holder(leaf) for _, leaf in leaves(kind)])
    loaded = Loaded([*parts, old.test("eq", values[0])] if is_swap else parts)
    if wave.kernel.checked:
        searched = wave.worker["searched"]
        loaded.undefined = shadows.after_load(wave, site, shape, address, strictly=True)
        wave.worker["searched"] = searched
    if wave.kernel.marks_written:
        shadows.after_defined_store(wave, site, shape, address)
    record_access(wave, number, address, values[-1:], is_in_lds(at))
    return loaded


def _each_lane(
    operation: str, kind: Type, code: Code, worker_at: Reg, site: Reg, mask: Reg, *operands: Reg
) -> None:
    worker, size = WORKER.at(worker_at), stored_bytes(kind)
    access = Access(worker, site, code.constant(size), size, writes=True)
    addresses, *values = (code.variable(operand) for operand in operands)
    results = code.variable(code.constant(0, values[0].element).spread(code.lanes))
    with code.each_lane(mask) as lane:
        host = access.locate(addresses[lane], lane)
        # A locked instruction across two cache lines can stall the whole host, or be fatal.
        with code.when(host.nonzero() & (host & size - 1).test("eq", 0)):
            place = host.cast("inttoptr", "ptr")
            results[lane] = old = _apply(operation, kind, place, *(it[lane] for it in values))
            is_global = access.region["space"].test("eq", Space.GLOBAL)
            worker["changed_memory"] |= (
                is_global & place.load(old.element).test("ne", old)
            ).resized(64)
    code.ret(results.get())


def _apply(operation: str, kind: Type, place: Reg, *values: Reg) -> Reg:
    code, element = place.code, values[0].element
    if operation == "cmpxchg":
        return _compare_and_swap(place, *values)
    if operation not in _ON_FLOATS:
        return code.emit(f"atomicrmw {operation} {place}, {values[0]} seq_cst", element)
    seen = code.variable(place.load(element))
    with code.loop() as done:
        expected = seen.get()
        seen.set(
            _compare_and_swap(place, expected, _combined(operation, kind, expected, values[0]))
        )
        code.jump_if(seen.get().test("eq", expected), done)
    return seen.get()


def _compare_and_swap(place: Reg, expected: Reg, wanted: Reg) -> Reg:
    pair = place.code.emit(f"cmpxchg {place}, {expected}, {wanted} seq_cst seq_cst", "")
    return place.code.emit(f"extractvalue {{{wanted.type}, i1}} {pair.text}, 0", wanted.element)


def _combined(operation: str, kind: Type, old: Reg, value: Reg) -> Reg:
    scalar = scalar_of(kind)
    holders = [numbers.holder(scalar)] * len(leaves(kind))
    results = []
    for pair in zip(*(numbers.regrouped([it], holders) for it in (old, value)), strict=True):
        left, right = (numbers.widened(part, scalar) for part in pair)
        name = _ON_FLOATS[operation]
        result = old.code.intrinsic(name, left, right) if name else left.apply(operation, right)
        results.append(numbers.rounded(result, scalar))
    return numbers.regrouped(results, [old.element])[0]
