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


def __getattr__(name: str) -> Any:
    """Imports each part on first use, so that the command line starts quickly."""
    if name == "compile":
        value = importlib.import_module("lanewise.devices.module").compile
    elif name == "judge":
        value = importlib.import_module("lanewise.judging.judge").judge
    elif name == "watch":
        value = importlib.import_module("lanewise.report.watch").watch
    elif name == "accelerate":
        value = importlib.import_module("lanewise.models.accelerate").accelerate
    elif name == "ops":
        value = importlib.import_module("lanewise.ops")
    else:
        raise AttributeError(f"module 'lanewise' has no attribute {name!r}")
    globals()[name] = value
    return value


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext lanewise` calls this."""
    importlib.import_module("lanewise.cli.notebook").register(shell)


def __dir__() -> list[str]:
    return list(__all__)
