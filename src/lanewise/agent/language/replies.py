"""Finds the candidate, and what the model says of it, in a reply."""

from __future__ import annotations

import re
import textwrap
from dataclasses import dataclass

from lanewise.report.phrases import printable, shortened

NOTE_CHARACTERS = 200
_CODE = re.compile(r"^[ \t]*(def |class |@triton)|__global__|extern \"C\"", re.MULTILINE)
_ENTRY = re.compile(r"class Model|def (custom_kernel|solve)\b|extern \"C\"")
_OPENING = re.compile(r"([^`]*[:.] ?|\s*)(`{3,}|~{3,})[^`~]*")
_FILE_START = re.compile(
    r"\s*(#include|#define|//|import |from \S+ import |\"\"\"|@triton|__global__)"
)


@dataclass(frozen=True)
class Answer:
    """`source` is None if the reply holds no whole file, and then `note` says why."""

    source: str | None
    note: str


def read_reply(text: str, is_cut_off: bool) -> Answer:
    """Models think aloud, quote the old code and add tests, so the last whole file is taken."""
    text = _after_thinking(text).replace("\r\n", "\n")
    prose, blocks, unclosed = _split(text)
    if not is_cut_off and unclosed:
        blocks.append(unclosed)
    elif not is_cut_off and not blocks and _FILE_START.match(text):
        prose, blocks = [], [text]
    code = [it for it in blocks if _CODE.search(it)]
    longest = max(map(len, code), default=0)
    files = [it for it in code if _ENTRY.search(it) and 2 * len(it) > longest]
    if is_cut_off and (not files or len(unclosed) > len(files[-1])):
        return Answer(None, "the reply was cut off before its code ended")
    if not code:
        return Answer(None, "the reply held no code" if text.strip() else "the reply was empty")
    source = files[-1] if files else max(code, key=len)
    return Answer(textwrap.dedent(source).strip("\n") + "\n", _note(prose))


def _after_thinking(text: str) -> str:
    """Some chat templates open the thought themselves, so only its end is sure to be there."""
    return text.rpartition("</think>")[2].partition("<think>")[0]


def _split(text: str) -> tuple[list[str], list[str], str]:
    """The lines outside fences, the fenced blocks, and a last block that was never closed."""
    prose: list[str] = []
    blocks: list[str] = []
    block: list[str] = []
    fence = None
    for line in text.split("\n"):
        if fence is None and (opening := _OPENING.fullmatch(line)):
            prose.append(opening[1])
            fence = opening[2]
        elif fence is None:
            prose.append(line)
        elif line.strip().startswith(fence) and not line.strip().strip(fence[0]):
            blocks.append("\n".join(block))
            fence, block = None, []
        else:
            block.append(line)
    return prose, blocks, "\n".join(block)


def _note(prose: list[str]) -> str:
    sentences = (
        it.strip().strip("*").rstrip(":") for it in prose if not it.lstrip().startswith("#")
    )
    return shortened(printable(next(filter(None, sentences), "")), NOTE_CHARACTERS)
