"""The practice problems that are not operators of `lanewise.ops`, each stated once."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from lanewise.operators.matmul.spec import tolerance as product_tolerance
from lanewise.operators.spec import FLOAT32_EPSILON, Case, Shape, Spec

if TYPE_CHECKING:
    from torch import Generator, Tensor

BINS = 256
FLOATS = ("float32", "float16", "bfloat16")


@dataclass(frozen=True, kw_only=True)
class Practice(Spec):
    """`indices` are the inputs that are int32: each from the shape, and draws from [0, 1).

    One that `subtracts_mean` must keep its digits when the mean is far larger than the spread.
    """

    dtypes: tuple[str, ...] = FLOATS
    errs_like_torch: bool = True
    subtracts_mean: bool = False
    indices: Mapping[int, Callable[[Shape, Tensor], Tensor]] = field(default_factory=dict)

    def draw_inputs(self, case: Case, generator: Generator) -> tuple[Tensor, ...]:
        import torch

        def draw(at: int, shape: Shape) -> Tensor:
            if at in self.indices:
                drawn = torch.rand(shape, generator=generator, dtype=torch.float64, device=device)
                return self.indices[at](case.shape, drawn).int()
            return torch.randn(shape, generator=generator, dtype=dtype, device=device)

        dtype, device = getattr(torch, case.dtype), generator.device
        return tuple(draw(*it) for it in enumerate(self.input_shapes(case.shape)))

    def answer(self, case: Case, inputs: tuple[Tensor, ...]) -> tuple[Tensor, Tensor]:
        if case.dtype in FLOATS:
            return super().answer(case, inputs)
        truth = self.reference(*inputs).double()
        return truth, truth * 0


def _in_float32(*shapes: Shape) -> tuple[Case, ...]:
    return tuple(Case(shape, "float32") for shape in shapes)


def _exact(*_inputs: Tensor) -> float:
    return 0.0


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    import torch

    return torch.nn.functional.silu(gate) * up


SWIGLU = Practice(
    name="swiglu",
    dimensions=("rows", "columns"),
    reference=swiglu,
    input_shapes=lambda shape: (shape, shape),
    # An exponent's rounding grows with its size.
    tolerance=lambda gate, up: (8 + 2 * gate.abs()) * FLOAT32_EPSILON * swiglu(gate, up).abs(),
    elements_moved=lambda shape: 3 * math.prod(shape),
    flops=lambda shape: 5 * math.prod(shape),
    cases=_in_float32((4096, 11008)),
    simulated_cases=_in_float32((256, 2048)),
    edge_shapes=((1, 1), (7, 1187)),
)


def embedding(table: Tensor, ids: Tensor) -> Tensor:
    import torch

    return torch.nn.functional.embedding(ids.long(), table)


def _embedding_elements(shape: Shape) -> int:
    """A row that several tokens ask for need be fetched only once."""
    tokens, vocabulary, width = shape
    rows = vocabulary * (1 - (1 - 1 / vocabulary) ** tokens)
    return round((rows + tokens) * width) + tokens


EMBEDDING = Practice(
    name="embedding",
    dimensions=("tokens", "vocabulary", "width"),
    reference=embedding,
    input_shapes=lambda shape: (shape[1:], shape[:1]),
    indices={1: lambda shape, drawn: drawn * shape[1]},
    tolerance=_exact,
    errs_like_torch=False,
    elements_moved=_embedding_elements,
    flops=lambda shape: 0,
    cases=_in_float32((16384, 50257, 2048)),
    simulated_cases=_in_float32((1024, 2000, 512)),
    edge_shapes=((1, 3, 1), (67, 5, 61), (3, 301, 4099)),
)


def rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    import torch

    (a, b), cos, sin = x.chunk(2, -1), cos[:, None], sin[:, None]
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1)


def _rope_tolerance(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """The two products may cancel, so it goes by the larger of them."""
    larger = rope(x, cos, sin * 0).abs() + rope(x, cos * 0, sin).abs()
    return FLOAT32_EPSILON * larger


ROPE = Practice(
    name="rope",
    dimensions=("tokens", "heads", "pairs"),
    reference=rope,
    input_shapes=lambda shape: ((*shape[:2], 2 * shape[2]), shape[::2], shape[::2]),
    tolerance=_rope_tolerance,
    elements_moved=lambda shape: 4 * math.prod(shape) + 2 * shape[0] * shape[2],
    flops=lambda shape: 6 * math.prod(shape),
    cases=_in_float32((16384, 32, 64)),
    simulated_cases=_in_float32((512, 8, 64)),
    edge_shapes=((1, 1, 1), (37, 3, 21), (2, 19, 131)),
)


def transpose(x: Tensor) -> Tensor:
    import torch

    return x.mT.clone(memory_format=torch.contiguous_format)


TRANSPOSE = Practice(
    name="transpose",
    dimensions=("rows", "columns"),
    reference=transpose,
    input_shapes=lambda shape: (shape,),
    tolerance=_exact,
    errs_like_torch=False,
    elements_moved=lambda shape: 2 * math.prod(shape),
    flops=lambda shape: 0,
    cases=_in_float32((8192, 8192)),
    simulated_cases=_in_float32((1024, 512)),
    edge_shapes=((1, 3), (131, 67), (33, 257)),
)


def matvec(a: Tensor, x: Tensor) -> Tensor:
    return a @ x


MATVEC = Practice(
    name="matvec",
    dimensions=("rows", "columns"),
    reference=matvec,
    input_shapes=lambda shape: (shape, shape[1:]),
    tolerance=product_tolerance,
    elements_moved=lambda shape: math.prod(shape) + sum(shape),
    flops=lambda shape: 2 * math.prod(shape),
    cases=_in_float32((14336, 4096)),
    simulated_cases=_in_float32((512, 2048)),
    edge_shapes=((67, 61), (5, 1), (3, 8209)),
)


def histogram(values: Tensor) -> Tensor:
    return values.new_zeros(BINS).index_add_(0, values, values.new_ones(1).expand_as(values))


HISTOGRAM = Practice(
    name="histogram",
    dimensions=("n",),
    dtypes=("int32",),
    reference=histogram,
    input_shapes=lambda shape: (shape,),
    indices={0: lambda shape, drawn: drawn.square() * BINS},
    tolerance=_exact,
    elements_moved=lambda shape: shape[0] + BINS,
    flops=lambda shape: 0,
    cases=(Case((1 << 26,), "int32"),),
    simulated_cases=(Case((1 << 19,), "int32"),),
    edge_shapes=((1,), (61,), (16411,)),
)


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, eps: float = 1e-5) -> Tensor:
    import torch

    return torch.nn.functional.layer_norm(x, x.shape[-1:], weight, bias, eps)


def _layer_norm_tolerance(x: Tensor, weight: Tensor, bias: Tensor, eps: float = 1e-5) -> Tensor:
    """The mean is rounded as the elements are, however near to it they lie."""
    size = x.abs() + x.abs().mean(-1, keepdim=True)
    size *= (x.var(-1, correction=0, keepdim=True) + eps).rsqrt() * weight.abs()
    return (size + bias.abs()) * (4 + math.sqrt(x.shape[-1]) / 2) * FLOAT32_EPSILON


LAYER_NORM = Practice(
    name="layer_norm",
    dimensions=("rows", "columns"),
    reference=layer_norm,
    input_shapes=lambda shape: (shape, shape[1:], shape[1:]),
    tolerance=_layer_norm_tolerance,
    subtracts_mean=True,
    elements_moved=lambda shape: 2 * math.prod(shape) + 2 * shape[1],
    flops=lambda shape, **_: 7 * math.prod(shape),
    cases=_in_float32((16384, 4096)),
    simulated_cases=_in_float32((512, 1024)),
    edge_shapes=((67, 61), (3, 1032), (5, 8389)),
)


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    import torch

    return torch.nn.functional.cross_entropy(logits, labels.long(), reduction="none")


def _cross_entropy_tolerance(logits: Tensor, _labels: Tensor) -> Tensor:
    """The sum's relative error is its logarithm's absolute one."""
    return (8 + math.sqrt(logits.shape[-1]) / 2 + 4 * logits.abs().amax(-1)) * FLOAT32_EPSILON


CROSS_ENTROPY = Practice(
    name="cross_entropy",
    dimensions=("rows", "classes"),
    reference=cross_entropy,
    input_shapes=lambda shape: (shape, shape[:1]),
    indices={1: lambda shape, drawn: drawn * shape[1]},
    tolerance=_cross_entropy_tolerance,
    elements_moved=lambda shape: math.prod(shape) + 2 * shape[0],
    flops=lambda shape: 4 * math.prod(shape),
    cases=_in_float32((4096, 32000)),
    simulated_cases=_in_float32((256, 4000)),
    edge_shapes=((67, 3), (5, 1031), (5, 8389)),
)


def prefix_sum(x: Tensor) -> Tensor:
    return x.cumsum(0)


def _prefix_sum_tolerance(x: Tensor) -> Tensor:
    """What adding one by one may lose: the roundings of all the sums so far, at random."""
    return 2 * FLOAT32_EPSILON * (x.cumsum(0).square() + x.square()).cumsum(0).sqrt()


PREFIX_SUM = Practice(
    name="prefix_sum",
    dimensions=("n",),
    dtypes=("float32",),
    reference=prefix_sum,
    input_shapes=lambda shape: (shape,),
    tolerance=_prefix_sum_tolerance,
    elements_moved=lambda shape: 2 * shape[0],
    flops=lambda shape: shape[0] - 1,
    cases=_in_float32((1 << 25,)),
    simulated_cases=_in_float32((1 << 19,)),
    edge_shapes=((1,), (61,), (16411,)),
)


def convolution(image: Tensor, weight: Tensor) -> Tensor:
    import torch

    return torch.nn.functional.conv2d(image, weight, padding=1)


def _convolution_tolerance(image: Tensor, weight: Tensor) -> Tensor:
    """As for a matrix product."""
    spread = convolution(image.square(), weight.square()).abs().sqrt()
    return spread * FLOAT32_EPSILON * (8 + 4 * math.sqrt(weight[0].numel()))


def _convolution_shapes(shape: Shape) -> tuple[Shape, Shape, Shape]:
    batch, channels, filters, height, width = shape
    image, out = (batch, channels, height, width), (batch, filters, height, width)
    return image, (filters, channels, 3, 3), out


CONVOLUTION = Practice(
    name="convolution",
    dimensions=("batch", "channels", "filters", "height", "width"),
    reference=convolution,
    input_shapes=lambda shape: _convolution_shapes(shape)[:2],
    tolerance=_convolution_tolerance,
    elements_moved=lambda shape: sum(map(math.prod, _convolution_shapes(shape))),
    flops=lambda shape: 2 * 9 * math.prod(shape),
    cases=_in_float32((32, 64, 64, 56, 56)),
    simulated_cases=_in_float32((4, 16, 64, 32, 32)),
    edge_shapes=((1, 1, 1, 1, 2), (2, 19, 67, 7, 5), (1, 3, 2, 19, 67)),
)


def fused_gemm(a: Tensor, b: Tensor, bias: Tensor) -> Tensor:
    import torch

    return torch.nn.functional.gelu(bias.addmm(a, b))


def _fused_gemm_tolerance(a: Tensor, b: Tensor, bias: Tensor) -> Tensor:
    """gelu's slope is under 1.2, and 1 + erf cancels where its argument is negative."""
    return 1.2 * product_tolerance(a, b) + 4 * FLOAT32_EPSILON * ((a @ b).abs() + bias.abs())


FUSED_GEMM = Practice(
    name="fused_gemm",
    dimensions=("m", "n", "k"),
    reference=fused_gemm,
    input_shapes=lambda shape: (shape[::2], shape[:0:-1], shape[1:2]),
    tolerance=_fused_gemm_tolerance,
    elements_moved=lambda shape: sum(math.prod(shape) // size for size in shape) + shape[1],
    flops=lambda shape: 2 * math.prod(shape),
    cases=(Case((8192, 3072, 768), "bfloat16"), Case((8192, 3072, 768), "float32")),
    simulated_cases=(Case((512, 512, 128), "bfloat16"), Case((512, 512, 128), "float32")),
    edge_shapes=((3, 5, 7), (131, 139, 75)),
)

SPECS = {it.name: it for it in list(globals().values()) if isinstance(it, Practice)}
