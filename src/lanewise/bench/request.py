"""What a command line asks of `bench`. Nothing here imports torch or runs a user's code."""

from __future__ import annotations

import difflib
import importlib.util
import os
from dataclasses import dataclass, field
from pathlib import Path

from lanewise.measure.timer import Counts
from lanewise.operators.spec import load_operator, operator_names
from lanewise.results.errors import InputError, UnsupportedError
from lanewise.results.timings import Scope


@dataclass(frozen=True)
class Sweep:
    """The words of `--shape`, `--dtype`, `--set` and `--sample`."""

    shapes: tuple[str, ...] = ()
    dtypes: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()
    sample: int = 0


@dataclass(frozen=True)
class Request:
    problem: str
    candidates: tuple[str, ...] = ()
    device: str | None = None
    sweep: Sweep = field(default_factory=Sweep)
    only: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    baseline: str | None = None
    scope: Scope = "device"
    cold: bool = True
    counts: Counts = field(default_factory=Counts)
    processes: int | None = None
    cpu: bool = True
    counters: bool = True
    measure_peaks: bool = False
    seed: int = 0

    @property
    def is_built_in(self) -> bool:
        return self.problem in operator_names()

    @property
    def runs_users_code(self) -> bool:
        return bool(self.candidates) or not self.is_built_in

    def check(self) -> None:
        """What can be refused at once."""
        if not (Path(self.problem).suffix or os.path.lexists(self.problem)):
            load_operator(self.problem)
        for file in self.candidates if self.is_built_in else (self.problem, *self.candidates):
            _require(Path(file))
        try:
            has_torch = importlib.util.find_spec("torch") is not None
        except ValueError:
            has_torch = False
        if not has_torch:
            raise UnsupportedError(
                "bench needs PyTorch: pip install 'lanewise[torch]', or AMD's build for a Radeon"
            )


def _require(file: Path) -> None:
    if os.path.exists(file):  # noqa: PTH110  it never raises
        return
    beside = [it.name for it in file.parent.glob("*")] if os.path.isdir(file.parent) else []  # noqa: PTH112
    near = difflib.get_close_matches(file.name, beside, 1, 0.75)
    fix = f"did you mean {file.with_name(near[0])}?" if near else None
    raise InputError(f"no such file: {file}", fix=fix)
