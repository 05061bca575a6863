"""Asks a language model for each candidate, inside its context and the budget of tokens."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from lanewise.agent.explaining import Explainer
from lanewise.agent.language import prompts
from lanewise.agent.language.chat import ChatError, Reply, TooLongError, open_chat
from lanewise.agent.language.replies import read_reply
from lanewise.agent.language.settings import ModelSettings
from lanewise.agent.proposer import Proposer
from lanewise.results.campaigns import Exchange, History, Proposal
from lanewise.results.errors import UnsupportedError

ASSUMED_CONTEXT_TOKENS = 128_000  # until the server says otherwise
MOST_FAILURES = 3  # in a row, each after the client's own retries
LEAST_REPLY_TOKENS = 200
LEAST_TIMEOUT_S = 1


@dataclass(frozen=True)
class _Request:
    question: str
    reply_tokens: int

    @property
    def tokens(self) -> int:
        return prompts.tokens_in(prompts.SYSTEM, self.question) + self.reply_tokens


class LanguageProposer(Proposer):
    """Each request stands alone, so a long campaign's prompts do not grow without end."""

    name = "model"

    def __init__(self, settings: ModelSettings):
        settings.check()
        self._settings, self._chat = settings, open_chat(settings)
        self._context_tokens = settings.context_tokens or ASSUMED_CONTEXT_TOKENS
        self._explainer = Explainer()
        self._failures: list[ChatError] = []

    @property
    def options(self) -> Mapping[str, Any]:
        """With the URL spelled out, or a resume in another shell would send the code elsewhere."""
        return asdict(self._settings) | {"base_url": self._settings.url}

    @property
    def notice(self) -> str:
        """To be shown before anything is sent."""
        settings = self._settings
        place = "on this machine" if settings.is_local else "outside this machine"
        return (
            f"your problem, kernels and verdicts go to {settings.name} at {settings.url}, {place}. "
            "The code that it writes is run, unread, with your permissions: the judge is no sandbox"
        )

    def propose(self, history: History) -> Proposal | None:
        self._check_failures()
        request = self._request(history)
        if request is None:
            self.stopped_by = "tokens"
            return None
        current = prompts.subject(history)
        origin: dict[str, Any] = {
            "author": self._settings.name,
            "parent": current and current.number,
        }
        try:
            reply = self._chat.ask(
                prompts.SYSTEM, request.question, request.reply_tokens, self._timeout_s(history)
            )
        except ChatError as error:  # no fault of a candidate's, so it costs none
            self._learn(error, request)
            exchange = Exchange(self._settings.name, _messages(request))
            return Proposal(None, pruned=str(error), exchanges=(exchange,), **origin)
        self._failures.clear()
        answer = read_reply(reply.text, reply.is_cut_off)
        source, note = answer.source, answer.note
        same = (it for it in history.attempts if source and it.source.strip() == source.strip())
        if earlier := next(same, None):
            source, note = None, f"the reply's code is that of attempt {earlier.number}"
        return Proposal(source, note, exchanges=(self._exchange(request, reply),), **origin)

    def close(self) -> None:
        self._explainer.close()

    def _request(self, history: History) -> _Request | None:
        """The fullest question that leaves room for a reply. None if the budget has no room."""
        current = prompts.subject(history)
        simulation = self._explainer.beside_gpu(history)
        most = self._settings.reply_tokens
        least = min(prompts.tokens_in(current.source if current else "") + LEAST_REPLY_TOKENS, most)
        left = history.tokens_left
        room = self._context_tokens if left is None else min(left, self._context_tokens)
        for detail in prompts.DETAILS:
            question = prompts.question(history, detail, simulation)
            spare = room - prompts.tokens_in(prompts.SYSTEM, question)
            if spare >= min(2 * least, most):
                break
        if spare >= least:
            return _Request(question, min(spare, most))
        if room < self._context_tokens:
            return None
        raise UnsupportedError(
            f"the shortest prompt and its reply need about {room - spare + least:,} tokens, "
            f"and {self._settings.name} has room for {room:,}",
            fix="serve the model with a longer context, or start from a shorter file",
        )

    def _learn(self, error: ChatError, request: _Request) -> None:
        if not isinstance(error, TooLongError):
            self._failures.append(error)
        elif error.context_tokens and error.context_tokens < request.tokens:
            self._context_tokens = error.context_tokens
        else:  # it told no size, or its tokens are shorter than we reckoned
            self._context_tokens = request.tokens * 3 // 4

    def _check_failures(self) -> None:
        """Only now, when the request that failed is in the ledger."""
        failures = self._failures
        if failures and (failures[-1].is_lasting or len(failures) >= MOST_FAILURES):
            raise UnsupportedError(str(failures[-1]))

    def _timeout_s(self, history: History) -> float:
        if history.budget.seconds is None:
            return self._settings.timeout_s
        left_s = max(history.budget.seconds - history.seconds, LEAST_TIMEOUT_S)
        return min(self._settings.timeout_s, left_s)

    def _exchange(self, request: _Request, reply: Reply) -> Exchange:
        return Exchange(
            self._settings.name,
            _messages(request),
            reply.text,
            reply.prompt_tokens or request.tokens - request.reply_tokens,
            reply.reply_tokens or prompts.tokens_in(reply.text),
            {
                "reply_limit": request.reply_tokens,
                "cut_off": reply.is_cut_off,
                "estimated": not (reply.prompt_tokens and reply.reply_tokens),
            },
        )


def _messages(request: _Request) -> tuple[dict[str, str], ...]:
    return (
        {"role": "system", "content": prompts.SYSTEM},
        {"role": "user", "content": request.question},
    )
