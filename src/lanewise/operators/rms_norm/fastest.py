"""`lw.ops.rms_norm`: whichever of the top three rungs suits the rows."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from lanewise.devices.interface import Device
from lanewise.operators.hip import HipFile
from lanewise.operators.operands import read_number
from lanewise.operators.plans import Plans
from lanewise.operators.rowwise.calls import first_call
from lanewise.operators.rowwise.problem import RowOperator
from lanewise.operators.spec import FLOAT32_EPSILON

RUNGS = Path(__file__).parent / "hip"
RMS_NORM = RowOperator(
    "rms_norm",
    files={
        "block": HipFile(RUNGS / "04_row_in_registers.hip"),
        "split": HipFile(RUNGS / "05_split_rows.hip"),
        "cluster": HipFile(RUNGS / "06_clusters.cu"),
    },
    is_weighted=True,
)
EPS = 1e-6

_plans = Plans()


def rms_norm(
    x: Any, weight: Any = None, eps: float | None = EPS, simulator: Device | None = None
) -> Any:
    if (out := _plans.repeat((x, weight), eps)) is not None:
        return out

    added = FLOAT32_EPSILON if eps is None else read_number(eps, "eps")
    out, gpu, launch = first_call(RMS_NORM, x, weight, added, simulator)
    if launch:
        _plans.remember([x, weight], out, gpu, launch, key=eps)
    return out
