"""A kernel's own address space, and the list of what in its code can go wrong.

Arguments, LDS arrays and local arrays get addresses that no host has, a terabyte apart, so that an
index never carries an access from one into another. The low bits of an LDS address are its real
offset in the block's LDS.
"""

from __future__ import annotations

import itertools
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from lanewise.results.findings import Location
from lanewise.simulator.ir import types
from lanewise.simulator.ir.module import Module
from lanewise.simulator.ir.syntax import Function, Variable
from lanewise.targets import Target
from lanewise.targets.rounding import round_up

SPACING = 1 << 40
ARGUMENTS_ADDRESS = 1 << 56
DISPATCH_ADDRESS = ARGUMENTS_ADDRESS + SPACING
IMPLICIT_ADDRESS = DISPATCH_ADDRESS + SPACING
WHOLE_LDS_ADDRESS = 2 << 56
STACK_ADDRESS = 3 << 56
FUNCTIONS_ADDRESS = 4 << 56

# For each lane's recursive calls and calls through pointers. All other calls are inlined.
STACK_BYTES = 16 << 10

SiteKind = Literal[
    "load", "store", "atomic", "fence", "barrier", "grid barrier", "spin", "step", "shuffle", "use",
    "assert", "trap", "unreachable", "stack", "call", "printf", "malloc", "free", "ballot",
    "subscript", "fragments", "offset",
]  # fmt: skip
Scope = Literal["wave", "block", "device"]


@dataclass(frozen=True)
class Area:
    """An LDS or local array. `offset` is where it lies in the block's LDS, or in its wave.

    Dynamic LDS has no size until it is launched.
    """

    name: str
    address: int
    offset: int
    size_bytes: int | None
    element_bytes: int = 1
    dimensions: tuple[int, ...] = ()


@dataclass(frozen=True)
class Copies:
    """In Triton, threads whose numbers differ only in the `shared` bits use one address.

    Of a load, those that have any of the `spare` bits do nothing with what they read.
    """

    shared: int = 0
    spare: int = 0


@dataclass(frozen=True)
class Site:
    """`block` is the number of the basic block whose counts are also this site's.

    A copy of a computed size has no `size_bytes`: its events hold each lane's size as the value.
    `scope` is a fence's or an atomic access's. `traits` may hold "volatile", "release", "polls"
    (a load that waits for another thread), "steers" (a volatile load that decides a branch),
    "acquires" (an atomic whose result is used) and "guess" (a load whose value an atomic goes on
    to check).
    """

    kind: SiteKind
    where: Location | None
    block: int
    size_bytes: int = 0
    align: int = 1
    note: str = ""
    scope: Scope | None = None
    traits: frozenset[str] = frozenset()
    is_uniform: bool = False
    copies: Copies = Copies()


@dataclass(frozen=True)
class Operation:
    """`name` is LLVM's opcode, or an intrinsic's name without "llvm." and its types.

    `count` counts each element of a vector. A multiply and an add that the chip would fuse are one
    "fma". `is_uniform` says that all lanes compute the same. `inputs` are the `result`s that it
    uses, of any block; `has_constant` says that its last operand is a constant. `site` is an
    access's. A load `is_read_only` if no store of the kernel can change what it reads.
    `function` is the library function that the user's line called, if it came from one.
    """

    where: Location | None
    name: str
    type: str
    count: int
    is_uniform: bool
    result: str
    inputs: tuple[str, ...]
    has_constant: bool
    site: int | None
    is_read_only: bool
    function: str


@dataclass(frozen=True)
class BasicBlock:
    """One operation an instruction, in order. `branch` is the line of its condition, if any."""

    operations: tuple[Operation, ...]
    branch: Location | None
    successors: tuple[int, ...]
    starts_with_barrier: bool


@dataclass(frozen=True)
class Origins:
    """Where an undefined value that reaches a use may come from: sites, and variables by name."""

    sites: tuple[int, ...]
    variables: tuple[str, ...]


@dataclass
class KernelPlan:
    """Filled in during translation; with the native code, it is all that a launch needs."""

    target: Target
    checked: bool
    argument_offsets: list[int]
    lds: dict[str, Area]
    private: list[Area] = field(default_factory=list)
    symbols: list[str] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)
    blocks: list[BasicBlock] = field(default_factory=list)
    origins: dict[int, Origins] = field(default_factory=dict)
    read_arguments: frozenset[int] | None = None
    written_arguments: frozenset[int] | None = None
    wave_bytes: int = 0
    has_stack: bool = False
    needs_one_schedule: bool = False
    polls: bool = False
    is_triton: bool = False
    max_threads: int = 1024

    @property
    def marks_written(self) -> bool:
        """Whether its stores keep the shadows up to date."""
        return self.checked or self.is_triton

    def until_barrier(self, starts: Sequence[int]) -> set[int]:
        """These basic blocks, and all that a thread can get to from them before a barrier."""
        reached, waiting = set(starts), list(starts)
        while waiting:
            following = set(self.blocks[waiting.pop()].successors) - reached
            fresh = [it for it in following if not self.blocks[it].starts_with_barrier]
            reached.update(fresh)
            waiting += fresh
        return reached

    def add_private(self, name: str, kind: types.Type, offset: int) -> Area:
        address = STACK_ADDRESS + SPACING * (len(self.private) + 1)
        self.private.append(_area(name, kind, address, offset, kind.size))
        return self.private[-1]


def function_address(name: str) -> int:
    """By name, so that a pointer made by one build of a module serves in the other."""
    return FUNCTIONS_ADDRESS + 16 * zlib.crc32(name.encode())


def argument_offsets(function: Function) -> list[int]:
    """Where each argument starts in a launch's buffer, and last where they all end."""
    kinds = (argument.contents or argument.type for argument in function.arguments)
    return list(itertools.accumulate((round_up(it.size, 16) for it in kinds), initial=0))


def lds_areas(module: Module, function: Function) -> dict[str, Area]:
    """By symbol. Every `extern __shared__` array is the one area that follows the others."""
    used = (module.variables.get(name) for name in module.reachable(function))
    shared = [variable for variable in used if variable and variable.space == types.LDS_SPACE]
    areas: dict[str, Area] = {}
    end = 0
    for variable in sorted(shared, key=lambda it: (it.initializer is None, -_lds_align(it))):
        is_dynamic = variable.initializer is None
        offset = round_up(end, _lds_align(variable))
        number = sum(area.size_bytes is not None for area in areas.values()) + 1
        address = WHOLE_LDS_ADDRESS + SPACING * number + offset
        size = None if is_dynamic else variable.type.size
        name = module.debug.variable_name(variable)
        areas[variable.name] = _area(name, variable.type, address, offset, size)
        end = offset + (size or 0)
    return areas


def static_lds_bytes(areas: Mapping[str, Area]) -> int:
    return max((area.offset + (area.size_bytes or 0) for area in areas.values()), default=0)


def _lds_align(variable: Variable) -> int:
    """Real compilers raise an array's alignment, and code that reads it as float4s needs that."""
    size = 16 if variable.initializer is None else min(variable.type.size, 16)
    return max(variable.align, 1 << (size - 1).bit_length())


def _area(name: str, kind: types.Type, address: int, offset: int, size: int | None) -> Area:
    dimensions = []
    while isinstance(kind, types.Array):
        dimensions.append(kind.count)
        kind = kind.element
    return Area(name, address, offset, size, kind.size, tuple(dimensions))
