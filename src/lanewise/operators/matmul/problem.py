"""One checked call of matmul: out = activate(a[batch, m, k] @ b[batch, k, n] + bias)."""

from __future__ import annotations

from dataclasses import dataclass

from lanewise.operators.hip import ELEMENT_BYTES

ACTIVATIONS = (None, "relu", "gelu", "gelu_tanh", "silu")  # numbered as in include/activations.h


@dataclass(frozen=True)
class Matrix:
    """An operand's strides, in elements. Its `lines` are the rows of a, or the columns of b.

    `is_aligned` says that its first element lies on a multiple of 16 bytes. One matrix that serves
    the whole batch has a `batch_stride` of 0.
    """

    batch_stride: int
    line_stride: int
    k_stride: int
    is_aligned: bool

    @property
    def runs_along_k(self) -> bool:
        return self.k_stride == 1

    @property
    def leading_stride(self) -> int:
        """The stride that is not 1."""
        return self.line_stride if self.runs_along_k else self.k_stride

    def in_memory(self, lines: int, k: int) -> tuple[int, int]:
        """How many rows of neighbouring elements it has, and their length."""
        return (lines, k) if self.runs_along_k else (k, lines)

    def has_aligned_rows(self, pack_size: int) -> bool:
        return self.is_aligned and not (self.leading_stride | self.batch_stride) % pack_size


@dataclass(frozen=True)
class Problem:
    """No size is 0. The output is dense and aligned; the bias is dense, of n elements."""

    gpu: int
    dtype: str
    batch: int
    m: int
    n: int
    k: int
    a: Matrix
    b: Matrix
    has_bias: bool = False
    activation: int = 0

    @property
    def operands(self) -> tuple[tuple[Matrix, int], tuple[Matrix, int]]:
        """Each with the number of its lines."""
        return (self.a, self.m), (self.b, self.n)

    @property
    def input_bytes(self) -> int:
        return self.batch * (self.m + self.n) * self.k * ELEMENT_BYTES[self.dtype]

    def partials_bytes(self, splits: int) -> int:
        """What the float32 sums of so many parts of k take."""
        return splits * self.batch * self.m * self.n * ELEMENT_BYTES["float32"]

    @property
    def layouts(self) -> str:
        """As the tuning tables spell them: a letter for each operand, "t" if it is transposed."""
        return "nt"[not self.a.runs_along_k] + "nt"[self.b.runs_along_k]
