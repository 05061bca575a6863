"""Reads AMDGCN assembly: each instruction's kind, its width and the user's line."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from lanewise.compiler.isa.ir import reached
from lanewise.compiler.isa.lines import Decoded, inlined_places
from lanewise.results.findings import Location
from lanewise.results.resources import ConditionForm, InstructionKind, MachineInstruction

_FUNCTION = re.compile(r"^\t\.type\t(\S+),@function$(.*?)^\.Lfunc_end", re.MULTILINE | re.DOTALL)
# The first that matches the start of an opcode.
_KINDS: dict[InstructionKind, re.Pattern[str]] = {
    "wait": re.compile(
        r"s_(wait|delay|nop|clause|barrier|sleep|sendmsg\b|setprio|set_inst|inst_prefetch)|v_nop"
        r"|(global|buffer)_(inv|wb|gl\d_inv)"
    ),
    "branch": re.compile(r"s_(c?branch|setpc|swappc|call|endpgm|trap)"),
    "matrix": re.compile(r"v_(wmma|swmmac|mfma|smfmac)"),
    "lds": re.compile(r"ds_"),
    "global": re.compile(r"(global|flat|t?buffer|image)_"),
    "scratch": re.compile(r"scratch_"),
    "constant": re.compile(r"s_(buffer_)?load"),
    "scalar": re.compile(r"s_"),
    "vector": re.compile(r""),
}
# A jump on EXEC says nothing: short masked blocks have none, and some uniform branches do.
_FORMS: dict[ConditionForm, re.Pattern[str]] = {
    "masked-branch": re.compile(r"v_cmpx|s_and\w*_saveexec|s_(and\w*|mov)_b\d+ exec\w*, (exec|s)"),
    "scalar-branch": re.compile(r"s_cbranch_(scc|vcc)"),
    "select": re.compile(r"(.*:: )?(v_(dual_)?(cndmask|min|max|med3)|s_(cselect|min|max|abs))"),
}
_NAMED_WIDTHS = {"byte": 1, "short": 2, "_x2": 8, "dwordx2": 8, "dwordx3": 12, "dwordx4": 16}
_NAMED_WIDTHS |= {"dwordx8": 32, "dwordx16": 64, "_pk_": 4}


def decode(assembly: str, symbol: str, user_files: Collection[str]) -> list[Decoded]:
    bodies = {name.removeprefix(".L"): body for name, body in _FUNCTION.findall(assembly)}
    calls = {name: re.findall(r"(?:\.L)?([\w.$]+)@\w*rel32@lo", it) for name, it in bodies.items()}
    return [
        each
        for name in reached(symbol, calls)
        for each in _function(bodies.get(name, ""), None if name == symbol else name, user_files)
    ]


def _function(body: str, label: str | None, user_files: Collection[str]) -> Iterator[Decoded]:
    where: Location | None = None
    tested_at: Location | None = None
    for line in body.split("\n"):
        code, _, comment = line.partition("; ")
        text = " ".join(code.split())
        if text.startswith(".loc "):
            where = next((at for at in inlined_places(comment) if at.file in user_files), None)
        elif text.startswith(".LBB"):
            label, tested_at = text.removesuffix(":"), None
        elif text[:1].isalpha() and not text.endswith(":"):
            opcode = text.partition(" ")[0]
            kind = next(kind for kind, pattern in _KINDS.items() if pattern.match(opcode))
            form = next((form for form, pattern in _FORMS.items() if pattern.match(text)), None)
            access = _access(opcode, kind)
            instruction = MachineInstruction(text, kind, where, label)
            # The optimiser drops the line of what it merges; the comparison still has one.
            yield Decoded(instruction, access, form, None if where else tested_at)
            tested_at = where if re.match(r"[sv]_(bit)?cmp", opcode) else tested_at
            label = None


def _access(opcode: str, kind: InstructionKind) -> str | None:
    if kind not in ("lds", "global", "scratch", "constant"):
        return None
    if re.search(r"permute|swizzle", opcode):
        return "shuffle 4 B"
    bits = re.search(r"_[buif](\d+)(_|$)", opcode)
    named = (size for name, size in _NAMED_WIDTHS.items() if name in opcode)
    size_bytes = next(named, int(bits[1]) // 8 if bits else 4)
    space = "flat" if opcode.startswith("flat") else "LDS" if kind == "lds" else kind
    verb = "load" if re.search("load|read", opcode) else "atomic"
    verb = "store" if re.search(r"_(store|write)(\d|_)", opcode) else verb
    if re.search(r"2addr|(read|write)2", opcode):
        return f"{space} {verb} 2 x {size_bytes} B"
    return f"{space} {verb} {size_bytes} B"
