"""From a call's name and words to its operation, and from an exception back to an error code."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import threading
import traceback
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from lanewise.programs.api import native
from lanewise.programs.api.codes import ApiError
from lanewise.programs.api.runtime import Runtime
from lanewise.programs.api.state import Handle
from lanewise.programs.messages import GaveUp
from lanewise.results.errors import LanewiseError, UnsupportedError

F = TypeVar("F", bound=Callable[..., None])
Converter = Callable[[Runtime, int], object]

Bridge = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_void_p, ctypes.c_uint64
)

OPERATIONS: dict[str, Callable[..., None]] = {}
_WORK_AFTER_A_FAULT: set[str] = set()
_PLAIN: dict[object, Callable[[int], object]] = {
    int: int,
    bool: bool,
    str: native.read_text,
    native.Signed: native.signed,
    native.Address: native.not_null,
}


def operation(function: F) -> F:
    OPERATIONS[function.__name__] = function
    return function


def host_operation(function: F) -> F:
    """An operation that needs no working device, and so is spared the sticky error."""
    _WORK_AFTER_A_FAULT.add(function.__name__)
    return operation(function)


def bridge(runtime: Runtime) -> Any:
    """The C function that shim/calls.c calls. It serves one of the program's threads at a time."""
    lock = threading.RLock()  # re-entered when a stream's host function calls the runtime

    def serve(api: bytes, name: bytes, words: int, site: int) -> int:
        with lock:
            outer = runtime.api, runtime.site
            runtime.api, runtime.site = api.decode(), site
            try:
                return _serve(runtime, name.decode(), words)
            except BaseException as error:  # it could not cross the program's C frames
                _give_up(runtime, error)
            finally:
                runtime.api, runtime.site = outer

    return Bridge(serve)


def _serve(runtime: Runtime, name: str, words: int) -> int:
    if runtime.sticky_error and name not in _WORK_AFTER_A_FAULT:
        return runtime.sticky_error
    converters = _converters(name)
    try:
        values = zip(converters, native.read_words(words, len(converters)), strict=True)
        OPERATIONS[name](runtime, *[convert(runtime, word) for convert, word in values])
    except ApiError as error:
        if finding := error.finding(runtime.api):
            runtime.report(finding, error.address)
        return error.code
    return 0


@functools.cache
def _converters(name: str) -> list[Converter]:
    _runtime, *parameters, _returned = typing.get_type_hints(OPERATIONS[name]).values()
    return [_converter(kind) for kind in parameters]


def _converter(kind: Any) -> Converter:
    if isinstance(kind, type) and issubclass(kind, Handle):
        return lambda runtime, word: runtime.look_up(word, kind)
    convert = _PLAIN.get(kind, kind)
    return lambda _runtime, word: convert(word)


def _give_up(runtime: Runtime, error: BaseException) -> NoReturn:
    """End the program: going on past something that we cannot do would give wrong answers."""
    if isinstance(error, MemoryError) and not isinstance(error, LanewiseError):
        error = UnsupportedError("this machine ran out of memory", fix="try a smaller problem")
    elif not isinstance(error, LanewiseError):
        frame = traceback.extract_tb(error.__traceback__)[-1]
        error = UnsupportedError(
            f"Lanewise failed in {runtime.api}: {error!r} "
            f"({Path(frame.filename).name}:{frame.lineno})",
            fix="this is a fault in Lanewise; please report it with the program",
        )
    try:
        runtime.send(GaveUp(error, runtime.site))
    except OSError:
        with contextlib.suppress(OSError):
            os.write(
                2, b"lanewise: the program closed the file descriptor that we report through\n"
            )
    runtime.progress.erase()
    runtime.print_pending()
    native.flush_output()
    os._exit(error.exit_status)
