"""Runs a trial in a process of its own, since a broken driver or library may crash or hang."""

from __future__ import annotations

import contextlib
import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from lanewise.results.errors import LanewiseError

T = TypeVar("T")

MAX_ERROR_CHARACTERS = 400
TAIL_BYTES = 4096
KILL_WAIT_S = 2.0  # a process that is stuck in a driver outlives even SIGKILL


@dataclass(frozen=True)
class Failure:
    message: str
    fix: str | None = None


@dataclass(frozen=True)
class Outcome(Generic[T]):
    """What the trial gave before it ended, and why it ended early if it did."""

    values: list[T]
    failure: Failure | None


def run(
    trial: Callable[..., Iterator[T]],
    *arguments: object,
    limit_s: float,
    scratch_variables: tuple[str, ...] = (),
) -> Outcome[T]:
    """`scratch_variables` are set to a folder that is thrown away."""
    with tempfile.TemporaryDirectory(prefix="lanewise-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / "call").write_bytes(pickle.dumps((trial, arguments, limit_s)))
        environment = {**os.environ, **dict.fromkeys(scratch_variables, name)}
        environment["PYTHONPATH"] = os.pathsep.join(sys.path)
        status = _wait_for(folder, environment, limit_s)
        values = list(_unpickled(folder / "values"))
        if status == 0 and values[-1:] == [None]:
            return Outcome(values[:-1], None)
        if values and isinstance(values[-1], Failure):
            return Outcome(values[:-1], values[-1])
        return Outcome([it for it in values if it is not None], _ending(folder, status, limit_s))


def serve(name: str) -> None:
    """The child's side. None marks the trial's end."""
    trial, arguments, limit_s = pickle.loads(Path(name, "call").read_bytes())
    signal.alarm(int(limit_s + KILL_WAIT_S) + 1)  # in case the doctor itself is killed
    with Path(name, "values").open("wb", buffering=0) as values:
        try:
            for value in trial(*arguments):
                values.write(pickle.dumps(value))
            values.write(pickle.dumps(None))
        except LanewiseError as error:
            values.write(pickle.dumps(Failure(_brief(error.message), error.fix)))
        except Exception as error:
            values.write(pickle.dumps(Failure(_brief(f"{type(error).__name__}: {error}"))))


def _wait_for(folder: Path, environment: Mapping[str, str], limit_s: float) -> int | None:
    program = f"import sys, {__name__} as child; child.serve(sys.argv[1])"
    with (folder / "output").open("wb") as output:
        process = subprocess.Popen(
            [sys.executable, "-B", "-P", "-c", program, folder],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=environment,
            start_new_session=True,
        )
    try:
        return process.wait(limit_s)
    except subprocess.TimeoutExpired:
        return None
    finally:
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGKILL)
            process.wait(KILL_WAIT_S)


def _unpickled(path: Path) -> Iterator[Any]:
    with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError), path.open("rb") as file:
        while True:
            yield pickle.load(file)


def _ending(folder: Path, status: int | None, limit_s: float) -> Failure:
    if status is None:
        return Failure(f"it hung, and was stopped after {limit_s:g} s")
    with (folder / "output").open("rb") as output:
        output.seek(max(0, output.seek(0, os.SEEK_END) - TAIL_BYTES))
        last_words = output.read().decode(errors="replace").strip().splitlines()[-1:]
    how = f"crashed ({signal.strsignal(-status)})" if status < 0 else f"exited with {status}"
    return Failure(_brief(": ".join([f"it {how}", *last_words])))


def _brief(message: str) -> str:
    """torch follows each error from a GPU with the same paragraphs of advice."""
    message = re.split(r"\n(?:Search for|CUDA kernel errors|HIP kernel errors)", message)[0]
    return " ".join(message.split())[:MAX_ERROR_CHARACTERS]
