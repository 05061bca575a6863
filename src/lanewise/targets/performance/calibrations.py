"""Figures measured on the user's own card, which take the place of those shipped for its chip."""

from __future__ import annotations

from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from lanewise.targets.tuning_files import read_file, tuning_folder, write_file


@dataclass(frozen=True)
class Calibration:
    """The figures are those of `Dram` and `Blocks`."""

    product: str
    read_gbs: float
    write_gbs: float
    turnaround: float
    launch_us: float

    def facts(self) -> dict[str, Any]:
        """As in a chip's own file."""
        dram = {name: getattr(self, name) for name in ("read_gbs", "write_gbs", "turnaround")}
        return {"dram": dram, "blocks": {"launch_us": self.launch_us}}


def calibration_file(chip: str) -> Path:
    return tuning_folder() / f"{chip}.json"


def load_calibration(chip: str) -> Calibration | None:
    return read_file(calibration_file(chip), _parse)


def save_calibration(chip: str, calibration: Calibration) -> None:
    write_file(calibration_file(chip), asdict(calibration), _parse)


def _parse(document: dict[str, Any]) -> Calibration:
    figures = {each.name: float(document[each.name]) for each in fields(Calibration)[1:]}
    for name, figure in figures.items():
        if not (0 if name == "turnaround" else 0.01) <= figure < 1e6:
            raise ValueError(f"its {name} is {figure}")
    return Calibration(str(document["product"]), **figures)
