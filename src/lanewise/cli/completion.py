"""What the shell offers at Tab, beyond verbs and flags. Offering nothing means file names."""

from __future__ import annotations

import os
import re

# Bash cuts sim:gfx942 and n=4 into three words each, and replaces only the last of them.
_TYPED_BEFORE = "_LANEWISE_TYPED_BEFORE"


def devices() -> list[str]:
    from lanewise.targets import target_names

    if os.environ.get(_TYPED_BEFORE) == "sim:":
        return list(target_names())
    if os.environ.get(_TYPED_BEFORE):
        return []
    return ["auto", "gpu", "sim", *(f"sim:{name}" for name in target_names())]


def dtypes() -> list[str]:
    return ["float32", "float16", "bfloat16"]


def operators() -> list[str]:
    from lanewise.operators.spec import operator_names

    return operator_names()


def problems() -> list[str]:
    from lanewise.judging.practice import problem_names

    return sorted({*operators(), *problem_names()})


def rejoin_bash_words() -> None:
    """Before the parser reads them, which would take those pieces for arguments."""
    if os.environ.get("_LANEWISE_COMPLETE") != "complete_bash":
        return
    words = os.environ["COMP_WORDS"].split("\n")[: int(os.environ["COMP_CWORD"]) + 1]
    *earlier, last = re.sub(r"\n([:=])(\n|$)", r"\1", "\n".join(words)).split("\n")
    if last.startswith("--") and "=" in last:
        flag, _, last = last.partition("=")
        earlier.append(flag)
    before, colon, rest = last.rpartition(":")
    os.environ[_TYPED_BEFORE] = before + colon
    os.environ.update(COMP_WORDS="\n".join([*earlier, rest]), COMP_CWORD=str(len(earlier)))
