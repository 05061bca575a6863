"""AMD's fixed patterns of moves between lanes: DPP, swizzles and the permlanes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lanewise.simulator.ir.syntax import Instruction
from lanewise.simulator.ir.types import leaves
from lanewise.simulator.wave import numbers
from lanewise.simulator.wave.arithmetic import Parts
from lanewise.simulator.wave.code import Code, Reg
from lanewise.simulator.wave.context import Wave
from lanewise.simulator.wave.maths import stem

ROW = 16
_NONE = -1


@dataclass(frozen=True)
class Pattern:
    """Each lane in `written` gets operand number `moved` from its lane in `sources`.

    One whose source is idle, or is no lane, gets zero if `zeroes`. All others keep the operand
    number `kept`. With `reads_idle`, an idle source serves like any other.
    """

    sources: tuple[int, ...]
    moved: int = 0
    kept: int = 0
    written: int = -1
    zeroes: bool = True
    reads_idle: bool = False


def is_permute(call: Instruction) -> bool:
    return stem(call.callee) in _PATTERNS


def permute(wave: Wave, at: Instruction, operands: Sequence[Parts]) -> Parts | None:
    """None if the call is not one of these."""
    if not is_permute(at):
        return None
    code, pattern = wave.code, _pattern(wave, at)
    holders = [numbers.holder(leaf) for _, leaf in leaves(at.type)]
    whole = [f"i{sum(part.bits for part in operands[pattern.moved])}"]
    moved, kept = (
        numbers.regrouped(operands[it], whole)[0] for it in (pattern.moved, pattern.kept)
    )
    write = functools.partial(_permute, pattern)
    spread = (it.spread(code.lanes) for it in (moved, kept))
    return numbers.regrouped(
        code.call(f"permute.{hash(pattern)}", write, wave.mask, *spread), holders
    )


def undefined_results(wave: Wave, at: Instruction, masks: Sequence[Parts]) -> Parts:
    """A lane with no source is taken to be defined: compilers leave `kept` unset for those."""
    code, pattern = wave.code, _pattern(wave, at)

    def write(code: Code, mask: Reg) -> None:
        with code.when(mask.test("eq", 0)):
            code.ret(mask)
        sources = [max(it, 0) for it in pattern.sources]
        has_source = sum(1 << lane for lane, it in enumerate(pattern.sources) if it != _NONE)
        moved = code.to_mask(code.from_mask(mask).shuffled(sources))
        code.ret(moved & (has_source & pattern.written))

    return [
        code.call(f"follow.{hash(pattern)}", write, it & wave.mask)[0]
        for it in masks[pattern.moved]
    ]


def _permute(pattern: Pattern, code: Code, mask: Reg, moved: Reg, kept: Reg) -> None:
    sources = [max(it, 0) for it in pattern.sources]

    def result(has_source: Reg) -> Reg:
        value = has_source.pick(moved.shuffled(sources), 0 if pattern.zeroes else kept)
        is_written = [pattern.written >> lane & 1 for lane in range(code.lanes)]
        return code.vector(is_written, "i1").pick(value, kept)

    is_lane = code.vector([int(it != _NONE) for it in pattern.sources], "i1")
    if not pattern.reads_idle:
        with code.when(mask.test("ne", code.all_lanes), rarely=True):
            code.ret(result(is_lane & code.from_mask(mask).shuffled(sources)))
    code.ret(result(is_lane))


def _pattern(wave: Wave, at: Instruction) -> Pattern:
    values, make = _PATTERNS[stem(at.callee)]
    settings = [it.constant for it in at.operands[values:]]
    if None in settings:
        raise wave.unsupported(f"{stem(at.callee)} with a pattern that is computed", at)
    try:
        return make(range(wave.code.lanes), *settings)
    except LookupError:
        raise wave.unsupported(f"{stem(at.callee)} with the pattern {settings[0]:#x}", at) from None


def _dpp(moved: int, lanes: range, control: int, rows: int, banks: int, zeroes: int) -> Pattern:
    written = sum(1 << it for it in lanes if rows >> it // ROW & banks >> it % ROW // 4 & 1)
    sources = (_dpp_source(control, lane, len(lanes)) for lane in lanes)
    valid = tuple(it if it in lanes else _NONE for it in sources)
    return Pattern(valid, moved, 0, written, bool(zeroes))


def _dpp_source(control: int, lane: int, lanes: int) -> int:
    start, place, amount = lane - lane % ROW, lane % ROW, control % ROW
    if control < 0x100:
        return _in_quad(control, lane)
    in_row = {
        0x10: place + amount,
        0x11: place - amount,
        0x12: (place - amount) % ROW,
        0x15: amount,
        0x16: place ^ amount,
    }.get(control >> 4)
    if in_row is not None:
        return start + in_row if 0 <= in_row < ROW else _NONE
    return {
        0x130: lane + 1,
        0x134: (lane + 1) % lanes,
        0x138: lane - 1,
        0x13C: (lane - 1) % lanes,
        0x140: lane ^ 15,
        0x141: lane ^ 7,
        0x142: start - 1,
        0x143: 31 if lane > 31 else _NONE,
    }[control]


def _in_quad(choices: int, lane: int) -> int:
    return lane & ~3 | choices >> 2 * (lane & 3) & 3


def _dpp8(lanes: range, choices: int) -> Pattern:
    return Pattern(tuple(lane & ~7 | choices >> 3 * (lane & 7) & 7 for lane in lanes))


def _swizzle(lanes: range, control: int) -> Pattern:
    keep, add, flip = (control >> shift & 31 for shift in (0, 5, 10))
    if control < 0x8000:
        return Pattern(tuple(lane & 32 | (lane & keep | add) ^ flip for lane in lanes))
    if control < 0xC000:
        return Pattern(tuple(_in_quad(control, lane) for lane in lanes))
    if control >= 0xE000:
        raise LookupError
    turn = -add if flip & 1 else add
    return Pattern(tuple(lane & (32 | keep) | lane + turn & 31 & ~keep for lane in lanes))


def _permlane(other_row: int, lanes: range, low: int, high: int, idle: int, zeroes: int) -> Pattern:
    choices = high << 32 | low
    sources = (lane & -ROW ^ other_row | choices >> 4 * (lane % ROW) & 15 for lane in lanes)
    return Pattern(tuple(sources), 1, 0, zeroes=bool(zeroes), reads_idle=bool(idle))


def _other_half(lanes: range) -> Pattern:
    return Pattern(tuple((lane ^ 32) % len(lanes) for lane in lanes), reads_idle=True)


# How many operands are values, and what makes the pattern of the rest.
_PATTERNS: dict[str, tuple[int, Callable[..., Pattern]]] = {
    "amdgcn.update.dpp": (2, functools.partial(_dpp, 1)),
    "amdgcn.mov.dpp": (1, functools.partial(_dpp, 0)),
    "amdgcn.mov.dpp8": (1, _dpp8),
    "amdgcn.ds.swizzle": (1, _swizzle),
    "amdgcn.permlane16": (2, functools.partial(_permlane, 0)),
    "amdgcn.permlanex16": (2, functools.partial(_permlane, ROW)),
    "amdgcn.permlane64": (1, _other_half),
}
