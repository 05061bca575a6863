"""The kernels in hip/, compiled for one network's sizes, as functions of dense tensors."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from lanewise.devices.interface import Buffer, Device, LoadedKernel
from lanewise.models.llm import tilings
from lanewise.models.llm.network import Layer, Linear, Network
from lanewise.operators.chips import chip_of
from lanewise.operators.hip import HipFile, float_bytes, index_bytes, instance, int_bytes
from lanewise.results.kernels import Dim3, LaunchShape

PROJECT, ATTEND, ROWS, CHOOSE = (
    HipFile(Path(__file__).parent / "hip" / f"{name}.hip")
    for name in ("project", "attend", "rows", "choose")
)
LOGITS_PER_BLOCK = 1024

Argument = Tensor | int | float | bytes | None
Launch = Callable[..., None]
"""It takes the grid, the threads of a block, a tensor on the device, and the other arguments."""


@functools.cache
def _compiled(device: Any, file: HipFile, *instances: str) -> Future[Sequence[LoadedKernel]]:
    """In the background, so that the files and the prompt's operators all compile at once."""
    worker = ThreadPoolExecutor(1)
    kernels = worker.submit(device.load, file.unit, instances)
    worker.shutdown(wait=False)
    return kernels


def _load(device: Device, file: HipFile, *instances: str) -> list[Launch]:
    """They start early, so each must call `await_earlier_kernel`."""
    distinct, chip = list(dict.fromkeys(instances)), chip_of(device)
    kernels = _compiled(device, file, *distinct)  # type: ignore[arg-type]  # every kind hashes

    def launch(index: int, grid: Dim3, threads: int, first: Tensor, *others: Argument) -> None:
        shape = LaunchShape(grid, (threads, 1, 1))
        stream = torch._C._cuda_getCurrentRawStream(first.get_device()) if chip.card else 0
        values = [_value(it) for it in (first, *others)]
        kernels.result()[index].launch(chip.starting_early(shape), values, stream)

    return [functools.partial(launch, distinct.index(it)) for it in instances]


def _value(argument: Argument) -> Buffer | bytes:
    if isinstance(argument, Tensor):
        return Buffer(argument.data_ptr(), argument.nbytes, argument.is_cuda)
    if isinstance(argument, int):
        return int_bytes(argument)
    if isinstance(argument, float):
        return float_bytes(argument)
    return Buffer(0, 0, False) if argument is None else argument


class Projections:
    """For `batch` vectors, up to `tilings.most_fused`."""

    def __init__(self, device: Device, network: Network, batch: int):
        self._network, layer, head = network, network.layers[0], network.head
        roles = {
            "qkv": ("project_qkv", [layer.q.lines, layer.k.lines, layer.v.lines], layer.q.depth),
            "o": ("project_add", [layer.o.lines], layer.o.depth),
            "swiglu": ("project_swiglu", [2 * layer.up.lines], layer.up.depth),
            "down": ("project_add", [layer.down.lines], layer.down.depth),
            "logits": ("project_logits", [head.lines], head.depth),
        }
        names, shapes = [], []
        for name, lines, depth in roles.values():
            tiling = tilings.projection(chip_of(device), network, batch, sum(lines), depth)
            names.append(instance(name, network.dtype, *tiling))
            shapes.append(((sum(-(-it // tiling.lines) for it in lines), 1, 1), tiling.threads))
        self._launches = {
            role: functools.partial(launch, *shape)
            for role, launch, shape in zip(
                roles, _load(device, PROJECT, *names), shapes, strict=True
            )
        }

    def qkv(self, x: Tensor, layer: Layer, q: Tensor, k: Tensor, v: Tensor) -> None:
        weights = layer.attention_gain, *layer.q, *layer.k, *layer.v
        self._launches["qkv"](x, *weights, q, k, v, layer.q.lines, layer.k.lines, self._network.eps)

    def add(self, role: str, x: Tensor, linear: Linear, residual: Tensor) -> None:
        self._launches[role](x, *linear, residual, linear.lines)

    def swiglu(self, x: Tensor, layer: Layer, out: Tensor) -> None:
        weights = layer.mlp_gain, *layer.gate, *layer.up
        self._launches["swiglu"](x, *weights, out, layer.up.lines, self._network.eps)

    def logits(self, x: Tensor, out: Tensor) -> None:
        network = self._network
        self._launches["logits"](
            x, network.gain, *network.head, out, network.head.lines, network.eps
        )


class Attention:
    """For one new token of each sequence, at `positions`. `turns` is as long as the cache."""

    def __init__(self, device: Device, network: Network, turns: Tensor, positions: Tensor):
        self._network, self._turns, self._positions = network, turns, positions
        batch, heads = len(positions), network.heads
        tiling, splits = tilings.attention(chip_of(device), network, batch, len(turns))
        (launch,) = _load(device, ATTEND, instance("attend", network.dtype, *tiling))
        self._launch = functools.partial(
            launch, (heads // tiling.heads, splits, batch), tiling.threads
        )
        parts = turns.new_empty(batch, heads, splits, network.head_size + 2)
        self._scratch = parts, positions.new_zeros(batch, heads)

    def __call__(
        self, q: Tensor, k: Tensor, v: Tensor, layer: Layer, cache: Tensor, out: Tensor
    ) -> None:
        network = self._network
        inputs = q, k, v, layer.q_gain, layer.k_gain, self._turns, self._positions
        sizes = network.heads // network.kv_heads, len(self._turns), layer.window
        self._launch(*inputs, *cache, *self._scratch, out, *sizes, network.scale, network.eps)


class Rows:
    """For any number of rows."""

    def __init__(self, device: Device, network: Network):
        self._network, self._threads = network, ROWS.constants["THREADS"]
        dtype, up = network.dtype, network.layers[0].up
        self._width = math.gcd(up.depth, up.lines, network.alignment)
        names = (
            instance("add_norm", dtype, self._width),
            instance("swiglu", dtype, self._width),
            instance("rotate", dtype, network.head_size),
        )
        self._add_norm, self._swiglu, self._rotate = _load(device, ROWS, *names)

    def add_norm(self, residual: Tensor, update: Tensor | None, gain: Tensor) -> Tensor:
        out, (rows, columns) = torch.empty_like(residual), residual.shape
        arguments = residual, update, gain, out, columns, self._network.eps
        self._add_norm((rows, 1, 1), self._threads, *arguments)
        return out

    def swiglu(self, gate: Tensor, up: Tensor) -> Tensor:
        grid = -(-up.numel() // (self._threads * self._width)), 1, 1
        self._swiglu(grid, self._threads, gate, up, index_bytes(up.numel()))
        return up

    def rotate(
        self, q: Tensor, k: Tensor, v: Tensor, layer: Layer, turns: Tensor, cache: Tensor
    ) -> None:
        heads, kv_heads, batch = self._network.heads, self._network.kv_heads, cache.shape[1]
        grid = len(q) // batch, -(-(heads + 2 * kv_heads) * 32 // self._threads), batch
        arrays = q, k, v, layer.q_gain, layer.k_gain, turns, *cache
        self._rotate(grid, self._threads, *arrays, heads, kv_heads, len(turns), self._network.eps)


class Choice:
    """It never chooses a token that is set in `banned`."""

    def __init__(self, device: Device, network: Network, batch: int):
        (launch,) = _load(device, CHOOSE, "choose")
        vocabulary, zeros = network.head.lines, network.embedding.new_zeros
        grid = -(-vocabulary // LOGITS_PER_BLOCK), batch, 1
        self._launch = functools.partial(launch, grid, CHOOSE.constants["THREADS"])
        self.banned = zeros(vocabulary, dtype=torch.bool)
        self._scratch = zeros(batch, dtype=torch.int64), zeros(batch, dtype=torch.int32)

    def __call__(self, logits: Tensor, positions: Tensor, tokens: Tensor, history: Tensor) -> None:
        sizes = logits.shape[1], history.shape[1]
        self._launch(logits, self.banned, *self._scratch, positions, tokens, history, *sizes)
