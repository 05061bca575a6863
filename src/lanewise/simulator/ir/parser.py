"""Reads the text that LLVM prints. It trusts the text to be valid: LLVM has verified it."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TypeVar

from lanewise.compiler.isa.ir import unescaped_bytes, unescaped_name
from lanewise.simulator.ir import types
from lanewise.simulator.ir.syntax import Argument, Instruction, Value
from lanewise.simulator.ir.types import VOID, Array, Scalar, Struct, Type, Vector

T = TypeVar("T")

_TOKEN = re.compile(r'[%@c!]?"[^"]*"|[%@!#$]?[-\w.$+]+|\S')
_INTEGER_TYPE = re.compile(r"i\d+")
_TYPE_WORDS = {"void", "ptr", "metadata", "label", "token", "<", "[", "{", *types.FLOATS}
_CONSTANTS = {"null": 0, "false": 0, "true": 1}
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}

CASTS = frozenset(
    {"trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp"}
    | {"ptrtoint", "ptrtoaddr", "inttoptr", "bitcast", "addrspacecast"}
)
_BINARY = re.compile(r"f?(add|sub|mul)|[usf](div|rem)|[if]cmp|shl|[la]shr|and|x?or")
_COMPUTED = CASTS | {"getelementptr", "add", "sub", "xor"}
_VALUE_WORDS = {"undef", "poison", "zeroinitializer", "splat", "asm", *_CONSTANTS, *_COMPUTED}


class UnknownSyntaxError(Exception):
    """Valid IR that no GPU program was expected to hold, such as a 128-bit float."""


class Dialect:
    """What a module's lines share: its named types, and the sizes in its data layout."""

    def __init__(self, layout: str, type_texts: Mapping[str, str]):
        found = re.findall(r"\bp(\d+):(\d+)", layout)
        self.pointer_bits = {int(space): int(bits) for space, bits in found}
        self.widest_align = 16 if "i128:128" in layout else 8
        self._texts = type_texts
        self._named: dict[str, Type] = {}

    def named(self, name: str) -> Type:
        if name not in self._named:
            text = self._texts[name]
            self._named[name] = VOID if text == "opaque" else Line(text, self).type()
        return self._named[name]


def unquoted(token: str) -> str:
    """A name without its sigil and quotes."""
    return unescaped_name(token[2:-1]) if token[1] == '"' else token[1:]


class Line:
    """A cursor over the tokens of one line."""

    def __init__(self, text: str, dialect: Dialect):
        self._tokens = [*_TOKEN.findall(text), "", ""]
        self._at = 0
        self._dialect = dialect

    def peek(self, ahead: int = 0) -> str:
        return self._tokens[self._at + ahead]

    def take(self) -> str:
        if not self.peek():
            raise UnknownSyntaxError(" ".join(self._tokens))
        self._at += 1
        return self._tokens[self._at - 1]

    def accept(self, token: str) -> bool:
        found = self.peek() == token
        self._at += found
        return found

    def after(self, token: str) -> str | None:
        """What follows that token in the rest of the line."""
        rest = self._tokens[self._at :]
        return rest[rest.index(token) + 1] if token in rest else None

    def debug_id(self) -> int | None:
        found = self.after("!dbg")
        return int(found[1:]) if found else None

    def group(self, item: Callable[[], T]) -> list[T]:
        """Items between brackets of any kind, with commas between them."""
        closer, items = _CLOSERS[self.take()], []
        while not self.accept(closer):
            items.append(item())
            self.accept(",")
        return items

    def _skip_parentheses(self) -> None:
        depth = 0
        while depth or self.peek() == "(":
            token = self.take()
            depth += (token == "(") - (token == ")")

    def at_type(self, ahead: int = 0) -> bool:
        token = self.peek(ahead)
        return token in _TYPE_WORDS or token[:1] == "%" or bool(_INTEGER_TYPE.fullmatch(token))

    def words(self) -> tuple[str, ...]:
        """The keywords before the next type."""
        found = []
        while not self.at_type() and self.peek() not in ("", ",", "("):
            if self.peek() in ("fp128", "x86_fp80"):
                raise UnknownSyntaxError(self.peek())
            found.append(self.take())
            self._skip_parentheses()
        return tuple(found)

    def type(self) -> Type:
        token = self.peek()
        if token == "{":
            return Struct(tuple(self.group(self.type)))
        self.take()
        if token == "<" and self.peek() == "{":
            fields = tuple(self.group(self.type))
            self.take()
            return Struct(fields, packed=True)
        if token in ("<", "["):
            count, _times, element, _closer = self.take(), self.take(), self.type(), self.take()
            if token == "<":
                return Vector(int(count), types.scalar_of(element))
            return Array(int(count), element)
        if token == "ptr":
            space = int(self.group(self.take)[0]) if self.accept("addrspace") else 0
            bits = self._dialect.pointer_bits.get(space, 64)
            return Scalar("ptr", bits, bits // 8, space)
        if token in types.FLOATS:
            return types.floating(token)
        if token[0] == "%":
            return self._dialect.named(unquoted(token))
        if _INTEGER_TYPE.fullmatch(token):
            return types.integer(int(token[1:]), self._dialect.widest_align)
        if token in _TYPE_WORDS:
            return VOID
        raise UnknownSyntaxError(token)

    def typed_value(self) -> Value:
        if self.accept("metadata"):
            while self.peek() not in (",", ")"):
                self.take()
                self._skip_parentheses()
            return Value(VOID, "zero")
        kind = self.type()
        _, align = self._attributes()
        value = self.value(kind)
        return replace(value, align=align) if align > 1 else value

    def argument(self) -> Argument | None:
        """One parameter of a definition; None for an ellipsis."""
        if self.accept("..."):
            return None
        kind = self.type()
        passed, _ = self._attributes()
        is_copy = "byval" in passed and "readonly" not in passed
        contents = passed.get("byval", passed.get("byref"))
        is_never_written = "noalias" in passed and "readonly" in passed
        return Argument(unquoted(self.take()), kind, contents, is_copy, is_never_written)

    def _attributes(self) -> tuple[dict[str, Type | None], int]:
        """A parameter's attributes, with the types that they name, and its alignment."""
        found: dict[str, Type | None] = {}
        align = 1
        while (word := self.peek())[:1].isalpha() and word not in _VALUE_WORDS and '"' not in word:
            self.take()
            found[word] = self.group(self.type)[0] if word in ("byval", "byref") else None
            if word == "align":
                align = int(self.take())
            self._skip_parentheses()
        return found, align

    def value(self, kind: Type) -> Value:
        token = self.peek()
        if token in _COMPUTED:
            return Value(kind, "computed", computed=self._computed())
        if token == "<" and self.peek(1) == "{":
            self.take()
            packed = self.value(kind)
            self.take()
            return packed
        if token in _CLOSERS:
            return Value(kind, "members", members=tuple(self.group(self.typed_value)))
        self.take()
        if token[0] in "%@":
            return Value(kind, "local" if token[0] == "%" else "global", unquoted(token))
        if token == "splat":
            members = self.group(self.typed_value) * types.member_count(kind)
            return Value(kind, "members", members=tuple(members))
        if token.startswith('c"'):
            return Value(kind, "bytes", data=unescaped_bytes(token[2:-1]))
        if token in ("undef", "poison", "zeroinitializer"):
            return Value(kind, "zero" if token == "zeroinitializer" else "undefined")
        if not isinstance(kind, Scalar):
            raise UnknownSyntaxError(token)
        return Value(kind, "number", bits=_bits(token, kind))

    def _computed(self) -> Instruction:
        made = Instruction(self.take())
        while not self.accept("("):
            if self.take() == "inrange":
                self.group(self.take)
        self._operands(made, is_constant=True)
        self.take()
        return made

    def instruction(self) -> Instruction:
        name = ""
        if self.peek(1) == "=":
            name = unquoted(self.take())
            self.take()
        opcode = self.take()
        if opcode in ("tail", "musttail", "notail"):
            opcode = self.take()
        made = Instruction(opcode, name, location=self.debug_id())
        if opcode == "fence":
            made.scope, made.words = self._ordering()
        elif opcode != "unreachable":
            made.words = self.words()
            self._operands(made)
        made.align = int(self.after("align") or 1)
        return made

    def _ordering(self) -> tuple[str, tuple[str, ...]]:
        scope = self.group(self.take)[0].strip('"') if self.accept("syncscope") else ""
        return scope, self.words()

    def _typed_values(self) -> list[Value]:
        values = [self.typed_value()]
        while self.peek() == "," and self.at_type(1):
            self.take()
            values.append(self.typed_value())
        return values

    def _label(self) -> str:
        self.accept(",")
        self.accept("label")
        return unquoted(self.take())

    def _operands(self, made: Instruction, is_constant: bool = False) -> None:
        match made.opcode:
            case "call":
                self._call(made)
            case "br" | "switch":
                self._branch(made)
            case "ret":
                made.operands = [] if self.peek() == "void" else [self.typed_value()]
            case "phi":
                made.type = self.type()
                while self.accept("["):
                    made.operands.append(self.value(made.type))
                    made.labels.append(self._label())
                    self.take()
                    self.accept(",")
            case "alloca" | "load" | "getelementptr":
                made.subject = self.type()
                if self.at_type(1) and self.accept(","):
                    made.operands = self._typed_values()
            case opcode if opcode in CASTS:
                made.operands = [self.typed_value()]
                self.take()
                made.type = self.type()
            case opcode if _BINARY.fullmatch(opcode):
                left, _comma = self.typed_value(), self.take()
                made.operands = [left, self.typed_value() if is_constant else self.value(left.type)]
            case _:
                made.operands = self._typed_values()
                while self.peek(1).isdigit() and self.accept(","):
                    made.indices += (int(self.take()),)
        if made.opcode in ("load", "store", "atomicrmw", "cmpxchg"):
            made.scope, ordering = self._ordering()
            made.words += ordering
        if made.opcode not in CASTS and made.opcode not in ("call", "phi"):
            made.type = _result_type(made)

    def _branch(self, made: Instruction) -> None:
        if self.peek() != "label":
            made.operands = [self.typed_value()]
        made.labels = [self._label()]
        if self.peek(1) == "label":
            made.labels.append(self._label())
        elif self.accept("["):
            while not self.accept("]"):
                made.operands.append(self.typed_value())
                made.labels.append(self._label())

    def _call(self, made: Instruction) -> None:
        made.type = self.type()
        self._skip_parentheses()
        pointer = []
        if self.accept("asm"):
            while self.peek()[0] != '"':
                self.take()
            text, _comma, constraints = self.take(), self.take(), self.take()
            made.assembly = (unescaped_name(text[1:-1]), constraints.strip('"'))
        elif self.peek()[0] == "@":
            made.callee = unquoted(self.take())
        else:
            pointer = [self.value(Scalar("ptr", 64, 8))]
        made.operands = self.group(self.typed_value) + pointer


def _result_type(made: Instruction) -> Type:
    given = [operand.type for operand in made.operands]
    match made.opcode:
        case "store" | "br" | "switch" | "ret":
            return VOID
        case "alloca":
            return Scalar("ptr", 64, 8)
        case "load":
            return made.subject
        case "icmp" | "fcmp":
            truth = types.integer(1)
            return Vector(given[0].count, truth) if isinstance(given[0], Vector) else truth
        case "select" | "atomicrmw":
            return given[1]
        case "cmpxchg":
            return Struct((given[1], types.integer(1)))
        case "extractelement":
            return types.scalar_of(given[0])
        case "shufflevector":
            return Vector(types.member_count(given[2]), types.scalar_of(given[0]))
        case "extractvalue":
            part = given[0]
            for index in made.indices:
                part = types.member(part, index)[1]
            return part
    return given[0]


def _bits(token: str, kind: Scalar) -> int:
    if not kind.is_float:
        return (_CONSTANTS[token] if token in _CONSTANTS else int(token)) % (1 << kind.bits)
    if token.startswith(("0xH", "0xR")):
        return int(token[3:], 16)
    # LLVM prints a float as the double that equals it.
    double = int(token, 16) if token.startswith("0x") else _double_bits(float(token))
    if kind.bits == 64:
        return double
    if double >> 52 & 0x7FF == 0x7FF:  # by hand, as a conversion would change a NaN's payload
        return double >> 63 << 31 | 0xFF << 23 | double >> 29 & 0x7FFFFF
    (number,) = struct.unpack("<d", double.to_bytes(8, "little"))
    return int.from_bytes(struct.pack("<f", number), "little")


def _double_bits(number: float) -> int:
    return int.from_bytes(struct.pack("<d", number), "little")
