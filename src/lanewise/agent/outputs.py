"""The folder that a campaign leaves: its best source, the diff, a shortlist, and the page."""

from __future__ import annotations

import os
from pathlib import Path, PurePosixPath
from typing import Any

from lanewise.report.campaign import words
from lanewise.results.campaigns import Attempt, History
from lanewise.results.errors import InputError

DIFF, PAGE = "best.diff", "campaign.html"


def default_folder(history: History) -> Path:
    """Ids begin again in each store, so a folder of that name may be another campaign's."""
    name = f"campaign-{history.id or 'imported'}"
    folders = (Path(name if at == 1 else f"{name}-{at}") for at in range(1, 1 << 30))
    return next(it for it in folders if not os.path.lexists(it) or _is_own(it, history))


def check_folder(folder: Path) -> None:
    """Before the work, which may be long."""
    nearest = next(it for it in (folder, *folder.absolute().parents) if os.path.lexists(it))
    if not os.path.isdir(nearest) or not os.access(nearest, os.W_OK):  # noqa: PTH112
        why = "read-only" if os.path.isdir(nearest) else "not a folder"  # noqa: PTH112
        raise InputError(f"cannot write to {folder}: {nearest} is {why}", fix="name an --output")


def write_outputs(history: History, folder: Path | None = None) -> dict[str, Any]:
    """Returns the paths, as `campaign_json` takes them."""
    from lanewise.report.campaign.page import page_html

    folder = folder or default_folder(history)
    files: dict[str, Any] = {"page": _write(folder, PAGE, page_html(history))}
    first, best = history.first, history.incumbent
    if first and best:
        files["best"] = _write_source(folder / "best", history, best)
        files["diff"] = _write(folder, DIFF, words.diff(history, first, best))
    if shortlist := words.shortlist(history):
        others = (
            _write_source(folder / f"attempt-{it.number}", history, it) for it in shortlist[1:]
        )
        files["shortlist"] = [files["best"], *others]
    return files


def _write_source(folder: Path, history: History, attempt: Attempt) -> str:
    """Under the start's own name, among its companions, so that it runs where it is."""
    for name, text in history.task.companions.items():
        _write(folder, name, text)
    return _write(folder, history.file_name(attempt), words.as_written(history, attempt))


def _write(folder: Path, name: str, text: str) -> str:
    path = folder / PurePosixPath(name)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", errors="replace", newline="")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    return str(path)


def _is_own(folder: Path, history: History) -> bool:
    try:
        with (folder / PAGE).open(encoding="utf-8", errors="replace") as page:
            return history.identity in page.read(2000)
    except OSError:
        return False
