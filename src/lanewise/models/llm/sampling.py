"""Temperature, top-k, top-p and the draw itself, as one graph instead of some forty launches."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers.generation import logits_process

from lanewise.models.llm.replays import CAPTURING, Replays

# They look at nothing but the scores, and treat all tokens alike.
WARPERS = (
    logits_process.TemperatureLogitsWarper,
    logits_process.TopKLogitsWarper,
    logits_process.TopPLogitsWarper,
    logits_process.MinPLogitsWarper,
)
# These cannot make many tokens tie, as a user's own processor might.
PENALTIES = (
    logits_process.MinLengthLogitsProcessor,
    logits_process.MinNewTokensLengthLogitsProcessor,
    logits_process.RepetitionPenaltyLogitsProcessor,
    logits_process.NoRepeatNGramLogitsProcessor,
)
TIES = 64  # top-k also keeps whatever ties with the k-th


def split_warpers(processors: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """The processors that come first, and the warpers that end the list."""
    count = len(processors)
    while count and type(processors[count - 1]) in WARPERS:
        count -= 1
    return list(processors[:count]), list(processors[count:])


def settings_of(processors: Sequence[Any]) -> tuple[Any, ...]:
    """What a sampler depends on: how many candidates it needs, if not all, and its warpers."""
    earlier, warpers = split_warpers(processors)
    filters = [it for it in warpers if type(it) is not logits_process.TemperatureLogitsWarper]
    narrows = (
        all(type(it) in PENALTIES for it in earlier)
        and type(next(iter(filters), None)) is logits_process.TopKLogitsWarper
        and all(it.filter_value == -torch.inf for it in filters)
    )
    candidates = filters[0].top_k + TIES if narrows else None
    return candidates, [(type(it), vars(it).copy()) for it in warpers]


class Sampler:
    """Draws what `torch.multinomial` would, from the same random numbers.

    That divides each probability by an exponential variate, and takes the largest. After top-k,
    only a few tokens can win, so the warpers and the softmax are given only those.
    """

    def __init__(self, like: Tensor, processors: Sequence[Any], on_gpu: bool):
        self.settings = settings_of(processors)
        self._warpers = [copy.copy(it) for it in split_warpers(processors)[1]]
        with torch.inference_mode(False):
            self._scores, self._noise = torch.empty_like(like), torch.empty_like(like)
            self._tokens = like.new_empty(len(like), dtype=torch.int64)
        self._replays = Replays(on_gpu)

    def __call__(self, scores: Tensor) -> Tensor:
        """The next call writes over the result."""
        self._scores.copy_(scores)
        with CAPTURING:
            self._noise.exponential_()
        self._replays.run(None, self._draw)
        return self._tokens

    def _draw(self) -> None:
        scores, noise, tokens = self._scores, self._noise, None
        if count := self.settings[0]:
            scores, tokens = scores.topk(min(count, scores.shape[1]), sorted=False)
            noise = noise.gather(1, tokens)
        for warper in self._warpers:
            scores = warper(None, scores)
        winners = (scores.softmax(-1) / noise).argmax(-1, keepdim=True)
        self._tokens.copy_((winners if tokens is None else tokens.gather(1, winners))[:, 0])
