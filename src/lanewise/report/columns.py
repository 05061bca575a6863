"""Rows of text in aligned columns."""

from __future__ import annotations

from collections.abc import Sequence


def aligned(rows: Sequence[Sequence[str]], sides: str) -> list[str]:
    """`sides` has < or > for each column. A column with nothing under its title is left out."""
    parts = []
    for index, (side, column) in enumerate(zip(sides, zip(*rows, strict=True), strict=True)):
        if any(column[1:]):
            parts.append(f"{{{index}:{side}{max(map(len, column))}}}")
    layout = "  ".join(parts)
    return [layout.format(*row).rstrip() for row in rows]
