"""The parts of a module: values, instructions, blocks, functions and variables."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from lanewise.simulator.ir.types import VOID, Type, integer, scalar_of


@dataclass(frozen=True)
class Value:
    """An operand. A number is held as its bits, even a float. `align` is a pointer's."""

    type: Type
    kind: Literal["local", "global", "number", "zero", "undefined", "members", "bytes", "computed"]
    name: str = ""
    bits: int = 0
    members: tuple[Value, ...] = ()
    data: bytes = b""
    computed: Instruction | None = None
    align: int = 1

    @property
    def constant(self) -> int | None:
        return self.bits if self.kind in ("number", "zero") else None

    @property
    def signed(self) -> int:
        width = scalar_of(self.type).bits
        return self.bits - (self.bits >> width - 1 << width)

    @property
    def symbol(self) -> str:
        """The function or variable that a constant address leads into, if it does."""
        if self.computed:
            return self.computed.operands[0].symbol
        return self.name if self.kind == "global" else ""


@dataclass(eq=False)
class Instruction:
    """`words` are the keywords beside the opcode: "volatile", "contract", "slt", "acquire".

    `labels` are a branch's targets, or where each operand of a phi comes from. `subject` is the
    type that an alloca holds or a getelementptr steps through. `callee` is empty for a call through
    a pointer, which is then the last operand, and for inline assembly. An access that has a
    `condition` is made only by the lanes where it holds, and gives the others zero.
    """

    opcode: str
    name: str = ""
    type: Type = VOID
    operands: list[Value] = field(default_factory=list)
    words: tuple[str, ...] = ()
    labels: list[str] = field(default_factory=list)
    indices: tuple[int, ...] = ()
    subject: Type = VOID
    align: int = 1
    scope: str = ""
    callee: str = ""
    assembly: tuple[str, str] | None = None
    location: int | None = None
    condition: Value | None = None

    def locals(self) -> Iterator[str]:
        used = (*self.operands, self.condition) if self.condition else self.operands
        return (operand.name for operand in used if operand.kind == "local")


class Maker:
    """Makes instructions that stand in for another. A Python integer is taken for an i32."""

    def __init__(self, replaced: Instruction, align: int, fresh: Iterator[str]):
        self.made: list[Instruction] = []
        self.align = align
        self._location, self._fresh = replaced.location, fresh

    def add(
        self,
        opcode: str,
        kind: Type,
        *operands: Value | int,
        name: str = "",
        words: tuple[str, ...] = (),
    ) -> Value:
        name = "" if opcode == "store" else name or next(self._fresh)
        values = [
            Value(integer(32), "number", bits=it % 2**32) if isinstance(it, int) else it
            for it in operands
        ]
        self.made.append(Instruction(opcode, name, kind, values, words, subject=integer(8)))
        self.made[-1].location, self.made[-1].align = self._location, self.align
        return Value(kind, "local", name)


@dataclass(eq=False)
class Block:
    label: str
    instructions: list[Instruction]

    @property
    def successors(self) -> list[str]:
        return list(dict.fromkeys(self.instructions[-1].labels))

    @property
    def phis(self) -> list[Instruction]:
        return [each for each in self.instructions if each.opcode == "phi"]


def definitions_in(blocks: Iterable[Block]) -> dict[str, Instruction]:
    return {each.name: each for block in blocks for each in block.instructions if each.name}


@dataclass(frozen=True)
class Argument:
    """A struct comes as a pointer to its `contents`; the callee may change them if `is_copy`."""

    name: str
    type: Type
    contents: Type | None = None
    is_copy: bool = False
    is_never_written: bool = False  # a `const __restrict__` pointer


@dataclass(frozen=True)
class Function:
    """`body` is left as text until it is needed: most kernels of a program are never launched."""

    name: str
    result: Type
    arguments: tuple[Argument, ...]
    is_kernel: bool
    attributes: str
    body: str
    debug: int | None


@dataclass(frozen=True)
class Variable:
    """One with no initializer is declared only, as `extern __shared__` is."""

    name: str
    type: Type
    space: int
    align: int
    initializer: Value | None
    is_constant: bool
    debug: int | None
