"""A model's `generate`. transformers reads the arguments as ever, and we take over its loop."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from transformers.generation.configuration_utils import GenerationMode
from transformers.generation.utils import GenerateDecoderOnlyOutput

from lanewise.devices.interface import Device
from lanewise.models.changes import Calls, NotApplicable, NotCovered
from lanewise.models.llm.loops import GeneralLoop, GreedyLoop, Rules, loop_for
from lanewise.models.llm.network import Network, read_network
from lanewise.models.llm.runs import Decoders, Run
from lanewise.operators.operands import device_of
from lanewise.results.errors import UnsupportedError
from lanewise.targets import load_target

MOST_CHECKED_BYTES = 64 << 20  # of weights: checking each access takes 2 to 8 times as long

CACHE_NAMES = ("cache", "past_key_values")  # transformers has renamed it
PREPARED_INPUTS = ("attention_mask", "position_ids", "use_cache", "logits_to_keep", *CACHE_NAMES)
UNCOVERED_ARGUMENTS = ("custom_generate", "assistant_model", "position_ids", *CACHE_NAMES)
UNCOVERED_SETTINGS = ("output_attentions", "output_hidden_states", "is_assistant")
COVERED_CACHES = (None, "dynamic", "static", "sliding_window", "hybrid")


def install(model: Any, calls: Calls) -> None:
    """On a copy. Its `generate` then raises NotCovered for any call that it cannot serve."""
    network, kind = read_network(model), type(model)
    if "generate" in vars(model):
        raise NotApplicable("it has a generate of its own")
    decoders = Decoders(_device_for(network), network)
    decode = functools.partial(_decode, decoders, calls)
    names = list(inspect.signature(kind.generate).parameters)[1:]

    def generate(*args: Any, **kwargs: Any) -> Any:
        given = dict(**dict(zip(names, args, strict=False)), **kwargs)
        for name in UNCOVERED_ARGUMENTS:
            if given.pop(name, None) is not None:
                raise NotCovered(f"generate was given {name}")
        if given.get("cache_implementation") not in COVERED_CACHES:
            raise NotCovered(f"generate was asked for a {given['cache_implementation']} cache")
        if given.get("streamer") is not None:
            given["streamer"] = _HeldStreamer(given["streamer"])
        return kind.generate(model, **given, custom_generate=decode)

    # Left to itself, transformers keeps the streamer and the tokenizer from a custom loop.
    extract = kind._extract_generation_mode_kwargs
    model._extract_generation_mode_kwargs = lambda _, *others: extract(model, None, *others)
    model.generate = generate


def _device_for(network: Network) -> Device:
    device = device_of(network.embedding.get_device(), None)
    if network.embedding.is_cpu and network.bytes_per_step(0, 0) > MOST_CHECKED_BYTES:
        return _unchecked_simulator(device.name)
    return device


@functools.cache
def _unchecked_simulator(name: str) -> Device:
    from lanewise.devices.sim import SimulatedDevice

    return SimulatedDevice(load_target(name.removeprefix("sim:")), checked=False)


class _HeldStreamer:
    """Holds the prompt back until the call is known to be covered, or it would be sent twice."""

    def __init__(self, streamer: Any):
        self._streamer = streamer

    def put(self, prompt: Tensor) -> None:
        self._prompt = prompt

    def release(self) -> Any:
        self._streamer.put(self._prompt)
        return self._streamer


def _decode(
    decoders: Decoders,
    calls: Calls,
    model: Any,
    input_ids: Tensor,
    logits_processor: Any,
    stopping_criteria: Any,
    generation_config: Any,
    synced_gpus: bool = False,
    streamer: _HeldStreamer | None = None,
    tokenizer: Any = None,
    **inputs: Any,
) -> Any:
    network, rules = decoders.network, Rules(generation_config, logits_processor, stopping_criteria)
    _check_request(rules, {**inputs, "synced_gpus": synced_gpus})
    mask = _host_mask(network, input_ids, inputs.get("attention_mask"))
    new_tokens = max(1, stopping_criteria.max_length - input_ids.shape[1])
    if input_ids.shape[1] + new_tokens - 1 > network.fixed_positions:
        raise NotCovered(f"its RoPE changes past {network.fixed_positions:,} positions")

    weights = network.embedding
    with torch.cuda.device(weights.device) if weights.is_cuda else contextlib.nullcontext():
        run, loop = _start(decoders, input_ids, mask, new_tokens, rules)
        calls.count += 1
        try:
            listener = streamer.release() if streamer else None
            made = loop.finish(listener)
            if listener is not None:
                listener.end()
            if not generation_config.return_dict_in_generate:
                return made.sequences
            caches = {name: inputs[name] for name in CACHE_NAMES if inputs.get(name) is not None}
            for cache in caches.values():
                run.export_cache(cache, made.sequences.shape[1] - input_ids.shape[1] - 1)
            return GenerateDecoderOnlyOutput(**vars(made), **caches)
        finally:
            run.release()


def _start(
    decoders: Decoders, ids: Tensor, mask: Tensor, new_tokens: int, rules: Rules
) -> tuple[Run, GreedyLoop | GeneralLoop]:
    def attempt() -> tuple[Run, GreedyLoop | GeneralLoop]:
        run = Run(decoders, ids, mask, new_tokens)
        loop = loop_for(run, rules)
        run.start()
        return run, loop

    try:
        return attempt()
    except (torch.OutOfMemoryError, MemoryError):
        reason = f"there is no memory for a static cache of {len(ids)} x {ids.shape[1]:,} tokens"
    except UnsupportedError as error:
        reason = str(error)
    # Out here, no traceback holds on to the memory that the original path is about to need.
    decoders.clear()
    raise NotCovered(reason)


def _check_request(rules: Rules, inputs: Mapping[str, Any]) -> None:
    config = rules.config
    mode = config.get_generation_mode()
    if mode not in (GenerationMode.GREEDY_SEARCH, GenerationMode.SAMPLE):
        raise NotCovered(f"generate was asked for {mode.value.replace('_', ' ')}")
    if config.cache_implementation not in COVERED_CACHES:
        raise NotCovered(f"generate was asked for a {config.cache_implementation} cache")
    settings = {name: getattr(config, name, None) for name in UNCOVERED_SETTINGS}
    for name, value in {**inputs, **settings}.items():
        if name not in PREPARED_INPUTS and value is not None and value is not False:
            raise NotCovered(f"generate was given {name}")
    if rules.criteria.max_length is None:
        raise NotCovered("generate was given no greatest length")


def _host_mask(network: Network, ids: Tensor, given: Tensor | None) -> Tensor:
    if ids.ndim != 2 or not ids.numel() or ids.dtype not in (torch.int64, torch.int32):
        raise NotCovered("the prompt is not a batch of tokens")
    if given is None:
        return torch.ones(ids.shape, dtype=torch.bool, device="cpu")
    given = given.cpu()
    mask = given.bool()
    if mask.shape != ids.shape or (given != mask).any():
        raise NotCovered("the attention mask is not a 0 or a 1 for each token")
    if not mask[:, -1].all():
        raise NotCovered("a prompt is padded on the right")
    if network.has_windows and (mask[:, :-1] > mask[:, 1:]).any():
        raise NotCovered("a prompt has padding inside it, which a sliding window would count")
    return mask
