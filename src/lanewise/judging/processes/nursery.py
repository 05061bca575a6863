"""The process that the judge's others are forked from, so that each starts in milliseconds.

It has imported torch, but it runs none of a user's code, learns no seed and never opens a GPU.
Its one argument is a socket, on which each message asks for a child and brings its descriptors.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import importlib
import json
import os
import resource
import signal
import socket
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any, NoReturn

from lanewise.programs.keeper import keep

MOST_REQUEST_BYTES = 1 << 17


def main(control: socket.socket) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # nobody waits for a keeper
    warnings.filterwarnings("ignore", "This process .* is multi-threaded")
    gc.disable()
    while True:
        message, descriptors, _, _ = socket.recv_fds(control, MOST_REQUEST_BYTES, 4)
        if not message:
            os._exit(0)
        request = json.loads(message)
        for name in request["preload"]:
            _preload(name)
        gc.freeze()  # or each child's collector would touch, and so copy, every page
        if os.fork() == 0:
            control.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            lifeline, *others = descriptors
            try:
                keep(lifeline, lifeline, functools.partial(_become, request, lifeline, *others))
            finally:
                os._exit(0)
        for descriptor in descriptors:
            os.close(descriptor)


@functools.cache
def _preload(name: str) -> None:
    """A module, or a function in one to call. A child that needs it meets any failure again."""
    module, _, function = name.partition(":")
    with contextlib.suppress(Exception):
        getattr(importlib.import_module(module), function, tuple)()


def _become(
    request: dict[str, Any], lifeline: int, connection: int, output: int, extra: int
) -> NoReturn:
    os.setsid()
    os.write(lifeline, b"%d\n" % os.getpid())
    os.close(lifeline)
    for stream in (1, 2):
        os.dup2(output, stream)
    os.close(output)
    for descriptor in (connection, extra):
        os.set_inheritable(descriptor, False)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(OSError):  # if memory runs out, the user's own processes are spared
        Path("/proc/self/oom_score_adj").write_text("900")
    os.environ.clear()
    os.environ.update(request["environment"])
    tempfile.tempdir = None
    sys.dont_write_bytecode = True
    gc.enable()
    try:
        os.chdir(request["folder"])
        importlib.import_module(request["module"]).main(socket.socket(fileno=connection), extra)
    except BaseException as error:
        print(f"{type(error).__name__}: {error}", flush=True)
    os._exit(1)


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])))
