"""Small faults, each of which changes one place in one of the practice problems' solutions."""

import re
from collections import defaultdict
from dataclasses import dataclass
from random import Random

from lanewise.judging.practice import problem_names, solution_path

NESTED = r"(?:[^(),]|\((?:[^()]|\([^()]*\))*\))+"  # one argument, with its own brackets
SIZES = {"rows": "columns", "columns": "rows", "height": "width", "width": "height"}
SIZES |= {"m": "n", "n": "k", "k": "m", "heads": "pairs", "filters": "channels"}

# For each kind of fault, patterns and what takes their place.
FAULTS = {
    "off by one": [
        (r" < ", " <= "),
        (r" <= ", " < "),
        (r" >= ", " > "),
        (r" > ", " >= "),
        (r" < ([a-z_]+)\b(?![.(\[])", r" < \1 - 1"),
        (r"(for \(int \w+ = )0", r"\g<1>1"),
        (r" [+-] 1\b(?!\.)", ""),
        (r"/ (columns|count)\b", r"/ (\1 - 1)"),
    ],
    "mask": [
        (rf", mask={NESTED}(, other={NESTED})?", ""),
        (r"\(\w[^()&]*\) & ", ""),
        (r" & \([^()&]*\)", ""),
        (r" && [^&;?)]+(?=[;)]| &&| \?)", ""),
        (r"if \(\w[^()]* < [^()]*\)(?!\s*\{[^}]*\} else)", "if (true)"),
    ],
    "ragged end": [
        (rf"(?:tl|triton)\.cdiv\(({NESTED}), ({NESTED})\)", r"max(1, (\1) // (\2))"),
        (r" \+ [A-Z_0-9 *]+ - 1\) /", ") /"),
    ],
    "synchronisation": [
        (r"__syncthreads\(\);", ";"),
        (rf"atomicAdd\(&({NESTED}), ({NESTED})\)", r"\1 += \2"),
        (r'tl\.atomic_add\((.*), sem="relaxed"\)', r"tl.store(\1)"),
    ],
    "operator": [
        (r" \+ ", " - "),
        (r" - ", " + "),
        (r"(?<=[\w)\]]) \* (?=[a-z(])", " + "),
        (r" \+= ", " = "),
        (r"\b(tl\.|f)max", r"\1min"),
        (r"\b(r)sqrt", "sqrt"),
        (r"\bexp(f?)\(", r"exp2\1("),
    ],
    "index": [
        (rf"(?<=[*<] )({'|'.join(SIZES)})\b", lambda it: SIZES[it[1]]),
        (r"program_id\(([01])\)", lambda it: f"program_id({1 - int(it[1])})"),
        (r"Idx\.([xy])", lambda it: "Idx." + "xy".replace(it[1], "")),
        (r" \+ (first|start|top|left)\b", ""),
    ],
    "initial value": [
        (r"(other=|[:=] )0\.0", r"\g<1>1.0"),
        (r'-float\("inf"\)|-3\.4e38', "0.0"),
        (r"-INFINITY|-FLT_MAX", "0.0f"),
        (rf"tl\.zeros\(({NESTED}), ", r"tl.full(\1, 1, "),
        (r" = \{\}", ""),
        (r"counts\.zero_\(\)", "pass"),
        (r"\(void\)hipMemsetAsync\(.*\);", ";"),
    ],
    "precision": [
        (r"\.to\(tl\.float32\)", ".to(tl.bfloat16).to(tl.float32)"),
        (r"\.to\(tl\.float32\)", ".to(tl.float16).to(tl.float32)"),
        (r"(?m)(sums|squares) \+= (.*)$", r"\1 = (\1 + \2).to(tl.float16).to(tl.float32)"),
        (r'"ieee"', '"tf32"'),
        (r"\b(sum|squares|spread|score|sums\[\w+\](?:\[\w+\])?) \+= ([^;]*);", r"\1 += HALF(\2);"),
        (r"(out\[[^;=]*\]) = ([^;]*);", r"\1 = HALF(\2);"),
        (r"(\d\.\d\d)\d{4,}", r"\1"),
    ],
    "dropped term": [
        (r" \+ eps\b", ""),
        (r" \* (shrink|scale|rate|share|first|weight\[c\])(?![\w\[])", ""),
        (r" \* (tl\.)?expf?\(peak - risen\)", ""),
        (r" - (peak|mean|own_mean)\b", ""),
        (r"\bcarry \+ ", ""),
        (r" \+ bias\[c\]", ""),
    ],
}
# Loops that never end are left out: each would hang the GPU for a whole time limit.
ENDLESS = re.compile(r">= 0; \w+ /=|for \([^;]*;[^;]*; \w+ = |\(n - \w+ \*")
TO_HALF = "#include <hip/hip_fp16.h>\n#define HALF(x) __half2float(__float2half(x))\n"


@dataclass(frozen=True)
class Mutant:
    problem: str
    file: str
    kind: str
    line: int
    change: str
    text: str


def mutants_of(problem, language):
    path = solution_path(problem, language)
    text = path.read_text(encoding="utf-8")
    comment = r"//.*|#.*" if language == "hip" else r'"""[\s\S]*?"""|#.*'
    code = re.sub(comment, lambda it: re.sub(".", "\0", it[0]), text)
    for kind, rules in FAULTS.items():
        for pattern, replacement in rules:
            for found in re.finditer(pattern, code):
                new = replacement(found) if callable(replacement) else found.expand(replacement)
                if "\0" in found[0]:
                    continue
                changed = text[: found.start()] + new + text[found.end() :]
                line = text.count("\n", 0, found.start())
                change = changed.splitlines()[line].strip()
                opening = TO_HALF if "HALF(" in new else ""
                if not ENDLESS.search(change):
                    yield Mutant(problem, path.name, kind, line + 1, change, opening + changed)


def sample(seed, languages=("hip", "triton"), problems=None):
    """All of them, shuffled so that any first few have the kinds and the languages in turn."""
    random, piles = Random(seed), defaultdict(list)
    for problem in problems or problem_names():
        for language in languages:
            for mutant in mutants_of(problem, language):
                piles[mutant.kind, language].append(mutant)
    for pile in piles.values():
        random.shuffle(pile)
    deepest = max(map(len, piles.values()))
    return [it for at in range(deepest) for pile in piles.values() for it in pile[at : at + 1]]
