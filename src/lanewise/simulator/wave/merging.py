"""Joins adjacent loads, or stores, into the wide instructions that a chip's back end makes of them.

The optimiser leaves a float4 as four floats, and counters should count what the chip would run.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from lanewise.simulator.ir import types
from lanewise.simulator.ir.syntax import Block, Instruction, Maker, Value, definitions_in
from lanewise.simulator.ir.types import Scalar, Vector
from lanewise.simulator.wave.accesses import stored_bytes
from lanewise.simulator.wave.pointers import LinearAddress, address_of, linear_address

MAX_BYTES = 16


@dataclass(frozen=True)
class _Member:
    position: int
    access: Instruction
    address: LinearAddress


def merge_accesses(blocks: Sequence[Block], vendor: str, fresh: Iterator[str]) -> None:
    definitions = definitions_in(blocks)
    for block in blocks:
        if vendor == "nvidia":
            block.instructions = [it for old in block.instructions for it in _aligned(old, fresh)]
            definitions |= definitions_in([block])
        replaced: dict[Instruction, list[Instruction]] = {}
        for group in _groups(block, definitions):
            for run, width, align in _runs(group, vendor):
                replaced |= _merged(run, width, align, fresh)
        block.instructions = [new for old in block.instructions for new in replaced.get(old, [old])]


def _aligned(access: Instruction, fresh: Iterator[str]) -> list[Instruction]:
    """NVIDIA has no unaligned access, so a `struct { int x, y; }` moves in two."""
    if access.opcode not in ("load", "store") or access.words:
        return [access]
    kind, unit = _moved(access), types.integer(8 * min(access.align, 8))
    is_number = isinstance(kind, Scalar | Vector) and not types.scalar_of(kind).is_pointer
    if not is_number or access.align >= min(kind.size, 8) or stored_bytes(kind) != kind.size:
        return [access]
    maker, pointer = Maker(access, access.align, fresh), address_of(access)
    whole = Vector(kind.size // unit.size, unit)
    is_load = access.opcode == "load"
    value = Value(whole, "zero") if is_load else maker.add("bitcast", whole, access.operands[0])
    for at in range(whole.count):
        place = maker.add("getelementptr", pointer.type, pointer, at * unit.size)
        if is_load:
            value = maker.add("insertelement", whole, value, maker.add("load", unit, place), at)
        else:
            maker.add("store", types.VOID, maker.add("extractelement", unit, value, at), place)
    if is_load:
        maker.add("bitcast", kind, value, name=access.name)
    return maker.made


def _groups(block: Block, definitions: Mapping[str, Instruction]) -> Iterator[list[_Member]]:
    """Accesses at fixed distances from each other, with nothing between that they may not pass."""
    open_groups: defaultdict[tuple[object, ...], list[_Member]] = defaultdict(list)
    for position, each in enumerate(block.instructions):
        is_access = each.opcode in ("load", "store")
        if not is_access and _only_computes(each):
            continue
        key: tuple[object, ...] = ()
        if is_access and not each.condition and not {"volatile", "atomic"} & {*each.words}:
            address = linear_address(definitions, address_of(each))
            key = (each.opcode, address.is_lds, address.root, address.terms, _moved(each))
        for other in list(open_groups):
            may_pass = key and (key[1] != other[1] or key[0] == other[0] == "load")
            is_apart = key and key[1] and other[1] and key[2] != other[2]  # two LDS arrays
            if other != key and not may_pass and not is_apart:
                yield open_groups.pop(other)
        if key and isinstance(key[-1], Scalar) and key[-1].bits in (8, 16, 32, 64):
            if any(member.address.offset == address.offset for member in open_groups[key]):
                yield open_groups.pop(key)
            open_groups[key].append(_Member(position, each, address))
    yield from open_groups.values()


def _only_computes(instruction: Instruction) -> bool:
    if instruction.opcode == "call" and not instruction.callee.startswith(("llvm.", "__ocml_")):
        return False
    return bool(instruction.name) and instruction.opcode not in ("atomicrmw", "cmpxchg")


def _moved(access: Instruction) -> types.Type:
    return access.operands[0].type if access.opcode == "store" else access.type


def _runs(group: list[_Member], vendor: str) -> Iterator[tuple[list[_Member], int, int]]:
    """NVIDIA, and LDS, need a wide access aligned to its width. AMD's global memory needs four."""
    members = sorted(group, key=lambda member: member.address.offset)
    while len(members) > 1:
        first, step = members[0], _moved(members[0].access).size
        align = max(first.access.align, first.address.align)
        is_lenient = vendor == "amd" and not first.address.is_lds and align >= 4
        widest = MAX_BYTES if is_lenient else min(align, MAX_BYTES)
        count = 1
        while count < min(len(members), widest // step):
            if members[count].address.offset != first.address.offset + count * step:
                break
            count += 1
        count = count if is_lenient and step == 4 else 1 << count.bit_length() - 1
        width = count * step
        if vendor == "nvidia" and first.access.opcode == "load":
            # A float4 that the source reads whole stays one load, even if a member goes unused.
            start = first.address.offset
            inside = [
                it for it in members if it.address.offset < start + min(first.access.align, 16)
            ]
            is_one_read = len({it.access.location for it in inside}) == 1
            if len(inside) > count and is_one_read:
                count, width = len(inside), 1 << (inside[-1].address.offset - start).bit_length()
        if count > 1:
            yield members[:count], width, math.gcd(align, width)
        members = members[count:]


def _merged(
    run: list[_Member], width: int, align: int, fresh: Iterator[str]
) -> dict[Instruction, list[Instruction]]:
    """Loads move up to the earliest, and stores down to the latest."""
    is_load = run[0].access.opcode == "load"
    anchor = (min if is_load else max)(run, key=lambda member: member.position)
    element, start = types.scalar_of(_moved(anchor.access)), run[0].address.offset
    whole, maker = Vector(width // element.size, element), Maker(anchor.access, align, fresh)
    pointer = address_of(anchor.access)
    pointer = maker.add("getelementptr", pointer.type, pointer, start - anchor.address.offset)
    value = maker.add("load", whole, pointer) if is_load else Value(whole, "zero")
    for member in run:
        old, at = member.access, (member.address.offset - start) // element.size
        if is_load:
            maker.add("extractelement", element, value, at, name=old.name)
        else:
            value = maker.add("insertelement", whole, value, old.operands[0], at)
    if not is_load:
        maker.add("store", types.VOID, value, pointer)
    return {member.access: maker.made if member is anchor else [] for member in run}
