"""What the judge is asked, and what it answers. `results.plain` takes each to JSON and back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from lanewise.results.findings import Finding
from lanewise.results.peaks import Limit
from lanewise.results.profiles import Advice
from lanewise.results.runs import TimeIs
from lanewise.results.timings import Method, Speed

Ruling = Literal["correct", "wrong", "invalid", "unsound-problem"]
Cause = Literal[
    "mismatch",
    "finding",
    "compile",
    "crash",
    "timeout",
    "memory",
    "flood",
    "no-kernel",
    "rule",
    "unsupported",
    "problem",
]
PeerName = Literal["eager", "compile"]


@dataclass(frozen=True)
class Source:
    """A candidate's file. The suffix of `name` gives its language.

    If there is a file of that name, its folder serves the candidate's includes and imports.
    """

    name: str
    text: str


@dataclass(frozen=True)
class Assignment:
    """One problem at one size on one device. `settings` are the words of `--set`.

    With `files`, texts by relative path, `problem` names one of them or their folder. A `loader`,
    "lanewise.module:function", makes the Problem from that word in place of `load_problem`.
    With `shrink`, one that is too large for the simulator takes the sizes that would be suggested.
    """

    problem: str
    device: str | None = None
    settings: tuple[str, ...] = ()
    dtype: str | None = None
    other_shapes: bool = True
    files: Mapping[str, str] = field(default_factory=dict)
    loader: str | None = None
    shrink: bool = False
    other_values: bool = True


@dataclass(frozen=True)
class Terms:
    """How a candidate is judged. A `seed` of None is drawn in secret, and a limit is the default.

    It is checked and timed in each of so many `processes`, on other inputs in each.
    """

    baseline: PeerName | Source = "eager"
    timed: bool = True
    seed: int | None = None
    processes: int = 1
    timeout_s: float | None = None
    memory_gib: float | None = None


@dataclass(frozen=True)
class Array:
    shape: tuple[int, ...]
    dtype: str

    def __str__(self) -> str:
        return f"{self.dtype}[{', '.join(map(str, self.shape))}]"


@dataclass(frozen=True)
class Statement:
    """The problem as it was set. Nothing in it is hidden from whoever writes a candidate.

    `sizes` has all that `--set` may change, and `changed` what it did. `sources` maps each of the
    problem's files to its SHA-256, and `reference` is the text that defines the right answer.
    """

    problem: str
    device: str
    product: str
    case: str
    sizes: Mapping[str, Any] = field(default_factory=dict)
    changed: Mapping[str, Any] = field(default_factory=dict)
    inputs: tuple[Array, ...] = ()
    weights: tuple[Array, ...] = ()
    outputs: tuple[Array, ...] = ()
    reference: str | None = None
    bytes_moved: int | None = None
    flops: int | None = None
    limit: Limit | None = None
    sources: Mapping[str, str] = field(default_factory=dict)
    versions: Mapping[str, str | None] = field(default_factory=dict)

    @property
    def simulated(self) -> bool:
        return self.device.startswith("sim")


@dataclass(frozen=True)
class Mismatch:
    """`where` and `how` are phrases: "only the last 3 columns", "never written".

    `index` is the first wrong element's. `got` or `expected` is None if it is not finite.
    """

    output: int
    wrong: int
    elements: int
    where: str
    how: str | None
    index: tuple[int, ...]
    got: float | None
    expected: float | None
    allowed: float | None


@dataclass(frozen=True)
class Check:
    """One call whose outputs were checked. `values` says how its inputs were drawn.

    `tolerance` is the error allowed in an element of the first output's usual size, and
    `reference_error` the reference's own worst. `used` is the candidate's worst error as a share of
    what was allowed there.
    """

    case: str
    values: str
    seed: int
    passed: bool
    tolerance: float | None = None
    reference_error: float | None = None
    used: float | None = None


@dataclass(frozen=True)
class KernelReport:
    """One of the candidate's own kernels, in one call. A GPU tells only the first three fields.

    `counters` and `resources` are named as in the JSON of `lanewise run`.
    """

    name: str
    launches: int
    time_us: float | None = None
    grid: tuple[int, ...] | None = None
    block: tuple[int, ...] | None = None
    limited_by: str | None = None
    message: str | None = None
    counters: Mapping[str, float | None] | None = None
    resources: Mapping[str, float | None] | None = None
    advice: tuple[Advice, ...] = ()


@dataclass(frozen=True)
class Speedup:
    """The baseline's time over the candidate's: the median of the pairs, and its 99% interval."""

    median: float
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Samples:
    """One process's pairs, in the order taken. `checked` of the candidate's had their outputs."""

    baseline_us: tuple[float, ...]
    candidate_us: tuple[float, ...]
    checked: int = 0


@dataclass(frozen=True)
class Verdict:
    """`cause` sorts the reasons for a rejection. Only a correct candidate has a time.

    On the simulator that time is predicted, and there is no `speed`. `delegated` names the torch
    operators that did some of the work. `output` is the end of what the candidate printed.
    """

    verdict: Ruling
    reason: str
    statement: Statement
    candidate: str
    sha256: str
    cause: Cause | None = None
    speed: Speed | None = None
    speedup: Speedup | None = None
    time_us: float | None = None
    time_is: TimeIs | None = None
    baseline: str | None = None
    baseline_us: float | None = None
    method: Method | None = None
    samples: tuple[Samples, ...] = ()
    delegated: tuple[str, ...] | None = None
    mismatch: Mismatch | None = None
    findings: tuple[Finding, ...] | None = None
    kernels: tuple[KernelReport, ...] = ()
    seed: int | None = None
    tolerance: str | None = None
    checks: tuple[Check, ...] = ()
    output: str | None = None
    notes: tuple[str, ...] = ()

    @property
    def is_correct(self) -> bool:
        return self.verdict == "correct"

    @property
    def share_of_limit(self) -> float | None:
        limit = self.statement.limit
        return limit.time_us / self.time_us if limit and self.time_us else None

    @property
    def exit_status(self) -> int:
        return {None: 0, "compile": 2, "unsupported": 3}.get(self.cause, 1)
