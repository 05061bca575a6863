"""A device's peaks: measured on it and kept, from its data sheet, or from the simulator's model."""

from __future__ import annotations

import contextlib
import datetime
import json
import math
import os
import re
import struct
import tomllib
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from lanewise.compiler.cache import digest
from lanewise.compiler.options import Options
from lanewise.compiler.units import load_unit
from lanewise.devices.interface import Buffer
from lanewise.devices.selection import open_gpu
from lanewise.measure.clocks import GpuClock
from lanewise.measure.conditions import exact_float32, versions
from lanewise.measure.timer import Work, time_together
from lanewise.results.errors import UnsupportedError
from lanewise.results.kernels import LaunchShape
from lanewise.results.peaks import Peaks
from lanewise.targets import Target
from lanewise.targets.home import home
from lanewise.targets.performance import load_speeds

HERE = Path(__file__).parent
ARRAY_BYTES = 2 << 30
MATRIX_SIDES = (4096, 8192)
CHAINS, STEPS, THREADS, BLOCKS_PER_UNIT = 16, 4096, 256, 32
ROUNDS = 5

Rate = Callable[[Work, float], float]
"""From work and the amount that it does, the amount that it does in a microsecond."""


def measured_peaks(index: int, afresh: bool = False) -> Peaks:
    """Measured once for each card, driver and PyTorch, in a second or two."""
    import torch

    card, software = torch.cuda.get_device_properties(index), versions(index)
    key = digest(card.name, str(card.uuid), software["driver"], software["torch"])
    file = home() / "peaks" / f"{key}.json"
    if not afresh and (kept := read_peaks(file)):
        return kept
    with torch.cuda.device(index), exact_float32():
        peaks = _measure(index)
    torch.cuda.empty_cache()
    with contextlib.suppress(OSError):  # then they are measured again next time
        file.parent.mkdir(parents=True, exist_ok=True)
        scratch = file.with_suffix(f".{os.getpid()}")
        scratch.write_text(json.dumps(asdict(peaks)))
        scratch.replace(file)
    return peaks


def read_peaks(file: Path) -> Peaks | None:
    """None if the file is missing or damaged."""
    try:
        peaks = Peaks(**json.loads(file.read_text()))
        figures = [peaks.dram_gbs, *peaks.tflops.values()]
        return peaks if all(0 < it < math.inf for it in figures) else None
    except (OSError, ValueError, TypeError, AttributeError):
        return None


def data_sheet(product: str) -> Peaks | None:
    sheets = tomllib.loads((HERE / "data_sheets.toml").read_text(encoding="utf-8"))
    for name, sheet in sheets.items():
        if re.search(sheet["card"], product, re.IGNORECASE):
            dram_gbs, fp32, matrix = sheet["figures"]
            return Peaks(dram_gbs, _by_type(fp32, matrix), f"data sheet of the {name}")
    return None


def modelled_peaks(target: Target) -> Peaks:
    """What predictions are set against: the model's own bandwidth, and the chip's rated TFLOPS."""
    dram, sheet = load_speeds(target.name).dram, data_sheet(target.product)
    fp32 = {"float32": 2 * target.lanes_per_clock * target.clock_mhz / 1e6}
    return Peaks(max(dram.read_gbs, dram.write_gbs), sheet.tflops if sheet else fp32, "modelled")


def _by_type(fp32: float, matrix: float) -> dict[str, float]:
    return {"float32": fp32, "float16": matrix, "bfloat16": matrix}


def _measure(index: int) -> Peaks:
    clock = GpuClock(index)

    def rate(work: Work, amount: float) -> float:
        return amount / time_together([work], clock, ROUNDS)[0].min_us

    copy_gbs, dram_gbs = _bandwidths(rate)
    tflops = {dtype: _matmul_tflops(dtype, rate) for dtype in ("float32", "float16", "bfloat16")}
    with contextlib.suppress(UnsupportedError):  # no compiler
        tflops["float32"] = max(tflops["float32"], _multiply_add_tflops(index, rate))
    known = {dtype: round(it, 2) for dtype, it in tflops.items() if it}
    return Peaks(round(dram_gbs), known, f"measured on {datetime.date.today()}", round(copy_gbs))


def _bandwidths(rate: Rate) -> tuple[float, float]:
    """A copy's, and the best of copying, reading and writing."""
    import torch

    size_bytes = min(ARRAY_BYTES, torch.cuda.mem_get_info()[0] // 4)
    source = torch.randn(size_bytes // 4, device="cuda")
    target = torch.empty_like(source)
    copy = rate(lambda: target.copy_(source), 2 * size_bytes)
    one_way = [rate(work, size_bytes) for work in (source.sum, lambda: target.fill_(1.5))]
    return copy / 1e3, max(copy, *one_way) / 1e3


def _matmul_tflops(dtype: str, rate: Rate) -> float:
    """The vendor library's best, on random values: zeros draw less power, and run faster."""
    import torch

    def at(side: int) -> float:
        a, b = torch.randn(2, side, side, dtype=getattr(torch, dtype), device="cuda")
        return rate(lambda: a @ b.mT, 2 * side**3) / 1e6

    best = 0.0
    with contextlib.suppress(RuntimeError):  # no room, or no library for this card and type
        for side in MATRIX_SIDES[:1] if dtype == "float32" else MATRIX_SIDES:
            best = max(best, at(side))
    return best


def _multiply_add_tflops(index: int, rate: Rate) -> float:
    """Libraries fall well short of the fp32 peak, most of all on Radeons."""
    import torch

    unit = load_unit(HERE / "multiply_add.hip", Options())
    (kernel,) = open_gpu(index).load(unit, [f"multiply_add<{CHAINS}, {STEPS}>"])
    blocks = BLOCKS_PER_UNIT * torch.cuda.get_device_properties(index).multi_processor_count
    out = torch.empty(blocks * THREADS, device="cuda")
    shape = LaunchShape((blocks, 1, 1), (THREADS, 1, 1))
    arguments: list[Buffer | bytes] = [
        Buffer(out.data_ptr(), out.nbytes, on_gpu=True),
        struct.pack("f", 0.999),
    ]
    stream = torch.cuda.current_stream().cuda_stream
    flops = 2 * CHAINS * STEPS * out.numel()
    return rate(lambda: kernel.launch(shape, arguments, stream), flops) / 1e6
