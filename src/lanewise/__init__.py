"""Take a HIP or Triton kernel from its first run to the hardware limit."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from lanewise.results.errors import (
    CompileError,
    InputError,
    KernelError,
    LanewiseError,
    OutOfMemoryError,
    UnsupportedError,
)

if TYPE_CHECKING:
    from lanewise import ops
    from lanewise.devices.module import compile
    from lanewise.judging.judge import judge
    from lanewise.models.accelerate import accelerate
    from lanewise.report.watch import watch

__version__ = "0.1.0"

__all__ = [
    "CompileError",
    "InputError",
    "KernelError",
    "LanewiseError",
    "OutOfMemoryError",
    "UnsupportedError",
    "__version__",
    "accelerate",
    "compile",
    "judge",
    "ops",
    "watch",
]


_DEFINED_IN = {
    "accelerate": "lanewise.models.accelerate",
    "compile": "lanewise.devices.module",
    "judge": "lanewise.judging.judge",
    "watch": "lanewise.report.watch",
}


def __getattr__(name: str) -> Any:
    """Imports each part on first use, so that the command line starts quickly."""
    if name == "ops":
        return importlib.import_module("lanewise.ops")
    if name not in _DEFINED_IN:
        raise AttributeError(f"module 'lanewise' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(_DEFINED_IN[name]), name)
    return value


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext lanewise` calls this."""
    importlib.import_module("lanewise.cli.notebook").register(shell)


def __dir__() -> list[str]:
    return list(__all__)
