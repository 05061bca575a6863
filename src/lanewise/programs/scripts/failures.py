"""What to tell of an exception that has escaped from a script."""

from __future__ import annotations

import importlib.util
import runpy
import sys
import traceback
from pathlib import Path
from traceback import TracebackException
from typing import Any

from lanewise.results.errors import CompileError, LanewiseError, UnsupportedError
from lanewise.results.findings import Location

_NEEDED = ("torch", "triton")
_PACKAGE = Path(__file__).parents[2]
_ENGINE = tuple(str(_PACKAGE / room) for room in ("simulator", "analysis", "compiler"))
_OURS = (f"{_PACKAGE}/", "<frozen ", runpy.__file__)


class MissingLibraryError(UnsupportedError):
    """torch or Triton. It is all that there is to say of the run."""


def our_lack(error: BaseException) -> LanewiseError | None:
    """If it is this machine or Lanewise that has failed, and not the script."""
    if isinstance(error, LanewiseError):
        return error if isinstance(error, UnsupportedError) else None
    frames = traceback.extract_tb(error.__traceback__)
    if isinstance(error, Exception) and frames and frames[-1].filename.startswith(_ENGINE):
        place = f"{Path(frames[-1].filename).name}:{frames[-1].lineno}"
        return UnsupportedError(
            f"the simulator failed on a kernel, with {error!r} at {place}",
            fix="this is a fault in Lanewise; --device gpu runs the script unchanged",
        )
    return missing_library(error)


def missing_library(error: BaseException) -> LanewiseError | None:
    is_needed = isinstance(error, ModuleNotFoundError) and error.name in _NEEDED
    return absent_libraries() if is_needed else None


def absent_libraries() -> LanewiseError | None:
    missing = [name for name in _NEEDED if not importlib.util.find_spec(name)]
    are = "is" if len(missing) == 1 else "are"
    message = f"{' and '.join(missing)} {are} not installed: pip install {' '.join(missing)}"
    return MissingLibraryError(message) if missing else None


def compile_error(error: BaseException) -> CompileError | None:
    """For a kernel that does not compile. The traceback has the compiler's own words."""
    triton_errors = sys.modules.get("triton.compiler.errors")
    if triton_errors and isinstance(error, triton_errors.CompilationError):
        return CompileError("Triton cannot compile this line", where=_line_in_kernel(error))
    return CompileError("a kernel does not compile") if isinstance(error, CompileError) else None


def users_traceback(error: BaseException) -> str:
    """As Python would print it, had Lanewise not been between the script and its libraries."""
    told = TracebackException.from_exception(error)
    waiting = [told]
    while waiting:
        link = waiting.pop()
        link.stack[:] = [frame for frame in link.stack if not frame.filename.startswith(_OURS)]
        waiting += filter(None, [link.__cause__, link.__context__, *(link.exceptions or ())])
    return "".join(told.format())


def _line_in_kernel(error: BaseException) -> Location | None:
    """Triton counts lines from the `def`, and has one error for each call that led to the line."""
    jitted = sys.modules["triton"].JITFunction
    selves = [frame.f_locals.get("self") for frame, _ in traceback.walk_tb(error.__traceback__)]
    kernels = [it for it in selves if isinstance(it, jitted)]
    in_reach = [it for kernel in kernels for it in (kernel, *kernel.__globals__.values())]
    by_source = {it.src: it for it in in_reach if isinstance(it, jitted)}
    link: Any = error
    where = None
    while link:
        if function := by_source.get(getattr(link, "src", None)):
            decorators = len(function.raw_src) - len(function.src.splitlines())
            line = function.starting_line_number + decorators + getattr(link.node, "lineno", 1) - 1
            where = Location(function.fn.__code__.co_filename, line)
        link = link.__cause__
    return where
