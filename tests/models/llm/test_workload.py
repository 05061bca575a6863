"""What `lanewise model` measures and shows of a language model."""

from dataclasses import replace

import pytest
import tokenizers
import torch
import transformers
from language_models import prompts, tiny

from lanewise.models.copies import sharing_copy
from lanewise.models.llm import specialise
from lanewise.models.llm.network import read_network
from lanewise.models.workloads import Request, Workload
from lanewise.results.errors import InputError
from lanewise.results.peaks import Peaks

WORDS = ["?", "user:", "hello", "bot:", *(f"w{at}" for at in range(4, 1301))]


def workload_for(request, model=None):
    model = model or tiny()
    return specialise(Workload(request, model, (), prompts(model, 10, 10), "random"))


@pytest.fixture
def folder(tmp_path):
    words = tokenizers.models.WordLevel({word: at for at, word in enumerate(WORDS)}, "?")
    backend = tokenizers.Tokenizer(words)
    backend.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend)
    tokenizer.chat_template = "user: {{ messages[0].content }} bot:"
    tokenizer.save_pretrained(tmp_path)
    return str(tmp_path)


def test_a_prompt_is_a_turn_of_a_chat_and_its_answer_is_shown(folder):
    workload = workload_for(Request(folder, prompt="hello", new_tokens=3))
    made = workload.model.generate(torch.tensor([[1, 2, 3]]), max_new_tokens=3)[0, 3:]
    text = " ".join(WORDS[token] for token in made)
    assert workload.show(workload.model) == {
        "Generated text (random weights; by the original)": text
    }
    assert workload.show(sharing_copy(workload.model)) == {"Generated text (random weights)": text}


def test_a_model_whose_generate_cannot_be_replaced_is_tried_by_its_forward(folder):
    workload = workload_for(Request(folder, prompt="hello", new_tokens=1), tiny(hidden_act="gelu"))
    assert workload.method == "forward" and "act_fn is a GELU" in workload.notes[0]
    assert "by the original" in next(iter(workload.show(sharing_copy(workload.model))))


def test_a_prompt_that_cannot_be_read_is_refused_at_once(folder, tmp_path):
    tiny("Qwen2").config.save_pretrained(bare := tmp_path / "bare")
    with pytest.raises(InputError, match="needs a tokenizer"):
        workload_for(Request(str(bare), prompt="hello"))
    with pytest.raises(InputError, match="is empty"):
        workload_for(Request(folder, prompt=" "))
    with pytest.raises(InputError, match="the token 900, but the model has only 50"):
        workload_for(Request(folder, prompt="w900"), tiny(vocab_size=50))


def test_a_step_reads_each_weight_once_and_the_keys_in_its_window():
    model = tiny("Mistral", sliding_window=7)
    weights = sum(it.nbytes for name, it in model.named_parameters() if "embed" not in name)
    layers, keys_and_values, batch, window, kv_heads, head_size = 2, 2, 3, 7, 2, 10
    cached = layers * keys_and_values * batch * window * kv_heads * head_size * 4
    assert read_network(model).bytes_per_step(batch, 100) == weights + cached


def test_figures_set_the_first_token_apart(monkeypatch):
    peaks = Peaks(9.0, {}, "a test", copy_gbs=4.0)
    monkeypatch.setattr("lanewise.measure.peaks.measured_peaks", lambda _: peaks)
    workload = workload_for(Request("tiny", new_tokens=5))
    gbs = read_network(workload.model).bytes_per_step(2, 12) / 1e6  # in a step of 1 ms
    figures = [it.value for it in workload.figures_of(6000, 10000)]
    assert figures == pytest.approx([6, 1000, 2000, 100 * gbs / 4])
    lone = replace(workload, new_tokens=1).figures_of(6000, 6000)
    assert [it.value for it in lone[2:]] == [None, None]
