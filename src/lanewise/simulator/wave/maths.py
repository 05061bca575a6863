"""The intrinsics that work on each lane's own numbers.

Transcendental functions come from the host's libm, so they are at least as accurate as a GPU's
and may differ from it in the last place.
"""

from __future__ import annotations

import ctypes
import functools
import math
import re
from collections.abc import Callable, Sequence

from lanewise.simulator.ir.syntax import Instruction
from lanewise.simulator.ir.types import Scalar, Struct, scalar_of
from lanewise.simulator.wave import numbers
from lanewise.simulator.wave.arithmetic import Parts, call_libm, elementwise_rows, lane_by_lane
from lanewise.simulator.wave.code import Reg, overload
from lanewise.simulator.wave.context import Wave

_HOST_HAS = frozenset(
    "sqrt fabs floor ceil trunc rint nearbyint round roundeven copysign fma minnum maxnum minimum "
    "maximum minimumnum maximumnum ctpop bswap bitreverse smin smax umin umax fshl fshr "
    "sadd.sat uadd.sat ssub.sat usub.sat".split()
)
_LIBM_HAS = frozenset(
    "sin cos tan asin acos atan atan2 sinh cosh tanh exp exp2 exp10 log log2 log10 pow ldexp "
    "lround llround lrint llrint".split()
)
_SYNONYMS = {
    "fmuladd": "fma",
    "amdgcn.sqrt": "sqrt",
    "amdgcn.exp2": "exp2",
    "amdgcn.log": "log2",
    "nvvm.sqrt.f": "sqrt",
    "nvvm.ex2.approx": "exp2",
    "nvvm.lg2.approx.f": "log2",
}
_REDUCTIONS = {"fmax": "maxnum", "fmin": "minnum", **{it: it for it in _HOST_HAS}}
_TYPE_SUFFIXES = re.compile(r"(\.(v\d+)?(i\d+|b?f\d+|p\d+))+$")


def stem(callee: str) -> str:
    """From "llvm.fma.v2f16", "fma"."""
    return _TYPE_SUFFIXES.sub("", callee.removeprefix("llvm."))


def elementwise(wave: Wave, at: Instruction, operands: Sequence[Parts]) -> Parts | None:
    """None if the call is not one of these."""
    if not operands or not operands[0]:
        return None
    ocml = re.fullmatch(r"__ocml_(\w+)_f(?:16|32|64)", at.callee)
    name = _SYNONYMS.get(stem(at.callee), stem(at.callee))
    if name.startswith("vector.reduce."):
        return [_reduced(at, name.removeprefix("vector.reduce."), operands)]
    function = _libm(ocml[1]) if ocml else _function(name) if "llvm." in at.callee else None
    if function is None:
        return None
    kinds = [scalar_of(operand.type) for operand in at.operands]
    outputs = at.type.fields if isinstance(at.type, Struct) else (at.type,)
    rows = []
    for row in elementwise_rows(operands):
        values = [numbers.widened(*pair) for pair in zip(row, kinds, strict=True)]
        if name == "fma" and kinds[0].bits == 16:  # so that it is rounded once
            values = [value.cast("fpext", "double") for value in values]
        result = function(wave, at, *values)
        results = result if isinstance(result, tuple) else (result,)
        rows.append([_as(it, scalar_of(kind)) for it, kind in zip(results, outputs, strict=True)])
    return [row[field] for field in range(len(outputs)) for row in rows]


_Function = Callable[..., Reg | tuple[Reg, Reg]]


def _as(value: Reg, kind: Scalar) -> Reg:
    return numbers.rounded(value, kind) if kind.is_float else value.resized(kind.bits, signed=True)


def _function(name: str) -> _Function | None:
    if name in _HOST_HAS:
        return lambda wave, _at, *values: wave.code.intrinsic(name, *values)
    if name in ("ctlz", "cttz", "abs"):
        return lambda wave, _at, value, _flag: wave.code.intrinsic(name, value, flag=False)
    if name in ("fptosi.sat", "fptoui.sat"):
        return functools.partial(_saturated, name[4] == "s")
    if name.endswith(".with.overflow"):
        return functools.partial(_with_overflow, name[1:4], name[0] == "s")
    if name in ("scmp", "ucmp"):
        return lambda _wave, _at, a, b: (
            a.test(f"{name[0]}gt", b).resized(8) - a.test(f"{name[0]}lt", b).resized(8)
        )
    return _libm(name) if name in _LIBM_HAS else _OTHERS.get(name)


def _libm(name: str) -> _Function | None:
    def call(wave: Wave, at: Instruction, *values: Reg) -> Reg:
        real = next(value.element for value in values if value.is_float)
        kind = scalar_of(at.type)
        result = real if kind.is_float else "i64" if re.match("ll?r", name) else "i32"
        return call_libm(wave, name + "f" * (real == "float"), result, *values)

    return call if hasattr(ctypes.CDLL("libm.so.6"), name) else None


def _reduced(at: Instruction, name: str, operands: Sequence[Parts]) -> Reg:
    kind = scalar_of(at.type)

    def combine(left: Reg, right: Reg) -> Reg:
        left, right = numbers.widened(left, kind), numbers.widened(right, kind)
        if name in _REDUCTIONS:
            return _as(left.code.intrinsic(_REDUCTIONS[name], left, right), kind)
        return _as(left.apply(name, right), kind)

    return functools.reduce(combine, (part for parts in operands for part in parts))


def _saturated(signed: bool, wave: Wave, at: Instruction, value: Reg) -> Reg:
    bits = scalar_of(at.type).bits
    result = numbers.to_integer(value, max(bits, 32), signed)
    if bits >= 32:
        return result
    code, top = wave.code, (1 << bits - signed) - 1
    result = code.intrinsic("smin" if signed else "umin", result, code.constant(top, "i32"))
    return code.intrinsic("smax", result, code.constant(-top - 1, "i32"))


def _with_overflow(
    opcode: str, signed: bool, _wave: Wave, _at: Instruction, left: Reg, right: Reg
) -> tuple[Reg, Reg]:
    exact = left.resized(2 * left.bits, signed).apply(opcode, right.resized(2 * left.bits, signed))
    result = exact.resized(left.bits)
    return result, result.resized(exact.bits, signed).test("ne", exact)


def _is_class(wave: Wave, at: Instruction, value: Reg, classes: Reg) -> Reg:
    if not classes.is_constant:
        raise wave.unsupported("a computed class of floats", at)
    if scalar_of(at.operands[0].type).name == "half":  # whose subnormals are a float's normals
        value = value.cast("fptrunc", "half")
    name = f"llvm.is.fpclass.{overload(value)}"
    return wave.code.external(name, "i1", value, classes, lanes=value.lanes)


def _frexp(wave: Wave, _at: Instruction, value: Reg) -> tuple[Reg, Reg]:
    suffix = "f" * (value.element == "float")
    is_plain = value.test("one", 0.0) & wave.code.intrinsic("fabs", value).test("olt", math.inf)
    exponent = is_plain.pick(call_libm(wave, f"ilogb{suffix}", "i32", value) + 1, 0)
    return call_libm(wave, f"ldexp{suffix}", value.element, value, exponent * -1), exponent


def _power(wave: Wave, _at: Instruction, base: Reg, exponent: Reg) -> Reg:
    return call_libm(
        wave, "pow", "double", base.cast("fpext", "double"), exponent.cast("sitofp", "double")
    )


def _of_turns(name: str, wave: Wave, _at: Instruction, turns: Reg) -> Reg:
    return call_libm(wave, name, "double", turns.cast("fpext", "double") * math.tau)


def _reciprocal(value: Reg) -> Reg:
    return value.code.constant(1.0, value.element).apply("fdiv", value)


def _fraction(wave: Wave, _at: Instruction, value: Reg) -> Reg:
    fraction = value - wave.code.intrinsic("floor", value)
    below_one = 1 - 2.0 ** (-24 if value.element == "float" else -53)
    return fraction.test("ogt", below_one).pick(below_one, fraction)


def _median(wave: Wave, _at: Instruction, a: Reg, b: Reg, c: Reg) -> Reg:
    least, most = (functools.partial(wave.code.intrinsic, name) for name in ("minnum", "maxnum"))
    return most(least(a, b), least(most(a, b), c))


@functools.cache
def _two_over_pi(bits: int) -> int:
    """Its first bits after the point, by Machin's formula."""
    one = 1 << bits + 64

    def arctan_of_one_over(x: int) -> int:
        return sum((-1) ** k * (one // x ** (2 * k + 1) // (2 * k + 1)) for k in range(bits // 4))

    return (one << bits) // (8 * arctan_of_one_over(5) - 2 * arctan_of_one_over(239))


def _trig_preop(wave: Wave, _at: Instruction, value: Reg, part: Reg) -> Reg:
    """The 53 bits of 2 / pi that matter to a huge angle, or a later `part` of it."""
    known = 1280

    def scalar(value: Reg, part: Reg) -> Reg:
        code, exponent = value.code, (value.as_integer() >> 52).resized(32) & 0x7FF
        skipped = (part & 31) * 53 + code.intrinsic(
            "usub.sat", exponent, code.constant(1077, "i32")
        )
        digits = code.constant(_two_over_pi(known), f"i{known}") << skipped.resized(known)
        top = skipped.test("ult", known).pick((digits >> known - 53).resized(64), 0)
        scale = exponent.test("uge", 1968).pick(code.constant(75, "i32"), -53) - skipped
        return code.external("ldexp", "double", top.cast("uitofp", "double"), scale)

    return lane_by_lane(wave, "each.trig.preop", scalar, value, part)


def _permuted_bytes(wave: Wave, _at: Instruction, high: Reg, low: Reg, selectors: Reg) -> Reg:
    """v_perm_b32: selectors 0-7 pick a byte, 8-11 spread a sign, 12 gives 0 and the rest 255."""
    source, result = high.resized(64) << 32 | low.resized(64), wave.code.constant(0, "i32")
    for place in range(0, 32, 8):
        selector = ((selectors >> place) & 0xFF).resized(64)
        byte = (source >> (selector & 7) * 8) & 0xFF
        sign = ((source >> (selector & 3) * 16 + 15) & 1) * 0xFF
        fixed = selector.test("eq", 12).pick(0, 0xFF)
        chosen = selector.test("ult", 8).pick(byte, selector.test("ult", 12).pick(sign, fixed))
        result |= chosen.resized(32) << place
    return result


def _bit_field(
    signed: bool, _wave: Wave, _at: Instruction, word: Reg, start: Reg, width: Reg
) -> Reg:
    down, unused = "ashr" if signed else "lshr", (width * -1) & 31
    field = (word.apply(down, start & 31) << unused).apply(down, unused)
    return (width & 31).nonzero().pick(field, 0)


_OTHERS: dict[str, _Function] = {
    **dict.fromkeys(
        ["canonicalize", "expect", "expect.with.probability", "launder.invariant.group"],
        lambda _wave, _at, value, *_hints: value,
    ),
    "is.constant": lambda wave, _at, _value: wave.code.constant(False, "i1"),
    "objectsize": lambda wave, _at, _pointer, least, *_: least.pick(0, -1),
    "ptrmask": lambda _wave, _at, pointer, mask: pointer & mask.resized(64, signed=True),
    "is.fpclass": _is_class,
    "frexp": _frexp,
    "powi": _power,
    "amdgcn.class": _is_class,
    "amdgcn.rcp": lambda _wave, _at, value: _reciprocal(value),
    "amdgcn.rsq": lambda wave, _at, value: _reciprocal(wave.code.intrinsic("sqrt", value)),
    "amdgcn.sin": functools.partial(_of_turns, "sin"),
    "amdgcn.cos": functools.partial(_of_turns, "cos"),
    "amdgcn.fdiv.fast": lambda _wave, _at, top, bottom: top.apply("fdiv", bottom),
    "amdgcn.trig.preop": _trig_preop,
    "amdgcn.fract": _fraction,
    "amdgcn.fmed3": _median,
    "amdgcn.frexp.mant": lambda *arguments: _frexp(*arguments)[0],
    "amdgcn.frexp.exp": lambda *arguments: _frexp(*arguments)[1],
    "amdgcn.perm": _permuted_bytes,
    "amdgcn.ubfe": functools.partial(_bit_field, False),
    "amdgcn.sbfe": functools.partial(_bit_field, True),
}
