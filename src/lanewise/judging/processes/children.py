"""Starts a process from the nursery, calls it, and holds it to its limits."""

from __future__ import annotations

import contextlib
import functools
import json
import math
import os
import pickle
import re
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn, TypeVar

from lanewise.judging.processes.channel import HEADER_BYTES, FailedError, Failure, framed
from lanewise.programs.supervisor import describe_signal
from lanewise.records.secrets import is_secret
from lanewise.results.errors import UnsupportedError
from lanewise.results.plain import from_plain
from lanewise.results.verdicts import Cause
from lanewise.targets.home import home

T = TypeVar("T")

KEPT_OUTPUT_BYTES = 2000
MOST_REPLY_BYTES = 64 << 20
POLL_S = 0.05
LONGEST_TICK_S = 0.5  # a longer one means that this process too was stopped, as by Ctrl-Z
# Only what a compiler or a runtime reads is passed on: a key may go by any name.
_PASSED = re.compile(
    r"PATH|HOME|USER|LOGNAME|LANG|TZ|TERM|TMPDIR|CC|CXX|CPATH|MAX_JOBS|VIRTUAL_ENV|CONDA_PREFIX"
    r"|(C|CXX|LD)FLAGS|(C_INCLUDE|CPLUS_INCLUDE|LIBRARY)_PATH|NIX_.*|WSL.*"
    r"|(LC_|LD_|XDG_|PYTHON|LANEWISE_|CUDA|CUBLAS|CUDNN|NVIDIA_|NVCC_|HIP|HSA_|ROC|AMD|GPU_|MIOPEN"
    r"|TRITON_|(PY)?TORCH|OMP_|MKL_|OPENBLAS_|NUMBA_|ZIG_|MALLOC_).*"
)

# Several of these processes take turns, so none should keep threads spinning.
_SPARING = {"OPENBLAS_NUM_THREADS": "1", "OMP_WAIT_POLICY": "PASSIVE"}

_starting = threading.Lock()


@dataclass(frozen=True)
class Limits:
    """`time_s` is for one call. `memory_bytes` is of the host's, and takes in its own children."""

    time_s: float = math.inf
    memory_bytes: float = math.inf
    output_bytes: float = math.inf


def environment() -> dict[str, str]:
    names = (it for it in os.environ if _PASSED.fullmatch(it) and not is_secret(it))
    passed = {name: os.environ[name] for name in names}
    return {**_SPARING, **passed, "LANEWISE_HOME": str(home())}


def nursery() -> socket.socket:
    """This process's own. It ends when all who hold the socket have."""
    if sys.platform != "linux":
        raise UnsupportedError("the judge needs Linux", fix="on Windows, use WSL")
    with _starting:
        if _start(os.getpid())[1].poll() is not None:
            _start.cache_clear()
        return _start(os.getpid())[0]


@functools.cache
def _start(_process: int) -> tuple[socket.socket, subprocess.Popen[bytes]]:
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.nursery", str(theirs.fileno())],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=environment(),
            pass_fds=[theirs.fileno()],
            start_new_session=True,
        )
    return ours, process


class Child:
    """It runs `main(connection, extra)` of a module, and ends with all that it started."""

    def __init__(
        self,
        control: socket.socket,
        module: str,
        extra: int,
        preload: Sequence[str],
        settings: Mapping[str, str] | None = None,
    ):
        request = {
            "module": module,
            "preload": [*preload, module],
            "environment": {**environment(), **(settings or {})},
            "folder": str(Path.cwd()),
        }
        pairs = [socket.socketpair() for _ in range(3)]
        self._lifeline, self._connection, self._output = (ours for ours, _ in pairs)
        self._said, self._said_bytes = b"", 0
        try:
            descriptors = [*(theirs.fileno() for _, theirs in pairs), extra]
            socket.send_fds(control, [json.dumps(request).encode()], descriptors)
        finally:
            for _, theirs in pairs:
                theirs.close()
        self._ending = self._lifeline.makefile("rb")
        if not (line := self._ending.readline()):
            raise UnsupportedError(
                "the judge cannot start its processes", fix="run lanewise doctor"
            )
        self._group = int(line)

    @property
    def output(self) -> str | None:
        """The end of what it has printed."""
        return self._said.decode(errors="replace") or None

    def ask(self, kind: type[T], limits: Limits, method: str, *arguments: object) -> T:
        """Raises FailedError if it fails, ends or passes a limit, and then it is gone."""
        self._signal(signal.SIGCONT)
        try:
            reply = json.loads(self._exchange(framed(pickle.dumps((method, arguments))), limits))
            if "failure" in reply:
                raise FailedError(from_plain(Failure, reply["failure"]))
            return from_plain(kind, reply["value"])
        except (ValueError, TypeError, KeyError, RecursionError):
            self._fail("rule", "it wrote to the channel that the judge calls it through")
        except BaseException:
            self.close()
            raise

    def pause(self) -> None:
        """Until it is next asked, it can neither work ahead nor get in another's way."""
        self._signal(signal.SIGSTOP)

    def close(self) -> None:
        """Any thread may call it. It returns when the process is gone, and so its GPU is free."""
        with contextlib.suppress(OSError, ValueError):
            self._lifeline.shutdown(socket.SHUT_WR)
            self._ending.read()
        self._group = 0
        for each in (self._ending, self._lifeline, self._connection, self._output):
            each.close()

    def _exchange(self, request: bytes, limits: Limits) -> bytes:
        reply, spent_s, unsent = bytearray(), 0.0, memoryview(request)
        watched, last = select.poll(), time.monotonic()
        watched.register(self._output, select.POLLIN)
        watched.register(self._lifeline, select.POLLIN)
        next_look_s = POLL_S
        while len(reply) < HEADER_BYTES + (length := int.from_bytes(reply[:HEADER_BYTES])):
            if len(reply) >= HEADER_BYTES and length > MOST_REPLY_BYTES:
                raise ValueError(length)
            watched.register(self._connection, select.POLLIN | select.POLLOUT * bool(unsent))
            ready = dict(watched.poll(POLL_S * 1000))
            if self._output.fileno() in ready and not self._listen(limits):
                watched.unregister(self._output)
            if events := ready.get(self._connection.fileno()):
                try:
                    if events == select.POLLOUT:
                        unsent = unsent[self._connection.send(unsent, socket.MSG_DONTWAIT) :]
                    elif chunk := self._connection.recv(1 << 20):
                        reply += chunk
                    else:
                        self._ended()
                except OSError:
                    self._ended()
            elif self._lifeline.fileno() in ready:
                self._ended()
            now = time.monotonic()
            spent_s, last = spent_s + min(now - last, LONGEST_TICK_S), now
            if spent_s > next_look_s:
                next_look_s = spent_s + POLL_S
                self._hold_to(limits, spent_s)
        self._listen(limits)
        return bytes(reply[HEADER_BYTES:])

    def _hold_to(self, limits: Limits, spent_s: float) -> None:
        if spent_s > limits.time_s:
            self._fail("timeout", f"it did not finish in {limits.time_s:g} s; see --timeout")
        if limits.memory_bytes < math.inf and _resident_bytes(self._group) > limits.memory_bytes:
            gib = limits.memory_bytes / (1 << 30)
            self._fail("memory", f"it took more than {gib:.3g} GiB of memory; see --memory")

    def _listen(self, limits: Limits) -> bool:
        """Takes what it has printed. False once it can print no more."""
        try:
            chunk = self._output.recv(1 << 20, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return True
        self._said = (self._said + chunk)[-KEPT_OUTPUT_BYTES:]
        self._said_bytes += len(chunk)
        if self._said_bytes > limits.output_bytes:
            self._fail("flood", f"it printed more than {limits.output_bytes / (1 << 20):g} MiB")
        return bool(chunk)

    def _ended(self) -> NoReturn:
        """Or it has closed its channel, which comes to the same."""
        has_ended = select.select([self._lifeline], [], [], 5)[0]
        status = self._ending.readline() if has_ended else b""
        self._listen(Limits())
        code = os.waitstatus_to_exitcode(int(status)) if status else -signal.SIGKILL
        if code == -signal.SIGKILL:
            self._fail("crash", "its process was killed, perhaps for want of memory")
        if code < 0:
            self._fail("crash", f"it crashed with {describe_signal(-code)}")
        self._fail("crash", f"it exited with status {code}, and returned no answer")

    def _fail(self, cause: Cause, reason: str) -> NoReturn:
        self.close()
        raise FailedError(cause, reason) from None

    def _signal(self, number: int) -> None:
        if self._group:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._group, number)


def _resident_bytes(process: int) -> int:
    """Without the files that it has mapped, which the system can drop."""
    total = 0
    with contextlib.suppress(OSError):
        _, resident, shared, *_ = map(int, Path(f"/proc/{process}/statm").read_text().split())
        total = (resident - shared) * os.sysconf("SC_PAGE_SIZE")
        for task in Path(f"/proc/{process}/task").iterdir():
            total += sum(_resident_bytes(int(it)) for it in (task / "children").read_text().split())
    return total
