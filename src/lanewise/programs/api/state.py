"""The things that a program holds handles to."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import TYPE_CHECKING

from lanewise.analysis.builds import Builds
from lanewise.compiler.units import Unit

if TYPE_CHECKING:
    from lanewise.simulator.memory import Allocation


class Handle:
    """A parameter annotated with a subclass is looked up in the runtime's table of handles."""

    noun = "handle"


class WorkKind(IntEnum):
    """As hipGraphNodeType numbers them."""

    KERNEL = 0
    COPY = 1
    FILL = 2
    HOST = 3
    GRAPH = 4
    EMPTY = 5
    EVENT = 7
    ALLOCATE = 10
    FREE = 11


@dataclass(frozen=True)
class Work:
    """One piece of a stream's work, with its arguments already read."""

    kind: WorkKind
    run: Callable[[], object] = lambda: None


@dataclass(eq=False)
class Node(Handle):
    noun = "graph node"

    work: Work
    after: list[Node]
    handle: int = 0


@dataclass(eq=False)
class Graph(Handle):
    noun = "graph"

    nodes: list[Node] = field(default_factory=list)


@dataclass(eq=False)
class Executable(Handle):
    """`works` is in an order that respects the graph's edges."""

    noun = "executable graph"

    works: dict[Node, Work]


@dataclass(eq=False)
class Capture:
    """`streams` are those that have joined it; the first is the one that began it."""

    streams: list[Stream]
    graph: Graph = field(default_factory=Graph)
    invalidated: bool = False


@dataclass(eq=False)
class Stream(Handle):
    """While it is captured, `frontier` holds the nodes that its next work has to wait for."""

    noun = "stream"

    flags: int = 0
    priority: int = 0
    capture: Capture | None = None
    frontier: list[Node] = field(default_factory=list)


@dataclass(eq=False)
class Event(Handle):
    noun = "event"

    flags: int
    clock_us: float | None = None
    stream: Stream | None = None
    capture: Capture | None = None
    frontier: list[Node] = field(default_factory=list)


@dataclass(eq=False)
class Pool(Handle):
    noun = "memory pool"

    handle: int = 0
    max_bytes: int = 0
    used_bytes: int = 0
    peak_bytes: int = 0
    settings: dict[int, int] = field(default_factory=dict)


@dataclass(eq=False)
class Block:
    """An allocation that the program made. `hints` holds its advice, by hipMemRangeAttribute."""

    allocation: Allocation
    flags: int
    pool: Pool | None = None
    hints: dict[int, int] = field(default_factory=dict)


@dataclass(eq=False)
class DeviceCode(Handle):
    """A translation unit's code, or several linked together, or hiprtc's. Loaded on first use."""

    noun = "module"

    units: list[Unit]
    builds: Builds | None = None
    has_managed_variables: bool = False


@dataclass(eq=False)
class Function:
    """A kernel, and the attributes that the program has set on it."""

    code: DeviceCode
    symbol: str
    max_dynamic_lds_bytes: int | None = None
    carveout_percent: int = -1


@dataclass(eq=False)
class RtcProgram(Handle):
    """`lowered` maps each name expression to its symbol, once the program is compiled."""

    noun = "hiprtc program"

    name: str
    text: str
    headers: dict[str, str]
    lowered: dict[str, bytes | None] = field(default_factory=dict)
    log: bytes = b""
    code: bytes = b""
