"""AMD's buffer instructions, rewritten as plain accesses that only some lanes make.

A buffer is an address and a size, and a lane whose offset is past that size reads zero and writes
nothing. Triton gives every buffer the largest size, and a masked lane the one offset beyond it. Any
other offset is meant, so it is checked as an address, however it has overflowed.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from lanewise.simulator.ir import types
from lanewise.simulator.ir.parser import UnknownSyntaxError
from lanewise.simulator.ir.syntax import Instruction, Maker, Value
from lanewise.simulator.wave.pointers import roots_of

MAKE = "llvm.amdgcn.make.buffer.rsrc"
_ACCESS = re.compile(
    r"llvm\.amdgcn\.raw\.(?:ptr\.)?buffer\.(load|store|atomic\.(\w+))\.(?!format|lds)"
)
_OPERATIONS = {"swap": "xchg", "smin": "min", "smax": "max", "inc": "uinc_wrap", "dec": "udec_wrap"}
_TRITON_SIZE, _TRITON_MASKED = 2**31 - 2, 2**31
_MOST_FOLLOWED = 64
_VOLATILE = 1 << 31
_POINTER = types.Scalar("ptr", 64, 8, space=1)
_TRUTH, _WORD, _LONG = (types.integer(bits) for bits in (1, 32, 64))


def as_plain(
    call: Instruction, definitions: Mapping[str, Instruction], fresh: Iterator[str]
) -> list[Instruction]:
    """`definitions` are those of the function as it came."""
    maker = Maker(call, 1, fresh)
    if call.callee.startswith(MAKE):
        maker.add("addrspacecast", _POINTER, call.operands[0], name=call.name)
        return maker.made
    if not (found := _ACCESS.match(call.callee)):
        return [call]
    *values, buffer, offset, shared_offset, hints = call.operands
    kind = values[0].type if values else call.type
    base, size = _parts(maker, buffer, definitions)
    scale = 1
    if size.constant == _TRITON_SIZE:
        offset, conditions = _unmasked(maker, offset, definitions)
        offset, scale = _in_elements(offset, definitions)
        # The optimiser may have made arithmetic of a mask.
        if scale == 1 and offset.constant in (None, _TRITON_MASKED):
            conditions.append(maker.add("icmp", _TRUTH, offset, _TRITON_MASKED, words=("ne",)))
        maker.align = min(kind.size, 16)
    else:
        end = maker.add("add", _LONG, maker.add("zext", _LONG, offset), _long(kind.size))
        conditions = [maker.add("icmp", _TRUTH, end, size, words=("ule",))]
    while len(conditions) > 1:
        conditions.append(maker.add("and", _TRUTH, conditions.pop(), conditions.pop()))
    if shared_offset.constant != 0:
        base = maker.add("getelementptr", _POINTER, base, shared_offset)
    pointer = maker.add("getelementptr", _POINTER, base, offset)
    maker.made[-1].subject = types.Array(scale, types.integer(8))

    volatile = ("volatile",) * bool(hints.bits & _VOLATILE)
    if found[1] == "load":
        maker.add("load", kind, pointer, name=call.name, words=volatile)
    elif found[1] == "store":
        maker.add("store", types.VOID, *values, pointer, words=volatile)
    elif found[2] == "cmpswap":
        pair = maker.add("cmpxchg", types.Struct((kind, _TRUTH)), pointer, *values[::-1])
    else:
        operation = _OPERATIONS.get(found[2], found[2])
        maker.add("atomicrmw", kind, pointer, *values, name=call.name, words=(operation,))
    maker.made[-1].condition = next(iter(conditions), None)
    if found[2] == "cmpswap":
        maker.add("extractvalue", kind, pair, name=call.name)
        maker.made[-1].indices = (0,)
    return maker.made


def _long(number: int) -> Value:
    return Value(_LONG, "number", bits=number)


def _parts(
    maker: Maker, buffer: Value, definitions: Mapping[str, Instruction]
) -> tuple[Value, Value]:
    """Its address and its size in bytes, from a pointer to it or from its four words."""
    if isinstance(buffer.type, types.Vector):
        halves = maker.add("bitcast", types.Vector(2, _LONG), buffer)
        address = maker.add(
            "and", _LONG, maker.add("extractelement", _LONG, halves, 0), _long(2**48 - 1)
        )
        size = maker.add("zext", _LONG, maker.add("extractelement", _WORD, buffer, 2))
        return maker.add("inttoptr", _POINTER, address), size
    makes = [definitions.get(root.name) for root in roots_of(definitions, [buffer])]
    sizes = {it.operands[2] if it and it.callee.startswith(MAKE) else None for it in makes}
    if (only_size := sizes.pop()) is None or sizes:
        raise UnknownSyntaxError("a buffer resource that is kept in memory, or has several sizes")
    return maker.add("addrspacecast", _POINTER, buffer), only_size


def _unmasked(
    maker: Maker, offset: Value, definitions: Mapping[str, Instruction]
) -> tuple[Value, list[Value]]:
    """The offset that Triton computed, and the masks that choose it."""
    conditions = []
    while (made := definitions.get(offset.name)) and made.opcode == "select":
        chosen, yes, no = made.operands
        if no.constant == _TRITON_MASKED:
            offset = yes
        elif yes.constant == _TRITON_MASKED:
            offset, chosen = no, maker.add("xor", _TRUTH, chosen, Value(_TRUTH, "number", bits=1))
        else:
            break
        conditions.append(chosen)
    return offset, conditions


def _in_elements(offset: Value, definitions: Mapping[str, Instruction]) -> tuple[Value, int]:
    """An index that is far too large must not wrap back into the array as it becomes bytes."""
    made = definitions.get(offset.name)
    is_scaled = made and made.opcode == "shl" and made.operands[1].constant in (1, 2, 3)
    if made and is_scaled and _keeps_top_bits(made.operands[0], definitions, set()):
        return made.operands[0], 1 << made.operands[1].bits
    return offset, 1


def _keeps_top_bits(index: Value, definitions: Mapping[str, Instruction], seen: set[str]) -> bool:
    """The optimiser may clear the bits that the shift drops, and make of -1 a large constant."""
    if index.kind == "number" and index.type == _WORD:
        return abs(index.signed) < 2**28
    made = definitions.get(index.name)
    if not made or made.name in seen or made.type != _WORD or made.opcode in ("load", "call"):
        return True
    seen.add(made.name)
    return len(seen) < _MOST_FOLLOWED and all(
        _keeps_top_bits(it, definitions, seen) for it in made.operands
    )
