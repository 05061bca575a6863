"""Matrix instructions: a wave multiplies two tiles whose elements are spread over its lanes.

The layouts are those that AMD's matrix instruction calculator prints.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from lanewise.simulator.ir import types
from lanewise.simulator.ir.syntax import Instruction
from lanewise.simulator.wave import fp8, numbers
from lanewise.simulator.wave.arithmetic import Parts
from lanewise.simulator.wave.code import Code, Reg, bits_of
from lanewise.simulator.wave.context import Wave

_NAME = re.compile(
    r"llvm\.amdgcn\.(?P<unit>wmma|mfma)\.(?P<sum>\w+)\.(?P<side>\d+)x\d+x(?P<depth>\d+)\.?"
    r"(?P<a>b?f16|x?f32|f64|i8|iu[48]|fp8|bf8)(?:\.(?P<b>fp8|bf8))?"
)
_FLOATS = {"f16": "half", "bf16": "bfloat", "f32": "float", "xf32": "float", "f64": "double"}


@dataclass(frozen=True)
class _Product:
    """Tiles of `side` x `side` results, each a sum over `steps`.

    Lanes come in groups of `side`, and a lane holds the row of A, and the column of B and of the
    result, that has its number in its group. A step is held by a group, counted from the tile's
    first, and an element. For each element of the result and each group, `rows` has its row, and
    the first groups of its A and its B. With `repeats`, every group must hold the same.
    """

    side: int
    steps: tuple[tuple[int, int], ...]
    rows: tuple[tuple[int, int, int], ...]
    formats: tuple[str, str]
    sums: str
    repeats: bool
    clamps: bool


def is_matrix(call: Instruction) -> bool:
    return call.callee.startswith(("llvm.amdgcn.wmma.", "llvm.amdgcn.mfma."))


def multiply(wave: Wave, at: Instruction, operands: Sequence[Parts]) -> Parts | None:
    """None if the call is not one that we know."""
    if not (product := _product(wave, at)):
        return None
    code, (a, b, c) = wave.code, (operands[it] for it in _positions(at))
    held = _held(at, product, code.lanes)
    words = [[it.spread(code.lanes) for it in parts] for parts in (a, b, c[held])]
    write = functools.partial(_multiply, product, wave.kernel.target.arch, len(a))
    name = f"multiply.{hash(product)}"
    *sums, unequal = code.call(name, write, *(it for parts in words for it in parts))
    if product.repeats:
        wave.count_fault("fragments", at, unequal)
    result = [*c]
    result[held] = sums
    return result


def undefined_results(wave: Wave, at: Instruction, masks: Sequence[Parts]) -> Parts:
    """An undefined element spoils its row or its column of the result."""
    code, product = wave.code, _product(wave, at)
    assert product
    a, b, c = (masks[it] for it in _positions(at))
    spoilt = (functools.reduce(Reg.__or__, it) for it in (a, b))
    write = functools.partial(_spoil, product)
    held, result = _held(at, product, code.lanes), [*c]
    added = code.call(f"spoil.{hash(product)}", write, *spoilt)
    result[held] = [old | new for old, new in zip(c[held], added, strict=True)]
    return result


def _positions(at: Instruction) -> tuple[int, int, int]:
    """Of A, B and C among the operands. Integers may come each after its sign."""
    return (1, 3, 4) if at.operands[0].type == types.integer(1) else (0, 1, 2)


def _held(at: Instruction, product: _Product, lanes: int) -> slice:
    """RDNA3 keeps a 16-bit result in one half of each register, which the last operand chooses."""
    is_sparse = len(types.leaves(at.type)) * lanes > len(product.rows) * product.side
    return slice(at.operands[3].bits, None, 2) if is_sparse else slice(None)


def _product(wave: Wave, at: Instruction) -> _Product | None:
    if not (name := _NAME.match(at.callee)):
        return None
    side, depth, (first, _, last) = int(name["side"]), int(name["depth"]), _positions(at)
    a, b = name["a"], name["b"] or name["a"]
    if first:
        a, b = (a.replace("iu", "i" if at.operands[sign].bits else "u") for sign in (0, 2))
    groups = wave.code.lanes // side
    count = 8 * at.operands[first].type.size // _bits(a)
    modifiers = [it.bits for it in at.operands[last + 1 :]]
    steps = [(group, element) for group in range(groups) for element in range(count)]
    repeats = name["unit"] == "wmma" and count == depth
    if name["unit"] == "mfma":
        broadcast, chosen, swizzle = modifiers
        elements = range(len(types.leaves(at.type)))
        places = [_cdna(side, name["sum"], group, it) for it in elements for group in range(groups)]
        rows = [(row, (tile >> broadcast << broadcast) + chosen, tile) for row, tile in places]
        tiles = groups * count // depth
        steps = steps[::tiles] if count < depth else steps[:count]
        if swizzle:
            return None
    else:
        row_of = _rdna3 if repeats else _rdna4
        elements = range(side // groups)
        rows = [(row_of(groups, group, it), 0, 0) for it in elements for group in range(groups)]
        steps = steps[:count] if repeats else steps
    if len(steps) != depth:
        return None
    clamps = bool(first) and any(modifiers)
    return _Product(side, tuple(steps), tuple(rows), (a, b), name["sum"], repeats, clamps)


def _cdna(side: int, sums: str, group: int, element: int) -> tuple[int, int]:
    """A result's row and its tile."""
    if sums == "f64":
        return divmod(group, 4) if side == 4 else (4 * element + group, 0)
    if side == 4:
        return element, group
    tile, element = divmod(element, side * side // 64)
    return element // 4 * 8 + 4 * group + element % 4, tile


def _rdna3(groups: int, group: int, element: int) -> int:
    return groups * element + group


def _rdna4(_groups: int, group: int, element: int) -> int:
    return group % 2 * 8 + group // 2 * 4 + element


def _bits(form: str) -> int:
    return int(form.lstrip("xbfpiu"))


def _numbers(parts: Sequence[Reg], form: str, arch: str) -> list[Reg]:
    """As the host computes with them."""
    if form in _FLOATS:
        kind = types.floating(_FLOATS[form])
        if form == "xf32":
            parts = [it.as_integer() & -1 << 13 for it in parts]
        count = sum(it.bits for it in parts) // kind.bits
        held = numbers.regrouped(parts, [numbers.holder(kind)] * count)
        return [numbers.widened(it, kind) for it in held]
    bits = _bits(form)
    held = numbers.regrouped(parts, [f"i{bits}"] * (sum(it.bits for it in parts) // bits))
    if form in ("fp8", "bf8"):
        return [fp8.decoded(it, fp8.of_chip(arch, form)) for it in held]
    return [it.resized(32, signed=form[0] == "i") for it in held]


def _multiply(product: _Product, arch: str, count: int, code: Code, *inputs: Reg) -> None:
    """Row by row: an element of A, in every lane of a group, times that group's row of B."""
    side, lanes = product.side, code.lanes
    given = inputs[:count], inputs[count : 2 * count], inputs[2 * count :]
    forms = (*product.formats, product.sums)
    values = [_numbers(parts, form, arch) for parts, form in zip(given, forms, strict=True)]
    element = values[2][0].element
    step = bits_of(element) // 8
    a, b, c = (code.reserve(len(each) * lanes * step) for each in values)
    for array, each in zip((a, b, c), values, strict=True):
        for at, value in enumerate(each):
            (array + at * lanes * step).store(value)
    starts = [
        ((first * side + row) * step, other * side * step) for row, first, other in product.rows
    ]
    a_starts, b_starts = (code.variable(code.vector(it, "i16")) for it in zip(*starts, strict=True))
    with code.count(code.constant(0), code.constant(len(starts))) as run:
        left, right = a + a_starts[run].resized(64), b + b_starts[run].resized(64)
        place = c + run * (side * step)
        before = total = place.load(element, side)
        for group, held in product.steps:
            offset = (held * lanes + group * side) * step
            x, y = (left + offset).load(element), (right + offset).load(element, side)
            total = code.intrinsic("fmuladd", x, y, total) if x.is_float else total + x * y
        place.store(code.intrinsic("sadd.sat", before, total - before) if product.clamps else total)
    sums = [(c + at * lanes * step).load(element, lanes) for at in range(len(values[2]))]
    if product.sums in _FLOATS:
        sums = [numbers.rounded(it, types.floating(_FLOATS[product.sums])) for it in sums]
    unequal = code.constant(0)
    for part in (it.as_integer() for it in inputs[: 2 * count] if product.repeats):
        unequal |= code.to_mask(part.test("ne", part.shuffled([it % side for it in range(lanes)])))
    code.ret(*sums, unequal)


def _spoil(product: _Product, code: Code, a: Reg, b: Reg) -> None:
    side, groups = product.side, code.lanes // product.side
    results = [code.variable(code.constant(0)) for _ in range(len(product.rows) // groups)]
    with code.when((a | b).nonzero(), rarely=True):
        shifts = sorted({group * side for group, _ in product.steps})
        a, b = (functools.reduce(Reg.__or__, [it >> shift for shift in shifts]) for it in (a, b))
        for run, (row, first, other) in enumerate(product.rows):
            columns = ((a >> first * side + row) & 1).nonzero().pick(-1, b >> other * side)
            result = results[run // groups]
            result.set(result.get() | (columns & (1 << side) - 1) << run % groups * side)
    code.ret(*(it.get() for it in results))
