"""Runs a measurement in a fresh process, where memory, code and libraries all lie elsewhere."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from lanewise.results.errors import LanewiseError

T = TypeVar("T")
Tell = Callable[[Any], object]

SECONDS_TO_EXIT = 10


class ProcessEndedError(LanewiseError):
    """It crashed, was killed, called exit, or raised what nobody foresaw."""

    exit_status = 1


def in_fresh_process(measurement: Callable[[Tell], T], tell: Tell = lambda _news: None) -> T:
    """What it tells, returns or raises on purpose arrives here. What it prints goes to stderr."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=_serve, args=(measurement, theirs))
    process.start()
    theirs.close()
    try:
        while (message := ours.recv())[0] == "news":
            tell(message[1])
        process.join(SECONDS_TO_EXIT)
    except EOFError:
        process.join()
        raise ProcessEndedError(f"the measuring process {_ending(process.exitcode)}") from None
    finally:
        process.kill()
        process.join()
    if message[0] == "error":
        raise message[1]
    result: T = message[1]
    return result


def _serve(measurement: Callable[[Tell], object], channel: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears it too, and ends this process
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    try:
        channel.send(("result", measurement(lambda news: channel.send(("news", news)))))
    except LanewiseError as error:
        plain = LanewiseError(error.message, where=error.where, fix=error.fix)
        plain.exit_status = error.exit_status
        _fail(channel, plain)
    except BaseException as error:
        why = "".join(traceback.format_exception_only(error)).strip().partition("\n")[0]
        _fail(channel, ProcessEndedError(f"the measuring process failed with {why}"))


def _fail(channel: Connection, error: LanewiseError) -> None:
    """With no tidying up: after a GPU's fault, each object that is freed would complain."""
    sys.stdout.flush()
    channel.send(("error", error))
    os._exit(1)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _ending(exit_code: int | None) -> str:
    if exit_code == -signal.SIGKILL:
        return "was killed, perhaps for want of memory"
    if exit_code and exit_code < 0:
        return f"crashed ({signal.strsignal(-exit_code)})"
    return f"exited with status {exit_code}"
