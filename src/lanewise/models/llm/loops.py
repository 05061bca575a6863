"""From logits to tokens, as transformers' own loop does it, but without leaving the GPU idle."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from transformers.generation.logits_process import (
    MinLengthLogitsProcessor,
    MinNewTokensLengthLogitsProcessor,
)
from transformers.generation.stopping_criteria import EosTokenCriteria, MaxLengthCriteria

from lanewise.models.llm.replays import CAPTURING
from lanewise.models.llm.runs import Run
from lanewise.models.llm.sampling import split_warpers


@dataclass(frozen=True)
class Rules:
    """What `generate` has made of its arguments: a GenerationConfig and its two lists."""

    config: Any
    processors: Any
    criteria: Any

    @property
    def pad(self) -> Tensor | None:
        """What follows the end of a sequence. With no EOS token, one that stops goes on."""
        has_eos = any(hasattr(it, "eos_token_id") for it in self.criteria)
        pad: Tensor | None = self.config._pad_token_tensor if has_eos else None
        return pad

    def keeps(self, what: str) -> bool:
        return bool(self.config.return_dict_in_generate and getattr(self.config, f"output_{what}"))


@dataclass(frozen=True)
class Generated:
    sequences: Tensor
    scores: tuple[Tensor, ...] | None = None
    logits: tuple[Tensor, ...] | None = None


def loop_for(run: Run, rules: Rules) -> GreedyLoop | GeneralLoop:
    minima = MinLengthLogitsProcessor, MinNewTokensLengthLogitsProcessor
    ends = MaxLengthCriteria, EosTokenCriteria
    is_plain = (
        not (rules.config.do_sample or rules.keeps("scores") or rules.keeps("logits"))
        and all(type(it) in minima for it in rules.processors)
        and all(type(it) in ends for it in rules.criteria)
    )
    return GreedyLoop(run, rules) if is_plain else GeneralLoop(run, rules)


class GreedyLoop:
    """The step's last kernel chooses the token. The host only reads them, a step behind."""

    def __init__(self, run: Run, rules: Rules):
        self._run = run
        self._pad = None if rules.pad is None else int(rules.pad)
        self._eos = {token for it in rules.criteria for token in _eos_tokens(it)}
        prompt = run.ids.shape[1]
        self._bans = [(_least_length(it) - prompt, _eos_tokens(it)) for it in rules.processors]
        self._ban()

    def _ban(self) -> None:
        """For the next token to be queued. Each ban lasts for so many tokens."""
        banned, made = self._run.decoder.banned, self._run.made
        banned.zero_()
        for token in {token for count, tokens in self._bans if made < count for token in tokens}:
            banned[token : token + 1].fill_(True)

    def _advance(self) -> None:
        if any(count == self._run.made for count, _ in self._bans):
            self._ban()
        self._run.advance()

    def finish(self, streamer: Any) -> Generated:
        run, columns = self._run, []
        ended = [False] * len(run.lengths)
        for index in range(run.new_tokens):
            if run.made == index:
                self._advance()
            wait = run.mark()
            if run.looks_ahead:
                self._advance()
            wait()
            history = run.decoder.history.numpy()
            tokens = [
                self._pad if ended[row] else int(history[row, length + index])
                for row, length in enumerate(run.lengths)
            ]
            columns.append(tokens)
            ended = [was or token in self._eos for was, token in zip(ended, tokens, strict=True)]
            if streamer is not None:
                streamer.put(torch.tensor(tokens, device="cpu"))
            if all(ended):
                break
        return Generated(
            torch.cat([run.ids, torch.tensor(columns, device=run.ids.device).T], dim=1)
        )


class GeneralLoop:
    """Processors, criteria and the random generator are each called as the original calls them.

    Their kernels are queued while the step before still runs.
    """

    def __init__(self, run: Run, rules: Rules):
        self._run, self._rules = run, rules
        self._process, self._draw = rules.processors, _likeliest
        if rules.config.do_sample:
            self._draw = _drawn
            # Tokens on the host draw from its generator, and scores that are kept must be whole.
            if run.ids.device == run.decoder.logits.device and not rules.keeps("scores"):
                self._process = type(rules.processors)(split_warpers(rules.processors)[0])
                self._draw = lambda scores: run.decoder.sampler(rules.processors)(scores)

    def finish(self, streamer: Any) -> Generated:
        run, rules = self._run, self._rules
        ids = run.ids
        pad = None if rules.pad is None else rules.pad.to(ids.device)
        all_scores: tuple[Tensor, ...] | None = () if rules.keeps("scores") else None
        all_logits: tuple[Tensor, ...] | None = () if rules.keeps("logits") else None
        ended = torch.zeros(len(ids), dtype=torch.bool, device=ids.device)
        for index in range(run.new_tokens):
            if run.made == index:
                run.advance()
            logits = run.decoder.logits.to(ids.device, copy=True)
            scores = self._process(ids, logits)
            all_scores = None if all_scores is None else (*all_scores, scores)
            all_logits = None if all_logits is None else (*all_logits, logits)
            tokens = self._draw(scores)
            if pad is not None:
                tokens = torch.where(ended, pad, tokens)
            run.decoder.tokens.copy_(tokens)
            ids = torch.cat([ids, tokens[:, None]], dim=1)
            ended = ended | rules.criteria(ids, all_scores)

            news, wait = torch.stack([tokens, ended]).to("cpu", non_blocking=True), run.mark()
            if run.looks_ahead:
                run.advance()
            wait()
            if streamer is not None:
                streamer.put(news[0].clone())
            if news[1].all():
                break
        return Generated(ids, all_scores, all_logits)


def _likeliest(scores: Tensor) -> Tensor:
    return scores.argmax(-1)


def _drawn(scores: Tensor) -> Tensor:
    with CAPTURING:
        return torch.multinomial(scores.softmax(-1), 1).squeeze(1)


def _eos_tokens(rule: Any) -> list[int]:
    tokens: list[int] = torch.as_tensor(getattr(rule, "eos_token_id", [])).flatten().tolist()
    return [token for token in tokens if token >= 0]


def _least_length(processor: Any) -> int:
    if isinstance(processor, MinLengthLogitsProcessor):
        return processor.min_length
    return int(processor.prompt_length_to_skip + processor.min_new_tokens)
