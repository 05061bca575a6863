"""The 8-bit floats, and AMD's instructions that convert them."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from lanewise.simulator.ir.syntax import Instruction
from lanewise.simulator.wave import numbers
from lanewise.simulator.wave.arithmetic import Parts
from lanewise.simulator.wave.code import Code, Reg
from lanewise.simulator.wave.context import Wave

_CONVERSION = re.compile(r"llvm\.amdgcn\.cvt\.(?:(pk|sr)\.)?(?:f32\.(fp8|bf8)|(fp8|bf8)\.f32)")


@dataclass(frozen=True)
class Format:
    """`largest` is the code of the largest number. With `has_one_zero`, NaN takes -0's code."""

    fraction_bits: int
    bias: int
    largest: int
    has_one_zero: bool


def of_chip(arch: str, name: str) -> Format:
    """CDNA3 has formats of its own, and later chips those of the Open Compute Project."""
    if arch.startswith("gfx94"):
        return Format(3, 8, 0x7F, True) if name == "fp8" else Format(2, 16, 0x7F, True)
    return Format(3, 7, 0x7E, False) if name == "fp8" else Format(2, 15, 0x7B, False)


def decoded(byte: Reg, form: Format) -> Reg:
    code = byte.resized(8).resized(32)
    size, smallest = code & 0x7F, 2.0 ** (1 - form.bias - form.fraction_bits)
    normal = (size << 23 - form.fraction_bits) + (127 - form.bias << 23)
    subnormal = (size.cast("sitofp", "float") * smallest).as_integer()
    bits = size.test("ult", 1 << form.fraction_bits).pick(subnormal, normal)
    number = (bits | code >> 7 << 31).cast("bitcast", "float")
    if form.has_one_zero:
        return code.test("eq", 0x80).pick(math.nan, number)
    beyond = size.test("eq", 0x7C).pick(number * math.inf, math.nan)
    return size.test("ugt", form.largest).pick(beyond, number)


def encoded(value: Reg, form: Format, noise: Reg | None = None) -> Reg:
    """To nearest even, or down once `noise` is added."""
    code, dropped = value.code, 23 - form.fraction_bits
    exponent, fraction = divmod(form.largest, 1 << form.fraction_bits)
    largest = math.ldexp(1 + fraction / 2**form.fraction_bits, exponent - form.bias)
    value = numbers.saturated(value, largest)
    size, sign = code.intrinsic("fabs", value), value.as_integer() >> 31 << 7
    is_subnormal = size.test("olt", 2.0 ** (1 - form.bias))
    # Adding the smallest normal number lines a subnormal's bits up with a normal one's.
    bits = is_subnormal.pick(size + 2.0 ** (1 - form.bias), size).as_integer()
    nearest = ((bits >> dropped) & 1) + ((1 << dropped - 1) - 1)
    result = (bits + (noise >> 32 - dropped if noise else nearest)) >> dropped
    result -= is_subnormal.resized(32) + (127 - form.bias) << form.fraction_bits
    if not noise:  # that sum was rounded, and rounding twice can go the wrong way
        steps = code.intrinsic("rint", size * 2.0 ** (form.bias - 1 + form.fraction_bits))
        result = is_subnormal.pick(steps.cast("fptosi", "i32"), result)
    is_beyond = result.test("ugt", form.largest)
    if form.has_one_zero:
        return is_beyond.pick(0x80, result.nonzero().pick(result | sign, 0))
    overflow = value.test("uno", value).pick(code.constant(0x7F, "i32"), form.largest + 1)
    return is_beyond.pick(overflow, result) | sign


def convert(wave: Wave, at: Instruction, operands: Sequence[Parts]) -> Parts | None:
    """None if the call is not one of these. Its last operand chooses a byte, or a pair."""
    if not (found := _CONVERSION.fullmatch(at.callee)):
        return None
    form = of_chip(wave.kernel.target.arch, found[2] or found[3])
    count, chosen = 1 + (found[1] == "pk"), at.operands[-1].bits
    shifts = [8 * (count * chosen + byte) for byte in range(count)]

    def unpack(code: Code, word: Reg) -> None:
        code.ret(*(decoded(word >> shift, form) for shift in shifts))

    def pack(code: Code, first: Reg, second: Reg, word: Reg) -> None:
        noise = second if found[1] == "sr" else None
        for value, shift in zip((first, second), shifts, strict=False):
            word = word & ~(0xFF << shift) | encoded(value, form, noise) << shift
        code.ret(word)

    inputs = (parts[0].spread(wave.code.lanes) for parts in operands[:-1])
    return wave.code.call(f"each.{at.callee}.{chosen}", unpack if found[2] else pack, *inputs)
