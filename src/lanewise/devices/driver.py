"""The few calls that we need of a vendor's driver. All else about a real GPU is in gpu.py."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from lanewise.results.errors import UnsupportedError
from lanewise.results.kernels import Dim3, LaunchShape

# Both vendors give these numbers to these errors.
OUT_OF_MEMORY = 2
# An illegal address, the watchdog, an assert, five kinds of bad instruction or access, a trap.
FAULTS = frozenset({700, 702, 710, 714, 715, 716, 717, 718, 719})


class DriverError(UnsupportedError):
    def __init__(self, call: str, code: int, name: str):
        super().__init__(f"{call} failed with {name}")
        self.code = code
        self.name = name


@dataclass(frozen=True)
class Card:
    """`arch` is what the vendor's compilers call it, such as "sm_90" or "gfx942:xnack-"."""

    vendor: Literal["amd", "nvidia"]
    product: str
    arch: str
    max_lds_bytes: int


@dataclass(frozen=True)
class Function:
    """A loaded kernel. `max_threads` is bound by its launch bounds and by its registers."""

    handle: Any
    max_threads: int
    static_lds_bytes: int


@dataclass(frozen=True)
class HopperShape(LaunchShape):
    """A launch that only NVIDIA's chips from Hopper on can make.

    One that `starts_early` may begin before the kernel ahead of it ends, and must wait for it.
    """

    cluster: Dim3 = (1, 1, 1)
    starts_early: bool = False


class Driver(Protocol):
    """Every method below `using` acts on the GPU that is in use, and raises DriverError."""

    @property
    def count(self) -> int: ...

    def card(self, index: int) -> Card: ...

    def using(self, index: int) -> AbstractContextManager[object]:
        """Make that GPU this thread's current one, and afterwards restore the one that was."""

    def load_module(self, code: bytes) -> Any: ...

    def function(self, module: Any, symbol: str) -> Function: ...

    def allow_dynamic_lds(self, function: Function, size_bytes: int) -> None: ...

    def launch(self, function: Function, shape: LaunchShape, pointers: int, stream: int) -> None:
        """`pointers` is the address of an array that holds each argument's address."""

    def repeater(
        self, index: int, function: Function, shape: LaunchShape, pointers: int, stream: int
    ) -> Callable[[], int]:
        """That same launch as one quick call, which needs no `using` and raises nothing.

        It returns nonzero if it launched nothing, as it may if GPU `index` is not the current one.
        """

    def synchronize(self) -> None: ...

    def allocate(self, size_bytes: int) -> int: ...

    def free(self, address: int) -> None: ...

    def upload(self, address: int, host_address: int, size_bytes: int) -> None: ...

    def download(self, host_address: int, address: int, size_bytes: int) -> None: ...
