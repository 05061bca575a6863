"""Triton's LLVM IR, reworded for the LLVM that we have, which may be older than Triton's."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable

from lanewise.compiler.isa.ir import unescaped_name

_FORMATS = {"half": (5, 10), "bfloat": (8, 7), "float": (8, 23), "double": (11, 52)}
_LITERAL = r"f0x[0-9A-F]+|[-+](?:inf|qnan|s?nan\(0x\w+\))|-?\d+\.\d*(?:[eE][-+]?\d+)?"
_TYPE_OR_LITERAL = re.compile(rf'"[^"]*"|(?<![\w.%@])(?:({"|".join(_FORMATS)})\b|({_LITERAL}))')
_LINE_WITH_FLOATS = re.compile(r"^[ @].*\b(?:half|b?float|double)\b.*", re.MULTILINE)
_FILE = re.compile(r'!DIFile\(filename: "([^"]*)", directory: "([^"]*)"')
_ATTRIBUTES = re.compile(r"^(attributes #\d+ = \{)(.*)\}", re.MULTILINE)
_KEPT_ATTRIBUTE = re.compile(r'"amdgpu-flat-work-group-size"="[\d,]+"')
_NEWER_WORDS = re.compile(r" (nofree|nocreateundeforpoison)\b(?=[^\n]*[,)])")


def readable(text: str, spelled: Callable[[str], str], fuses: bool) -> str:
    """`spelled` gives the name by which a source file is to be known, from its path.

    That it `fuses` products into sums, Triton tells its back end by an option and not in the IR.
    """

    def named(file: re.Match[str]) -> str:
        return f'!DIFile(filename: "{escaped_name(spelled(path_of(file[0])))}", directory: ""'

    text = re.sub(r'(?m)^target triple = ".*"', 'target triple = "amdgcn-amd-amdhsa"', text)
    text = _ATTRIBUTES.sub(
        lambda it: f"{it[1]} nounwind {' '.join(_KEPT_ATTRIBUTE.findall(it[2]))} }}", text
    )
    text = re.sub(r"(?m)^(define|declare) .*", lambda it: _NEWER_WORDS.sub("", it[0]), text)
    text = re.sub(r" = f(add|sub|mul) (?!contract)", r"\g<0>contract ", text) if fuses else text
    text = re.sub(r"(?<=[ (])/\* [^*\n]* \*/ (?=i\d)", "", text)  # what a constant means
    text = _LINE_WITH_FLOATS.sub(lambda line: _with_exact_floats(line[0]), text)
    return _FILE.sub(named, text)


def escaped_name(name: str) -> str:
    raw = name.encode(errors="surrogateescape")
    return "".join(f"\\{byte:02X}" if byte in b'"\\\n' or byte > 126 else chr(byte) for byte in raw)


def path_of(file_record: str) -> str:
    name, folder = map(unescaped_name, _FILE.findall(file_record)[0])
    return f"{folder}/{name}" if folder else name


def source_paths(text: str) -> list[str]:
    """Of IR that `readable` has been through."""
    return list(dict.fromkeys(unescaped_name(name) for name, _ in _FILE.findall(text)))


def _with_exact_floats(line: str) -> str:
    """A literal has the type that was last named before it."""
    kind = "double"

    def respelled(found: re.Match[str]) -> str:
        nonlocal kind
        kind = found[1] or kind
        return _spelled(float_bits(found[2], kind), kind) if found[2] else found[0]

    return _TYPE_OR_LITERAL.sub(respelled, line)


def float_bits(literal: str, kind: str) -> int:
    """From any way in which LLVM 23 prints a float."""
    exponent_bits, fraction_bits = _FORMATS[kind]
    if literal.startswith("f0x"):
        return int(literal[3:], 16)
    sign = (literal[0] == "-") << exponent_bits + fraction_bits
    infinity, quiet = (1 << exponent_bits) - 1 << fraction_bits, 1 << fraction_bits - 1
    if special := re.fullmatch(r".(inf|qnan|s?nan)(?:\((\w+)\))?", literal):
        payload = int(special[2] or "0", 16)
        return sign | infinity | payload | quiet * (special[1] in ("qnan", "nan"))
    if kind == "bfloat":
        single = float_bits(literal, "float")
        return single + 0x7FFF + (single >> 16 & 1) >> 16
    form = {"half": "<e", "float": "<f", "double": "<d"}[kind]
    return int.from_bytes(struct.pack(form, float(literal)), "little")


def _spelled(bits: int, kind: str) -> str:
    """LLVM 22 writes a float as the double that equals it."""
    if kind in ("half", "bfloat"):
        return f"0x{'H' if kind == 'half' else 'R'}{bits:04X}"
    if kind == "float" and bits >> 23 & 0xFF == 0xFF:  # converting would change a NaN's payload
        bits = bits >> 31 << 63 | 0x7FF << 52 | (bits & 0x7FFFFF) << 29
    elif kind == "float":
        (number,) = struct.unpack("<f", bits.to_bytes(4, "little"))
        bits = int.from_bytes(struct.pack("<d", number), "little")
    return f"0x{bits:016X}"
