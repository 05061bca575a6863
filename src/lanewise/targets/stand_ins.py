"""Which simulated chip runs a program that was built for a given architecture."""

from __future__ import annotations

import re
from collections.abc import Sequence

from lanewise.results.errors import InputError
from lanewise.targets.target import Target, load_target, target_names

# An architecture with no model of its own -> the nearest one that has, with waves as wide.
_RELATIVES = {
    r"gfx(80[1-5]|90[02468ac]|94[01]|950)": "gfx942",
    r"gfx1(01[0-3]|03[0-6]|10[1-3])": "gfx1100",
    r"gfx115[023]": "gfx1151",
    r"gfx1200": "gfx1201",
    r"sm_([3-9]\d|1[0-2]\d)": "sm_90",
}


def triton_chip(target: Target) -> tuple[Target, str | None]:
    """The chip that runs Triton kernels for this one, and what to say if it is another."""
    if target.vendor == "amd":
        return load_target(target.name), None
    other = load_target("gfx1201")  # its waves are as wide as NVIDIA's, and its fp8 is the same
    note = (
        f"Triton's code for {target.name} is largely inline PTX, so its kernels are checked on "
        f"sim:{other.name}; counters and times are that chip's"
    )
    return other, note


def chips_for(architectures: Sequence[str]) -> list[str]:
    """The chips that match one of them, then those that can stand in for one."""
    relatives = [
        relative
        for arch in architectures
        for family, relative in _RELATIVES.items()
        if re.fullmatch(family, arch)
    ]
    modelled = {name: load_target(name).arch for name in target_names()}
    wanted = dict.fromkeys([*architectures, *relatives])
    if chips := [name for arch in wanted for name in modelled if modelled[name] == arch]:
        return chips
    raise InputError(
        f"no simulated chip runs code for {', '.join(architectures)}",
        fix=f"the simulated architectures are {', '.join(dict.fromkeys(modelled.values()))}",
    )
