"""The HIP runtime API, served to a simulated program.

include/lanewise/host/ packs each call into words. Here each operation is a function that takes
the Runtime and those words, converted as its annotations say.
"""

# Importing a topic registers its operations.
from lanewise.programs.api import (  # noqa: F401
    copies,
    devices,
    graphs,
    launches,
    memory,
    modules,
    pools,
    rtc,
    streams,
)
from lanewise.programs.api.dispatch import bridge
from lanewise.programs.api.runtime import Runtime

__all__ = ["Runtime", "bridge"]
