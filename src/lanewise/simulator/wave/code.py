"""Writes the host's LLVM IR from Python expressions.

A `Reg` is a scalar or one value a lane. Operators mix the two, and Python numbers, as NumPy does.
"""

from __future__ import annotations

import contextlib
import itertools
import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

# A longer function is mostly calls and spills. Optimising it takes four times as long, for little.
MAX_OPTIMISED_LINES = 3000

_FLOAT_BITS = {"half": 16, "float": 32, "double": 64}


def bits_of(element: str) -> int:
    return _FLOAT_BITS.get(element) or (64 if element == "ptr" else int(element[1:]))


def _type(element: str, lanes: int) -> str:
    return f"<{lanes} x {element}>" if lanes else element


@dataclass(frozen=True, slots=True, eq=False)
class Reg:
    """`lanes` is 0 for a scalar. Shifts and comparisons are unsigned unless they say otherwise."""

    code: Code
    text: str
    element: str
    lanes: int = 0

    def __str__(self) -> str:
        return f"{self.type} {self.text}"

    @property
    def type(self) -> str:
        return _type(self.element, self.lanes)

    @property
    def bits(self) -> int:
        return bits_of(self.element)

    @property
    def is_float(self) -> bool:
        return self.element in _FLOAT_BITS

    @property
    def is_constant(self) -> bool:
        return self.text[0] not in "%@"

    def apply(self, opcode: str, other: Operand) -> Reg:
        left, right = self.code.alike(self, other)
        return self.code.emit(f"{opcode} {left}, {right.text}", left.element, left.lanes)

    def __add__(self, other: Operand) -> Reg:
        if self.element == "ptr":
            offset = other if isinstance(other, Reg) else self.code.constant(other)
            return self.code.emit(f"getelementptr i8, {self}, {offset}", "ptr")
        return self.apply("fadd" if self.is_float else "add", other)

    def __sub__(self, other: Operand) -> Reg:
        return self.apply("fsub" if self.is_float else "sub", other)

    def __mul__(self, other: Operand) -> Reg:
        return self.apply("fmul" if self.is_float else "mul", other)

    def __and__(self, other: Operand) -> Reg:
        return self.apply("and", other)

    def __or__(self, other: Operand) -> Reg:
        return self.apply("or", other)

    def __xor__(self, other: Operand) -> Reg:
        return self.apply("xor", other)

    def __invert__(self) -> Reg:
        return self ^ -1

    def __lshift__(self, other: Operand) -> Reg:
        return self.apply("shl", other)

    def __rshift__(self, other: Operand) -> Reg:
        return self.apply("lshr", other)

    def test(self, predicate: str, other: Operand) -> Reg:
        """One of LLVM's comparisons: "eq", "slt", "uge", "olt", "uno"."""
        left, right = self.code.alike(self, other)
        opcode = "fcmp" if self.is_float else "icmp"
        return self.code.emit(f"{opcode} {predicate} {left}, {right.text}", "i1", left.lanes)

    def nonzero(self) -> Reg:
        return self.test("ne", 0)

    def pick(self, yes: Operand, no: Operand) -> Reg:
        """`yes` where this condition holds, else `no`."""
        first = yes if isinstance(yes, Reg) else no if isinstance(no, Reg) else None
        model = (first or self.code.constant(0)).spread(self.lanes)
        one, other = self.code.alike(self.code.alike(model, yes)[1], no)
        return self.code.emit(f"select {self}, {one}, {other}", one.element, one.lanes)

    def cast(self, opcode: str, element: str) -> Reg:
        if element == self.element:
            return self
        text = f"{opcode} {self} to {_type(element, self.lanes)}"
        return self.code.emit(text, element, self.lanes)

    def resized(self, bits: int, signed: bool = False) -> Reg:
        opcode = "trunc" if bits < self.bits else "sext" if signed else "zext"
        return self.cast(opcode, f"i{bits}")

    def as_integer(self) -> Reg:
        return self.cast("ptrtoint" if self.element == "ptr" else "bitcast", f"i{self.bits}")

    def reshaped(self, element: str, lanes: int = 0) -> Reg:
        return self.code.emit(f"bitcast {self} to {_type(element, lanes)}", element, lanes)

    def spread(self, lanes: int) -> Reg:
        """The same value in every lane."""
        if self.lanes or not lanes:
            return self
        if self.is_constant:
            return Reg(self.code, f"splat ({self})", self.element, lanes)
        return Reg(self.code, "poison", self.element, 1).with_lane(0, self).shuffled([0] * lanes)

    def shuffled(self, sources: Sequence[int]) -> Reg:
        order = self.code.vector(sources, "i32")
        text = f"shufflevector {self}, {self.type} poison, {order}"
        return self.code.emit(text, self.element, len(sources))

    def at_lane(self, lane: Reg | int) -> Reg:
        if not self.lanes:
            return self
        index = lane if isinstance(lane, Reg) else self.code.constant(lane)
        return self.code.emit(f"extractelement {self}, {index}", self.element)

    def with_lane(self, lane: int, value: Reg) -> Reg:
        text = f"insertelement {self}, {value}, i32 {lane}"
        return self.code.emit(text, self.element, self.lanes)

    def load(self, element: str = "i64", lanes: int = 0, volatile: bool = False) -> Reg:
        pointer = self.cast("inttoptr", "ptr")
        text = f"load {'volatile ' * volatile}{_type(element, lanes)}, {pointer}, align 1"
        return self.code.emit(text, element, lanes)

    def store(self, value: Reg | int) -> None:
        stored = value if isinstance(value, Reg) else self.code.constant(value)
        self.code.say(f"store {stored}, {self.cast('inttoptr', 'ptr')}, align 1")


Operand = Reg | int | float


@dataclass(frozen=True)
class Variable:
    """A mutable value. One with lanes can also be indexed by a lane that is known only when run."""

    address: Reg
    element: str
    lanes: int

    def get(self) -> Reg:
        return self.address.load(self.element, self.lanes)

    def set(self, value: Reg) -> None:
        self.address.store(value.spread(self.lanes))

    def __getitem__(self, lane: Reg | int) -> Reg:
        return (self.address + lane * (bits_of(self.element) // 8)).load(self.element)

    def __setitem__(self, lane: Reg, value: Reg) -> None:
        (self.address + lane * (bits_of(self.element) // 8)).store(value)


class Assembly:
    """A module being written, for waves of one width.

    With `saturates`, a result too large for 16 or 8 bits is their largest number, not infinite.
    """

    def __init__(self, lanes: int):
        self.lanes = lanes
        self.saturates = False
        self.declarations: dict[str, str] = {}
        self.functions: dict[str, Code] = {}

    def modules(self) -> dict[bool, str]:
        """By whether to optimise them: the functions of that kind, and the heads of the rest."""
        return {
            wanted: "\n".join(
                [
                    *self.declarations.values(),
                    *(it.text(it.is_short == wanted) for it in self.functions.values()),
                ]
            )
            for wanted in {it.is_short for it in self.functions.values()}
        }


class Code:
    """A function being written. Its results take their types from its first `ret`."""

    def __init__(self, assembly: Assembly, name: str, parameters: Sequence[tuple[str, int]]):
        self.assembly = assembly
        self.lanes = assembly.lanes
        self.name = name
        self.parameters = [Reg(self, f"%p{at}", *kind) for at, kind in enumerate(parameters)]
        self.results: Sequence[tuple[str, int]] = ()
        self.is_exported = False
        self._allocas: list[str] = []
        self._lines: list[str] = []
        self._numbers = itertools.count()
        assembly.functions[name] = self

    @property
    def is_short(self) -> bool:
        return len(self._lines) <= MAX_OPTIMISED_LINES

    def text(self, with_body: bool) -> str:
        linkage = "" if self.is_exported else "hidden fastcc "
        parameters = ", ".join(map(str, self.parameters))
        head = f'{linkage}{self._result_type} @"{self.name}"({parameters}) nounwind'
        if not with_body:
            return f"declare {head}"
        return "\n".join(
            [f"define {head} {{", "entry:", *self._allocas, *self._lines, "unreachable\n}"]
        )

    @property
    def _result_type(self) -> str:
        kinds = [_type(*kind) for kind in self.results]
        return "{" + ", ".join(kinds) + "}" if len(kinds) > 1 else kinds[0] if kinds else "void"

    def say(self, line: str) -> None:
        self._lines.append(line)

    def emit(self, text: str, element: str, lanes: int = 0) -> Reg:
        name = f"%v{next(self._numbers)}"
        self._lines.append(f"{name} = {text}")
        return Reg(self, name, element, lanes)

    def constant(self, value: float, element: str = "i64") -> Reg:
        if element in _FLOAT_BITS:
            return Reg(self, "0x" + struct.pack(">d", value).hex(), element)
        return Reg(self, str(int(value) % (1 << bits_of(element))), element)

    def from_bits(self, bits: int, element: str) -> Reg:
        return self.constant(bits, f"i{bits_of(element)}").cast("bitcast", element)

    def vector(self, values: Sequence[int], element: str) -> Reg:
        text = ", ".join(f"{element} {value}" for value in values)
        return Reg(self, f"<{text}>", element, len(values))

    def alike(self, left: Reg, right: Operand) -> tuple[Reg, Reg]:
        other = right if isinstance(right, Reg) else self.constant(right, left.element)
        return left.spread(other.lanes), other.spread(left.lanes)

    def reserve(self, size_bytes: int, name: str = "") -> Reg:
        name = name or f"%v{next(self._numbers)}"
        self._allocas.append(f"{name} = alloca [{size_bytes} x i8], align 32")
        return Reg(self, name, "ptr")

    def variable(self, initial: Reg) -> Variable:
        address = self.reserve(max(initial.lanes, 1) * -(-initial.bits // 8))
        address.store(initial)
        return Variable(address, initial.element, initial.lanes)

    def label(self) -> str:
        return f"b{next(self._numbers)}"

    def place(self, label: str) -> None:
        """Fall through into a block of this name."""
        self._lines += [f"br label %{label}", f"{label}:"]

    def _end_block(self, terminator: str) -> None:
        self._lines += [terminator, f"{self.label()}:"]

    def jump(self, label: str) -> None:
        self._end_block(f"br label %{label}")

    def jump_if(self, condition: Reg, label: str) -> None:
        otherwise = self.label()
        self._lines += [f"br {condition}, label %{label}, label %{otherwise}", f"{otherwise}:"]

    def switch(self, value: Reg, labels: dict[int, str]) -> None:
        """Jump to the label for that value, or carry on if it has none."""
        cases = " ".join(f"{value.type} {key}, label %{label}" for key, label in labels.items())
        otherwise = self.label()
        self._lines += [f"switch {value}, label %{otherwise} [{cases}]", f"{otherwise}:"]

    def ret(self, *values: Reg) -> None:
        self.results = [(value.element, value.lanes) for value in values]
        whole = values[0].text if len(values) == 1 else "poison" if values else ""
        for at, value in enumerate(values if len(values) > 1 else ()):
            whole = self.emit(f"insertvalue {self._result_type} {whole}, {value}, {at}", "").text
        self._end_block(f"ret {self._result_type} {whole}")

    @contextlib.contextmanager
    def when(self, condition: Reg, rarely: bool = False) -> Iterator[None]:
        inside, after = self.label(), self.label()
        weights = ', !prof !{!"branch_weights", i32 1, i32 2000}' * rarely
        self._lines += [f"br {condition}, label %{inside}, label %{after}{weights}", f"{inside}:"]
        yield
        self.place(after)

    @contextlib.contextmanager
    def loop(self) -> Iterator[str]:
        """Repeats until something jumps to the label that it yields."""
        start, after = self.label(), self.label()
        self.place(start)
        yield after
        self.jump(start)
        self.place(after)

    @contextlib.contextmanager
    def count(self, start: Reg, stop: Reg) -> Iterator[Reg]:
        counter = self.variable(start)
        with self.loop() as done:
            current = counter.get()
            self.jump_if(current.test("uge", stop), done)
            counter.set(current + 1)
            yield current

    @contextlib.contextmanager
    def each_lane(self, mask: Reg) -> Iterator[Reg]:
        remaining = self.variable(mask)
        with self.loop() as done:
            current = remaining.get()
            self.jump_if(current.test("eq", 0), done)
            remaining.set(current & (current - 1))
            yield self.first_lane(current)

    def external(self, name: str, element: str, *arguments: Reg, lanes: int = 0) -> Reg:
        """Call the C library or an LLVM intrinsic. `element` is "void" for no result."""
        result, kinds = _type(element, lanes), ", ".join(each.type for each in arguments)
        self.assembly.declarations[name] = f"declare {result} @{name}({kinds})"
        text = f"call {result} @{name}({', '.join(map(str, arguments))})"
        if element == "void":
            self.say(text)
            return self.constant(0)
        return self.emit(text, element, lanes)

    def intrinsic(self, name: str, *operands: Reg, flag: bool | None = None) -> Reg:
        """An elementwise intrinsic whose operands and result have one type."""
        lanes = max(operand.lanes for operand in operands)
        flags = [] if flag is None else [self.constant(flag, "i1")]
        spread = [operand.spread(lanes) for operand in operands]
        full_name = f"llvm.{name}.{overload(spread[0])}"
        return self.external(full_name, spread[0].element, *spread, *flags, lanes=lanes)

    def reduce(self, operation: str, values: Reg) -> Reg:
        name = f"llvm.vector.reduce.{operation}.{overload(values)}"
        return self.external(name, values.element, values)

    def fill(self, address: Reg, byte: Reg | int, size_bytes: Reg | int) -> None:
        value = byte if isinstance(byte, Reg) else self.constant(byte, "i8")
        size = size_bytes if isinstance(size_bytes, Reg) else self.constant(size_bytes)
        pointer, volatile = address.cast("inttoptr", "ptr"), self.constant(0, "i1")
        self.external("llvm.memset.p0.i64", "void", pointer, value, size, volatile)

    def call(self, name: str, write: Callable[..., object], *arguments: Reg) -> list[Reg]:
        """Call a function of this module. On first use, `write(code, *parameters)` writes it."""
        name += "".join(f".{overload(each)}" for each in arguments)
        if name not in self.assembly.functions:
            fresh = Code(self.assembly, name, [(each.element, each.lanes) for each in arguments])
            write(fresh, *fresh.parameters)
        callee = self.assembly.functions[name]
        text = f'call fastcc {callee._result_type} @"{name}"({", ".join(map(str, arguments))})'
        if not callee.results:
            self.say(text)
            return []
        if len(callee.results) == 1:
            return [self.emit(text, *callee.results[0])]
        whole = f"{callee._result_type} {self.emit(text, '').text}"
        return [
            self.emit(f"extractvalue {whole}, {at}", *it) for at, it in enumerate(callee.results)
        ]

    # A mask is an i64 with one bit a lane, whatever the wave's width.

    @property
    def all_lanes(self) -> int:
        return (1 << self.lanes) - 1

    def lane_numbers(self, element: str = "i32") -> Reg:
        return self.vector(range(self.lanes), element)

    def first_lane(self, mask: Reg) -> Reg:
        return self.intrinsic("cttz", mask, flag=False)

    def lane_count(self, mask: Reg) -> Reg:
        return self.intrinsic("ctpop", mask)

    def to_mask(self, conditions: Reg) -> Reg:
        if not conditions.lanes:
            return conditions.pick(self.all_lanes, 0)
        return conditions.reshaped(f"i{self.lanes}").resized(64)

    def from_mask(self, mask: Reg, bits: int = 32) -> Reg:
        """Conditions that are cheap to select with among values that are `bits` wide."""
        bits = bits if bits in (8, 16, 64) else 32
        words = mask.reshaped(f"i{bits}", 64 // bits)
        own_word = words.shuffled([lane // bits for lane in range(self.lanes)])
        own_bit = self.vector([1 << lane % bits for lane in range(self.lanes)], f"i{bits}")
        return (own_word & own_bit).test("eq", own_bit)


def overload(value: Reg) -> str:
    """A type as the names of LLVM's intrinsics spell it."""
    element = f"f{value.bits}" if value.is_float else value.element
    return f"v{value.lanes}{element}" if value.lanes else element
