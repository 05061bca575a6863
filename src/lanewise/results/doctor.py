"""What the doctor found."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from lanewise.results.findings import Severity


@dataclass(frozen=True)
class Gpu:
    """`index` is the one that programs know it by, and None if a variable hides it from them.

    `multiprocessor_count` is the runtime's multiProcessorCount, which on RDNA counts pairs of
    compute units. What is unknown is None.
    """

    vendor: Literal["amd", "nvidia"]
    arch: str | None
    name: str | None
    index: int | None
    integrated: bool | None = None
    wave_size: int | None = None
    compute_units: int | None = None
    multiprocessor_count: int | None = None
    busy_percent: int | None = None
    clock_mhz: int | None = None
    max_clock_mhz: int | None = None
    memory_clock_mhz: int | None = None
    memory_used_bytes: int | None = None
    memory_bytes: int | None = None


@dataclass(frozen=True)
class Diagnosis:
    """`fix` is a sentence, then indented commands, or a diff."""

    id: str
    severity: Severity
    message: str
    fix: str


@dataclass(frozen=True)
class Gate:
    """`passed` is None if it was not tried, and `detail` then says why."""

    id: str
    passed: bool | None
    detail: str


@dataclass(frozen=True)
class Checkup:
    """`environment` is the record for a bug report."""

    gpus: tuple[Gpu, ...]
    gates: tuple[Gate, ...]
    diagnoses: tuple[Diagnosis, ...]
    environment: Mapping[str, str]

    @property
    def is_broken(self) -> bool:
        return any(diagnosis.severity == "error" for diagnosis in self.diagnoses)
