"""The process that hosts a simulated program: it loads the program, and calls its main.

Its one argument is a file descriptor that holds the pickled Plan.
"""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import functools
import gc
import locale
import os
import pickle
import signal
import sys
from collections.abc import Iterator

from lanewise.results.errors import UnsupportedError

RUNTIME_VARIABLE = "LANEWISE_RUNTIME"
# Clear of the descriptors that a program expects open() to give it, or names in dup2().
FIRST_PRIVATE_FD = 200
FULLY_BUFFERED, LINE_BUFFERED = 0, 1
BUFFER_BYTES = 4096

_libc = ctypes.CDLL(None)
_libc.dlopen.restype = _libc.malloc.restype = ctypes.c_void_p
_libc.dlerror.restype = ctypes.c_char_p


def main(plan_fd: int) -> None:
    _undo_what_python_did()  # before the slow imports, so that Ctrl-C prints no traceback
    from lanewise.programs.messages import GaveUp, Plan, send
    from lanewise.programs.supervisor import CHANNEL_VARIABLE

    channel = made_private(int(os.environ[CHANNEL_VARIABLE]))
    with os.fdopen(plan_fd, "rb") as file:
        plan: Plan = pickle.load(file)
    try:
        with _quick_imports():
            from lanewise.programs.api import Runtime, bridge
        runtime = bridge(Runtime(plan, functools.partial(send, channel)))
    except (ImportError, OSError) as error:
        fix = "install Lanewise again with its dependencies"
        send(channel, GaveUp(UnsupportedError(f"the simulator cannot start: {error}", fix=fix), 0))
        return

    # The shim's constructors read these two, and remove them.
    os.environ[CHANNEL_VARIABLE] = str(channel)
    os.environ[RUNTIME_VARIABLE] = str(ctypes.cast(runtime, ctypes.c_void_p).value)
    # C keeps pointers into these strings. They stay alive because this call never returns.
    words = [os.fsencode(word) for word in plan.argv]
    short_name = words[0].rpartition(b"/")[2]
    argv = (ctypes.c_char_p * (len(words) + 1))(*words)
    ctypes.c_char_p.in_dll(_libc, "program_invocation_name").value = words[0]
    ctypes.c_char_p.in_dll(_libc, "program_invocation_short_name").value = short_name

    # Unlike ctypes' own loader this lets go of the GIL, which a constructor's threads may need.
    if handle := _libc.dlopen(os.fsencode(plan.program.library), os.RTLD_NOW):
        program = ctypes.CDLL(str(plan.program.library), handle=handle)
        status = program.main(len(words), argv, ctypes.c_void_p.in_dll(_libc, "environ"))
        # C's exit, not Python's: the program's destructors may still call the runtime.
        _libc.exit(status)
    message = f"cannot load the program: {os.fsdecode(_libc.dlerror())}"
    fix = "check its -L and -l flags, and that LANEWISE_HOME is not on a noexec file system"
    send(channel, GaveUp(UnsupportedError(message, fix=fix), 0))


def _undo_what_python_did() -> None:
    """Give the program the signals, the locale and the streams that a C program starts with."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    locale.setlocale(locale.LC_ALL, "C")
    if os.environ.get("PYTHONUNBUFFERED"):
        for descriptor, name in enumerate(["stdin", "stdout"]):
            mode = LINE_BUFFERED if os.isatty(descriptor) else FULLY_BUFFERED
            size = ctypes.c_size_t(BUFFER_BYTES)
            buffer = ctypes.c_void_p(_libc.malloc(size))
            _libc.setvbuf(ctypes.c_void_p.in_dll(_libc, name), buffer, mode, size)


def made_private(descriptor: int) -> int:
    moved = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, FIRST_PRIVATE_FD)
    os.close(descriptor)
    return moved


@contextlib.contextmanager
def _quick_imports() -> Iterator[None]:
    """No garbage collection, and no thread a core for NumPy's BLAS, which we never call."""
    variable = "OPENBLAS_NUM_THREADS"
    is_ours = variable not in os.environ
    os.environ.setdefault(variable, "1")
    gc.disable()
    yield
    gc.freeze()
    gc.enable()
    if is_ours:
        del os.environ[variable]


if __name__ == "__main__":
    main(int(sys.argv[1]))
