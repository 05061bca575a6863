"""What can be known of an address before the kernel runs."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from lanewise.simulator.ir import types
from lanewise.simulator.ir.syntax import Instruction, Value

_DERIVING = ("getelementptr", "addrspacecast", "bitcast")


@dataclass(frozen=True)
class Reach:
    """`escapes` says that the address is used for more than the `accesses`, or is kept."""

    pointers: frozenset[str]
    accesses: tuple[Instruction, ...]
    escapes: bool


def address_of(access: Instruction) -> Value:
    return access.operands[access.opcode == "store"]


def is_in_lds(access: Instruction) -> bool:
    """By its pointer's type. A flat pointer may lead there too."""
    return types.scalar_of(address_of(access).type).space == types.LDS_SPACE


def reaches(instructions: Iterable[Instruction], roots: Iterable[str]) -> Iterator[Reach]:
    users: defaultdict[str, list[Instruction]] = defaultdict(list)
    for each in instructions:
        for name in each.locals():
            users[name].append(each)
    for root in roots:
        pointers, accesses, escapes = [root], [], False
        for pointer in pointers:
            for user in users[pointer]:
                if user.opcode in _DERIVING:
                    pointers.append(user.name)
                elif user.opcode == "load" or _stores_through(user, pointer):
                    accesses.append(user)
                else:
                    escapes = True
        yield Reach(frozenset(pointers), tuple(accesses), escapes)


def _stores_through(user: Instruction, pointer: str) -> bool:
    return user.opcode == "store" and user.operands[0].name != pointer


def roots_of(definitions: Mapping[str, Instruction], pointers: Iterable[Value]) -> list[Value]:
    """The pointers that these are made from by indexing and choosing."""
    found, waiting, seen = [], list(pointers), set()
    while waiting:
        pointer = waiting.pop()
        made = definitions.get(pointer.name) if pointer.kind == "local" else pointer.computed
        if made is None or made.opcode not in (*_DERIVING, "phi", "select"):
            found.append(pointer)
        elif made not in seen:
            seen.add(made)
            chosen = {"phi": made.operands, "select": made.operands[1:]}
            waiting += chosen.get(made.opcode, made.operands[:1])
    return found


def base_of(definitions: Mapping[str, Instruction], pointer: Value) -> str:
    """The pointer that this one is a fixed distance from."""
    while (made := definitions.get(pointer.name)) and made.opcode in _DERIVING:
        if any(index.kind == "local" for index in made.operands[1:]):
            break
        pointer = made.operands[0]
    return pointer.name or pointer.symbol


@dataclass(frozen=True)
class LinearAddress:
    """root + each term's value times its scale + offset. `align` is what that form proves."""

    root: str
    terms: frozenset[tuple[str, int]]
    offset: int
    is_lds: bool
    align: int


def linear_address(definitions: Mapping[str, Instruction], pointer: Value) -> LinearAddress:
    terms: Counter[str] = Counter()
    offset, is_lds = 0, False

    def add(index: Value, scale: int) -> None:
        nonlocal offset
        made = definitions.get(index.name) if index.kind == "local" else None
        if index.constant is not None:
            offset += scale * index.signed
        elif made and (made.opcode == "sext" or (made.opcode == "zext" and "nneg" in made.words)):
            add(made.operands[0], scale)
        elif made and _is_exact(made) and made.opcode in ("add", "or"):
            for operand in made.operands:
                add(operand, scale)
        elif made and _is_exact(made) and made.operands[1].kind == "number":
            factor = made.operands[1].signed
            add(made.operands[0], scale * (factor if made.opcode == "mul" else 1 << factor))
        else:
            terms[index.name or str(id(index))] += scale

    while True:
        is_lds |= types.scalar_of(pointer.type).space == types.LDS_SPACE
        made = pointer.computed or (
            definitions.get(pointer.name) if pointer.kind == "local" else None
        )
        if not made or made.opcode not in _DERIVING or isinstance(made.type, types.Vector):
            break
        inside: types.Type = types.Array(0, made.subject)
        for index in made.operands[1:]:
            if isinstance(inside, types.Struct):
                field_offset, inside = types.member(inside, index.bits)
                offset += field_offset
            else:
                step, inside = types.member(inside, 1)
                add(index, step)
        pointer = made.operands[0]
    # LDS arrays are laid out on multiples of 16 bytes, and nothing is known of other roots.
    root_align = 16 if is_lds and pointer.kind == "global" else 1
    align = math.gcd(root_align, offset, *terms.values())
    return LinearAddress(pointer.name, frozenset(terms.items()), offset, is_lds, align)


def _is_exact(made: Instruction) -> bool:
    """Whether it is the sum or product of mathematics, with no wrapping."""
    cannot_wrap = "nsw" in made.words or made.type.size == 8
    return (cannot_wrap and made.opcode in ("add", "mul", "shl")) or "disjoint" in made.words
