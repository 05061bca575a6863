"""Calls that leave the wave: printf, the heap, assertions and traps. Also inline assembly."""

from __future__ import annotations

import re
from collections.abc import Sequence

from lanewise.simulator.ir.syntax import Instruction, Value
from lanewise.simulator.ir.types import scalar_of
from lanewise.simulator.wave import numbers
from lanewise.simulator.wave.arithmetic import Parts
from lanewise.simulator.wave.code import Reg
from lanewise.simulator.wave.context import Wave, ask_python
from lanewise.simulator.wave.kernel import SiteKind

_SERVED: dict[str, SiteKind] = {
    "printf": "printf",
    "vprintf": "printf",
    "__lanewise_malloc": "malloc",
    "__lanewise_free": "free",
}
_TRAPS = ("llvm.trap", "llvm.debugtrap", "__cxa_pure_virtual", "__cxa_deleted_virtual")
ASSERT = "__lanewise_assert_fail"
_SATURATE = [1 | 23 << 6, 1]  # bit 23 of the MODE register, FP16_OVFL
_TRITON_ASSERTION = re.compile(r"device assertion failed: '(.*)', in ", re.DOTALL)

# Assembly that only steers the compiler or the clock, and the plain moves.
_NO_EFFECT = re.compile(r"(\s|;|//.*+|s_(waitcnt|wait_\w+|nop|sleep|setprio)\b.*+)*")
_MOVE = re.compile(r"\s*(v_mov_b32(_e32)?|s_mov_b32|mov\.[busf](16|32|64))\s+\$0,\s*(\S+?)\s*;?\s*")


def is_served(call: Instruction) -> bool:
    return call.callee in _SERVED


def ends_lanes(call: Instruction) -> bool:
    return call.callee in (*_TRAPS, ASSERT) or (call.assembly or ("",))[0].startswith("s_trap")


def serve(wave: Wave, at: Instruction, operands: Sequence[Parts]) -> Parts | None:
    """None if the call is not one of these."""
    code = wave.code
    if ends_lanes(at):
        note = _text(wave, at.operands[0]) if at.callee == ASSERT else ""
        wave.count_fault("assert" if at.callee == ASSERT else "trap", at, wave.mask, note)
        wave.mask = code.constant(0)
        return []
    if at.callee == "llvm.amdgcn.s.setreg" and [it.constant for it in at.operands] == _SATURATE:
        code.assembly.saturates = True  # for all that follows, since Triton asks for it first
        return []
    if not is_served(at):
        return None
    kind = _SERVED[at.callee]
    wave.kernel.needs_one_schedule |= kind != "printf"
    # Python reads one row of 64-bit words an argument, and leaves the results in the first.
    rows = code.reserve(8 * code.lanes * len(operands))
    for index, (operand, parts) in enumerate(zip(at.operands, operands, strict=True)):
        if len(parts) != 1:
            raise wave.unsupported(f"passing a struct or a vector to {at.callee}", at)
        word = _word(numbers.widened(parts[0], scalar_of(operand.type)))
        (rows + 8 * code.lanes * index).store(word.spread(code.lanes))
    ask_python(wave.worker, wave.new_site(kind, at, len(operands), note=at.callee), wave.mask, rows)
    return [] if kind == "free" else [rows.load("i64", code.lanes).resized(scalar_of(at.type).bits)]


def assemble(wave: Wave, at: Instruction, operands: Sequence[Parts]) -> Parts:
    assert at.assembly
    text, constraints = at.assembly
    kinds = constraints.split(",")
    outputs = sum(kind.startswith("=") for kind in kinds)
    inputs = [kind for kind in kinds if kind and kind[0] not in "=~"]
    if _NO_EFFECT.fullmatch(text):
        tied = {int(kind): it for kind, it in zip(inputs, operands, strict=False) if kind.isdigit()}
        if len(tied) == outputs:
            return [part for output in range(outputs) for part in tied[output]]
    if (move := _MOVE.fullmatch(text)) and outputs == 1:
        holder = numbers.holder(scalar_of(at.type))
        if move[4] == "$1" and [part.bits for part in operands[0]] == [scalar_of(at.type).bits]:
            return numbers.regrouped(operands[0], [holder])
        if move[4] == "%laneid":
            return [wave.code.lane_numbers(holder)]
    raise wave.unsupported(f'the inline assembly "{" ".join(text.split())}"', at)


def _word(value: Reg) -> Reg:
    return value.cast("fpext", "double").as_integer() if value.is_float else value.resized(64)


def _text(wave: Wave, pointer: Value) -> str:
    variable = wave.module.variables.get(pointer.symbol)
    data = variable.initializer.data if variable and variable.initializer else b""
    text = data.rstrip(b"\0").decode(errors="replace")
    return found[1] if (found := _TRITON_ASSERTION.match(text)) else text
