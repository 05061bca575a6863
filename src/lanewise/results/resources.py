"""What the chip's real compiler made of a kernel, and how many of its waves fit on the chip."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lanewise.results.findings import Location

Limiter = Literal["wave-slots", "vgprs", "sgprs", "lds", "block-size", "grid"]
Language = Literal["AMDGCN", "SASS", "PTX"]
InstructionKind = Literal[
    "vector", "scalar", "matrix", "lds", "global", "scratch", "constant", "branch", "wait"
]
# A masked branch runs both sides under EXEC; a scalar one takes the whole wave one way. NVIDIA's
# code does not tell them apart, so there it is just a branch, or predicated instructions.
ConditionForm = Literal["masked-branch", "scalar-branch", "branch", "predicated", "select"]


@dataclass(frozen=True)
class Resources:
    """One kernel's needs. A figure is None if it is unknown, or if the chip has no such thing.

    `vgprs` is a thread's vector registers, `agprs` included; on NVIDIA, just its registers.
    `lds_bytes` is a block's static LDS. `scratch_bytes` is a thread's spills and local arrays, and
    the two spill counts are registers. `note` says why figures are missing or what they leave out,
    and `fix` how to get them. The listing is large, so it stays on disk, as `symbol` in
    `listing_file`, until `lanewise.compiler.resources.listing` is asked for it. Only a Triton
    kernel has a `layouts_file`.
    """

    vgprs: int | None = None
    sgprs: int | None = None
    scratch_bytes: int | None = None
    lds_bytes: int | None = None
    agprs: int | None = None
    spilled_vgprs: int | None = None
    spilled_sgprs: int | None = None
    max_threads: int | None = None
    cu_mode: bool = False
    compiler: str | None = None
    note: str | None = None
    fix: str | None = None
    symbol: str | None = None
    listing_file: Path | None = None
    layouts_file: Path | None = None

    @property
    def is_triton(self) -> bool:
        return self.layouts_file is not None or self.compiler == "Triton"


@dataclass(frozen=True)
class Remedy:
    """A change that would raise occupancy to `waves_per_simd`. `message` is a whole sentence."""

    limiter: Limiter
    waves_per_simd: float
    message: str


@dataclass(frozen=True)
class Occupancy:
    """How a launch fills the chip's `units`, each a `unit` ("WGP", "CU" or "SM") of `simds` SIMDs.

    `waves_per_simd` is the compiler's figure, which on AMD counts part of a block; only whole
    blocks run, `blocks_per_unit` of them. `resident_waves_per_simd` is the mean over the whole
    chip once it has taken all the blocks that it can, so a small grid lowers it. `allowed_by` is
    the waves that each resource alone would allow, and `limited_by` is "wave-slots" when full.
    """

    waves_per_simd: int
    max_waves_per_simd: int
    resident_waves_per_simd: float
    waves_per_block: int
    blocks_per_unit: int
    unit: str
    units: int
    simds: int
    limited_by: Limiter
    allowed_by: Mapping[Limiter, int]
    remedies: tuple[Remedy, ...] = ()


@dataclass(frozen=True)
class LaunchResources:
    """`occupancy` is None when the count of registers is unknown."""

    compiled: Resources
    occupancy: Occupancy | None


@dataclass(frozen=True)
class MachineInstruction:
    """`where` is the user's line, through inlined library code, and `label` a jump's target."""

    text: str
    kind: InstructionKind
    where: Location | None
    label: str | None = None


@dataclass(frozen=True)
class LineCode:
    """What one source line became: static counts, however often each instruction runs.

    `accesses` counts memory instructions by name and width, such as "global load 16 B".
    `conditions` is empty for a line with no condition left in it.
    """

    where: Location
    accesses: Mapping[str, int]
    conditions: tuple[ConditionForm, ...]


@dataclass(frozen=True)
class Listing:
    """A kernel's instructions in order, then those of the functions that it calls."""

    language: Language
    instructions: tuple[MachineInstruction, ...]
    lines: tuple[LineCode, ...]
