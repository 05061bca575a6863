"""The debug records: the user's lines, and the names and C++ types of things."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping

from lanewise.compiler.clang import is_library_file
from lanewise.compiler.isa.ir import unescaped_name
from lanewise.results.findings import Location
from lanewise.results.kernels import Parameter, Signature
from lanewise.simulator.ir.syntax import Argument, Function, Variable
from lanewise.simulator.ir.types import Scalar

Record = dict[str, str]

_FIELD = re.compile(r'(\w+): ("[^"]*"|[^,)]+)')
_SEE_THROUGH = {"typedef", "const_type", "volatile_type", "restrict_type", "enumeration_type"}
_SIXTEEN_BIT_FLOATS = {
    **dict.fromkeys(["_Float16", "__fp16", "__half"], "float16"),
    **dict.fromkeys(["__bf16", "__hip_bfloat16", "hip_bfloat16", "__nv_bfloat16"], "bfloat16"),
}
_ENCODINGS = {"float": "float", "signed": "int", "unsigned": "uint", "UTF": "uint"}


class DebugInfo:
    def __init__(self, texts: Mapping[int, str]):
        self._texts = texts
        self._records: dict[int, Record] = {}
        # Many instructions share a place.
        self.location = functools.cache(self._location)
        self.library_function = functools.cache(self._library_function)

    def _location(self, key: int | None) -> Location | None:
        """The user's own line: code inlined from a library counts as the line that called it."""
        place = self._record(key)
        while place:
            scope = self._follow(place, "scope") if "file" not in place else place
            file = self._follow(scope, "file").get("filename", "")
            line = int(place.get("line", 0)) or int(scope.get("line", 0))
            is_helper = scope.get("name", "").startswith("__triton_")  # which many lines share
            if line and not is_library_file(file) and not is_helper:
                return Location(file, line)
            place = self._follow(place, "inlinedAt")
        return None

    def is_in_library(self, key: int | None) -> bool:
        scope = self._follow(self._record(key), "scope")
        return is_library_file(self._follow(scope, "file").get("filename", ""))

    def _library_function(self, key: int | None) -> str:
        """The outermost one that the instruction was inlined from; "" for the user's own code."""
        name = ""
        while self.is_in_library(key):
            scope = self._follow(self._record(key), "scope")
            while scope and "name" not in scope:
                scope = self._follow(scope, "scope")
            name, key = scope.get("name", ""), _key(self._record(key).get("inlinedAt", ""))
        return name.partition("<")[0]

    def variable_name(self, variable: Variable) -> str:
        return self._follow(self._record(variable.debug), "var").get(
            "name", plain_name(variable.name)
        )

    def local_names(self, function: Function) -> dict[str, str]:
        """The source's name for each of the function's allocas that has one."""
        declared = re.findall(r"#dbg_(?:declare|assign)\(.*", function.body)
        pairs = (re.search(r"(?=.*ptr[^%,]* %([-\w.]+)).*?, !(\d+)", line) for line in declared)
        return {pair[1]: self._record(int(pair[2])).get("name", pair[1]) for pair in pairs if pair}

    def signature(self, function: Function) -> Signature:
        subprogram = self._record(function.debug)
        full_name = name = subprogram.get("name", function.name)
        scope = subprogram
        while "DINamespace" in (scope := self._follow(scope, "scope")).get("kind", ""):
            full_name = f"{scope['name']}::{full_name}" if "name" in scope else full_name
        declared = self._list(self._follow(subprogram, "type"), "types")[1:]
        variables = self._list(subprogram, "retainedNodes")
        names = {int(each["arg"]) - 1: each.get("name") for each in variables if "arg" in each}
        parameters = tuple(
            self._parameter(names.get(at), argument, declared[at] if at < len(declared) else {})
            for at, argument in enumerate(function.arguments)
        )
        return Signature(name.partition("<")[0], full_name, function.name, parameters)

    def _parameter(self, name: str | None, argument: Argument, declared: Record) -> Parameter:
        size = (argument.contents or argument.type).size
        declared, _ = self._underlying(declared)
        if declared.get("tag") in ("DW_TAG_pointer_type", "DW_TAG_reference_type"):
            pointee, is_const = self._underlying(self._follow(declared, "baseType"))
            element_bytes = int(pointee.get("size", 0)) // 8 or None
            return Parameter(name, "pointer", size, _dtype(pointee), is_const, element_bytes)
        if not declared and isinstance(argument.type, Scalar) and argument.type.is_pointer:
            return Parameter(name, "struct" if argument.contents else "pointer", size)
        dtype = _dtype(declared)
        return Parameter(name, "scalar" if dtype else "struct", size, dtype)

    def _underlying(self, kind: Record) -> tuple[Record, bool]:
        is_const = False
        while (tag := kind.get("tag", "").removeprefix("DW_TAG_")) in _SEE_THROUGH:
            is_const |= tag == "const_type"
            kind = self._follow(kind, "baseType")
        return kind, is_const

    def _record(self, key: int | None) -> Record:
        if key is None or key not in self._texts:
            return {}
        if key not in self._records:
            kind, _, fields = self._texts[key].partition("(")
            self._records[key] = {"kind": kind} | {
                name: unescaped_name(value[1:-1]) if value[0] == '"' else value
                for name, value in _FIELD.findall(fields)
            }
        return self._records[key]

    def _follow(self, record: Record, field: str) -> Record:
        return self._record(_key(record.get(field, "")))

    def _list(self, record: Record, field: str) -> list[Record]:
        text = self._texts.get(_key(record.get(field, "")) or -1, "")
        return [self._record(_key(item)) for item in re.findall(r"!\d+|null", text)]


def _key(reference: str) -> int | None:
    return int(reference[1:]) if reference[1:].isdigit() else None


def _dtype(kind: Record) -> str | None:
    if kind.get("name") in _SIXTEEN_BIT_FLOATS:
        return _SIXTEEN_BIT_FLOATS[kind["name"]]
    encoding = kind.get("encoding", "").removeprefix("DW_ATE_").removesuffix("_char")
    if encoding == "boolean":
        return "bool"
    known = encoding in _ENCODINGS and int(kind["size"]) <= 64
    return f"{_ENCODINGS[encoding]}{kind['size']}" if known else None


def plain_name(symbol: str) -> str:
    """The name inside a mangled one, which is all that a mere declaration leaves us."""
    start = re.match(r"_Z(N?)K?L?", symbol)
    at, name = start.end() if start else len(symbol), symbol
    while start and (length := re.compile(r"\d+").match(symbol, at)):
        at = length.end() + int(length[0])
        name = symbol[length.end() : at]
        if not start[1]:
            break
    return name
