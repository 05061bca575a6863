"""Names things as the user would: `tile[3][16]`, `out[1000]`, thread (3, 1)."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from lanewise.results.kernels import Dim3, Signature
from lanewise.simulator.memory import Allocation
from lanewise.simulator.spaces import AddressSpace
from lanewise.simulator.wave.kernel import ARGUMENTS_ADDRESS, SPACING, Area, KernelPlan, Site

_GUARD = "check the index against the array's length before this access"
_MASK = (
    "give this access a mask that covers each axis, as in mask=offsets < n, and check its strides"
)


@dataclass(frozen=True)
class Place:
    """A byte at `offset` from the start of an array, which the name reaches `origin` bytes into."""

    name: str
    offset: int
    size_bytes: int
    element_bytes: int
    dimensions: tuple[int, ...] = ()
    origin: int = 0
    is_global: bool = False
    is_freed: bool = False
    is_writable: bool = True
    advice: str = _GUARD

    @property
    def distance(self) -> int:
        return max(-self.offset, self.offset - self.size_bytes + 1, 0)

    def holds(self, size_bytes: int) -> bool:
        return 0 <= self.offset <= self.size_bytes - size_bytes

    @property
    def index(self) -> int:
        return (self.offset - self.origin) // self.element_bytes

    @property
    def element(self) -> str:
        index = self.index
        if not self.name.isidentifier():
            return f"element {index} of {self.name}"
        inner = ""
        for length in reversed(self.dimensions[1:]):
            index, rest = divmod(index, length)
            inner = f"[{rest}]{inner}"
        return f"{self.name}[{index}]{inner}"

    @property
    def extent(self) -> str:
        count = (self.size_bytes - self.origin) // self.element_bytes
        elements = (
            " x ".join(map(str, self.dimensions)) if len(self.dimensions) > 1 else f"{count:,}"
        )
        name = self.name if self.name.isidentifier() else "it"
        size = self.size_bytes - self.origin
        return f"{name} has {elements} element{'s' * (count != 1)} ({size:,} bytes)"


class Places:
    def __init__(
        self,
        plan: KernelPlan,
        space: AddressSpace,
        signature: Signature,
        arguments: Sequence[bytes],
    ):
        self.kernel = signature.name
        self._plan, self._space = plan, space
        self._areas = [*plan.lds.values(), *plan.private]
        self._pointers = [
            (parameter, int.from_bytes(argument, "little"))
            for parameter, argument in zip(signature.parameters, arguments, strict=True)
            if parameter.kind == "pointer" and parameter.name
        ]

    def find(self, address: int, site: Site) -> Place | None:
        """None for an address that is near nothing of the device's."""
        for area in self._areas:
            if abs(address - area.address) < SPACING // 2:
                return self._in_area(area, address, site)
        if allocation := self._space.memory.nearest(address):
            return self._in_allocation(allocation, address, site)
        if abs(address - ARGUMENTS_ADDRESS) < SPACING // 2:
            offset, size = address - ARGUMENTS_ADDRESS, self._space.argument_bytes
            return Place("the kernel's arguments", offset, size, 1, is_writable=False)
        return None

    def thread(self, number: int) -> str:
        wave, lane = divmod(number, self._plan.target.wave_size)
        return f"thread {_spelled(number, self._space.shape.block)} (wave {wave}, lane {lane})"

    def block(self, number: int) -> str:
        noun = "program" if self._plan.is_triton else "block"
        return f"{noun} {_spelled(number, self._space.shape.grid)}"

    def _in_area(self, area: Area, address: int, site: Site) -> Place:
        size, step = self._space.size_of(area), area.element_bytes or site.size_bytes or 1
        advice = _GUARD
        if area.size_bytes is None:
            advice = "give the launch more dynamic LDS: its third parameter, counted in bytes"
        name = "LDS" if self._plan.is_triton else area.name
        return Place(name, address - area.address, size, step, area.dimensions, advice=advice)

    def _in_allocation(self, allocation: Allocation, address: int, site: Site) -> Place:
        name, origin, step = allocation.name or "an allocation", 0, site.size_bytes or 1
        # Of several parameters that point into it, the last one that starts before the address.
        inside = [it for it in self._pointers if allocation.address <= it[1] <= allocation.end]
        if inside:
            parameter, start = min(inside, key=lambda it: (it[1] > address, abs(address - it[1])))
            name, origin = parameter.name or name, start - allocation.address
            step = parameter.element_bytes or step
        return Place(
            name,
            address - allocation.address,
            allocation.size_bytes,
            step,
            origin=origin,
            is_global=True,
            is_freed=allocation.freed,
            is_writable=allocation.writable,
            advice=_MASK if self._plan.is_triton else _GUARD,
        )


def _spelled(number: int, size: Dim3) -> str:
    """A block or a thread by its coordinates, as many as the launch uses."""
    axes = 3 if size[2] > 1 else 2 if size[1] > 1 else 1
    text = ", ".join(str(number // math.prod(size[:axis]) % size[axis]) for axis in range(axes))
    return text if axes == 1 else f"({text})"
