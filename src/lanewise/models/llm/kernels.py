"""The kernels in hip/, compiled for one network's sizes, as functions of dense tensors."""

from __future__ import annotations

import functools
import math
from pathlib import Path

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
AHEAD = [0, 0]

Argument = Tensor | int | float | bytes | None


@functools.cache
def _load(device: Device, file: HipFile, *instances: str) -> list[LoadedKernel]:
    """In one run of the compiler, most of whose time goes on the headers."""
    distinct = list(dict.fromkeys(instances))
    loaded = device.load(file.unit, distinct)
    return [loaded[distinct.index(it)] for it in instances]


class _Kernels:
    def __init__(self, device: Device, network: Network):
        self.network, self.chip = network, chip_of(device)

    def _launch(
        self,
        kernel: LoadedKernel,
        grid: Dim3,
        threads: int,
        *arguments: Argument,
        early: bool = True,
    ) -> None:
        shape, place = LaunchShape(grid, (threads, 1, 1)), self.network.embedding
        stream = torch._C._cuda_getCurrentRawStream(place.get_device()) if place.is_cuda else 0
        values = [_value(it) for it in arguments]
        kernel.launch(self.chip.starting_early(shape) if early else shape, values, stream)


def _value(argument: Argument) -> Buffer | bytes:
    if isinstance(argument, Tensor):
        return Buffer(argument.data_ptr(), argument.nbytes, argument.is_cuda)
    if isinstance(argument, int):
        return int_bytes(argument)
    if isinstance(argument, float):
        return float_bytes(argument)
    return Buffer(0, 0, False) if argument is None else argument


class Projections(_Kernels):
    """For `batch` vectors, up to MAX_FUSED_BATCH."""

    def __init__(self, device: Device, network: Network, batch: int):
        super().__init__(device, network)
        layer = network.layers[0]
        roles = {
            "qkv": ("project_qkv", layer.q),
            "o": ("project_add", layer.o),
            "swiglu": ("project_swiglu", layer.gate),
            "down": ("project_add", layer.down),
            "logits": ("project_logits", network.head),
        }
        self._tilings = {
            role: tilings.projection(self.chip, network, batch, linear.depth, role)
            for role, (_, linear) in roles.items()
        }
        names = (instance(roles[role][0], network.dtype, *it) for role, it in self._tilings.items())
        self._kernels = dict(zip(roles, _load(device, PROJECT, *names), strict=True))

    def _project(self, role: str, lines: list[int], *arguments: Argument) -> None:
        tiling = self._tilings[role]
        blocks = sum(-(-it // tiling.lines) for it in lines)
        self._launch(self._kernels[role], (blocks, 1, 1), tiling.threads, *arguments)

    def qkv(self, x: Tensor, layer: Layer, q: Tensor, k: Tensor, v: Tensor) -> None:
        lines = [layer.q.lines, layer.k.lines, layer.v.lines]
        weights = layer.attention_gain, *layer.q, *layer.k, *layer.v
        self._project(
            "qkv",
            lines,
            x,
            *weights,
            q,
            k,
            v,
            *lines[:2],
            self.network.eps,
            layer.o.weight,
            min(AHEAD[0], layer.o.weight.nbytes),
        )

    def add(self, role: str, x: Tensor, linear: Linear, residual: Tensor, layer=None) -> None:
        ahead = (layer.gate.weight, layer.up.weight, AHEAD[1]) if layer else (None, None, 0)
        self._project(role, [linear.lines], x, *linear, residual, linear.lines, *ahead)

    def swiglu(self, x: Tensor, layer: Layer, out: Tensor) -> None:
        weights, lines = (layer.mlp_gain, *layer.gate, *layer.up), layer.gate.lines
        self._project("swiglu", [2 * lines], x, *weights, out, lines, self.network.eps)

    def logits(self, x: Tensor, out: Tensor) -> None:
        gain, head = self.network.gain, self.network.head
        self._project("logits", [head.lines], x, gain, *head, out, head.lines, self.network.eps)


class Attention(_Kernels):
    """For one new token of each of `batch` sequences, at `positions`."""

    def __init__(self, device: Device, network: Network, turns: Tensor, positions: Tensor):
        super().__init__(device, network)
        self._turns, self._positions = turns, positions
        batch, heads = len(positions), network.heads
        self._tiling, splits = tilings.attention(self.chip, network, batch, len(turns))
        self._grid = heads // self._tiling.heads, splits, batch
        (self._kernel,) = _load(device, ATTEND, instance("attend", network.dtype, *self._tiling))
        self._parts = turns.new_empty(batch, heads, splits, network.head_size + 2)
        self._arrivals = positions.new_zeros(batch, heads)

    def __call__(
        self, q: Tensor, k: Tensor, v: Tensor, layer: Layer, cache: Tensor, out: Tensor
    ) -> None:
        network = self.network
        self._launch(
            *(self._kernel, self._grid, self._tiling.threads),
            *(q, k, v, layer.q_gain, layer.k_gain, self._turns, self._positions, *cache),
            *(self._parts, self._arrivals, out, network.heads // network.kv_heads),
            *(len(self._turns), layer.window, network.scale, network.eps),
        )


class Rows(_Kernels):
    """For any number of rows."""

    def __init__(self, device: Device, network: Network):
        super().__init__(device, network)
        dtype, layer = network.dtype, network.layers[0]
        self._threads = ROWS.constants["THREADS"]
        self._width = math.gcd(layer.gate.depth, layer.gate.lines, network.alignment)
        self._add_norm, self._swiglu, self._rotate = _load(
            device,
            ROWS,
            instance("add_norm", dtype, self._width),
            instance("swiglu", dtype, self._width),
            instance("rotate", dtype, network.head_size),
        )

    def add_norm(self, residual: Tensor, update: Tensor | None, gain: Tensor) -> Tensor:
        out, (rows, columns) = torch.empty_like(residual), residual.shape
        arguments = residual, update, gain, out, columns, self.network.eps
        self._launch(self._add_norm, (rows, 1, 1), self._threads, *arguments, early=False)
        return out

    def swiglu(self, gate: Tensor, up: Tensor) -> Tensor:
        grid = -(-up.numel() // (self._threads * self._width)), 1, 1
        self._launch(
            self._swiglu, grid, self._threads, gate, up, index_bytes(up.numel()), early=False
        )
        return up

    def rotate(
        self, q: Tensor, k: Tensor, v: Tensor, layer: Layer, turns: Tensor, cache: Tensor
    ) -> None:
        heads, kv_heads, batch = self.network.heads, self.network.kv_heads, cache.shape[1]
        grid = len(q) // batch, -(-(heads + 2 * kv_heads) * 32 // self._threads), batch
        self._launch(
            *(
                self._rotate,
                grid,
                self._threads,
                q,
                k,
                v,
                layer.q_gain,
                layer.k_gain,
                turns,
                *cache,
            ),
            *(heads, kv_heads, len(turns), self.network.eps),
            early=False,
        )


class Choice(_Kernels):
    """It never chooses a token that is set in `banned`."""

    def __init__(self, device: Device, network: Network, batch: int):
        super().__init__(device, network)
        (self._kernel,) = _load(device, CHOOSE, "choose")
        zeros = network.embedding.new_zeros
        self.banned = zeros(network.head.lines, dtype=torch.bool)
        self._scratch = zeros(batch, dtype=torch.int64), zeros(batch, dtype=torch.int32)

    def __call__(self, logits: Tensor, positions: Tensor, tokens: Tensor, history: Tensor) -> None:
        batch, vocabulary = logits.shape
        grid = -(-vocabulary // LOGITS_PER_BLOCK), batch, 1
        self._launch(
            *(self._kernel, grid, CHOOSE.constants["THREADS"], logits, self.banned, *self._scratch),
            *(positions, tokens, history, vocabulary, history.shape[1]),
        )
