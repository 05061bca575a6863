"""Hardware hands out memory, registers and tiles in whole granules."""

from __future__ import annotations


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple
