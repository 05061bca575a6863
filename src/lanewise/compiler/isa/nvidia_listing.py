"""Reads SASS, or PTX where there is no disassembler. Both name files by their place in a list."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from lanewise.compiler.isa.ir import reached
from lanewise.compiler.isa.lines import Decoded
from lanewise.results.findings import Location
from lanewise.results.resources import ConditionForm, InstructionKind, Language, MachineInstruction


@dataclass(frozen=True)
class Dialect:
    """Patterns. `statement` finds a place (file and line), a label or an instruction."""

    function: str
    statement: str
    kinds: Mapping[InstructionKind, str]
    select: str
    comparison: str


_SASS = Dialect(
    function=r"^\s*\.section\s+\.text\.([^,]+),(.*?)(?=^//---|\Z)",
    statement=r'//## File "(?:.*/)?(\d+)", line (\d+)|^(\.L_x_\d+|\$\S+):|/\*\w{4,}\*/\s+(.*?)\s*;',
    kinds={
        "wait": r"(BAR|BSSY|BSYNC|WARPSYNC|NOP|MEMBAR|\w*DEPBAR|\w*ERRBAR|CCTL|YIELD|NANOSLEEP)\b",
        "branch": r"(BRA|BRX|JMP|CALL|RET|EXIT|BREAK|BPT)\b",
        "matrix": r"[A-Z]+MMA\b",
        "lds": r"(LDSM?|STSM?|ATOMS|SHFL)\b",
        "global": r"(LDG|STG|LD|ST|ATOMG?|REDG?|LDGSTS|TEX|TLD|SULD|SUST)\b",
        "scratch": r"(LDL|STL)\b",
        "constant": r"U?LDCU?\b",
        "scalar": r"U[A-Z0-9]+|[SR]2UR",
    },
    select=r"([FU]?SEL|\w+MNMX\d?|IABS)\b",
    comparison=r"(?:\w+SETP\d?|U?P?LOP3|VOTEU?)\S* (U?P\d)",
)
_PTX = Dialect(
    function=r"^(?:\.\w+\s+)*\.(?:entry|func)\s+(?:\(.*?\)\s*)?([\w$]+)\([^{;]*\{(.*?)^\}",
    statement=r"\.loc\s+(\d+) (\d+)|^(\$L__BB\w+):|^[ \t]*([@a-z][^;]*);",
    kinds={
        "wait": r"(bar|barrier|membar|fence|nanosleep)\b",
        "branch": r"(bra|brx|call|ret|exit|trap)\b",
        "matrix": r"(mma|wmma|wgmma)\b",
        "lds": r"(ld|st|atom|red)\S*\.shared|shfl|ldmatrix",
        "scratch": r"(ld|st)\S*\.local",
        "constant": r"(ld|st)\S*\.(param|const)",
        "global": r"(ld|st|atom|red|tex)\b",
    },
    select=r"(selp|min|max|abs)\b",
    comparison=r"(?:setp\S*|\w+\.pred) (%p\d+)",
)


def decode(text: str, language: Language, symbol: str, user_files: Sequence[str]) -> list[Decoded]:
    dialect = _SASS if language == "SASS" else _PTX
    bodies = dict(re.findall(dialect.function, text, re.MULTILINE | re.DOTALL))
    calls = {name: bodies.keys() & set(re.findall(r"[\w$]+", it)) for name, it in bodies.items()}
    code: list[Decoded] = []
    for name in reached(symbol, calls):
        label = None if name == symbol else name
        code += _function(bodies.get(name, ""), dialect, label, user_files)
        while code and _is_padding(code[-1].instruction):
            code.pop()
    return code


def _is_padding(instruction: MachineInstruction) -> bool:
    """ptxas ends a function with a jump to itself, and fills the cache line."""
    return instruction.text in ("NOP", f"BRA `({instruction.label})")


def _function(
    body: str, dialect: Dialect, label: str | None, user_files: Sequence[str]
) -> Iterator[Decoded]:
    where: Location | None = None
    tested_at: dict[str, Location | None] = {}
    for file, line, new_label, statement in re.findall(dialect.statement, body, re.MULTILINE):
        if not statement:
            label = new_label or label
            if file:
                where = Location(user_files[int(file) - 1], int(line)) if int(line) else None
            continue
        text = " ".join(statement.split())
        guard, _, rest = text.partition(" ") if text.startswith("@") else ("", "", text)
        kinds = (kind for kind, pattern in dialect.kinds.items() if re.match(pattern, rest))
        kind: InstructionKind = next(kinds, "vector")
        predicate = guard.lstrip("@!")
        form: ConditionForm | None = None
        if predicate and predicate != "PT":
            form = "branch" if kind == "branch" else "predicated"
        elif re.match(dialect.select, rest):
            predicate, form = rest.rpartition(" ")[2].lstrip("!"), "select"
        access = _access(rest.partition(" ")[0], kind)
        instruction = MachineInstruction(text, kind, where, label)
        yield Decoded(instruction, access, form, tested_at.get(predicate))
        if comparison := re.match(dialect.comparison, rest):
            tested_at[comparison[1]] = where
        label = None


def _access(opcode: str, kind: InstructionKind) -> str | None:
    if kind not in ("lds", "global", "scratch", "constant"):
        return None
    opcode = opcode.lower()
    if opcode.startswith("shfl"):
        return "shuffle 4 B"
    bits = re.search(r"\.[busf]?(8|16|32|64|128)\b", opcode)
    count = re.search(r"\.v(\d)\b", opcode)
    size_bytes = (int(bits[1]) // 8 if bits else 4) * (int(count[1]) if count else 1)
    verb = "atomic" if opcode.startswith(("atom", "red")) else "load"
    verb = "store" if opcode.startswith(("st", "sust")) else verb
    return f"{'shared' if kind == 'lds' else kind} {verb} {size_bytes} B"
