"""LLVM's plain instructions, for all lanes at once.

A value is a list of its scalars. Idle lanes hold anything, so nothing here may trap, and what
LLVM leaves undefined gets the result that GPUs give.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from lanewise.simulator.ir import types
from lanewise.simulator.ir.parser import CASTS
from lanewise.simulator.ir.syntax import Instruction
from lanewise.simulator.ir.types import Scalar, Struct, leaves, scalar_of
from lanewise.simulator.wave import numbers
from lanewise.simulator.wave.address import Address
from lanewise.simulator.wave.code import Code, Reg
from lanewise.simulator.wave.context import Wave
from lanewise.simulator.wave.kernel import WHOLE_LDS_ADDRESS

Parts = Sequence[Reg]

_FLOAT_OPERATORS = ("fadd", "fsub", "fmul", "fdiv")
_DIVISIONS = ("udiv", "sdiv", "urem", "srem")
_SHIFTS = ("shl", "lshr", "ashr")
_INTEGER_OPERATORS = ("add", "sub", "mul", "and", "or", "xor")


def compute(wave: Wave, instruction: Instruction, operands: Sequence[Parts]) -> Parts:
    opcode = instruction.opcode
    if opcode in REARRANGING:
        return rearranged(instruction, operands, lambda at, yes, no: at.pick(yes, no))
    if opcode == "getelementptr":
        return [_address(wave, instruction, row) for row in elementwise_rows(operands)]
    if opcode == "bitcast":
        holders = [numbers.holder(leaf) for _, leaf in leaves(instruction.type)]
        return numbers.regrouped(operands[0], holders)
    if opcode == "select":
        return [at.pick(yes, no) for at, yes, no in elementwise_rows(operands)]
    source = scalar_of(instruction.operands[0].type)
    if opcode in CASTS:
        target = scalar_of(instruction.type)
        return [_cast(wave, instruction, part, source, target) for part in operands[0]]
    return [_operator(wave, instruction, source, *parts) for parts in zip(*operands, strict=True)]


def elementwise_rows(operands: Sequence[Parts]) -> Iterator[list[Reg]]:
    """The operands for each element of the result. A scalar operand serves all of them."""
    for index in range(max(map(len, operands))):
        yield [parts[index if len(parts) > 1 else 0] for parts in operands]


def lane_by_lane(wave: Wave, name: str, function: Callable[..., Reg], *operands: Reg) -> Reg:
    """Apply a function of scalars to each active lane."""
    if not any(operand.lanes for operand in operands):
        return function(*operands)

    def write(code: Code, mask: Reg, *parameters: Reg) -> None:
        inputs = [code.variable(parameter) for parameter in parameters]
        output = code.reserve(16 * code.lanes)
        code.fill(output, 0, 16 * code.lanes)
        with code.each_lane(mask) as lane:
            result = function(*(each[lane] for each in inputs))
            (output + lane * (result.bits // 8)).store(result)
        code.ret(output.load(result.element, code.lanes))

    spread = (operand.spread(wave.code.lanes) for operand in operands)
    return wave.code.call(name, write, wave.mask, *spread)[0]


def call_libm(wave: Wave, name: str, result: str, *operands: Reg) -> Reg:
    def scalar(*values: Reg) -> Reg:
        return values[0].code.external(name, result, *values)

    return lane_by_lane(wave, f"each.{name}", scalar, *operands)


def _operator(wave: Wave, instruction: Instruction, kind: Scalar, *operands: Reg) -> Reg:
    opcode = instruction.opcode
    if opcode == "fneg":
        return (operands[0].as_integer() ^ 1 << kind.bits - 1).cast("bitcast", numbers.holder(kind))
    if len(operands) != 2:
        raise wave.unsupported(f"the instruction {opcode}", instruction)
    left, right = (numbers.widened(operand, kind) for operand in operands)
    if opcode in ("icmp", "fcmp"):
        return left.test(instruction.words[-1], right)
    if opcode in _FLOAT_OPERATORS:
        may_fuse = bool({"contract", "fast"} & {*instruction.words})
        return numbers.rounded(left.apply(opcode + " contract" * may_fuse, right), kind)
    if opcode == "frem":
        name = "fmod" if left.element == "double" else "fmodf"
        return numbers.rounded(call_libm(wave, name, left.element, left, right), kind)
    if opcode in _SHIFTS:
        return _shift(wave, opcode, left, right)
    if opcode in _DIVISIONS:
        return _divide(wave, instruction, left, right)
    if opcode in _INTEGER_OPERATORS:
        return left.apply(opcode, right)
    raise wave.unsupported(f"the instruction {opcode}", instruction)


def _shift(wave: Wave, opcode: str, value: Reg, distance: Reg) -> Reg:
    """AMD takes a distance modulo the width. NVIDIA shifts everything out."""
    if distance.text.isdigit() and int(distance.text) < value.bits:
        return value.apply(opcode, distance)
    if wave.kernel.target.vendor == "amd" and value.bits in (16, 32, 64):
        return value.apply(opcode, distance & value.bits - 1)
    beyond = value.apply(opcode, value.bits - 1) if opcode == "ashr" else 0
    return distance.test("ult", value.bits).pick(value.apply(opcode, distance), beyond)


def _divide(wave: Wave, instruction: Instruction, left: Reg, right: Reg) -> Reg:
    """Dividing by zero does not trap on a GPU: the quotient is all ones."""
    opcode = instruction.opcode
    signed, is_remainder = opcode[0] == "s", opcode.endswith("rem")
    if right.bits > 64:
        raise wave.unsupported(f"division of {right.bits}-bit integers", instruction)
    if right.text.isdigit() and 0 < int(right.text) < (1 << right.bits) - 1:
        return left.apply(opcode, right)

    def scalar(top: Reg, bottom: Reg) -> Reg:
        negates = bottom.test("eq", -1 if signed else 0)  # the host traps on INT_MIN / -1
        quotient = top.apply(opcode[0] + "div", (negates | bottom.test("eq", 0)).pick(1, bottom))
        return negates.pick(top * -1, quotient)

    if right.bits <= 32 and (left.lanes or right.lanes):
        # The host divides doubles in vectors but not integers, and 53 bits make this exact.
        top, bottom = (it.cast(opcode[0] + "itofp", "double") for it in (left, right))
        exact = top.apply("fdiv", right.nonzero().pick(bottom, 1.0))
        if signed:
            exact = exact.test("oge", 2.0**31).pick(-(2.0**31), exact)
        quotient = exact.cast("fptosi" if signed else "fptoui", "i32")
    else:
        wide = (left.resized(64, signed), right.resized(64, signed))
        quotient = lane_by_lane(wave, f"each.{opcode[0]}div", scalar, *wide)
    quotient = right.nonzero().pick(quotient.resized(right.bits), -1)
    return left - quotient * right if is_remainder else quotient


def _cast(wave: Wave, instruction: Instruction, value: Reg, source: Scalar, target: Scalar) -> Reg:
    match instruction.opcode:
        case "fptrunc" | "fpext":
            return numbers.rounded(numbers.widened(value, source), target)
        case "fptosi" | "fptoui" if target.bits <= 64:
            signed = instruction.opcode == "fptosi"
            return numbers.to_integer(numbers.widened(value, source), target.bits, signed)
        case "sitofp" | "uitofp" if source.bits <= 64:
            through = "float" if target.name == "float" else "double"
            return numbers.rounded(value.cast(instruction.opcode, through), target)
        case "inttoptr" if target.bits == 32 and target.space == types.LDS_SPACE:
            return value.resized(32).resized(64) + WHOLE_LDS_ADDRESS
        case "inttoptr" if target.bits == 64:
            return value.resized(64)
        case "ptrtoint" | "ptrtoaddr":
            return value.resized(source.bits).resized(target.bits)
        case "trunc" | "zext" | "sext":
            signed = instruction.opcode == "sext"
            result = value.resized(target.bits, signed)
            if value.lanes and (source.bits, target.bits) == (32, 64):
                wave.indexed[result] = Address(wave.code.constant(0), value, 1, signed)
            return result
        case "addrspacecast":
            return value
    raise wave.unsupported(f"converting {source.name} to {target.name}", instruction)


def _address(wave: Wave, instruction: Instruction, operands: Sequence[Reg]) -> Reg:
    """Sums what all lanes share first, so that as little as can be is done for each."""
    pointer_bits = scalar_of(instruction.operands[0].type).bits
    inside: types.Type = types.Array(0, instruction.subject)
    terms, fixed = [operands[0]], 0
    forms = {operands[0]: wave.indexed.get(operands[0])}
    for index, value in zip(instruction.operands[1:], operands[1:], strict=True):
        if isinstance(inside, Struct):
            offset, inside = types.member(inside, index.bits)
            fixed += offset
            continue
        step, inside = types.member(inside, 1)
        if index.constant is not None:
            fixed += step * index.signed
        else:
            offset_in_space = value.resized(pointer_bits, signed=True) * step
            terms.append(offset_in_space.resized(64, signed=True))
            narrow = Address(wave.code.constant(0), value, 1, True) if value.bits == 32 else None
            form = wave.indexed.get(value, narrow)
            forms[terms[-1]] = form and replace(form, scale=step)
    terms += [wave.code.constant(fixed)] if fixed else []
    first, *rest = sorted(terms, key=lambda term: term.lanes)
    address, varying = sum(rest, first), [term for term in terms if term.lanes]
    known = [form for term in varying if (form := forms[term])]
    if pointer_bits == 32 and len(known) == len(varying) > 1:  # it wraps at 32 bits anyway
        scaled = (it.index * it.scale for it in known if it.index)
        base = functools.reduce(Reg.__add__, (it.base for it in known))
        known, varying = [Address(base, functools.reduce(Reg.__add__, scaled), 1, True)], [address]
    if len(known) == len(varying) == 1:
        shared = (term for term in terms if not term.lanes)
        wave.indexed[address] = known[0] + sum(shared, wave.code.constant(0))
    return address


REARRANGING = frozenset(
    {"extractelement", "insertelement", "shufflevector", "extractvalue", "insertvalue", "freeze"}
)


def rearranged(
    instruction: Instruction, operands: Sequence[Parts], choose: Callable[[Reg, Reg, Reg], Reg]
) -> Parts:
    """The instructions that only move scalars about. `choose` serves a computed index."""
    whole = list(operands[0])
    match instruction.opcode:
        case "extractelement":
            if (index := instruction.operands[1].constant) is not None:
                return [whole[index % len(whole)]]
            chosen = whole[0]
            for at, part in enumerate(whole[1:], 1):
                chosen = choose(operands[1][0].test("eq", at), part, chosen)
            return [chosen]
        case "insertelement":
            (new,), (where,) = operands[1:]
            if (index := instruction.operands[2].constant) is not None:
                return [new if at == index else part for at, part in enumerate(whole)]
            return [choose(where.test("eq", at), new, part) for at, part in enumerate(whole)]
        case "shufflevector":
            order = instruction.operands[2]
            sources = [each.bits for each in order.members] or [0] * types.member_count(order.type)
            return [[*whole, *operands[1]][source] for source in sources]
        case "extractvalue" | "insertvalue":
            first, part_type = 0, instruction.operands[0].type
            for index in instruction.indices:
                first += sum(len(leaves(types.member(part_type, at)[1])) for at in range(index))
                part_type = types.member(part_type, index)[1]
            last = first + len(leaves(part_type))
            if instruction.opcode == "extractvalue":
                return whole[first:last]
            return [*whole[:first], *operands[1], *whole[last:]]
    return whole
