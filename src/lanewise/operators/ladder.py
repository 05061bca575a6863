"""An operator's rungs: the numbered files in its hip/ and triton/ folders."""

from __future__ import annotations

import functools
import importlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lanewise.devices.interface import Device
from lanewise.operators.chips import FEATURES, chip_of
from lanewise.operators.hip import HipFile
from lanewise.operators.spec import FOLDER, Operator

Language = Literal["hip", "triton"]
_SUFFIXES: dict[Language, tuple[str, ...]] = {"hip": (".hip", ".cu"), "triton": (".py",)}


@dataclass(frozen=True)
class Rung:
    """Its opening comment may narrow it, with lines like `Needs: wmma` and `Types: float16`."""

    operator: Operator
    language: Language
    path: Path

    @property
    def name(self) -> str:
        return f"{self.language}/{self.path.stem}"

    @property
    def idea(self) -> str:
        """The file's first line."""
        return self._opening.partition("\n")[0].lstrip("/# ")

    @property
    def needs(self) -> tuple[str, ...]:
        """Names from `chips.FEATURES`. A portable rung needs none."""
        return self._listed("Needs")

    @property
    def dtypes(self) -> tuple[str, ...]:
        return self._listed("Types") or self.operator.dtypes

    def obstacle(self, device: Device, dtype: str) -> str | None:
        """Why the rung is not meant for this device or type."""
        if lacking := [each for each in self.needs if each not in chip_of(device).features]:
            return f"needs {FEATURES[lacking[0]]}"
        return None if dtype in self.dtypes else f"takes only {' and '.join(self.dtypes)}"

    def launcher(self, device: Device) -> Callable[..., None]:
        """To be called with dense, aligned tensors: the inputs, the scratch arrays, the output."""
        if self.language == "hip":
            return functools.partial(self.operator.launch_hip, HipFile(self.path), device)
        module = f"{__package__}.{self.operator.name}.triton.{self.path.stem}"
        launch: Callable[..., None] = importlib.import_module(module).launch
        return launch

    @functools.cached_property
    def _opening(self) -> str:
        return self.path.read_text(encoding="utf-8").partition("\n\n")[0]

    def _listed(self, label: str) -> tuple[str, ...]:
        line = re.search(rf"^(?://|#) {label}:(.*)", self._opening, re.MULTILINE)
        return tuple(re.findall(r"\w+", line[1])) if line else ()


def ladder(operator: Operator) -> list[Rung]:
    """From naive to tuned, in HIP and then in Triton."""
    return [
        Rung(operator, language, path)
        for language, suffixes in _SUFFIXES.items()
        for path in sorted((FOLDER / operator.name / language).glob("[0-9][0-9]_*"))
        if path.suffix in suffixes
    ]
