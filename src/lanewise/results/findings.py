"""A finding is one bug, told once, in the user's own names."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

Severity = Literal["error", "warning"]


@dataclass(frozen=True)
class Location:
    """A line of the user's source. `file` is spelled as the user spelled it."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Finding:
    """`message` is a headline, then any lines of detail. `count` includes the repeats."""

    kind: str
    severity: Severity
    message: str
    fix: str | None = None
    kernel: str | None = None
    file: str | None = None
    line: int | None = None
    other_line: int | None = None
    count: int = 1

    def at(self, where: Location | None) -> Finding:
        return replace(self, file=where.file, line=where.line) if where else self

    def __str__(self) -> str:
        place = "".join(f"{part}:" for part in (self.file, self.line) if part is not None)
        headline, *details = self.message.split("\n")
        if self.fix:
            details.append(f"fix: {self.fix}")
        if self.count > 1:
            details.append(f"({self.count - 1:,} more like this)")
        return "\n  ".join([f"{place} {self.severity}: {headline}".lstrip(), *details])


def collapse(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Keep the first finding of each kind at each line, and count the others into it."""
    first: dict[tuple[object, ...], Finding] = {}
    for finding in findings:
        key = (
            finding.kind,
            finding.kernel,
            finding.file,
            finding.line,
            finding.other_line,
            finding.severity,
        )
        seen = first.get(key)
        first[key] = replace(seen, count=seen.count + finding.count) if seen else finding
    return tuple(first.values())


def causes(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Collapse them, and drop those that another error in their kernel is enough to explain."""
    collapsed = collapse(findings)
    errors = [it for it in collapsed if it.severity == "error" and it.kernel]
    return tuple(it for it in collapsed if not any(_explains(error, it) for error in errors))


def _explains(error: Finding, other: Finding) -> bool:
    if error.kernel != other.kernel or error is other:
        return False
    shares_line = bool({error.line, error.other_line} & {other.line, other.other_line} - {None})
    if error.kind == "barrier-divergence":
        return other.kind in ("race", "uninitialized", "inactive-lane")
    if error.kind == "overflow":
        return other.kind in ("race", "uninitialized")
    if error.kind in ("out-of-bounds", "use-after-free"):  # the access was not made
        is_nearby = other.kind in ("race", "outside-view", "overflow") and shares_line
        return other.kind == "uninitialized" or is_nearby
    is_lesser_race = shares_line and (other.kind, other.severity) == ("race", "warning")
    return error.kind == "race" and (is_lesser_race or other.kind == "uninitialized")
