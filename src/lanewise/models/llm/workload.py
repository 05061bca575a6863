"""A language model is judged by its `generate`."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from torch import Tensor

from lanewise.models.changes import NotApplicable
from lanewise.models.llm.network import family_of, read_network
from lanewise.models.workloads import Workload
from lanewise.results.errors import InputError
from lanewise.results.models import Figure

if TYPE_CHECKING:
    from lanewise.measure.timer import Clock

NEW_TOKENS = 128
SIMULATED_NEW_TOKENS = 24  # of text for --prompt
COMPARED_TOKENS = 8
PROFILED_TOKENS = 4
SMALL_PROMPT, SMALL_TOKENS = 4, 3

# Whatever the model's own generation_config says.
GREEDY = {"do_sample": False, "num_beams": 1, "num_return_sequences": 1}


def specialise(workload: Workload) -> Workload | None:
    given = dict(zip(("input_ids", "attention_mask"), workload.args, strict=False))
    given |= workload.kwargs
    ids = given.get("input_ids")
    if not family_of(workload.model) or not isinstance(ids, Tensor) or ids.ndim != 2:
        return None
    mask = given.get("attention_mask")
    inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids) if mask is None else mask}
    request = workload.request
    new_tokens = request.new_tokens or NEW_TOKENS
    return Generation(request, workload.model, (), inputs, workload.weights, new_tokens)


@dataclass(frozen=True)
class Generation(Workload):
    method: ClassVar[str] = "generate"

    new_tokens: int = NEW_TOKENS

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
        ids = self.kwargs["input_ids"]
        vocabulary = self.model.get_submodule("model.embed_tokens").weight.shape[0]
        return replace(self, kwargs={**self.kwargs, "input_ids": (ids + 1) % vocabulary})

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

        try:
            bytes_read = read_network(self.model).bytes_per_step(batch, length)
        except NotApplicable:
            return None
        copy_gbs = measured_peaks(self.device.index).copy_gbs
        return copy_gbs and 100 * bytes_read / step_us / 1e3 / copy_gbs

    def show(self, model: Any) -> Mapping[str, str]:
        if (prompt := self.request.prompt) is None:
            return {}
        tokenizer = self._tokenizer()
        if tokenizer.chat_template:
            turn = [{"role": "user", "content": prompt}]
            text = tokenizer.apply_chat_template(turn, add_generation_prompt=True, tokenize=False)
            ids = tokenizer(text, add_special_tokens=False).input_ids
        elif not (ids := tokenizer(prompt).input_ids):
            raise InputError("the prompt has no tokens")
        usual = SIMULATED_NEW_TOKENS if self.device.type == "cpu" else NEW_TOKENS
        inputs = torch.tensor([ids], device=self.device)
        (sequence,) = model.generate(
            inputs,
            attention_mask=torch.ones_like(inputs),
            max_new_tokens=self.request.new_tokens or usual,
            return_dict_in_generate=False,
            **GREEDY,
        )
        heading = "Generated text" + ", from random weights" * (self.weights == "random")
        return {heading: tokenizer.decode(sequence[len(ids) :], skip_special_tokens=True)}

    def _tokenizer(self) -> Any:
        from transformers import AutoTokenizer

        name, is_trusted = self.request.name, self.request.trust_remote_code
        try:
            return AutoTokenizer.from_pretrained(name, trust_remote_code=is_trusted)
        except (OSError, ValueError) as error:
            raise InputError(
                f"--prompt needs a tokenizer, and {name} has none: {str(error).splitlines()[0]}"
            ) from error
