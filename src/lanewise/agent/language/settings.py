"""Which model is asked, and where. Settings are recorded, so they never hold a key."""

from __future__ import annotations

import ipaddress
import math
import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from lanewise.results.errors import InputError

VENDOR_URLS = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}
LEAST_CONTEXT_TOKENS = 512
LONGEST_TIMEOUT_S = 86_400


@dataclass(frozen=True)
class ModelSettings:
    """`model` is `openai:NAME`, `anthropic:NAME`, or a bare name on the server at `base_url`."""

    model: str
    base_url: str | None = None
    context_tokens: int | None = None
    reply_tokens: int = 8192
    timeout_s: float = 600

    @property
    def vendor(self) -> str | None:
        prefix, colon, _ = self.model.partition(":")  # Ollama's names have colons too
        return prefix if colon and prefix in VENDOR_URLS else None

    @property
    def protocol(self) -> str:
        return self.vendor or "openai"

    @property
    def name(self) -> str:
        return self.model.partition(":")[2] if self.vendor else self.model

    @property
    def url(self) -> str:
        """A vendor's own service is never a default: the user must have named the vendor."""
        given = self.base_url
        if given is None:
            given = os.environ.get(f"{self.protocol.upper()}_BASE_URL") or None
        if given is not None:
            return _checked_url(given)
        if self.vendor:
            return VENDOR_URLS[self.vendor]
        raise InputError(
            f"--model {self.model} does not say where your code is to be sent",
            fix="for a server of your own, add --base-url http://localhost:8000/v1; "
            f"for a vendor's, write openai:{self.model} or anthropic:{self.model}",
        )

    @property
    def is_local(self) -> bool:
        return is_loopback(urlsplit(self.url).hostname or "")

    def check(self) -> None:
        if not self.name.strip() or not self.name.isprintable():
            raise InputError(f"--model {self.model!r} names no model")
        if self.context_tokens is not None and self.context_tokens < LEAST_CONTEXT_TOKENS:
            raise InputError(f"--context must be at least {LEAST_CONTEXT_TOKENS} tokens")
        if self.reply_tokens < 1:
            raise InputError("--reply-tokens must be at least 1")
        if not (math.isfinite(self.timeout_s) and 0 < self.timeout_s <= LONGEST_TIMEOUT_S):
            raise InputError(f"--model-timeout must be above 0 and at most {LONGEST_TIMEOUT_S} s")
        _checked_url(self.url)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _checked_url(url: str) -> str:
    """A URL that is refused is not repeated, since it may hold a secret."""
    try:
        parts = urlsplit(url)
        is_whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_whole = False
    if not is_whole or not url.isprintable() or " " in url:
        raise InputError(
            "the model's base URL is not an http or https address",
            fix="write it whole, as in --base-url http://localhost:8000/v1",
        )
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise InputError(
            "the model's base URL has a user, a password or a query, which would be recorded",
            fix="give the key in OPENAI_API_KEY or ANTHROPIC_API_KEY",
        )
    return url
