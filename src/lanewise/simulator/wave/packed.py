"""AMD's instructions on several narrow numbers in one register: dot products and conversions."""

from __future__ import annotations

import re
from collections.abc import Sequence

from lanewise.simulator.ir import types
from lanewise.simulator.ir.syntax import Instruction
from lanewise.simulator.wave import numbers
from lanewise.simulator.wave.arithmetic import Parts
from lanewise.simulator.wave.code import Reg
from lanewise.simulator.wave.context import Wave

_INTEGER_DOT = re.compile(r"llvm\.amdgcn\.(s|u|su)dot([248])")
_HALF, _BFLOAT = types.floating("half"), types.floating("bfloat")


def compute(wave: Wave, at: Instruction, operands: Sequence[Parts]) -> Parts | None:
    """None if the call is not one of these."""
    if dot := _INTEGER_DOT.fullmatch(at.callee):
        return [_integer_dot(dot[1], int(dot[2]), at, operands)]
    if at.callee.startswith("llvm.amdgcn.fdot2") and not at.callee.endswith("8"):
        return [_float_dot(wave, at, *operands[:3])]
    if at.callee == "llvm.amdgcn.cvt.pkrtz":
        return [_half_toward_zero(parts[0]) for parts in operands]
    return None


def _integer_dot(kind: str, count: int, at: Instruction, operands: Sequence[Parts]) -> Reg:
    """The last operand asks for a sum that saturates. With "su", each input follows its sign."""
    *inputs, (total,), _ = operands
    signs = [kind == "s"] * 2
    if kind == "su":
        inputs, signs = inputs[1::2], [bool(at.operands[it].bits) for it in (0, 2)]
    a, b = (
        [it.resized(64, signed) for it in numbers.regrouped(parts, [f"i{32 // count}"] * count)]
        for parts, signed in zip(inputs, signs, strict=True)
    )
    total = sum(map(Reg.__mul__, a, b), total.resized(64, kind != "u"))
    if at.operands[-1].bits:
        low, high = (0, 2**32 - 1) if kind == "u" else (-(2**31), 2**31 - 1)
        total = total.test("slt", low).pick(low, total.test("sgt", high).pick(high, total))
    return total.resized(32)


def _float_dot(wave: Wave, at: Instruction, a: Parts, b: Parts, c: Parts) -> Reg:
    kind, result = _BFLOAT if "bf16" in at.callee else _HALF, types.scalar_of(at.type)
    total = numbers.widened(c[0], result)
    for pair in zip(a, b, strict=True):
        total = wave.code.intrinsic("fmuladd", *(numbers.widened(it, kind) for it in pair), total)
    return numbers.rounded(total, result)


def _half_toward_zero(value: Reg) -> Reg:
    nearest, code = numbers.rounded(value, _HALF), value.code
    size, rounded = (code.intrinsic("fabs", it) for it in (value, numbers.widened(nearest, _HALF)))
    return nearest - rounded.test("ogt", size).resized(16)
