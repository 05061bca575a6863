"""Judges on a Ray cluster: an actor for each GPU, which is replaced if it dies."""

from __future__ import annotations

import contextlib
import hashlib
import logging
import os
import socket
import threading
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any
from urllib.parse import urlsplit

from lanewise.agent.background import in_background
from lanewise.agent.extras import missing
from lanewise.agent.workers import Job, Workers
from lanewise.agent.workers.court import Court
from lanewise.agent.workers.gpus import device_word
from lanewise.devices.selection import choose_device
from lanewise.records.keeping import own_versions
from lanewise.records.secrets import redacted
from lanewise.results.errors import InputError, LanewiseError, UnsupportedError
from lanewise.results.verdicts import Assignment, Statement, Verdict

# Ray reads these as it is imported.
QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Or it finds its own address by a UDP connect to a public DNS server. It takes its node's.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Or a call after the shutdown starts a cluster, which asks the clouds' metadata services.
    "RAY_ENABLE_AUTO_CONNECT": "0",
}
MOST_DEATHS = 3  # of workers on one job, before the candidate is blamed
MOST_SIMULATORS = 32
SECONDS_TO_CONNECT = 10
SECONDS_WITHOUT_WORKERS = 120
_CARD_RESOURCE = "accelerator_type:"


class RayWorkers(Workers):
    """Joins a cluster that is running. `device` is what its workers judge on."""

    def __init__(self, address: str, device: str | None):
        word = device_word(device)
        if word.startswith("gpu:"):
            fix = "Ray gives each worker its own card: use --device gpu"
            raise InputError(f"--device {word} names a card of this machine", fix=fix)
        simulator = None if word in ("auto", "gpu") else choose_device(word).name
        self._ray = _joined(address)
        resources = self._ray.cluster_resources()
        if resources.get("GPU") and not simulator:
            self.device = "gpu"
            self.count, self._needs = commonest_gpus(self._ray.nodes())
        else:
            self.device = simulator or choose_device("sim").name
            self.count = min(int(resources.get("CPU", 0)), MOST_SIMULATORS)
            self._needs = {"num_cpus": 1}
        if not self.count or (word == "gpu" and self.device != "gpu"):
            self._ray.shutdown()
            lacking = "GPU" if word == "gpu" else "CPU"
            raise UnsupportedError(f"the Ray cluster at {address} has no {lacking}")
        self._change = threading.Condition()
        self._idle: list[Any] = []
        self._busy: list[Any] = []
        self._is_closed = False
        self._trouble = "other jobs may be using all of it"
        for _ in range(self.count):
            self._hire()

    def describe(self, assignment: Assignment) -> Statement:
        statement: Statement | None = self._call("describe", assignment)
        if statement is None:
            raise UnsupportedError(f"{MOST_DEATHS} workers in turn died while setting the problem")
        return statement

    def submit(self, job: Job) -> Future[Verdict]:
        return in_background(lambda: self._call("hear", job) or self._blamed(job))

    def close(self) -> None:
        """Ray may crash if it is shut down during a call, so the calls are ended first."""
        with self._change:
            self._is_closed = True
            for actor in self._busy:
                self._ray.kill(actor)
            self._change.notify_all()
            self._change.wait_for(lambda: not self._busy, SECONDS_TO_CONNECT)
        self._ray.shutdown()

    def _call(self, method: str, argument: object) -> Any:
        """None if too many workers died of it. One that was dead already does not count."""
        deaths = 0
        while deaths < MOST_DEATHS:
            with contextlib.suppress(self._ray.exceptions.RayError), self._worker() as actor:
                self._ray.get(actor.version.remote())
                deaths += 1
                answer = self._ray.get(actor.call.remote(method, argument))
                break
        else:
            return None
        if isinstance(answer, LanewiseError):
            raise answer
        return answer

    def _blamed(self, job: Job) -> Verdict:
        return Verdict(
            "invalid",
            f"{MOST_DEATHS} workers in turn died while judging it",
            self.describe(job.task.assignment),
            job.candidate.name,
            hashlib.sha256(job.candidate.text.encode(errors="replace")).hexdigest(),
            cause="crash",
        )

    def _hire(self) -> None:
        """An actor gets no job until it has started, since its node may be gone for good."""
        actor = self._ray.remote(_Worker).options(**self._needs).remote(self.device)

        def welcome(started: Future[str]) -> None:
            ours = own_versions()["lanewise"]
            if error := started.exception():
                self._trouble = f"one could not start: {_last_line(error)}"
            elif started.result() != ours:
                self._trouble = f"one has Lanewise {started.result()}, and this is {ours}"
            else:
                with self._change:
                    self._idle.append(actor)
                    self._change.notify_all()

        actor.version.remote().future().add_done_callback(welcome)

    @contextlib.contextmanager
    def _worker(self) -> Iterator[Any]:
        """Lends an idle one, which is replaced if it fails."""
        with self._change:
            while not (self._idle or self._is_closed):
                if not self._change.wait(SECONDS_WITHOUT_WORKERS) and not self._busy:
                    raise UnsupportedError(
                        f"the Ray cluster gave no worker in {SECONDS_WITHOUT_WORKERS} s: "
                        + self._trouble,
                        fix="see `ray status`, and install the same Lanewise on every node",
                    )
            if self._is_closed:
                raise UnsupportedError("the workers were closed")
            self._busy.append(actor := self._idle.pop())
        is_sound = False
        try:
            yield actor
            is_sound = True
        finally:
            with self._change:
                self._busy.remove(actor)
                if is_sound:
                    self._idle.append(actor)
                elif not self._is_closed:
                    self._ray.kill(actor)
                    self._hire()
                self._change.notify_all()


class _Worker:
    """Ray shows it only its own card, so the two sides of a pair cannot be on different ones."""

    def __init__(self, device: str):
        self._court = Court(device)

    def version(self) -> str:
        return own_versions()["lanewise"]

    def call(self, method: str, argument: object) -> object:
        """Ray would wrap a raised error in its traceback."""
        try:
            return getattr(self._court, method)(argument)
        except LanewiseError as error:
            message = f"on {socket.gethostname()}: {error.message}"
            plain = LanewiseError(message, where=error.where, fix=error.fix)
            plain.exit_status = error.exit_status
            return plain
        except Exception as error:
            return UnsupportedError(f"the worker on {socket.gethostname()} failed: {error!r}")


def commonest_gpus(nodes: list[dict[str, Any]]) -> tuple[int, dict[str, Any]]:
    """How many cards there are of the commonest model, and how an actor asks for one of them."""
    cards = Counter[str | None]()
    for resources in (it["Resources"] for it in nodes if it["Alive"]):
        kind = next((name for name in resources if name.startswith(_CARD_RESOURCE)), None)
        cards[kind and kind.removeprefix(_CARD_RESOURCE)] += int(resources.get("GPU", 0))
    kind, count = cards.most_common(1)[0]
    return count, {"num_gpus": 1, "num_cpus": 0, "accelerator_type": kind}


def _joined(address: str) -> Any:
    if address == "auto":
        address = os.environ.get("RAY_ADDRESS") or address
    if address != "auto":
        _check_listening(address)
    os.environ.update(QUIET)
    os.environ.setdefault("RAY_NUM_REDIS_GET_RETRIES", "2")  # its 20 tries take minutes
    try:
        import ray
    except ImportError as error:
        raise missing("Ray", error, "cluster") from error
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except Exception as error:  # it raises half a dozen kinds, and plain Exception too
        raise UnsupportedError(
            f"cannot join the Ray cluster at {address}: {_last_line(error)}",
            fix="run this on one of its nodes, with the same Ray and Python, or use ray://HOST:PORT",
        ) from error
    return ray


def _check_listening(address: str) -> None:
    """Ray would try for many minutes, or for `local` start a cluster that reaches outside."""
    host = port = None
    with contextlib.suppress(ValueError):
        parts = urlsplit(address if "://" in address else f"//{address}")
        if parts.scheme in ("", "ray"):
            host, port = parts.hostname, parts.port
    if not host or not port:
        raise InputError(
            f"--ray {redacted(address)} is not the address of a running cluster",
            fix="give HOST:PORT, ray://HOST:PORT or auto; this machine's own GPUs need no Ray",
        )
    try:
        socket.create_connection((host, port), SECONDS_TO_CONNECT).close()
    except (OSError, UnicodeError) as error:
        why = getattr(error, "strerror", None) or error
        raise UnsupportedError(f"no Ray cluster answers at {host}:{port}: {why}") from error


def _last_line(error: BaseException) -> str:
    line: str = redacted(str(error).strip().rpartition("\n")[2])
    return line or type(error).__name__
