"""What the readers of Python and of HIP have in common: names that suggest a knob, and a tally."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Literal

from lanewise.agent.knobs.space import Site, Slot

Role = Literal["warps", "stages", "factor", "padding", "blocks", "threads", "side", "extent"]

_FACTS = re.compile(
    r"(warp|wave|wavefront)_?(size|width)|^(warp|wave)$|lanes|bank|wmma|mfma|cache_?line|align"
    r"|head|model_?(dim|size)|dmodel|mask|bytes|bits|^(use|is|has|enable|even)_"
)
# The first that matches wins.
_ROLES: dict[Role, str] = {
    "warps": r"warps|waves(?!_per_eu)",
    "stages": r"stages",
    "padding": r"(^|_)(pad|skew)$|(lds|smem|shared|tile)_padding",
    "threads": r"threads(?!_per_(row|col))|^(tpb|nt)$",
    "factor": r"unroll|coarse|(^|_)vec|_per_|split|group_(size_)?[mn]$|items"
    r"|thread_?(tile|[mn]$)|^([ewv]pt|ilp|t[mn])$",
    "blocks": r"blocks|programs|(^|_)grid(_size)?$",
    "side": r"tile|^b[mnkdtrcxy]$|block(?!_?(size|dim|len)$)_?[a-z]",
    "extent": r"block|chunk|^bs$",
}


def role_of(name: str) -> Role | None:
    """What a number of that name most likely is; None if it reads like no knob."""
    roles = (role for role, pattern in _ROLES.items() if re.search(pattern, _words(name)))
    return None if is_fact(name) else next(roles, None)


def is_fact(name: str) -> bool:
    """Of the hardware or the model, and so not ours to choose."""
    return bool(_FACTS.search(_words(name)))


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower().removeprefix("k_")


@dataclass
class Number:
    """A number of the source that could be a knob. One without a `role` is so only if declared.

    `seen` are other values that the source gives it, as an autotuner's list does. `places` are
    where a comment may declare it, and `aliases` its other names, such as a kernel's parameter.
    """

    name: str
    value: int
    role: Role | None
    is_written: bool = True
    seen: set[int] = field(default_factory=set)
    places: list[int] = field(default_factory=list)
    aliases: set[str] = field(default_factory=set)


class Tally:
    """Numbers of one name and value are one knob, since they may well have to agree."""

    def __init__(self, fixed: Collection[str] = ()):
        self.numbers: dict[str, Number] = {}
        self.sites: list[Site] = []
        self.blocks: list[list[str]] = []
        self._fixed = {it.lower() for it in fixed}

    def number(self, name: str, value: int, role: Role | None, is_written: bool = True) -> Number:
        names = (name if at == 1 else f"{name}#{at}" for at in range(1, 1 << 30))
        free = next(it for it in names if it not in self.numbers or self.numbers[it].value == value)
        found = self.numbers.setdefault(free, Number(free, value, None))
        found.role = found.role or (None if name.lower() in self._fixed else role)
        found.is_written &= is_written
        found.aliases.add(name)
        return found

    def place(
        self, number: Number, start: int, end: int, before: str = "", offset: int = 0
    ) -> None:
        self.add(Site(start, end, (before, Slot(number.name, offset))), [number])

    def add(self, site: Site, numbers: Iterable[Number]) -> None:
        if site not in self.sites:
            self.sites.append(site)
        for it in numbers:
            it.places.append(site.start)
