"""A chip's facts, read from its file in chips/."""

from __future__ import annotations

import functools
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from lanewise.results.errors import InputError
from lanewise.results.kernels import Dim3

CHIPS = Path(__file__).parent / "chips"


@dataclass(frozen=True)
class Multiprocessor:
    """The unit that a block lives on, and that `multiProcessorCount` counts."""

    count: int
    simds: int
    wave_slots_per_simd: int
    register_bytes_per_simd: int
    register_granule_bytes: int
    lds_bytes: int
    max_blocks: int
    lds_reserved_bytes: int = 0  # taken by the driver, for each block
    lds_granule_bytes: int = 1


@dataclass(frozen=True)
class Limits:
    """The most that one launch may ask for. A kernel gets more than `lds_bytes` by opting in."""

    threads_per_block: int
    block: Dim3
    grid: Dim3
    lds_bytes: int
    lds_opt_in_bytes: int


@dataclass(frozen=True)
class Target:
    """`dram_gbs` is the data sheet's peak. `lanes_per_clock` is the whole chip's fp32 lanes."""

    name: str
    product: str
    vendor: Literal["amd", "nvidia"]
    arch: str
    version: tuple[int, int]
    wave_size: int
    wave_sizes: tuple[int, ...]
    integrated: bool
    memory_bytes: int
    memory_clock_mhz: int
    memory_bus_bits: int
    dram_gbs: float
    host_link_gbs: float
    l2_bytes: int
    clock_mhz: int
    lanes_per_clock: int
    launch_us: float
    multiprocessor: Multiprocessor
    limits: Limits

    @property
    def simulated_name(self) -> str:
        """What a program reads as the device's name, so that its output says where it ran."""
        return f"{self.product} (simulated)"

    @property
    def registers_per_block(self) -> int:
        return self.multiprocessor.register_bytes_per_simd * self.multiprocessor.simds // 4

    @property
    def threads_per_multiprocessor(self) -> int:
        unit = self.multiprocessor
        return unit.simds * unit.wave_slots_per_simd * self.wave_sizes[0]

    def with_wave_size(self, lanes: int | None) -> Target:
        """The same chip running waves of that width; None keeps the width that it has."""
        if lanes is not None and lanes not in self.wave_sizes:
            able = [name for name in target_names() if lanes in load_target(name).wave_sizes]
            raise InputError(
                f"{self.name} has no waves of {lanes} lanes",
                fix=f"choose a chip that has: {', '.join(able)}" if able else None,
            )
        return replace(self, wave_size=lanes or self.wave_size)


def target_names() -> tuple[str, ...]:
    return tuple(sorted(path.stem for path in CHIPS.glob("*.toml")))


@functools.cache
def load_target(name: str) -> Target:
    if name not in target_names():
        raise InputError(f"there is no simulated chip called {name!r}", fix=_suggestion(name))
    facts = _frozen(tomllib.loads((CHIPS / f"{name}.toml").read_text(encoding="utf-8")))
    facts["multiprocessor"] = Multiprocessor(**_frozen(facts["multiprocessor"]))
    facts["limits"] = Limits(**_frozen(facts["limits"]))
    return Target(name=name, wave_size=facts["wave_sizes"][0], **facts)


def _frozen(table: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in table.items()}


def _suggestion(name: str) -> str:
    import difflib

    choices = f"the chips are {', '.join(target_names())}"
    nearest = difflib.get_close_matches(name.lower(), target_names(), n=1)
    return f"did you mean {nearest[0]}? ({choices})" if nearest else choices
