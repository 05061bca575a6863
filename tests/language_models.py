"""Tiny language models whose random weights are large enough for any broken part to show."""

import copy

import pytest
import torch
import transformers

from lanewise.models.changes import Calls
from lanewise.models.copies import sharing_copy
from lanewise.models.llm.generation import install

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
SLOW_ON_THE_CPU = [pytest.param("cpu", marks=pytest.mark.slow), DEVICES[1]]
# No size is a multiple of a block's share. Models of the same sizes share their kernels.
SIZES = {
    "vocab_size": 1301,
    "hidden_size": 60,
    "intermediate_size": 60,
    "num_hidden_layers": 2,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "head_dim": 10,
    "bos_token_id": None,
    "eos_token_id": None,
}


def tiny(family="Llama", device="cpu", dtype=torch.float32, **settings):
    config = getattr(transformers, f"{family}Config")(**{**SIZES, **copy.deepcopy(settings)})
    torch.manual_seed(0)
    with torch.device(device):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=dtype).eval()
    for name, weight in model.requires_grad_(False).named_parameters():
        weight.normal_("norm" in name, weight.shape[1] ** -0.5 if weight.ndim == 2 else 0.3)
    return model


def fused(model):
    changed = sharing_copy(model)
    install(changed, Calls())
    return changed


def prompts(model, *lengths):
    """Padded on the left."""
    ids = torch.randint(1, model.config.vocab_size, (len(lengths), max(lengths)))
    mask = torch.arange(max(lengths), 0, -1) <= torch.tensor(lengths)[:, None]
    inputs = {"input_ids": ids * mask, "attention_mask": mask.long()}
    return {name: it.to(model.device) for name, it in inputs.items()}


class Listener:
    def __init__(self):
        self.heard = []

    def put(self, tokens):
        self.heard.append((tokens.dtype, tokens.device.type, tokens.tolist()))

    def end(self):
        self.heard.append("end")
