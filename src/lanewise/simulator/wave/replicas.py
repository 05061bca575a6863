"""Which threads of a Triton program only repeat another thread's access.

A scalar, or a tile with fewer elements than there are threads, is held several times over. Every
copy is loaded, and only the first is stored. So in `x[i] += 1` one thread writes what others read,
and no harm comes of it, since the others throw their result away.

Triton spreads a tile by the bits of a thread's number, so each set here is a mask of those bits.
"""

from __future__ import annotations

import functools
import operator
from collections import defaultdict
from collections.abc import Iterable

from lanewise.simulator.ir.syntax import Instruction, Value
from lanewise.simulator.ir.types import Scalar
from lanewise.simulator.wave import lanes, matrix, permutes
from lanewise.simulator.wave.flow import Flow
from lanewise.simulator.wave.kernel import Copies
from lanewise.simulator.wave.pointers import address_of, is_in_lds, roots_of
from lanewise.simulator.wave.waiting import YIELD, is_barrier

_THREAD_BITS = 10
_ALL = (1 << _THREAD_BITS) - 1
_OWN_BITS = tuple(1 << bit & _ALL for bit in range(32))
_WRITES = ("store", "atomicrmw", "cmpxchg")

# What a value depends on: all of it together, or each of the 32 bits of an integer.
_Dependence = int | tuple[int, ...]


def copies(flow: Flow, wave_size: int, threads: int) -> dict[Instruction, Copies]:
    """For each access to global memory."""
    depends = _Dependences(flow, wave_size)
    needed = _needed(flow, depends, wave_size)
    found = {}
    for _, each in flow.instructions():
        if each.opcode in ("load", *_WRITES) and not is_in_lds(each):
            shared = threads - 1 & ~depends.whole(address_of(each))
            unused = ~needed[each.name] & ~(depends.whole(each.condition) if each.condition else 0)
            found[each] = Copies(shared, shared & unused if each.opcode == "load" else 0)
    return found


def keep_waves_together(flow: Flow, known: dict[Instruction, Copies], wave_size: int) -> None:
    """Adds a call of YIELD after each load that all waves need, of an array that is also written.

    On a chip they nearly always get there before the write does. Here, one wave would run on
    and write before the next had started.
    """

    def arrays(accesses: Iterable[Instruction]) -> set[str]:
        return {it.name for it in roots_of(flow.definitions, map(address_of, accesses))}

    written = arrays(it for it in known if it.opcode != "load")
    waited_for = {
        load
        for load, it in known.items()
        if load.opcode == "load" and (it.shared & ~it.spare) >= wave_size
        if arrays([load]) & written
    }
    for block in flow.blocks.values():
        for load in [it for it in block.instructions if it in waited_for]:
            pause = Instruction("call", callee=YIELD, location=load.location)
            block.instructions.insert(block.instructions.index(load) + 1, pause)


class _Dependences:
    def __init__(self, flow: Flow, wave_size: int):
        self._lane_bits = wave_size - 1
        self._known: dict[str, _Dependence] = {}
        has_grown = True
        while has_grown:
            has_grown = False
            for name, each in flow.definitions.items():
                found = self._of(each)
                has_grown |= found != self._known.get(name, 0)
                self._known[name] = found

    def whole(self, value: Value) -> int:
        found = self._known.get(value.name, 0) if value.kind == "local" else 0
        return found if isinstance(found, int) else functools.reduce(operator.or_, found)

    def _by_bit(self, value: Value) -> tuple[int, ...]:
        found = self._known.get(value.name, 0) if value.kind == "local" else 0
        return (found,) * 32 if isinstance(found, int) else found

    def _of(self, it: Instruction) -> _Dependence:
        if it.callee == "llvm.amdgcn.workitem.id.x":
            return _OWN_BITS
        if it.callee == "llvm.amdgcn.wave.id":
            return (*_OWN_BITS[self._lane_bits.bit_length() :], *[0] * 32)[:32]
        if it.callee.startswith(("llvm.amdgcn.readfirstlane", "llvm.amdgcn.readlane")):
            return tuple(bits & ~self._lane_bits for bits in self._by_bit(it.operands[0]))
        is_word = isinstance(it.type, Scalar) and it.type.name == "i32"
        if is_word and it.opcode in ("and", "or", "xor", "shl", "lshr"):
            (left, right), fixed = map(self._by_bit, it.operands), it.operands[1].constant
            if it.opcode == "and" and fixed is not None:
                return tuple(bits * (fixed >> at & 1) for at, bits in enumerate(left))
            if it.opcode in ("and", "or", "xor"):
                return tuple(map(operator.or_, left, right))
            if fixed is not None:
                padded, start = (*[0] * 32, *left, *[0] * 32), fixed % 32
                return padded[32 - start if it.opcode == "shl" else 32 + start :][:32]
        own = _ALL if it.opcode in _WRITES else self._lane_bits * _involves_lanes(it)
        return functools.reduce(operator.or_, map(self.whole, it.operands), own)


def _needed(flow: Flow, depends: _Dependences, wave_size: int) -> defaultdict[str, int]:
    """For each value, the bits in which the threads whose copies matter may differ."""
    needed: defaultdict[str, int] = defaultdict(int)
    backwards = [each for _, each in flow.instructions()][::-1]
    decided = {flow.blocks[at].instructions[-1]: _decided_by(flow, at) for at in flow.order}

    def of_effect(it: Instruction) -> int:
        if it.opcode in _WRITES:
            return depends.whole(address_of(it))
        return needed[it.name] if it.opcode == "phi" else _ALL * is_barrier(it)

    has_grown = True
    while has_grown:
        has_grown = False
        for each in backwards:
            bits = needed[each.name]
            if each.opcode in _WRITES:
                bits = of_effect(each)
            elif each in decided:
                bits = functools.reduce(operator.or_, map(of_effect, decided[each]), 0)
            elif _involves_lanes(each):
                bits |= wave_size - 1
            for name in each.locals():
                has_grown |= bool(bits & ~needed[name])
                needed[name] |= bits
    return needed


def _decided_by(flow: Flow, label: str) -> list[Instruction]:
    """What runs, or not, as a block's branch goes, and the phis at which its ways meet again."""
    ahead, passed, has_left = set(flow.successors[label]), set[str](), False
    while len(ahead) > 1 or (ahead and has_left):
        passed.add(first := min(ahead, key=flow.position.__getitem__))
        ahead = (ahead | set(flow.successors[first])) - passed
        has_left |= not flow.successors[first]
    inside = (each for at in passed for each in flow.blocks[at].instructions)
    return [*inside, *(phi for at in ahead for phi in flow.blocks[at].phis)]


def _involves_lanes(it: Instruction) -> bool:
    if it.opcode != "call":
        return False
    return (
        lanes.is_crossing(it)
        or bool(lanes.varies(it))
        or permutes.is_permute(it)
        or matrix.is_matrix(it)
    )
