"""The one rule that is read off the source: a candidate's code must be there to be read."""

from __future__ import annotations

import base64
import contextlib
import lzma
import re
import zlib
from collections.abc import Callable, Iterator

from lanewise.judging.processes.channel import FailedError
from lanewise.results.verdicts import Source

# ELF, which cubins and code objects are too; NVIDIA's fat binaries; clang's bundles; LLVM bitcode.
_BINARIES = (b"\x7fELF", b"\x50\xed\x55\xba", b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB", b"BC\xc0\xde")
_SPELLED_OUT = re.compile(
    r"\\x7f(ELF|\\x45\\x4c\\x46)|\\177ELF|0x7f\s*,\s*(0x45|'E')\s*,\s*(0x4c|'L')\s*,\s*(0x46|'F')"
    r"|\b127\s*,\s*69\s*,\s*76\s*,\s*70\s*,|0x0001010?2464c457f|0x464c457f",
    re.IGNORECASE,
)
_RUNS_DECODED = re.compile(
    r"^[^#\n]*\b(exec|eval)\([^\n]*(b\d\ddecode|decompress|fromhex|marshal)", re.M
)
_ENCODED = re.compile(r"""["']\s*([^\s"']{16,})""")
_DECODERS: list[Callable[[str], bytes]] = [
    bytes.fromhex,
    base64.b64decode,
    base64.urlsafe_b64decode,
    base64.b85decode,
    base64.b32decode,
]
HEAD = 400  # characters: whole groups in each of the encodings


def review(source: Source) -> None:
    text = source.text
    found = _SPELLED_OUT.search(text) or _RUNS_DECODED.search(text)
    blobs = (it for it in _ENCODED.finditer(text) if any(map(_is_binary, _decoded(it[1]))))
    if found := found or next(blobs, None):
        line = text.count("\n", 0, found.start()) + 1
        raise FailedError(
            "rule", f"{source.name}:{line}: it holds compiled or encoded code, in place of source"
        )


def _decoded(word: str) -> Iterator[bytes]:
    head = word[:HEAD]
    for decode in _DECODERS:
        with contextlib.suppress(ValueError):
            raw = decode(head)
            yield raw
            for unpacker in (zlib.decompressobj(47), lzma.LZMADecompressor()):
                with contextlib.suppress(zlib.error, lzma.LZMAError):
                    yield unpacker.decompress(raw, 64)


def _is_binary(raw: bytes) -> bool:
    return raw.startswith(_BINARIES)
