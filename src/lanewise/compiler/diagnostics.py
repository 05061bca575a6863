"""Telling the user's mistakes from our gaps, in what clang and the linker print."""

from __future__ import annotations

import difflib
import re

from lanewise.compiler.clang import is_library_file
from lanewise.results.errors import CompileError, LanewiseError, UnsupportedError
from lanewise.results.findings import Location
from lanewise.targets import Target

MAX_LINES = 60

_PLACE = re.compile(r"^(?:In file included from )?(.+?):(\d+):(?:\d+: (?:fatal )?(\w+): (.*))?$")
_UNKNOWN_NAME = re.compile(
    r"(?:use of undeclared identifier|unknown type name|no (?:member|template|type) named) "
    r"'(\w+)'(?: in (?:namespace )?'([\w:]+)')?"
)
_VENDOR_NAME = re.compile(
    r"(hip|cuda|cu|nvrtc|hiprtc|nvtx|roctx|surf|tex)[A-Z1-3]\w+|CU[a-z_]\w+|__\w+|atomic[A-Z]\w+"
)
_VENDOR_SCOPE = re.compile(r"(cooperative_groups|nvcuda|cuda|hip[A-Z]\w+)(::\w+)*")
_VENDOR_HEADER = re.compile(
    r"(hip|roc|amd_|hsa|rccl|miopen|cuda|cub/|cu(blas|fft|rand|sparse|solver|dnn|tlass|te/|pti)"
    r"|nv|nccl|npp|thrust/|mma\.h|cooperative_groups|mpi\.h|CL/|GL/|vulkan/|sm_\d).*",
    re.IGNORECASE,
)
_ON_A_GPU = "docs/device-library.md and docs/run.md list what is covered; --device gpu has the rest"


def compile_failure(output: str, target: Target) -> LanewiseError:
    """The error for a failed pass. Its first diagnostic decides whose fault that is."""
    where, text = _first_error(output)
    if header := re.match(r"'(.+)' file not found", text):
        if _VENDOR_HEADER.fullmatch(header[1]):
            return UnsupportedError(
                f"the simulator does not support the header <{header[1]}>",
                where=where,
                fix=f"if it is your own, add its folder with -I; otherwise {_ON_A_GPU}",
            )
        return CompileError(_trimmed(output), fix="add the header's folder with -I")
    if (name := _UNKNOWN_NAME.match(text)) and not _is_typo(name[1], text):
        scope = name[2] or ""
        if _VENDOR_SCOPE.fullmatch(scope) if scope else _VENDOR_NAME.fullmatch(name[1]):
            return UnsupportedError(
                f"the simulator does not support {scope}{'::' * bool(scope)}{name[1]}",
                where=where,
                fix=f"check its spelling and its header; {_ON_A_GPU}",
            )
    if re.search(r"invalid (input|output) constraint|unknown register name", text):
        other = "sim:h100" if target.vendor == "amd" else "sim:gfx1201"
        return UnsupportedError(
            f"this inline assembly is not for {target.name}: {text}",
            where=where,
            fix=f"try --device {other}, or --device gpu",
        )
    if "device-side kernel call" in text:
        message = "the simulator does not support launching a kernel from a kernel"
        return UnsupportedError(message, where=where, fix="launch it from the host")
    return CompileError(_trimmed(output))


def link_failure(output: str) -> LanewiseError:
    """The error for a failed link, naming the first missing or repeated function and its line."""
    problem = re.search(r"error: (undefined|duplicate)[\w ]* symbol: (.+)", output)
    if problem is None:
        return CompileError(_trimmed(output))
    places = re.findall(r">>> (?:referenced by|defined at) (?:.+? \()?(.+?):(\d+)\)?\n", output)
    ours = (Location(file, int(line)) for file, line in places if not is_library_file(file))
    where = next(ours, None)
    if problem[1] == "duplicate":
        fix = "name the files of one program only, and do not name a file that another includes"
        return CompileError(f"{problem[2]} is defined twice", where=where, fix=fix)
    if _VENDOR_NAME.match(problem[2]) and "__device_stub__" not in problem[2]:
        message = f"the simulator does not support {problem[2]}"
        return UnsupportedError(message, where=where, fix=_ON_A_GPU)
    return CompileError(
        f"{problem[2].replace('__device_stub__', '')} is used but never defined",
        where=where,
        fix="define it, or give `lanewise run` every source file of the program",
    )


def _is_typo(name: str, text: str) -> bool:
    """clang suggests any name that is at all alike, also for a real one that we lack."""
    suggested = "".join(re.findall(r"did you mean '(\w+)'", text))
    alike = difflib.SequenceMatcher(None, name.lower(), suggested.lower()).get_matching_blocks()
    return max(len(name), len(suggested)) - sum(block.size for block in alike) <= 1


def _first_error(output: str) -> tuple[Location | None, str]:
    """Its text, and the user's line: its own, or the one that included or instantiated it."""
    places = [match for line in output.splitlines() if (match := _PLACE.match(line))]
    first = next((at for at, match in enumerate(places) if match[3] == "error"), None)
    if first is None:
        return None, ""
    includers = [match for match in places[:first] if match[3] is None]
    for match in [places[first], *reversed(includers), *places[first + 1 :]]:
        if not is_library_file(match[1]):
            return Location(match[1], int(match[2])), places[first][4]
    return None, places[first][4]


def _trimmed(output: str) -> str:
    lines = [line for line in output.splitlines() if not re.match(r"\d+ \w+ .*generated", line)]
    return first_lines(lines)


def first_lines(lines: list[str]) -> str:
    rest = [f"({len(lines) - MAX_LINES} more lines)"] if len(lines) > MAX_LINES else []
    return "\n".join(lines[:MAX_LINES] + rest)
