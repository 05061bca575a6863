"""The user's script as it is run for a campaign: captured, or with a patch that is not on disk."""

from __future__ import annotations

import importlib.machinery
import linecache
import os
import pickle
import sys
import types
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lanewise.programs.scripts.imports import after_import
from lanewise.programs.scripts.script import Script
from lanewise.results.errors import InputError, LanewiseError

if TYPE_CHECKING:
    from lanewise.agent.scripts.capture import Capture

REFUSAL = "refusal"


@dataclass(frozen=True, kw_only=True)
class Logged(Script):
    """It runs in `cwd`, and what it prints goes to `log`. `patched` are modules' texts, by file."""

    cwd: str
    log: Path
    patched: Mapping[str, str] = field(default_factory=dict)

    def run(self) -> None:
        os.chdir(self.cwd)
        with self.log.open("wb") as log:
            for stream in (sys.stdout, sys.stderr):
                os.dup2(log.fileno(), stream.fileno())
        os.environ.setdefault("MPLBACKEND", "Agg")  # nobody is there to close a plot's window
        _import_from(self.patched)
        super().run()


@dataclass(frozen=True, kw_only=True)
class Captured(Logged):
    """It leaves a recording of the kernel's launches in the `folder`, or the reason why not."""

    kernel: str
    folder: Path
    is_simulated: bool

    def run(self) -> None:
        captures: list[Capture] = []

        def begin(_triton: Any) -> None:
            from lanewise.agent.scripts.capture import Capture

            captures.append(Capture(self.kernel, self.folder, self.is_simulated))

        after_import("triton", begin)
        try:
            super().run()
        except SystemExit as leaving:
            if leaving.code:
                raise
        try:
            if not captures:
                raise InputError(
                    f"--kernel names a Triton kernel, and {self.name} imports no Triton"
                )
            captures[0].finish(self, self.cwd).save(self.folder)
        except LanewiseError as error:
            (self.folder / REFUSAL).write_bytes(pickle.dumps(error))


def _import_from(texts: Mapping[str, str]) -> None:
    """In place of what those files hold. Triton reads a kernel's source through the line cache."""
    loader = importlib.machinery.SourceFileLoader
    from_disk = loader.get_code

    def get_code(self: Any, name: str) -> types.CodeType | None:
        if (text := texts.get(self.path)) is None:
            return from_disk(self, name)
        linecache.cache[self.path] = len(text), None, text.splitlines(keepends=True), self.path
        return compile(text, self.path, "exec", dont_inherit=True)

    loader.get_code = get_code  # type: ignore[method-assign,assignment]
