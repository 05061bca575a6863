"""A language model is judged by its `generate` if we can replace that, or else by its `forward`."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from torch import Tensor

from lanewise.models.changes import NotApplicable
from lanewise.models.llm.network import read_network
from lanewise.models.llm.prompts import Prompt, read_prompt, vocabulary_of
from lanewise.models.workloads import Workload
from lanewise.results.models import Figure

if TYPE_CHECKING:
    from lanewise.measure.timer import Clock

NEW_TOKENS = 128
SEARCHED_TOKENS = 16  # under lw.accelerate, where timing the original is most of the wait
SIMULATED_NEW_TOKENS = 24  # of text for --prompt
COMPARED_TOKENS = 8
PROFILED_TOKENS = 4
SMALL_PROMPT, SMALL_TOKENS = 4, 3

# Whatever the model's own generation_config says.
GREEDY = {"do_sample": False, "num_beams": 1, "num_return_sequences": 1}


def specialise(workload: Workload) -> Workload | None:
    given = dict(zip(("input_ids", "attention_mask"), workload.args, strict=False))
    given |= workload.kwargs
    ids, model, request = given.get("input_ids"), workload.model, workload.request
    if not _continues_text(model) or not isinstance(ids, Tensor) or ids.ndim != 2:
        return None
    prompt = read_prompt(request, model)  # a bad one fails before the search
    try:
        read_network(model)
    except (NotApplicable, AttributeError) as obstacle:  # or transformers has moved a part
        return _Forward(**vars(workload), prompt=prompt, obstacle=str(obstacle))
    mask = given.get("attention_mask")
    inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids) if mask is None else mask}
    new_tokens = request.new_tokens or (NEW_TOKENS if request.folder else SEARCHED_TOKENS)
    return Generation(request, model, (), inputs, workload.weights, prompt, new_tokens)


def _continues_text(model: Any) -> bool:
    generates = hasattr(type(model), "can_generate") and model.can_generate()
    return generates and not model.config.is_encoder_decoder


@dataclass(frozen=True)
class _Prompted(Workload):
    options: ClassVar = "prompt", "new_tokens"

    prompt: Prompt | None = None

    def show(self, model: Any) -> Mapping[str, str]:
        if self.prompt is None:
            return {}
        usual = SIMULATED_NEW_TOKENS if self.is_simulated else NEW_TOKENS
        ids = torch.tensor([self.prompt.tokens], device=self.device)
        (sequence,) = model.generate(
            ids,
            attention_mask=torch.ones_like(ids),
            max_new_tokens=self.request.new_tokens or usual,
            return_dict_in_generate=False,
            **GREEDY,
        )
        text = self.prompt.tokenizer.decode(sequence[ids.shape[1] :], skip_special_tokens=True)
        return {self.heading("Generated text", model): text}


@dataclass(frozen=True)
class _Forward(_Prompted):
    obstacle: str = ""

    @property
    def notes(self) -> tuple[str, ...]:
        return (f"Only forward was tried, and generate stays as it is: {self.obstacle}.",)

    def show(self, model: Any) -> Mapping[str, str]:
        return super().show(self.model)


@dataclass(frozen=True)
class Generation(_Prompted):
    method: ClassVar[str] = "generate"

    new_tokens: int = NEW_TOKENS

    @property
    def notes(self) -> tuple[str, ...]:
        return (f"The profile is of a call that makes at most {PROFILED_TOKENS} tokens.",)

    def generate(self, model: Any, tokens: int, **more: Any) -> Tensor:
        """Exactly so many tokens, and greedy unless `more` says otherwise."""
        counts = {"min_new_tokens": tokens, "max_new_tokens": tokens}
        plain = {"pad_token_id": 0, "return_dict_in_generate": False}
        sequences: Tensor = model.generate(**self.kwargs, **counts, **plain, **GREEDY | more)
        return sequences

    def run(self, model: Any) -> Tensor:
        return self.generate(model, self.new_tokens)

    def profiled(self, model: Any) -> Tensor:
        return self.generate(model, min(self.new_tokens, PROFILED_TOKENS))

    def outputs(self, model: Any) -> dict[str, Tensor]:
        """Every version is made to continue with the same tokens: one near tie would part them."""
        ids, count = self.kwargs["input_ids"], min(self.new_tokens, COMPARED_TOKENS)

        def force(so_far: Tensor, scores: Tensor) -> Tensor:
            again = ids[:, (so_far.shape[1] - ids.shape[1]) % ids.shape[1], None].long()
            return torch.zeros_like(scores).scatter(1, again, 1.0)

        logits = model.generate(
            **self.kwargs,
            **GREEDY,
            logits_processor=[force],
            max_new_tokens=count,
            min_new_tokens=0,
            eos_token_id=None,
            pad_token_id=0,
            return_dict_in_generate=True,
            output_logits=True,
        ).logits
        decoded = {"logits while decoding": torch.stack(logits[1:])} if logits[1:] else {}
        return {"logits after the prompt": logits[0], **decoded}

    def varied(self) -> Generation:
        """The padding stays where it is."""
        ids = (self.kwargs["input_ids"] + 1) % vocabulary_of(self.model)
        return replace(self, kwargs={**self.kwargs, "input_ids": ids})

    def small(self) -> Generation:
        inputs = {name: it[:1, -SMALL_PROMPT:] for name, it in self.kwargs.items()}
        return replace(self, kwargs=inputs, new_tokens=min(self.new_tokens, SMALL_TOKENS))

    def figures(self, model: Any, clock: Clock) -> Sequence[Figure]:
        from lanewise.measure.timer import time_together

        counts = dict.fromkeys((1, self.new_tokens))
        works = [functools.partial(self.generate, model, count) for count in counts]
        times_us = [it.median_us for it in time_together(works, clock)]
        return self.figures_of(times_us[0], times_us[-1])

    def figures_of(self, first_us: float, all_us: float) -> list[Figure]:
        """From the times of two whole calls: for one token, and for all."""
        batch, length = self.kwargs["input_ids"].shape
        steps, decoding_us = self.new_tokens - 1, all_us - first_us
        step_us = decoding_us / steps if steps and decoding_us > 0 else None
        share = step_us and self._share_of_copy(batch, length + self.new_tokens // 2, step_us)
        return [
            Figure("time to first token", first_us / 1e3, "ms"),
            Figure("whole call", batch * self.new_tokens / all_us * 1e6, "tokens/s"),
            Figure("while decoding", step_us and batch / step_us * 1e6, "tokens/s"),
            Figure("share of copy bandwidth", share, "%"),
        ]

    def _share_of_copy(self, batch: int, length: int, step_us: float) -> float | None:
        from lanewise.measure.peaks import measured_peaks

        bytes_read = read_network(self.model).bytes_per_step(batch, length)
        copy_gbs = measured_peaks(self.device.index).copy_gbs
        return copy_gbs and 100 * bytes_read / step_us / 1e3 / copy_gbs
