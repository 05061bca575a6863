"""Finds the 32-bit offsets of a Triton kernel that overflow, even those that land in the array.

Each sum and product that leads to an address is made again in 64 bits, and the two are compared.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from lanewise.simulator.ir import types
from lanewise.simulator.ir.syntax import Block, Instruction, Maker, Value, definitions_in
from lanewise.simulator.wave.pointers import address_of

CHECK = "__lanewise_check_offset"
_WORD, _LONG = types.integer(32), types.integer(64)
# The tile's own offsets lie deeper than this, and are small.
_MOST_STEPS = 8


def add_checks(blocks: Sequence[Block], fresh: Iterator[str]) -> None:
    """Before an access, a call of CHECK with an offset as it is and as it was meant."""
    definitions = definitions_in(blocks)
    for block in blocks:
        widened: dict[str, Value] = {}
        checked: list[Instruction] = []
        for each in block.instructions:
            is_access = each.opcode in ("load", "store", "atomicrmw", "cmpxchg")
            for offset in _offsets(address_of(each), definitions) if is_access else ():
                maker = Maker(each, 1, fresh)
                meant = _widened(offset, definitions, maker, widened, _MOST_STEPS)
                check = Instruction("call", operands=[offset, meant], callee=CHECK)
                check.location, check.condition = each.location, each.condition
                checked += [*maker.made, check]
            checked.append(each)
        block.instructions = checked


def _offsets(pointer: Value, definitions: Mapping[str, Instruction]) -> Iterator[Value]:
    """Those that are sign-extended into it. A buffer's are not, and the compiler lets them wrap."""
    waiting = [pointer]
    while waiting:
        made = definitions.get(waiting.pop().name)
        if made and made.opcode == "sext" and made.operands[0].type == _WORD:
            if _is_arithmetic(definitions.get(made.operands[0].name)):
                yield made.operands[0]
        elif (
            made
            and made.opcode in ("getelementptr", "addrspacecast", "add")
            and made.type.size == 8
        ):
            waiting += [it for it in made.operands if it.kind == "local"]


def _is_arithmetic(made: Instruction | None) -> bool:
    if made is None:
        return False
    is_shift = made.opcode == "shl" and made.operands[1].constant is not None
    return is_shift or made.opcode in ("add", "sub", "mul") or "disjoint" in made.words


def _widened(
    value: Value,
    definitions: Mapping[str, Instruction],
    maker: Maker,
    known: dict[str, Value],
    steps: int,
) -> Value:
    if value.kind != "local":
        return Value(_LONG, "number", bits=value.signed % 2**64)
    if value.name not in known:
        made = definitions.get(value.name)
        if made and steps and _is_arithmetic(made):
            operands = [_widened(it, definitions, maker, known, steps - 1) for it in made.operands]
            opcode = "add" if made.opcode == "or" else made.opcode
            known[value.name] = maker.add(opcode, _LONG, *operands)
        else:
            known[value.name] = maker.add("sext", _LONG, value)
    return known[value.name]
