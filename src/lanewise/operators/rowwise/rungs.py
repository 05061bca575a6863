"""Launches the HIP rungs of a ladder of rows."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import TYPE_CHECKING

from lanewise.devices.interface import Device
from lanewise.operators.chips import chip_of
from lanewise.operators.hip import HipFile, float_bytes, index_bytes, prepare
from lanewise.operators.operands import read
from lanewise.operators.rowwise.launches import plan_variant
from lanewise.operators.rowwise.problem import Problem, RowOperator
from lanewise.operators.rowwise.variants import variants
from lanewise.results.kernels import LaunchShape

if TYPE_CHECKING:
    from torch import Tensor


def launch_rung(
    operator: RowOperator,
    rung: HipFile,
    device: Device,
    x: Tensor,
    weight: Tensor | None,
    out: Tensor,
    eps: float = 0,
) -> None:
    """The rungs that `lw.ops` uses each add a way, and leave other rows to the rungs below."""
    weight_layout = None if weight is None else read(weight, "weight")[2]
    problem = Problem(operator, read(x, "x")[2], weight_layout, eps)
    addresses = x.data_ptr(), 0 if weight is None else weight.data_ptr(), out.data_ptr()
    ways = [way for way, file in operator.files.items() if file.path.name <= rung.path.name]
    for variant in variants(problem, chip_of(device)):
        if variant.way in ways:
            plan_variant(device, problem, variant)(*addresses)
            return
    if ways:
        rung = _below(operator.files["block"].path)
    _launch_plain(rung, device, problem, addresses)


def _launch_plain(
    rung: HipFile, device: Device, problem: Problem, addresses: tuple[int, ...]
) -> None:
    """Its kernel takes (x, out, rows, columns), or (x, weight, out, rows, columns, eps)."""
    blocks = -(-problem.rows // rung.constants.get("ROWS_PER_BLOCK", 1))
    shape = LaunchShape((blocks, 1, 1), (rung.constants["THREADS"], 1, 1))
    kernel = rung.kernels(device, problem.x.dtype)[problem.operator.name]
    sizes, extents = [index_bytes(problem.rows), index_bytes(problem.columns)], problem.extents()
    if problem.weight:
        values = [*sizes, float_bytes(problem.eps)]
        prepare(kernel, shape, problem.x.gpu, extents, values)(*addresses)
    else:
        prepare(kernel, shape, problem.x.gpu, extents[::2], sizes)(*addresses[::2])


@functools.cache
def _below(rung: Path) -> HipFile:
    return HipFile(max(each for each in rung.parent.glob("*.hip") if each.name < rung.name))
