"""Runs a network on a batch of sequences: a prompt at once, and then a token at a time."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from lanewise.devices.interface import Device
from lanewise.models.llm import kernels
from lanewise.models.llm.network import Layer, Linear, Network
from lanewise.models.llm.replays import Replays
from lanewise.models.llm.sampling import Sampler, settings_of
from lanewise.models.llm.tilings import most_fused
from lanewise.operators.attention.fastest import DTYPES, attention
from lanewise.operators.chips import chip_of
from lanewise.operators.matmul.fastest import matmul
from lanewise.targets.rounding import round_up

PROMPT_BUCKET = 64  # on a GPU, prompts are padded to a multiple, and share its graph
MAX_CAPTURED_ROWS = 2048  # with more, the host keeps ahead of the GPU anyway
MASKED_QUERIES = 1024  # at a time, which bounds the size of a mask

Attend = Callable[[Tensor, Tensor, Tensor, Layer, Tensor], Tensor]


class Decoder:
    """A static cache of `capacity` tokens for each of `batch` sequences, and its graphs.

    The cache holds no padding: each sequence starts at 0 and has a position of its own. `prefill`
    and `step` only queue work. It leaves `logits`, the likeliest token in `tokens`, and where that
    will stand in `positions`. It also writes the token at that place in `history`, on the host.
    """

    def __init__(self, device: Device, network: Network, batch: int, capacity: int):
        self.network, self.batch, self.capacity = network, batch, capacity
        self._device, self.on_gpu = device, chip_of(device).card is not None
        new, layer = network.embedding.new_empty, network.layers[0]
        self.cache = new(
            len(network.layers), 2, batch, network.kv_heads, capacity, network.head_size
        )
        self.logits = new(batch, network.head.lines, dtype=torch.float32)
        self.tokens = new(batch, dtype=torch.int64)
        self.positions = new(batch, dtype=torch.int32)
        self.history = torch.empty(
            batch, capacity + 1, dtype=torch.int32, device="cpu", pin_memory=self.on_gpu
        )
        self._prompts = new(batch, capacity, dtype=torch.int64)
        self._turns = network.turns(capacity)
        self._x, self._q, self._k, self._v, self._attended, self._inner = (
            new(batch, it.lines) for it in (layer.o, layer.q, layer.k, layer.v, layer.q, layer.up)
        )

        self._rows = kernels.Rows(device, network)
        self._attention = kernels.Attention(device, network, self._turns, self.positions)
        self._choice = kernels.Choice(device, network, batch)
        is_fused = batch <= most_fused(chip_of(device), network)
        self._fused = kernels.Projections(device, network, batch) if is_fused else None
        self.banned = self._choice.banned
        self._replays = Replays(self.on_gpu)
        self._sampler: Sampler | None = None

    def prefill(self, prompts: Tensor, lengths: list[int]) -> None:
        """Padding comes after a prompt, where a causal mask hides it. It must be valid tokens."""
        given = prompts.shape[1]
        padded = min(round_up(given, PROMPT_BUCKET), self.capacity)
        is_captured = self.on_gpu and self.batch * padded <= MAX_CAPTURED_ROWS
        length = padded if is_captured else given
        self._prompts[:, :length] = functional.pad(prompts, (0, length - given))
        self.positions.copy_(torch.tensor(lengths, dtype=torch.int32, device="cpu") - 1)
        if is_captured:
            self._replays.run(length, functools.partial(self._prefill, length))
        else:
            self._prefill(length)

    def step(self) -> None:
        """Reads `tokens`, which the caller may have changed."""
        self._replays.run("step", self._step)

    def sampler(self, processors: Sequence[Any]) -> Sampler:
        """For the warpers that end those logits processors. The latest is kept."""
        if self._sampler is None or self._sampler.settings != settings_of(processors):
            self._sampler = Sampler(self.logits, processors, self.on_gpu)
        return self._sampler

    def continue_from(self, smaller: Decoder) -> None:
        """Its work must have ended."""
        self.cache[..., : smaller.capacity, :] = smaller.cache
        self.history[:, : smaller.capacity + 1] = smaller.history
        for name in ("tokens", "positions", "banned"):
            getattr(self, name).copy_(getattr(smaller, name))

    def _prefill(self, length: int) -> None:
        x = functional.embedding(self._prompts[:, :length].flatten(), self.network.embedding)
        self._through_layers(x, self._attend_prompts)
        starts = torch.arange(0, len(x), length, device=x.device)
        torch.index_select(x, 0, starts + self.positions, out=self._x)
        self._finish()

    def _step(self) -> None:
        # This launch does not start early. So no later one can, before `positions` is up to date.
        x = torch.index_select(self.network.embedding, 0, self.tokens, out=self._x)
        if fused := self._fused:
            q, k, v = self._q, self._k, self._v
            for layer, cache in zip(self.network.layers, self.cache, strict=True):
                fused.qkv(x, layer, q, k, v)
                fused.add("o", self._attend_tokens(q, k, v, layer, cache), layer.o, x)
                fused.swiglu(x, layer, self._inner)
                fused.add("down", self._inner, layer.down, x)
        else:
            self._through_layers(x, self._attend_tokens)
        self._finish()

    def _finish(self) -> None:
        if self._fused:
            self._fused.logits(self._x, self.logits)
        else:
            normed = self._rows.add_norm(self._x, None, self.network.gain)
            self.logits.copy_(self._linear(normed, self.network.head))
        self._choice(self.logits, self.positions, self.tokens, self.history)

    def _through_layers(self, x: Tensor, attend: Attend) -> None:
        """On the matrix cores, for many rows. `x` is the residual, and changes in place."""
        rows, linear, update = self._rows, self._linear, None
        for layer, cache in zip(self.network.layers, self.cache, strict=True):
            normed = rows.add_norm(x, update, layer.attention_gain)
            q, k, v = (linear(normed, it) for it in (layer.q, layer.k, layer.v))
            update = linear(attend(q, k, v, layer, cache), layer.o)
            normed = rows.add_norm(x, update, layer.mlp_gain)
            inner = rows.swiglu(linear(normed, layer.gate), linear(normed, layer.up))
            update = linear(inner, layer.down)
        assert update is not None
        x += update

    def _linear(self, x: Tensor, layer: Linear) -> Tensor:
        out: Tensor = matmul(x, layer.weight.T, layer.bias, simulator=self._device)
        return out

    def _attend_tokens(
        self, q: Tensor, k: Tensor, v: Tensor, layer: Layer, cache: Tensor
    ) -> Tensor:
        self._attention(q, k, v, layer, cache, self._attended)
        return self._attended

    def _attend_prompts(
        self, q: Tensor, k: Tensor, v: Tensor, layer: Layer, cache: Tensor
    ) -> Tensor:
        network, length = self.network, len(q) // self.batch
        self._rows.rotate(q, k, v, layer, self._turns, cache)
        queries = q.view(self.batch, length, network.heads, -1).transpose(1, 2)
        keys, values = cache[..., :length, :]
        if network.dtype in DTYPES and length <= layer.window:
            out = attention(queries, keys, values, True, network.scale, simulator=self._device)
        else:
            out = _masked_attention(queries, keys, values, layer.window, network.scale)
        return q.view_as(out.transpose(1, 2)).copy_(out.transpose(1, 2)).view_as(q)


def _masked_attention(q: Tensor, k: Tensor, v: Tensor, window: int, scale: float) -> Tensor:
    """torch's, for what `lw.ops.attention` lacks: float32, and a window."""
    k, v = (it.repeat_interleave(q.shape[1] // it.shape[1], dim=1) for it in (k, v))
    positions, parts = torch.arange(q.shape[2], device=q.device), []
    for first in range(0, q.shape[2], MASKED_QUERIES):
        asking = slice(first, first + MASKED_QUERIES)
        seen = slice(max(0, first + 1 - window), asking.stop)
        ages = positions[asking, None] - positions[seen]
        operands = q[:, :, asking], k[:, :, seen], v[:, :, seen], (ages >= 0) & (ages < window)
        parts.append(functional.scaled_dot_product_attention(*operands, scale=scale))
    return torch.cat(parts, dim=2)
