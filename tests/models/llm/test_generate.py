"""`generate` does what the original's does, or declines before it has done anything."""

import threading

import pytest
import torch
import transformers
from language_models import DEVICES, SLOW_ON_THE_CPU, Listener, fused, prompts, tiny
from torch import nn

import lanewise as lw
from lanewise.models.changes import NotApplicable, NotCovered
from lanewise.models.llm import runs
from lanewise.models.llm.decoder import Decoder


@pytest.fixture(scope="module", params=DEVICES)
def model(request):
    return tiny("Llama", request.param)


@pytest.fixture(scope="module")
def fast(model):
    return fused(model)


@pytest.fixture(scope="module")
def inputs(model):
    return {**prompts(model, 30, 4), "max_new_tokens": 6, "pad_token_id": 0}


@pytest.fixture(scope="module")
def greedy(model, inputs):
    return model.generate(**inputs)[:, 30:].tolist()


def observe(model, **arguments):
    torch.manual_seed(1)
    listener = Listener()
    sequences = model.generate(**arguments, streamer=listener)
    next_random = torch.rand(1, device=model.device).item()
    return sequences.dtype, sequences.tolist(), listener.heard, next_random


SAMPLED = {"do_sample": True}
SETTINGS = {
    "greedy": lambda _: {},
    "one token": lambda _: {"max_new_tokens": 1},
    "one ends": lambda made: {"eos_token_id": made[0][1]},
    "both end": lambda made: {"eos_token_id": [made[0][1], made[1][3]]},
    "an end comes too soon": lambda made: {"eos_token_id": made[0][2], "min_new_tokens": 3},
    "an end comes just in time": lambda made: {"eos_token_id": made[0][2], "min_length": 32},
    "penalties": lambda made: {"repetition_penalty": 3.0, "suppress_tokens": made[0]},
    "ends, with a penalty": lambda made: {
        "eos_token_id": [made[0][1], made[1][3]],
        "no_repeat_ngram_size": 2,
    },
    "sampled": lambda _: SAMPLED,
    "nucleus": lambda _: {**SAMPLED, "temperature": 0.7, "top_k": 20, "top_p": 0.6},
    "nucleus of all": lambda _: {**SAMPLED, "top_k": 0, "top_p": 0.9, "repetition_penalty": 1.2},
    "sampled ends": lambda _: {**SAMPLED, "eos_token_id": list(range(1, 700)), "min_new_tokens": 2},
    "static cache": lambda _: {"cache_implementation": "static", "disable_compile": True},
    "no cache": lambda _: {"use_cache": False},
}


@pytest.mark.parametrize("name", SETTINGS)
def test_tokens_stream_and_random_state_are_the_originals(name, model, fast, inputs, greedy):
    arguments = inputs | SETTINGS[name](greedy)
    assert observe(fast, **arguments) == observe(model, **arguments)


def test_positional_arguments_and_a_generation_config(model, fast, inputs):
    config = transformers.GenerationConfig(**SAMPLED, num_return_sequences=2, max_new_tokens=3)
    results = []
    for each in (fast, model):
        torch.manual_seed(2)
        results.append(each.generate(inputs["input_ids"][:1], config).tolist())
    assert results[0] == results[1]


def test_padding_inside_a_prompt(model, fast, inputs):
    holes = inputs["attention_mask"].clone()
    holes[0, 10:13] = 0
    arguments = inputs | {"attention_mask": holes}
    assert observe(fast, **arguments) == observe(model, **arguments)


def test_a_users_own_rules_are_called_as_the_original_calls_them(model, fast, inputs):
    def calls_of(each):
        calls = []

        def process(ids, scores):
            calls.append(("process", ids.tolist()))
            return -scores

        def stop(ids, scores, **_):
            calls.append(("stop", ids.tolist()))
            return torch.tensor([ids.shape[1] == 31, ids.shape[1] == 33], device=ids.device)

        each.generate(**inputs, logits_processor=[process], stopping_criteria=[stop])
        return calls

    assert calls_of(fast) == calls_of(model)


def test_a_dictionary_has_scores_and_a_cache_that_the_original_can_go_on_from(model, fast, inputs):
    asked = {"return_dict_in_generate": True, "output_scores": True, "output_logits": True}
    ours, theirs = (it.generate(**inputs, **asked, repetition_penalty=2.0) for it in (fast, model))
    assert type(ours) is type(theirs)
    assert list(ours) == list(theirs)
    torch.testing.assert_close((ours.scores, ours.logits), (theirs.scores, theirs.logits))
    mask, cache = nn.functional.pad(inputs["attention_mask"], (0, 6), value=1), list(ours)[-1]
    more = [
        model.generate(it.sequences, attention_mask=mask, max_new_tokens=4, **{cache: it[cache]})
        for it in (ours, theirs)
    ]
    assert more[0].tolist() == more[1].tolist()


@pytest.mark.parametrize("more", [{"min_new_tokens": 9, "eos_token_id": 5}, SAMPLED])
def test_the_cache_grows(more, model, monkeypatch):
    monkeypatch.setattr(runs, "ROOM_AHEAD", 2)
    monkeypatch.setattr(runs, "GRANULE", 32)
    grown, grow = [], Decoder.continue_from
    monkeypatch.setattr(Decoder, "continue_from", lambda *both: grown.append(grow(*both)))
    arguments = {**prompts(model, 30, 3), "max_new_tokens": 9, "pad_token_id": 0, **more}
    assert observe(fused(model), **arguments) == observe(model, **arguments)
    assert len(grown) == 1


def test_calls_overlap_in_threads_and_outlive_inference_mode(model, inputs, greedy):
    fast, results = fused(model), []
    with torch.inference_mode():
        fast.generate(**inputs)

    def work():
        results.append(fast.generate(**inputs, **SAMPLED, top_k=1)[:, 30:].tolist())

    threads = [threading.Thread(target=work) for _ in range(3)]
    for action in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            action(thread)
    assert results == [greedy] * 3


@pytest.mark.parametrize(
    ("reason", "change"),
    [
        ("assisted generation", lambda _: {"prompt_lookup_num_tokens": 2}),
        ("output_hidden_states", lambda _: {"output_hidden_states": True}),
        ("position_ids", lambda it: {"position_ids": it["input_ids"] * 0}),
        ("past_key_values", lambda _: {"past_key_values": transformers.DynamicCache()}),
        ("inputs_embeds", lambda it: {"inputs_embeds": it["input_ids"].new_zeros(2, 30, 60)}),
        ("offloaded cache", lambda _: {"cache_implementation": "offloaded"}),
        ("on the right", lambda it: {"attention_mask": it["attention_mask"].flip(1)}),
        ("a 0 or a 1", lambda it: {"attention_mask": it["attention_mask"] * 2}),
    ],
)
def test_what_is_not_covered_is_declined_before_any_streaming(reason, change, fast, inputs):
    listener = Listener()
    with pytest.raises(NotCovered, match=reason):
        fast.generate(**inputs | change(inputs), streamer=listener)
    assert listener.heard == []


@pytest.mark.parametrize("model", SLOW_ON_THE_CPU, indirect=True)
def test_the_drop_in_warns_once_of_a_beam_search(model, inputs, greedy):
    example = {name: inputs[name] for name in ("input_ids", "attention_mask")}
    fast = lw.accelerate(model, example, device="sim" if model.device.type == "cpu" else None)
    assert fast.lanewise.changes == ("fused-decoding",)
    with pytest.warns(RuntimeWarning, match="beam search") as heard:
        assert fast.generate(**inputs)[:, 30:].tolist() == greedy
        for _ in range(2):
            beams = fast.generate(**inputs, num_beams=2)
    assert len(heard) == 1
    assert beams.tolist() == model.generate(**inputs, num_beams=2).tolist()


def test_a_rope_that_changes_is_covered_until_it_does():
    rope = {"rope_type": "dynamic", "factor": 4.0, "rope_theta": 100.0}
    model = tiny(rope_parameters=rope, max_position_embeddings=34)
    arguments = {**prompts(model, 30, 4), "pad_token_id": 0, "max_new_tokens": 4}
    assert observe(fused(model), **arguments) == observe(model, **arguments)
    with pytest.raises(NotCovered, match="RoPE changes past 33"):
        fused(model).generate(**arguments | {"max_new_tokens": 5})


def test_no_memory_is_declined_and_the_next_call_works(fast, inputs, greedy, monkeypatch):
    def run_out(*_):
        raise torch.OutOfMemoryError

    with monkeypatch.context() as patch, pytest.raises(NotCovered, match="no memory"):
        patch.setattr(Decoder, "prefill", run_out)
        fast.generate(**inputs)
    assert fast.generate(**inputs)[:, 30:].tolist() == greedy


@pytest.mark.parametrize(
    ("reason", "edit"),
    [
        ("is a GELU", lambda mlp: setattr(mlp, "act_fn", nn.GELU())),
        ("is a Sequential", lambda mlp: setattr(mlp, "up_proj", nn.Sequential(mlp.up_proj))),
        ("has a hook", lambda mlp: mlp.register_forward_hook(lambda *_: None)),
        ("forward of its own", lambda mlp: setattr(mlp, "forward", lambda x: x)),
        ("its type", lambda mlp: mlp.half()),
        ("dense", lambda mlp: mlp.up_proj.weight.t_()),
    ],
)
def test_an_edited_model_is_refused(reason, edit):
    model = tiny()
    edit(model.model.layers[1].mlp)
    with pytest.raises(NotApplicable, match=reason):
        fused(model)
