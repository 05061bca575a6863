"""From a layer and its tensors to a launch that lacks only their addresses."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from lanewise.compiler.options import Options
from lanewise.compiler.units import unit_from_text
from lanewise.devices.interface import Device, LoadedKernel
from lanewise.models.conv.layers import Layer, Reduction, words
from lanewise.models.conv.sources import THREADS, Source
from lanewise.models.conv.tilings import Tiling, best_tiling
from lanewise.operators.chips import chip_of
from lanewise.operators.divisors import divisors
from lanewise.operators.hip import INCLUDE, PACK_BYTES, Extent, HipFile, Launch, prepare
from lanewise.operators.operands import device_of
from lanewise.results.kernels import LaunchShape

KERNELS = Path(__file__).parent / "kernels"
CONVOLUTION = HipFile(KERNELS / "convolution.hip")
WINDOW = HipFile(KERNELS / "window.hip")

MAX_LANES = 16
MAX_WINDOW_LDS_BYTES = 32 << 10
WINDOW_BLOCKS_PER_MULTIPROCESSOR = 16


class Operands(NamedTuple):
    """In the kernels' order. `affine` is a float32 scale and shift for each channel of `out`."""

    x: Tensor
    weights: Tensor | None
    affine: Tensor | None
    residual: Tensor | None
    out: Tensor

    def addresses(self) -> list[int]:
        return [0 if it is None else it.data_ptr() for it in self]


def pitch_of(image: Tensor) -> int | None:
    """The elements from one pixel to the next, if these are channels of a channels-last buffer."""
    (images, channels, height, width), strides = image.shape, image.stride()
    axes = (width, strides[3], 1), (height, strides[2], width), (images, strides[0], height * width)
    long = [(stride, pixels) for size, stride, pixels in axes if size > 1]
    pitch = long[0][0] if long else channels
    is_even = all(stride == pitch * pixels for stride, pixels in long)
    return pitch if is_even and (channels == 1 or strides[1] == 1) else None


def widest_access(channels: int, *images: Tensor | None) -> int:
    """How many neighbouring channels one aligned access can move in all of these, up to a pack."""
    given = [it for it in images if it is not None]
    size = given[0].element_size()
    counts = [math.gcd(pitch_of(it) or 1, it.data_ptr() // size) for it in given]
    return math.gcd(PACK_BYTES // size, channels, *counts)


def allows_tf32() -> bool:
    """Whether torch lets its own convolutions round floats."""
    cudnn: Any = torch.backends.cudnn
    return bool(cudnn.enabled and cudnn.conv.fp32_precision == "tf32")


def tiling_for(layer: Layer, gpu: int) -> Tiling | None:
    return best_tiling(layer, chip_of(device_of(gpu, None)))


def launch_for(layer: Layer, operands: Operands, starts_early: bool) -> Launch:
    if layer.reduction is not Reduction.DENSE:
        return window_launch(layer, operands, starts_early)
    tiling = tiling_for(layer, operands.x.get_device())
    assert tiling, "a layer with none stays the library's"
    return convolution_launch(tiling, operands, starts_early)


def convolution_launch(tiling: Tiling, operands: Operands, starts_early: bool) -> Launch:
    layer, (x, weights, _, residual, out) = tiling.layer, operands
    assert weights is not None
    device = device_of(x.get_device(), None)
    taps_innermost = weights.is_contiguous()
    window = (1, 1) if tiling.is_flat else (layer.y.window, layer.x.window)
    rounds = layer.dtype == "float32" and x.is_cuda and allows_tf32()
    flags = taps_innermost and not tiling.is_flat, layer.gathers, rounds
    kernel = CONVOLUTION.kernel(
        device, "convolution", layer.dtype, tiling.wave_tile, *window, *flags
    )
    (rows, columns), (down, across) = tiling.rectangle, tiling.tiles
    chunk_packs, threads = tiling.chunk // layer.pack, tiling.waves * chip_of(device).wave_size
    tiles = words(
        *divisors(tiling.waves_m, tiling.waves_n),
        tiling.waves_k,
        *divisors(tiling.block_m),
        tiling.block_n,
        rows,
        *divisors(columns, across, down, tiling.patch[1]),
        tiling.patch_pixels,
        tiling.depth,
        *divisors(chunk_packs),
        *_sharing(chunk_packs * tiling.taps, threads),
        *_sharing(chunk_packs, threads),
        *divisors(tiling.out_packs),
        tiling.tables_bytes,
        widest_access(layer.out_channels, residual, out) == layer.pack,
    )
    gathering = words(
        *x.stride(), taps_innermost, *divisors(layer.channels, layer.taps, layer.x.window)
    )
    shape = LaunchShape(tiling.grid, (threads, 1, 1), tiling.lds_bytes)
    return _prepared(kernel, shape, layer, operands, starts_early, tiles, gathering)


def _sharing(packs: int, threads: int) -> list[int]:
    lanes = max(it for it in range(1, threads // 4 + 1) if not packs % it)
    return [packs, *divisors(lanes), threads // lanes]


def window_launch(layer: Layer, operands: Operands, starts_early: bool) -> Launch:
    x, _, _, residual, out = operands
    device, threads = device_of(x.get_device(), None), WINDOW.constants["THREADS"]
    multiprocessors = chip_of(device).multiprocessors
    width = widest_access(layer.channels, x, residual, out)
    # A small image has too few packs to occupy the chip, and each thread too long a chain of work.
    is_small = out.numel() < layer.pack * threads * 2 * multiprocessors and layer.taps > 1
    width = min(width, 2) if is_small or width < layer.pack else width
    kernel = WINDOW.kernel(
        device, "window", layer.dtype, int(layer.reduction), layer.y.window, layer.x.window, width
    )
    runs = layer.channels // width
    lane_bytes = 4 * layer.taps * width  # of its weights, as floats
    across = -(-runs // min(MAX_LANES, MAX_WINDOW_LDS_BYTES // lane_bytes))
    lanes = -(-runs // across)
    most = -(-WINDOW_BLOCKS_PER_MULTIPROCESSOR * multiprocessors // across)
    grid = min(-(-layer.out_pixels // (threads // lanes)), most), across, 1
    lds_bytes = lanes * lane_bytes if layer.reduction is Reduction.WEIGHTED else 0
    windows = words(*divisors(lanes, layer.y.stride, layer.x.stride))
    shape = LaunchShape(grid, (threads, 1, 1), lds_bytes)
    return _prepared(kernel, shape, layer, operands, starts_early, windows)


def formula_launch(source: Source, tensors: Sequence[Tensor]) -> Launch:
    """The last tensor is the output."""
    out = tensors[-1]
    device: Any = device_of(out.get_device(), None)  # every kind of it can be hashed
    shape = chip_of(device).starting_early(LaunchShape((source.blocks, 1, 1), (THREADS, 1, 1)))
    extents = [Extent(span_bytes(it), it is out) for it in tensors]
    return prepare(_formula_kernel(device, source.text), shape, out.get_device(), extents, ())


@functools.cache
def _formula_kernel(device: Device, text: str) -> LoadedKernel:
    unit = unit_from_text(text, Options(include_dirs=(str(INCLUDE), str(KERNELS))))
    return device.load(unit, ["formula"])[0]


def _prepared(
    kernel: LoadedKernel,
    shape: LaunchShape,
    layer: Layer,
    operands: Operands,
    starts_early: bool,
    *more: bytes,
) -> Launch:
    x, _, _, residual, out = operands
    gpu = x.get_device()
    if starts_early:
        shape = chip_of(device_of(gpu, None)).starting_early(shape)
    pitches = [0 if it is None else pitch_of(it) or 0 for it in (x, residual, out)]
    extents = [Extent(0 if it is None else span_bytes(it), it is out) for it in operands]
    values = layer.geometry_bytes(*pitches), layer.epilogue_bytes(residual is not None), *more
    return prepare(kernel, shape, gpu, extents, values)


def span_bytes(tensor: Tensor) -> int:
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    return (1 + sum((size - 1) * stride for size, stride in steps)) * tensor.element_size()
