"""A transformers model of the Llama kind, read as its sizes and its own weights."""

from __future__ import annotations

import copy
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from lanewise.models.changes import NotApplicable
from lanewise.models.tensors import tensors_in, type_name
from lanewise.operators.hip import ELEMENT_BYTES, PACK_BYTES

FAMILIES = ("Llama", "Mistral", "Qwen2", "Qwen3")
MAX_HEAD_SIZE = 256
MAX_POSITIONS = 2**30

_PARTS = ("ForCausalLM", "Model", "DecoderLayer", "Attention", "MLP", "RMSNorm", "RotaryEmbedding")
_PLAIN_PARTS = ("Linear", "Embedding", "ModuleList", "SiLU", "SiLUActivation")


class Linear(NamedTuple):
    weight: Tensor
    bias: Tensor | None

    @property
    def lines(self) -> int:
        return self.weight.shape[0]

    @property
    def depth(self) -> int:
        return self.weight.shape[1]


@dataclass(frozen=True)
class Layer:
    """A gain is the weight of an RMS norm. A query sees `window` keys at most, its own included."""

    attention_gain: Tensor
    q: Linear
    k: Linear
    v: Linear
    q_gain: Tensor | None
    k_gain: Tensor | None
    window: int
    o: Linear
    mlp_gain: Tensor
    gate: Linear
    up: Linear
    down: Linear


@dataclass(frozen=True)
class Network:
    """`alignment` is the most elements, up to a pack, that every weight starts on a multiple of."""

    embedding: Tensor
    layers: tuple[Layer, ...]
    gain: Tensor
    head: Linear
    rotary: Any
    head_size: int
    scale: float
    eps: float
    alignment: int

    @property
    def heads(self) -> int:
        return self.layers[0].q.lines // self.head_size

    @property
    def kv_heads(self) -> int:
        return self.layers[0].k.lines // self.head_size

    @property
    def dtype(self) -> str:
        return type_name(self.embedding.dtype)

    @property
    def has_windows(self) -> bool:
        return any(layer.window < MAX_POSITIONS for layer in self.layers)

    @property
    def fixed_positions(self) -> int:
        """Past so many, two kinds of RoPE change their frequencies as the text grows."""
        rotary = self.rotary
        if "dynamic" in rotary.rope_type:
            return int(rotary.original_max_seq_len) - 1
        if rotary.rope_type == "longrope":
            return int(rotary.config.rope_parameters["original_max_position_embeddings"])
        return MAX_POSITIONS

    def turns(self, positions: int) -> Tensor:
        """Each position's cosines and then its sines, from the model's own RoPE, in float32."""
        like = self.embedding.new_empty(0, dtype=torch.float32)
        at = torch.arange(positions, device=like.device).clamp(max=self.fixed_positions - 1)
        rotary = copy.deepcopy(self.rotary)  # some kinds write to their own buffers
        halves = [it[0, :, : self.head_size // 2] for it in rotary(like, at[None])]
        return torch.cat(halves, dim=1)

    def bytes_per_step(self, batch: int, length: int) -> int:
        """What one step must read: each weight once, and the keys and values of `length` tokens."""
        keys = sum(min(length, layer.window) * layer.k.lines for layer in self.layers)
        weights = sum(it.nbytes for it in tensors_in((self.layers, self.gain, self.head)))
        return weights + 2 * batch * keys * self.embedding.element_size()


def _family_of(model: nn.Module) -> str | None:
    kind = type(model)
    family = kind.__name__.removesuffix("ForCausalLM")
    is_known = family in FAMILIES and kind.__module__.startswith("transformers.models.")
    return family if is_known else None


def read_network(model: Any) -> Network:
    """Raises NotApplicable if the model might compute anything else than our kernels do."""
    if not (family := _family_of(model)):
        raise NotApplicable(
            f"{type(model).__name__} is none of transformers' {', '.join(FAMILIES)}"
        )
    _check_modules(model, family)
    weights = _checked_weights(model)
    body, config = model.model, model.config
    blocks = list(body.layers[: config.num_hidden_layers])
    if not blocks:
        raise NotApplicable("it has no layers")
    if not getattr(config, "is_causal", True):
        raise NotApplicable("its attention is not causal")
    head_size = blocks[0].self_attn.head_dim
    if head_size > MAX_HEAD_SIZE or 2 * body.rotary_emb.inv_freq.numel() != head_size:
        raise NotApplicable(
            f"its heads have {head_size} elements, and ours at most {MAX_HEAD_SIZE}, all under RoPE"
        )
    layers = tuple(_read_layer(block, family) for block in blocks)
    sizes = {tuple(it.shape for it in tensors_in(layer)) for layer in layers}
    scales = {block.self_attn.scaling for block in blocks}
    epsilons = {it.variance_epsilon for it in model.modules() if hasattr(it, "variance_epsilon")}
    if len(sizes) > 1 or len(scales) > 1 or len(epsilons) > 1:
        raise NotApplicable("its layers differ in their sizes, their scales or their norms")
    aligned_bytes = math.gcd(PACK_BYTES, *(it.data_ptr() for it in weights))
    return Network(
        embedding=body.embed_tokens.weight.detach(),
        layers=layers,
        gain=body.norm.weight.detach(),
        head=_read_linear(model.lm_head),
        rotary=body.rotary_emb,
        head_size=head_size,
        scale=float(scales.pop()),
        eps=float(epsilons.pop()),
        alignment=aligned_bytes // weights[0].element_size(),
    )


def _check_modules(model: nn.Module, family: str) -> None:
    known = {*_PLAIN_PARTS, *(family + part for part in _PARTS)}
    for path, module in model.named_modules():
        kind, name = type(module), path or "the model"
        if kind.__name__ not in known or not kind.__module__.startswith(
            ("torch.", "transformers.")
        ):
            raise NotApplicable(f"{name} is a {kind.__name__}, which no kernel of ours stands for")
        # transformers leaves hooks of its own behind once it has been asked for hidden states.
        hooks = [*module._forward_hooks.values(), *module._forward_pre_hooks.values()]
        if any(not getattr(it, "__module__", "").startswith("transformers.") for it in hooks):
            raise NotApplicable(f"{name} has a hook, which our kernels would not call")
        if "forward" in vars(module) or getattr(module, "max_norm", None):
            raise NotApplicable(f"{name} has a forward of its own")


def _checked_weights(model: nn.Module) -> list[Tensor]:
    weights: list[Tensor] = list(model.parameters())
    first = weights[0]
    if type_name(first.dtype) not in ELEMENT_BYTES or not (first.is_cpu or first.is_cuda):
        raise NotApplicable(f"its weights are {type_name(first.dtype)} on {first.device}")
    for name, weight in model.named_parameters():
        if (weight.dtype, weight.device) != (first.dtype, first.device):
            raise NotApplicable(f"{name} differs from the other weights in its type or its device")
        if type(weight) is not nn.Parameter or not weight.is_contiguous():
            raise NotApplicable(f"{name} is not a plain dense tensor")
    return weights


def _read_layer(block: Any, family: str) -> Layer:
    attention, mlp = block.self_attn, block.mlp
    owner = attention.config if family == "Mistral" else attention
    q_gain, k_gain = (
        getattr(attention, name).weight.detach() if hasattr(attention, name) else None
        for name in ("q_norm", "k_norm")
    )
    return Layer(
        attention_gain=block.input_layernorm.weight.detach(),
        q=_read_linear(attention.q_proj),
        k=_read_linear(attention.k_proj),
        v=_read_linear(attention.v_proj),
        q_gain=q_gain,
        k_gain=k_gain,
        window=min(getattr(owner, "sliding_window", None) or MAX_POSITIONS, MAX_POSITIONS),
        o=_read_linear(attention.o_proj),
        mlp_gain=block.post_attention_layernorm.weight.detach(),
        gate=_read_linear(mlp.gate_proj),
        up=_read_linear(mlp.up_proj),
        down=_read_linear(mlp.down_proj),
    )


def _read_linear(module: Any) -> Linear:
    return Linear(module.weight.detach(), None if module.bias is None else module.bias.detach())
