"""Starts the process that hosts a program or a script, and says what a program is to be called."""

from __future__ import annotations

import os
import pickle
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from lanewise.compiler.units import Unit
from lanewise.programs import progress
from lanewise.programs.journal import Journal
from lanewise.programs.supervisor import Ending, supervise


def host(
    module: str,
    plan: object,
    journal: Journal,
    environment: Mapping[str, str],
    timeout_s: float | None,
) -> Ending:
    """Run that module of ours on the plan, and keep what it tells in the journal."""
    with tempfile.TemporaryFile() as file:
        pickle.dump(plan, file)
        file.seek(0)
        # -P: a numpy.py or a random.py in the user's folder must not be taken for the real one.
        ending = supervise(
            sys.executable,
            [sys.executable, "-P", "-m", module, str(file.fileno())],
            environment=environment,
            timeout_s=timeout_s,
            on_line=journal.read,
            pass_fds=[file.fileno()],
        )
    if ending.status is None or ending.killed_by:
        progress.erase_leftovers()
    return ending


def own_name(units: Sequence[Unit]) -> str:
    """Its argv[0], as if it had been built beside its first source file."""
    return str(Path(units[0].name).with_suffix(""))


def own_path(units: Sequence[Unit]) -> dict[str, str]:
    """Tells shim/own_path.c where the program is to believe that it lies."""
    return {"LANEWISE_EXECUTABLE": os.path.realpath(own_name(units))}
