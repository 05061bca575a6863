"""What a command line asks of `bench`. Nothing here imports torch or runs a user's code."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from lanewise.compiler.sources import require_file
from lanewise.judging.assignments import require_problem, require_torch
from lanewise.judging.practice import problem_names
from lanewise.judging.sweeps import Sweep
from lanewise.measure.timer import Counts
from lanewise.results.timings import Scope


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
        return self.problem in problem_names()

    @property
    def runs_users_code(self) -> bool:
        return bool(self.candidates) or not self.is_built_in

    def check(self) -> None:
        """What can be refused at once."""
        require_problem(self.problem)
        for file in self.candidates:
            require_file(Path(file))
        require_torch("bench")
