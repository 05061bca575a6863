"""Puts a function's blocks into the plain form that the translator expects."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from lanewise.simulator.ir import types
from lanewise.simulator.ir.syntax import Argument, Block, Instruction, Maker, Value, definitions_in
from lanewise.simulator.wave import buffers
from lanewise.simulator.wave.arithmetic import REARRANGING
from lanewise.simulator.wave.pointers import reaches
from lanewise.simulator.wave.services import ASSERT

MAX_COPY_PIECES = 64
# The host's compiler takes time that grows faster than a block's length.
MAX_BLOCK_INSTRUCTIONS = 160

_HINT = re.compile(
    r"llvm\.(lifetime|assume|experimental\.noalias|invariant\.end|sideeffect|donothing|prefetch"
    r"|amdgcn\.(s\.(sleep|waitcnt|wait|setprio|nop|barrier\.signal)|sched|iglp)|nvvm\.nanosleep)\b"
)
_COPY = re.compile(r"llvm\.mem(cpy|move|set)\.")
_FENCES = {
    "llvm.nvvm.membar.cta": "block",
    "llvm.nvvm.membar.gl": "device",
    "llvm.nvvm.membar.sys": "system",
}
_WRITTEN_FENCE = re.compile(r"\s*(membar\.\w+)\s*;\s*")
_GET_TIME = 131
_BYTE, _OFFSET = types.integer(8), types.integer(64)


def simplified(
    blocks: list[Block], arguments: Sequence[Argument], fresh: Iterator[str]
) -> list[Block]:
    """`fresh` gives names that nothing has."""
    definitions = definitions_in(blocks)
    for block in blocks:
        kept = (_respelled(each) for each in block.instructions if not _HINT.match(each.callee))
        plain = (it for each in kept for it in buffers.as_plain(each, definitions, fresh))
        block.instructions = [piece for each in plain for piece in _in_pieces(each, fresh)]
        block.instructions = [*_with_printf(block.instructions, definitions)]
    _undo_round_trips([each for block in blocks for each in block.instructions])
    for argument in arguments:
        if argument.is_copy:
            _copy_if_changed(blocks, argument, fresh)
    return _chains_merged(blocks)


def split(blocks: Sequence[Block], before: Callable[[Instruction], bool]) -> list[Block]:
    """Each instruction that `before` picks comes to start a block, and long blocks are cut."""
    result: list[Block] = []
    last_part = {}
    for block in blocks:
        result.append(Block(block.label, []))
        length = 0
        for each in block.instructions:
            current = result[-1].instructions
            length += each.opcode != "phi" and each.opcode not in REARRANGING
            if length > MAX_BLOCK_INSTRUCTIONS or (current and before(each)):
                length = 1
                label = f"{block.label} part {len(result)}"
                current.append(Instruction("br", labels=[label], location=each.location))
                result.append(Block(label, []))
            result[-1].instructions.append(each)
        last_part[block.label] = result[-1].label
    _rename_sources(result, last_part)
    return result


def _undo_round_trips(instructions: Sequence[Instruction]) -> None:
    """A kernel's pointer argument changes its address space by way of an integer."""
    as_integers = {it.name: it for it in instructions if it.opcode == "ptrtoint"}
    for each in instructions:
        earlier = as_integers.get(each.operands[0].name) if each.opcode == "inttoptr" else None
        if earlier and earlier.type.size == earlier.operands[0].type.size == each.type.size == 8:
            each.opcode, each.operands = "addrspacecast", [*earlier.operands]


def _respelled(call: Instruction) -> Instruction:
    """A vendor's fence or wall clock as LLVM's own."""
    if call.callee.startswith("llvm.amdgcn.s.sendmsg.rtn") and call.operands[0].bits == _GET_TIME:
        return replace(call, callee="llvm.readsteadycounter", operands=[])
    written = call.assembly and _WRITTEN_FENCE.fullmatch(call.assembly[0])
    if not (scope := _FENCES.get(f"llvm.nvvm.{written[1]}" if written else call.callee)):
        return call
    return Instruction("fence", words=("seq_cst",), scope=scope, location=call.location)


def _with_printf(
    block: Sequence[Instruction], definitions: Mapping[str, Instruction]
) -> Iterator[Instruction]:
    """AMD's library prints by a chain of calls, of which the last operand marks the last.

    What Triton sends to standard error is a failed assertion. The trap after it has its line.
    """
    for at, call in enumerate(block):
        if not call.callee.startswith(("__ockl_printf_", "__ockl_fprintf_")):
            yield call
        elif "append" in call.callee and call.operands[-1].bits:
            printed: list[Value] = []
            link = call
            while "append" in link.callee:
                earlier, first, *rest = link.operands
                printed[:0] = [first] if "string" in link.callee else rest[: first.bits]
                link = definitions[earlier.name]
            location = next((it.location for it in block[at:] if it.location), None)
            callee = ASSERT if "stderr" in link.callee else "printf"
            yield replace(call, callee=callee, operands=printed, location=location)


def _rename_sources(blocks: Sequence[Block], names: dict[str, str]) -> None:
    for phi in (phi for block in blocks for phi in block.phis):
        phi.labels = [names.get(label, label) for label in phi.labels]


def _chains_merged(blocks: list[Block]) -> list[Block]:
    """Inlining leaves many blocks that only ever follow one other."""
    entries = Counter(label for block in blocks for label in block.successors)
    remaining = {block.label: block for block in blocks}
    merged_into: dict[str, str] = {}
    for block in blocks:
        while block.label in remaining and len(labels := block.instructions[-1].labels) == 1:
            following = remaining[labels[0]]
            if entries[following.label] > 1 or following.phis or following is block:
                break
            block.instructions[-1:] = remaining.pop(following.label).instructions
            merged_into[following.label] = block.label
    for label, owner in merged_into.items():
        while owner in merged_into:
            owner = merged_into[label] = merged_into[owner]
    _rename_sources(list(remaining.values()), merged_into)
    return list(remaining.values())


def _in_pieces(call: Instruction, fresh: Iterator[str]) -> list[Instruction]:
    """A short copy or fill as the loads and stores that a GPU makes of it."""
    if not _COPY.match(call.callee) or (size := call.operands[2].constant) is None:
        return [call]
    target, source = call.operands[:2]
    is_fill = source.type == _BYTE
    if is_fill and source.constant is None:
        return [call]
    widest = min(16, target.align, 16 if is_fill else source.align)
    if size > MAX_COPY_PIECES * widest:
        return [call]
    loads, stores = Maker(call, widest, fresh), Maker(call, widest, fresh)
    offset = 0
    while offset < size:
        loads.align = stores.align = width = min(widest, 1 << (size - offset).bit_length() - 1)
        unit = types.integer(8 * min(width, 4))
        kind = types.Vector(width // unit.size, unit)
        step = Value(_OFFSET, "number", bits=offset)
        if is_fill:
            word = Value(unit, "number", bits=int.from_bytes(bytes([source.bits] * unit.size)))
            value = Value(kind, "members", members=(word,) * kind.count)
        else:
            value = loads.add("load", kind, loads.add("getelementptr", source.type, source, step))
        place = stores.add("getelementptr", target.type, target, step)
        stores.add("store", types.VOID, value, place)
        offset += width
    return loads.made + stores.made


def _copy_if_changed(blocks: list[Block], argument: Argument, fresh: Iterator[str]) -> None:
    """A struct that is passed by value is read where it lies, unless a thread changes its own."""
    instructions = [each for block in blocks for each in block.instructions]
    (reach,) = reaches(instructions, [argument.name])
    if not reach.escapes and all(access.opcode == "load" for access in reach.accesses):
        return
    assert argument.contents
    align = argument.contents.align
    given = Value(argument.type, "local", argument.name, align=align)
    own = Value(argument.type, "local", next(fresh), align=align)
    for each in instructions:
        each.operands = [
            own if (it.kind, it.name) == ("local", argument.name) else it for it in each.operands
        ]
    size = Value(_OFFSET, "number", bits=argument.contents.size)
    copy = Instruction("call", callee="llvm.memcpy.own", operands=[own, given, size])
    alloca = Instruction("alloca", own.name, argument.type, subject=argument.contents)
    blocks[0].instructions[:0] = [alloca, *_in_pieces(copy, fresh)]
