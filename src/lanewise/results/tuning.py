"""What `lanewise tune` found."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class VariantResult:
    """One that has no time either gave a wrong answer, `fault`, or could not run, `obstacle`."""

    knobs: Mapping[str, Any]
    time_us: float | None = None
    fault: str | None = None
    obstacle: str | None = None


@dataclass(frozen=True)
class TunedCase:
    """The first variant is the default. A case with none was `skipped` for that reason."""

    case: str
    variants: tuple[VariantResult, ...] = ()
    chosen: VariantResult | None = None
    skipped: str | None = None

    @property
    def is_right(self) -> bool:
        return bool(self.skipped or self.chosen) and not any(it.fault for it in self.variants)


@dataclass(frozen=True)
class TunedOperator:
    """`faults` are from the small `checks` that come first. `table` is None if none was written."""

    name: str
    checks: int
    faults: tuple[str, ...]
    cases: tuple[TunedCase, ...]
    table: str | None

    @property
    def is_right(self) -> bool:
        return not self.faults and all(case.is_right for case in self.cases)


@dataclass(frozen=True)
class Calibrated:
    """Each figure of the time model that was measured, as it was before and as it is now."""

    chip: str
    file: str
    figures: Mapping[str, tuple[float, float]]


@dataclass(frozen=True)
class TuneResult:
    device: str
    product: str
    versions: Mapping[str, str | None]
    operators: tuple[TunedOperator, ...] = ()
    calibrated: Calibrated | None = None
