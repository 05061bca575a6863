"""The logits of whole models through our kernels, beside those of transformers."""

import copy
from dataclasses import replace

import pytest
import torch
import transformers
from amd_builds import AMD_CHIPS, Recorder
from language_models import DEVICES, SLOW_ON_THE_CPU, fused, prompts, tiny

from lanewise.models.agreement import agree, wider_type
from lanewise.models.llm import kernels, specialise
from lanewise.models.llm.network import read_network
from lanewise.models.workloads import Request, Workload
from lanewise.operators.chips import chip_of
from lanewise.operators.operands import device_of

WINDOWS = {"use_sliding_window": True, "sliding_window": 19, "max_window_layers": 1}
FACTORS = {"rope_theta": 100.0, "factor": 4.0, "original_max_position_embeddings": 64}
LLAMA3 = {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0, **FACTORS}
YARN = {"rope_type": "yarn", **FACTORS}
MODELS = {
    "biases": ("Llama", {"attention_bias": True, "mlp_bias": True}),
    "tied, llama3 RoPE": ("Llama", {"tie_word_embeddings": True, "rope_parameters": LLAMA3}),
    "window": ("Mistral", {"sliding_window": 7}),
    "yarn": ("Qwen2", {"rope_parameters": YARN, "max_position_embeddings": 256}),
    "q and k norms, some windows": ("Qwen3", WINDOWS),
}


def agreement(model, *lengths, changed=None):
    workload = specialise(Workload(Request("tiny"), model, (), prompts(model, *lengths)))
    exact = copy.deepcopy(model).to(wider_type(model.dtype))
    return agree("logits", *map(workload.outputs, (fused(changed or model), model, exact)))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", MODELS)
def test_each_family_agrees_on_a_padded_batch(name, device):
    family, settings = MODELS[name]
    assert agreement(tiny(family, device, **settings), 30, 1).fault is None


@pytest.mark.parametrize("device", DEVICES)
def test_a_projection_on_the_matrix_cores(device):
    sizes = {"hidden_size": 264, "intermediate_size": 40, "head_dim": 8}
    model = tiny("Llama", device, torch.bfloat16, mlp_bias=True, **sizes)
    network, x = read_network(model), torch.randn(9, 264, device=device).bfloat16()
    out = x.new_full((9, 40), torch.nan)
    kernels.Projections(device_of(x.get_device(), None), network, 9).swiglu(
        x, network.layers[0], out
    )
    block = copy.deepcopy(model.model.layers[0]).float()
    normed = block.post_attention_layernorm(x.float())
    exact = block.mlp.act_fn(block.mlp.gate_proj(normed)) * block.mlp.up_proj(normed)
    assert (out - exact).norm() < 2**-7 * exact.norm()


@pytest.mark.parametrize("part", ["q_norm", "k_proj", "post_attention_layernorm", "up_proj"])
def test_a_broken_layer_would_show(part):
    model = tiny("Qwen3")
    broken = copy.deepcopy(model)
    weight = next(it for name, it in reversed([*broken.named_parameters()]) if part in name)
    weight.copy_(weight.roll(1, 0))
    assert "is off by" in agreement(model, 30, 1, changed=broken).fault


@pytest.mark.parametrize("device", SLOW_ON_THE_CPU)
@pytest.mark.parametrize(
    ("dtype", "head", "heads", "kv_heads", "hidden", "inner", "lengths"),
    [
        (torch.bfloat16, 64, 14, 2, 896, 4864, (700,)),
        (torch.float16, 128, 8, 2, 512, 1000, (1100, 3, 64)),
        (torch.bfloat16, 80, 3, 3, 131, 77, (65, 64, 63, 2)),
        (torch.float32, 256, 4, 1, 200, 2500, (300,)),
        (torch.bfloat16, 64, 9, 3, 576, 1544, (5,) * 11),
        (torch.bfloat16, 32, 2, 1, 64, 72, (5,) * 17),
        (torch.bfloat16, 24, 6, 2, 72, 136, (9, 3, 1, 7, 8)),
        (torch.float16, 2, 5, 1, 8, 3, (1,)),
    ],
)
def test_other_sizes_agree(dtype, head, heads, kv_heads, hidden, inner, lengths, device):
    sizes = {"num_attention_heads": heads, "num_key_value_heads": kv_heads, "head_dim": head}
    sizes |= {"hidden_size": hidden, "intermediate_size": inner, "sliding_window": 1050}
    assert agreement(tiny("Mistral", device, dtype, **sizes), *lengths).fault is None


@pytest.mark.parametrize("device", DEVICES)
def test_the_choice_is_torchs_argmax(device):
    network = read_network(tiny(device=device))
    logits = -torch.rand(5, network.head.lines, device=device) - 1
    logits[1, [1200, 40]] = 3.0
    logits[2, [7, 1300]] = torch.tensor([torch.inf, torch.nan], device=device)
    logits[3] = -torch.inf
    logits[4, [5, 6]] = torch.tensor([-0.0, 0.0], device=device)
    positions = torch.zeros(5, dtype=torch.int32, device=device)
    tokens, history = positions.long(), positions.new_zeros(5, 3)
    choose = kernels.Choice(device_of(logits.get_device(), None), network, 5)
    for _ in range(2):
        choose(logits, positions, tokens, history)
    assert tokens.tolist() == history[:, 2].tolist() == logits.argmax(-1).tolist()


@pytest.mark.slow
@pytest.mark.parametrize("chip", AMD_CHIPS)
def test_a_real_cards_tilings_compile_for_amd_without_spills(chip, monkeypatch):
    sizes = {"hidden_size": 4096, "intermediate_size": 14336, "head_dim": 128}
    model = tiny("Llama", "meta", torch.bfloat16, num_attention_heads=32, **sizes)
    monkeypatch.setattr(torch.Tensor, "is_cpu", True)
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda _: 0, raising=False)
    monkeypatch.setattr(kernels, "chip_of", lambda it: replace(chip_of(it), card="radeon"))
    network, recorder = read_network(model), Recorder(chip)
    x, cache = torch.empty(1), torch.empty(2, 1)
    for batch, capacity in ((1, 512), (4, 4096), (8, 256), (16, 256)):
        kernels.Projections(recorder, network, batch).logits(x, x)
        attend = kernels.Attention(recorder, network, torch.empty(capacity), torch.zeros(batch))
        attend(x, x, x, network.layers[0], cache, x)
    assert set(recorder.scratch_bytes().values()) == {0}


@pytest.mark.parametrize(
    ("dtype", "tokens"),
    [
        ("float32", 3),
        pytest.param("float32", 32, marks=pytest.mark.slow),
        pytest.param("bfloat16", 4, marks=pytest.mark.slow),
    ],
)
def test_a_trained_model_picks_the_same_tokens(dtype, tokens):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    try:
        model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=dtype)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    except OSError:
        pytest.skip(f"{name} cannot be fetched")
    inputs = tokenizer("The capital of France", return_tensors="pt")
    ours, theirs = (it.generate(**inputs, max_new_tokens=tokens) for it in (fused(model), model))
    assert ours.tolist() == theirs.tolist()
    assert "Paris" in tokenizer.decode(ours[0])
