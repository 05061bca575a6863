"""Fixes that can be pasted into a shell, and text that can be pasted into a public report."""

from __future__ import annotations

import contextlib
import getpass
import os
import re
import shlex
from pathlib import Path

_HOMES = re.compile(r"(?:/mnt/\w)?/(?:home|Users)/[^/\s:'\"]+")
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]+@")
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|CREDENTIAL|AUTH", re.IGNORECASE)
MIN_SECRET_CHARACTERS = 8


def steps(sentence: str, *lines: str) -> str:
    return "\n    ".join([sentence, *lines])


def quoted(path: Path) -> str:
    """For a shell, with $HOME and $USER in the place of a name that they stand for."""
    text, home, user = str(path), os.environ.get("HOME", "").rstrip("/"), os.environ.get("USER")
    start = ""
    if home and text.startswith(f"{home}/"):
        start, text = '"$HOME"', text.removeprefix(home)
    parts = text.split("/")
    return start + "/".join('"$USER"' if it == user else it and shlex.quote(it) for it in parts)


def anonymous(text: str) -> str:
    """Without the user's name in a path, a password in an address, or any variable's secret."""
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name) and len(value) >= MIN_SECRET_CHARACTERS:
            text = text.replace(value, f"${name}")
    if home := os.environ.get("HOME", "").rstrip("/"):
        text = re.sub(rf"(?<![\w./-]){re.escape(home)}(?![\w.-])", "~", text)
    text = _CREDENTIALS.sub("", _HOMES.sub("~", text))
    return re.sub(r"/[^\s:]*", _without_user, text)


def _without_user(path: re.Match[str]) -> str:
    """Only in paths, because a user may well be called amd or test."""
    names = "|".join(map(re.escape, _user_names()))
    return (
        re.sub(rf"(?<![A-Za-z0-9])({names})(?![A-Za-z0-9])", "$USER", path[0]) if names else path[0]
    )


def _user_names() -> set[str]:
    names = {os.environ.get(it, "") for it in ("USER", "LOGNAME", "USERNAME", "SUDO_USER")}
    with contextlib.suppress(OSError, KeyError):
        names.add(getpass.getuser())
    return names - {""}
