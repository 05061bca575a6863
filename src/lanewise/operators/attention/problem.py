"""One checked call of attention: out = softmax(scale * q @ k.T) @ v, for each batch and head."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple


class Strides(NamedTuple):
    """In elements, each a multiple of 8. A row's own elements are neighbours."""

    batch: int
    head: int
    row: int


@dataclass(frozen=True)
class Problem:
    """No size is 0, `head_size` is a multiple of 8, and every array starts on 16 bytes.

    The output is dense, and shaped like q. Query head h reads the keys and values of head
    h // group. Under `causal`, query i sees the keys up to i + kv_length - q_length, and one that
    sees none gives zeros.
    """

    gpu: int
    dtype: str
    batch: int
    heads: int
    kv_heads: int
    q_length: int
    kv_length: int
    head_size: int
    q: Strides
    k: Strides
    v: Strides
    causal: bool
    scale: float

    @property
    def group(self) -> int:
        """The query heads that share one head of keys and values."""
        return self.heads // self.kv_heads
