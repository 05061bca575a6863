"""What was found about a model: where its time goes, and what each change gave."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from lanewise.results.findings import Location
from lanewise.results.peaks import Limit, Peaks
from lanewise.results.timings import Comparison, Timing

Weights = Literal["trained", "random", "given"]
"""`given` ones came with the user's own module, and may be either."""

Outcome = Literal["kept", "checked", "no-gain", "wrong", "never-ran", "failed", "not-applicable"]
"""`checked` is as far as a change gets with no GPU: it is right, and its speed is unknown."""


@dataclass(frozen=True)
class Figure:
    """A measurement that one kind of model adds, such as tokens a second."""

    name: str
    value: float | None
    unit: str


@dataclass(frozen=True)
class Agreement:
    """How far `what` lies from a run of higher precision, and how far the original does.

    Errors are root mean squares, as shares of the output's own. `fault` is None if it agrees.
    """

    what: str
    error: float | None
    original_error: float | None
    fault: str | None = None


@dataclass(frozen=True)
class Operator:
    """All the calls of one operator on operands of one shape. Amounts and times are their totals.

    `time_us` is what its kernels were measured to take, and `limit` the least that they could.
    `where` is the line that calls it, or that defines a Triton kernel. `case` identifies it.
    """

    name: str
    operands: str
    calls: int
    bytes_moved: int | None = None
    flops: int | None = None
    limit: Limit | None = None
    time_us: float | None = None
    kernels: tuple[str, ...] = ()
    launches: int | None = None
    module: str | None = None
    module_class: str | None = None
    where: Location | None = None
    is_triton: bool = False
    case: str = ""
    shapes: tuple[tuple[int, ...], ...] = ()

    @property
    def weight_us(self) -> float:
        """What ranks it."""
        return self.time_us or (self.limit.time_us if self.limit else 0.0)

    @property
    def excess_us(self) -> float | None:
        if self.time_us is None or self.limit is None:
            return None
        return max(0.0, self.time_us - self.limit.time_us)


@dataclass(frozen=True)
class Profile:
    """Of one run, with its heaviest operators first. With no GPU, only `launch_us` has a time.

    `wall_us` is what the caller waits, and `busy_us` the part of it for which a kernel runs.
    `launch_us` is the least that the chip needs for one launch.
    """

    operators: tuple[Operator, ...]
    peaks: Peaks
    launches: int
    wall_us: float | None = None
    busy_us: float | None = None
    launch_us: float | None = None

    @property
    def gaps_us(self) -> float | None:
        if self.wall_us is None or self.busy_us is None:
            return None
        return max(0.0, self.wall_us - self.busy_us)

    @property
    def limit_us(self) -> float:
        return sum(it.limit.time_us for it in self.operators if it.limit)

    def share(self, operator: Operator) -> float:
        """Of the kernels' time, or of their bounds."""
        return operator.weight_us / (self.busy_us or self.limit_us or 1.0)

    def most_gain(self, operator: Operator) -> float | None:
        """The speed-up of a run with no gaps, if that operator took only its bound."""
        saved_us, busy_us = operator.excess_us, self.busy_us or 0.0
        return None if saved_us is None or saved_us >= busy_us else busy_us / (busy_us - saved_us)

    @property
    def most_gain_from_gaps(self) -> float | None:
        return max(1.0, self.wall_us / self.busy_us) if self.wall_us and self.busy_us else None


@dataclass(frozen=True)
class Attempt:
    """One change, on top of those kept before it, which are what `comparison` is against.

    `calls` counts its replacement in one run of the model, and is None if only parts were run.
    `shortfall` says why it was left out of some of the model.
    """

    change: str
    summary: str
    outcome: Outcome
    reason: str
    settings: Mapping[str, Any] | None = None
    calls: int | None = None
    agreements: tuple[Agreement, ...] = ()
    timing: Timing | None = None
    comparison: Comparison | None = None
    shortfall: str | None = None


@dataclass(frozen=True)
class HotSpot:
    """An operator with no replacement, and the `command` to run next.

    `problem` is its file, `start` a first kernel's, and `settings` what makes it fit the simulator.
    """

    operator: Operator
    command: str
    problem: str | None = None
    start: str | None = None
    settings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Gain:
    """The original and the result, timed afresh in pairs. `launches` are the result's."""

    before: Timing
    after: Timing
    comparison: Comparison
    launches: int | None = None


@dataclass(frozen=True)
class Subject:
    """A model, its inputs, and where it ran."""

    name: str
    kind: str
    parameters: int
    dtype: str
    weights: Weights
    method: str
    inputs: str
    device: str
    product: str
    versions: Mapping[str, str | None]

    @property
    def is_simulated(self) -> bool:
        return self.device.startswith("sim")


@dataclass(frozen=True)
class ModelResult:
    """`gain` is None if no change was kept. `obstacles` say why the model cannot be one graph."""

    subject: Subject
    profile: Profile | None = None
    attempts: tuple[Attempt, ...] = ()
    gain: Gain | None = None
    figures_before: tuple[Figure, ...] = ()
    figures_after: tuple[Figure, ...] = ()
    hot_spots: tuple[HotSpot, ...] = ()
    obstacles: tuple[str, ...] = ()
    shown: Mapping[str, str] = field(default_factory=dict)
    plan_file: str | None = None
    notes: tuple[str, ...] = ()

    @property
    def is_faster(self) -> bool:
        return self.gain is not None and self.gain.comparison.speed == "faster"
