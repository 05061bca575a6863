"""The folder that holds what Lanewise keeps between runs."""

from __future__ import annotations

import os
from pathlib import Path


def home() -> Path:
    if chosen := os.environ.get("LANEWISE_HOME"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lanewise"
