"""Calls from a process to an object in its child.

Requests are pickled. Replies are JSON of a known type, since the child may be hostile.
"""

from __future__ import annotations

import contextlib
import json
import os
import pickle
import socket
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

from lanewise.results.errors import LanewiseError
from lanewise.results.findings import Finding, causes
from lanewise.results.plain import to_plain
from lanewise.results.verdicts import Cause, Mismatch

HEADER_BYTES = 8
_CRASHES = ("gpu-fault", "failed-call", "invalid-launch")


@dataclass(frozen=True)
class Failure:
    """With no `cause`, it is Lanewise's error and no verdict, and has that `exit_status`."""

    cause: Cause | None
    reason: str
    findings: tuple[Finding, ...] = ()
    mismatch: Mismatch | None = None
    exit_status: int = 3


class FailedError(Exception):
    def __init__(self, cause: Cause | Failure, reason: str = ""):
        self.failure = cause if isinstance(cause, Failure) else Failure(cause, reason)
        super().__init__(self.failure.reason)

    def when(self, words: str | None) -> FailedError:
        return FailedError(replace(self.failure, reason=f"{words}: {self}")) if words else self


class Server:
    """The child's end. Its own copies of what it sends with outlast a patch to their modules."""

    def __init__(self, connection: socket.socket):
        self._reader, self._send = connection.makefile("rb"), connection.sendall
        self._encode = json.JSONEncoder().encode

    def serve(self, served: object, explain: Callable[[BaseException], Failure | None]) -> NoReturn:
        """Each request names one of its methods. The first that fails is the last."""
        while header := self._reader.read(HEADER_BYTES):
            try:
                name, arguments = pickle.loads(self._reader.read(int.from_bytes(header)))
                self.reply(value=to_plain(getattr(served, name)(*arguments)))
            except FailedError as error:
                self.fail(error.failure)
            except BaseException as error:
                self.fail(explain(error) or _ours(error))
        os._exit(0)

    def reply(self, **message: object) -> None:
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        self._send(framed(self._encode(message).encode()))

    def fail(self, failure: Failure) -> NoReturn:
        """With no tidying up: after a GPU's fault, each object that is freed would complain."""
        with contextlib.suppress(Exception):
            self.reply(failure=to_plain(failure))
        os._exit(1)


def framed(message: bytes) -> bytes:
    return len(message).to_bytes(HEADER_BYTES) + message


def _ours(error: BaseException) -> Failure:
    if isinstance(error, LanewiseError):
        return Failure(None, str(error), exit_status=error.exit_status)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return Failure(
        None, f"the judge failed with {error!r} ({Path(frame.filename).name}:{frame.lineno})"
    )


def found(*findings: Finding) -> Failure:
    """The first error is the reason."""
    findings = causes(findings)
    first = min(findings, key=lambda it: it.severity != "error")
    cause: Cause = "crash" if first.kind in _CRASHES else "finding"
    place = f"{first.file}:{first.line}: " if first.file and first.line else ""
    return Failure(cause, place + first.message.partition("\n")[0], findings)
