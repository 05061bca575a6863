"""One question and one reply, through a vendor's official client, which does the retrying."""

from __future__ import annotations

import importlib
import os
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from lanewise.agent.background import in_background
from lanewise.agent.extras import missing
from lanewise.agent.language.settings import VENDOR_URLS, ModelSettings
from lanewise.records.secrets import redacted
from lanewise.report.phrases import printable, shortened
from lanewise.results.errors import InputError

RETRIES = 3
NO_KEY = "none"  # the clients want one, and a local server does not
MOST_REPLY_CHARACTERS = 1 << 20
MOST_TOKENS = 1 << 30
PASSING_STATUSES = (408, 409, 429)  # and those from 500 up

_TOO_LONG = re.compile(r"context[ _](length|size|window|limit)|too long|model.len", re.IGNORECASE)
_WINDOW = re.compile(r"(?:context (?:length|size)(?: is| of)? \(?|model.len\W+|> )([0-9]{3,9})")
_REPLY_LIMIT = re.compile(r"(?:max_tokens: [0-9]+ > |at most )([0-9]{1,9})")


@dataclass(frozen=True)
class Reply:
    """The counts are the server's, and None if it gave none."""

    text: str
    is_cut_off: bool
    prompt_tokens: int | None
    reply_tokens: int | None


class ChatError(Exception):
    """No reply came. If it `is_lasting`, asking again would not help."""

    def __init__(self, message: str, is_lasting: bool = False):
        super().__init__(message)
        self.is_lasting = is_lasting


class TooLongError(ChatError):
    """The question does not fit the model's context, whose size the server may have told."""

    def __init__(self, message: str, context_tokens: int | None):
        super().__init__(message)
        self.context_tokens = context_tokens


def open_chat(settings: ModelSettings) -> Chat:
    """Nothing is sent yet."""
    return _Anthropic(settings) if settings.protocol == "anthropic" else _OpenAI(settings)


class Chat(ABC):
    """No text that it sends, returns or raises has a key in it: some servers repeat theirs."""

    key_variables: ClassVar[dict[str, str]]  # each gives that argument of the client
    url_hint: ClassVar[str]

    def __init__(self, settings: ModelSettings):
        self._settings, self._url = settings, settings.url
        self._most_reply_tokens = MOST_TOKENS
        try:
            self._library = importlib.import_module(settings.protocol)
        except ImportError as error:
            raise missing(f"the {settings.protocol} package", error) from error
        self._key = self._find_key()

    def ask(self, rules: str, question: str, reply_tokens: int, timeout_s: float) -> Reply:
        """`timeout_s` covers the retries too. A client's own limit holds only for each read."""
        question = _cleaned(question)
        options = {"base_url": self._url, "timeout": timeout_s, "max_retries": RETRIES}
        if self._settings.is_local:  # HTTP_PROXY would take the code off this machine
            options["http_client"] = self._library.DefaultHttpxClient(trust_env=False)
        with self._connect(**options, **self._key or {"api_key": NO_KEY}) as client:
            talk = in_background(lambda: self._converse(client, rules, question, reply_tokens))
            try:
                reply = talk.result(timeout_s)
            except Exception as error:  # a body of the wrong shape raises anything
                raise self._explained(error, timeout_s) from None
        return replace(reply, text=_cleaned(reply.text)[:MOST_REPLY_CHARACTERS])

    @abstractmethod
    def _connect(self, **options: Any) -> Any: ...

    @abstractmethod
    def _request(self, client: Any, rules: str, question: str, reply_tokens: int) -> Reply: ...

    def _converse(self, client: Any, rules: str, question: str, reply_tokens: int) -> Reply:
        while True:
            reply_tokens = min(reply_tokens, self._most_reply_tokens)
            try:
                return self._request(client, rules, question, reply_tokens)
            except self._library.BadRequestError as refusal:
                if not self._adapts_to(_said(refusal), reply_tokens):
                    raise

    def _adapts_to(self, refusal: str, reply_tokens: int) -> bool:
        """Many models write fewer tokens than we ask for, and say how many."""
        limit = _REPLY_LIMIT.search(refusal)
        if limit and 0 < int(limit[1]) < reply_tokens:
            self._most_reply_tokens = int(limit[1])
            return True
        return False

    def _find_key(self) -> dict[str, str]:
        for variable, argument in self.key_variables.items():
            if key := os.environ.get(variable, "").strip():
                if not (key.isascii() and key.isprintable()):
                    raise InputError(f"{variable} has a character that no key has")
                return {argument: key}
        if self._url in VENDOR_URLS.values():
            variable = next(iter(self.key_variables))
            raise InputError(f"{self._url} needs a key", fix=f"set {variable}")
        return {}

    def _explained(self, error: Exception, timeout_s: float) -> ChatError:
        if isinstance(error, TimeoutError | self._library.APITimeoutError):
            return ChatError(f"{self._url} gave no reply in {timeout_s:.3g} s")
        if isinstance(error, self._library.APIConnectionError):
            return ChatError(f"the connection to {self._url} failed: {_quoted(error.__cause__)}")
        if not isinstance(error, self._library.APIStatusError):
            return ChatError(f"{self._url} did not answer as a chat server does")
        status, said = error.status_code, _said(error)
        message = f"{self._url} answered {status}: {_quoted(said)}"
        if status == 413 or (status in (400, 422, 500) and _TOO_LONG.search(said)):
            window = _WINDOW.search(said)
            return TooLongError(message, int(window[1]) if window else None)
        if status in (401, 403):
            message += f" (is {next(iter(self.key_variables))} right?)"
        elif status == 404:
            message += f" (is the model's name right, and does the URL {self.url_hint}?)"
        return ChatError(message, is_lasting=status < 500 and status not in PASSING_STATUSES)


class _OpenAI(Chat):
    key_variables: ClassVar = {"OPENAI_API_KEY": "api_key"}
    url_hint = "end in /v1"
    _limit_name = "max_tokens"  # the only one that Ollama knows; OpenAI's newer models refuse it

    def _connect(self, **options: Any) -> Any:
        return self._library.OpenAI(**options)

    def _request(self, client: Any, rules: str, question: str, reply_tokens: int) -> Reply:
        completion = client.chat.completions.create(
            model=self._settings.name,
            messages=[{"role": "system", "content": rules}, {"role": "user", "content": question}],
            **{self._limit_name: reply_tokens},
        )
        choice = completion.choices[0]
        content = choice.message.content or choice.message.refusal or ""
        return Reply(
            content if isinstance(content, str) else _joined(content),
            choice.finish_reason == "length",
            _count(completion.usage, "prompt_tokens"),
            _count(completion.usage, "completion_tokens"),
        )

    def _adapts_to(self, refusal: str, reply_tokens: int) -> bool:
        if self._limit_name == "max_tokens" and "Use 'max_completion_tokens'" in refusal:
            self._limit_name = "max_completion_tokens"
            return True
        return super()._adapts_to(refusal, reply_tokens)


class _Anthropic(Chat):
    key_variables: ClassVar = {"ANTHROPIC_API_KEY": "api_key", "ANTHROPIC_AUTH_TOKEN": "auth_token"}
    url_hint = "stop before /v1"

    def _connect(self, **options: Any) -> Any:
        return self._library.Anthropic(**options)

    def _request(self, client: Any, rules: str, question: str, reply_tokens: int) -> Reply:
        message = client.messages.create(
            model=self._settings.name,
            system=rules,
            messages=[{"role": "user", "content": question}],
            max_tokens=reply_tokens,
        )
        cached = ("cache_creation_input_tokens", "cache_read_input_tokens")
        return Reply(
            _joined([vars(block) for block in message.content]),
            message.stop_reason in ("max_tokens", "model_context_window_exceeded"),
            _count(message.usage, "input_tokens", *cached),
            _count(message.usage, "output_tokens"),
        )


def _joined(blocks: list[dict[str, Any]]) -> str:
    return "".join(block["text"] for block in blocks if block.get("type") == "text")


def _count(usage: object, *names: str) -> int | None:
    counts = [getattr(usage, name, None) for name in names]
    return sum(it for it in counts if isinstance(it, int) and 0 < it < MOST_TOKENS) or None


def _said(error: Any) -> str:
    """The server's own sentence, however deep in the body it lies."""
    body = error.body
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        body = inner
    return str(body or error.response.reason_phrase)


def _cleaned(text: str) -> str:
    """JSON can spell half of a surrogate pair, which UTF-8 cannot."""
    return str(redacted(text)).encode(errors="replace").decode()


def _quoted(said: object) -> str:
    return shortened(printable(" ".join(redacted(str(said)).split())), 300)
