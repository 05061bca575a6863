"""`lw.ops.softmax`: whichever of the top three rungs suits the rows."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from lanewise.devices.interface import Device
from lanewise.operators.hip import HipFile
from lanewise.operators.plans import Plans
from lanewise.operators.rowwise.calls import first_call
from lanewise.operators.rowwise.problem import RowOperator

RUNGS = Path(__file__).parent / "hip"
SOFTMAX = RowOperator(
    "softmax",
    files={
        "block": HipFile(RUNGS / "05_row_in_registers.hip"),
        "split": HipFile(RUNGS / "06_split_rows.hip"),
        "cluster": HipFile(RUNGS / "07_clusters.cu"),
    },
    is_weighted=False,
)

_plans = Plans()


def softmax(x: Any, simulator: Device | None = None) -> Any:
    if (out := _plans.repeat((x, None))) is not None:
        return out

    out, gpu, launch = first_call(SOFTMAX, x, None, 0, simulator)
    if launch:
        _plans.remember([x, None], out, gpu, launch)
    return out
