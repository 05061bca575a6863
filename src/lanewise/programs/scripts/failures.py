"""What to tell of an exception that has escaped from a script."""

from __future__ import annotations

import importlib.util
import runpy
import sys
import traceback
from pathlib import Path
from traceback import TracebackException

from lanewise.results.errors import CompileError, LanewiseError, UnsupportedError
from lanewise.results.findings import Location

_NEEDED = ("torch", "triton")
_OURS = (str(Path(__file__).parents[2]), "<frozen ", runpy.__file__)


class MissingLibraryError(UnsupportedError):
    """torch or Triton. It is all that there is to say of the run."""


def our_lack(error: BaseException) -> LanewiseError | None:
    """If it is this machine or Lanewise that has failed, and not the script."""
    return error if isinstance(error, UnsupportedError) else missing_library(error)


def missing_library(error: BaseException) -> LanewiseError | None:
    if isinstance(error, ModuleNotFoundError) and error.name in _NEEDED:
        missing = [it for it in _NEEDED if it == error.name or not importlib.util.find_spec(it)]
        are = "is" if len(missing) == 1 else "are"
        return MissingLibraryError(
            f"{' and '.join(missing)} {are} not installed: pip install {' '.join(missing)}"
        )
    return None


def compile_error(error: BaseException) -> CompileError | None:
    """For a kernel that does not compile. The traceback has the compiler's own words."""
    triton_errors = sys.modules.get("triton.compiler.errors")
    if isinstance(error, (CompileError, getattr(triton_errors, "CompilationError", CompileError))):
        frames = [it for it in traceback.extract_tb(error.__traceback__) if _is_users(it.filename)]
        where = Location(frames[-1].filename, frames[-1].lineno or 1) if frames else None
        return CompileError("this line's kernel does not compile", where=where)
    return None


def users_traceback(error: BaseException) -> str:
    """As Python would print it, had Lanewise not been between the script and its libraries."""
    told = TracebackException.from_exception(error)
    waiting = [told]
    while waiting:
        link = waiting.pop()
        link.stack[:] = [frame for frame in link.stack if not frame.filename.startswith(_OURS)]
        waiting += filter(None, [link.__cause__, link.__context__, *(link.exceptions or ())])
    return "".join(told.format())


def _is_users(file: str) -> bool:
    return not file.startswith(_OURS) and "triton" not in Path(file).parts[-3:-1]
