"""The process between Lanewise and a user's program, which leaves nothing of the program behind.

    python -I -S keeper.py LIFELINE_FD STATUS_FD COMMAND...

Only the program's parent can adopt its orphans, and only a separate process outlives a SIGKILL of
Lanewise. The keeper waits until the program ends or the lifeline closes, kills every descendant,
and writes the program's wait status. It runs as a script so that it starts in milliseconds.
"""

import contextlib
import ctypes
import os
import select
import signal
import sys
from collections.abc import Callable

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36
CANNOT_EXECUTE = 127


def keep(lifeline: int, status_pipe: int, become: Callable[[], object]) -> None:
    """`become` makes a child into the program, and does not return."""
    prctl = ctypes.CDLL(None).prctl
    prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
    os.set_inheritable(lifeline, False)
    os.set_inheritable(status_pipe, False)

    program = os.fork()
    if program == 0:
        prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        become()
    # The program stays in the terminal's foreground group, so that it can read the keyboard.
    # The keeper leaves it, so that it survives a signal sent to the whole group.
    os.setpgid(0, 0)

    status = _wait(program, lifeline)
    _kill_descendants()
    if status is not None:
        with contextlib.suppress(BrokenPipeError):
            os.write(status_pipe, str(status).encode())


def _become(command: list[str]) -> None:
    for changed_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(changed_by_python, signal.SIG_DFL)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    executable, *argv = command
    try:
        os.execv(executable, argv)
    except OSError as error:
        print(f"lanewise: cannot start {executable}: {error.strerror}", file=sys.stderr)
    os._exit(CANNOT_EXECUTE)


def _wait(program: int, lifeline: int) -> int | None:
    """The program's wait status, or None if the lifeline closed first."""
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while True:
        ended, status = os.waitpid(-1, os.WNOHANG)
        if ended == program:
            return status
        if ended == 0:
            if lifeline in select.select([lifeline, woken], [], [])[0]:
                return None
            os.read(woken, 4096)


def _kill_descendants() -> None:
    """Each child that dies hands its own children to us, so repeat until there are none."""
    with contextlib.suppress(ChildProcessError):
        while True:
            os.waitpid(-1, os.WNOHANG)
            children = _children()
            for child in children:
                os.kill(child, signal.SIGKILL)
            for child in children:
                os.waitpid(child, 0)


def _children() -> list[int]:
    found = []
    for entry in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208  pathlib is slow to import
        with contextlib.suppress(OSError), open(f"/proc/{entry}/stat", "rb") as stat:  # noqa: PTH123
            if stat.read().rpartition(b")")[2].split()[1:2] == [b"%d" % os.getpid()]:
                found.append(int(entry))
    return found


if __name__ == "__main__":
    keep(int(sys.argv[1]), int(sys.argv[2]), lambda: _become(sys.argv[3:]))
