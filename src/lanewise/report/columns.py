"""Rows of text in aligned columns."""

from __future__ import annotations

from collections.abc import Sequence


def aligned(rows: Sequence[Sequence[str]], sides: str) -> list[str]:
    """`sides` has < or > for each column. A column with nothing under its title is left out."""
    return aligned_columns(list(zip(*rows, strict=True)), sides)


def aligned_columns(columns: Sequence[Sequence[str]], sides: str) -> list[str]:
    kept = [(side, it) for side, it in zip(sides, columns, strict=True) if any(it[1:])]
    layout = "  ".join(f"%{'-' * (side == '<')}{max(map(len, it))}s" for side, it in kept)
    rows = zip(*(it for _, it in kept), strict=True)
    return list(map(str.rstrip, map(layout.__mod__, rows)))
