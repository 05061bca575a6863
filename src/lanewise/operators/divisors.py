"""The `Divisor` of include/divisor.h."""

from __future__ import annotations


def divisors(*values: int) -> list[int]:
    """The three unsigned fields of each, in order. A value lies between 1 and 2^31."""
    fields = []
    for value in values:
        shift = 31 + (value - 1).bit_length()
        fields += [value, -(-(1 << shift) // value), shift]
    return fields
