"""What a back end provides. Everything else about a launch is shared."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from lanewise.compiler.units import Unit
from lanewise.results.kernels import LaunchShape, Signature


@dataclass(slots=True, unsafe_hash=True)  # frozen would take four times as long to make
class Buffer:
    """The memory behind an array argument: `size_bytes` from its first element to its last.

    With a `view`, the argument is a tensor that spans only those bytes of it, and points to their
    start. Only the simulator takes one.
    """

    address: int
    size_bytes: int
    on_gpu: bool
    writable: bool = True
    view: range | None = None


class LoadedKernel(Protocol):
    @property
    def signature(self) -> Signature: ...

    def launch(self, shape: LaunchShape, arguments: Sequence[Buffer | bytes], stream: int) -> None:
        """Pointers come as buffers; scalars and structs as their bytes. Raises KernelError."""


class Device(Protocol):
    @property
    def name(self) -> str:
        """As `--device` spells it, such as "gpu:0" or "sim:gfx1201"."""

    def load(self, unit: Unit, instantiate: Sequence[str] = ()) -> Sequence[LoadedKernel]:
        """Compile the unit and return its kernels.

        With `instantiate`, return exactly the kernels that those C++ expressions name, such as
        "scale<float, 4>", in that order.
        """
