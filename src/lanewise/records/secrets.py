"""Keeps the user's keys out of whatever is stored or printed."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

REDACTED = "[redacted]"
# A shorter value is a placeholder or a switch, such as EMPTY or false, and may be a word of code.
LEAST_LENGTH = 8

_NAME = re.compile(r"KEY|TOKEN(?!S|IZER)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|(?<![A-Z])AUTH(?!OR)")
_SHAPE = re.compile(
    r"(?<![\w-])(?:sk-[\w-]{20,}|hf_[A-Za-z0-9]{30,}|gh[pousr]_[A-Za-z0-9]{30,})"
    r"|(?<=://)[^\s/@:\"']{0,200}:[^\s/@\"']{1,200}(?=@)"
)


def is_secret(name: str) -> bool:
    """Whether an environment variable of that name is taken to hold a key."""
    return bool(_NAME.search(name.upper()))


def redacted(value: Any) -> Any:
    """Text, or any JSON, without the keys that this process knows or that look like keys."""
    known = {it.strip() for name, it in os.environ.items() if is_secret(name)}
    keys = [it for it in known if len(it) >= LEAST_LENGTH and not _is_a_file(it)]
    return _without(value, sorted(keys, key=len, reverse=True))


def _without(value: Any, keys: list[str]) -> Any:
    if isinstance(value, str):
        for key in keys:
            value = value.replace(key, REDACTED)
        return _SHAPE.sub(REDACTED, value)
    if isinstance(value, Mapping):
        return {_without(name, keys): _without(it, keys) for name, it in value.items()}
    return [_without(it, keys) for it in value] if isinstance(value, list | tuple) else value


def _is_a_file(value: str) -> bool:
    """As in GOOGLE_APPLICATION_CREDENTIALS, which names the key and is not it."""
    return value.startswith("/") and os.path.lexists(value)
