"""lw.ops.attention: its masks, its layouts, its variants and its refusals."""

import numpy as np
import pytest
import torch
from amd_builds import AMD_CHIPS, Recorder
from forcing import each_variant

import lanewise as lw
from lanewise.devices.selection import choose_device, open_device
from lanewise.operators.attention import kernels, spec
from lanewise.operators.attention.fastest import attention
from lanewise.operators.attention.problem import Problem, Strides
from lanewise.operators.chips import chip_of


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def draw(shape, dtype=torch.bfloat16, device="cpu"):
    """The shape is batch, heads, length, head size, and the heads and the length of the keys."""
    return [torch.randn(each, dtype=dtype, device=device) for each in spec.input_shapes(shape)]


def weights_of(q, k, causal, scale):
    k = k.double().repeat_interleave(q.shape[1] // k.shape[1], 1)
    scores = q.double() @ k.mT * (q.shape[-1] ** -0.5 if scale is None else scale)
    if causal:
        seen = torch.ones_like(scores, dtype=torch.bool).tril(k.shape[2] - q.shape[2])
        scores.masked_fill_(~seen, -torch.inf)
    return scores.softmax(-1).masked_fill(scores.isneginf().all(-1, keepdim=True), 0)


def check(out, q, k, v, causal=False, scale=None):
    """Each weight is rounded to 16 bits, and the output once more."""
    weights = weights_of(q, k, causal, scale)
    values = v.double().repeat_interleave(q.shape[1] // k.shape[1], 1)
    truth, spread = weights @ values, (weights.square() @ values.square()).sqrt()
    assert (out.shape, out.dtype, out.is_contiguous()) == (q.shape, q.dtype, True)
    allowed = (truth.abs() + 2 * spread) * torch.finfo(q.dtype).eps + 1e-6
    assert ((out - truth).abs() <= allowed).all(), (q.shape, k.shape, causal)


@pytest.mark.parametrize(
    ("chip", "dtype", "shape", "causal"),
    [
        ("gfx1201", torch.bfloat16, (2, 4, 37, 32, 2, 70), True),
        ("gfx1201", torch.bfloat16, (1, 6, 1, 32, 2, 400), False),  # split
        ("gfx1100", torch.float16, (1, 1, 90, 61, 1, 40), True),  # padded, and rows with no key
        ("gfx942", torch.bfloat16, (1, 3, 5, 24, 1, 261), True),
        ("h100", torch.float16, (1, 2, 9, 32, 2, 35), False),
    ],
)
def test_it_is_right_and_free_of_findings(chip, dtype, shape, causal, findings):
    inputs, simulator = draw(shape, dtype), open_device(choose_device(f"sim:{chip}"))
    check(attention(*inputs, causal, None, simulator), *inputs, causal)
    assert findings == []


def test_views(device):
    q, k, v = draw((2, 4, 19, 32, 2, 45), device=device)
    views = {
        "heads inside rows": lambda x: x.transpose(1, 2).contiguous().transpose(1, 2),
        "part of a cache": lambda x: torch.cat([x, x * torch.nan], 2)[:, :, : x.shape[2]],
        "part of a projection": lambda x: torch.cat([x * torch.nan, x], 3)[..., 32:],
        "columns apart": lambda x: x.mT.contiguous().mT,
        "unaligned": lambda x: torch.cat([x.new_zeros(1), x.flatten()])[1:].view(x.shape),
        "one for the batch": lambda x: x[:1].expand(x.shape),
        "one for the heads": lambda x: x[:, :1].expand(x.shape),
        "one for the rows": lambda x: x[:, :, :1].expand(x.shape),
    }
    for view in views.values():
        inputs = view(q), view(k), view(v)
        for _ in range(2 if device == "cuda" else 1):  # the second takes the remembered launch
            check(lw.ops.attention(*inputs, causal=True), *inputs, True)


@pytest.mark.parametrize("scale", [1.0, 0.0, -0.3, 1e-45])
def test_scales(scale, device):
    inputs = draw((1, 2, 5, 32, 1, 9), device=device)
    check(lw.ops.attention(*inputs, True, scale), *inputs, True, scale)


@pytest.mark.parametrize("keys", [40, 400])
def test_huge_scores_pick_their_largest(keys, device):
    q, k, v = draw((1, 1, 3, 32, 1, keys), device=device)
    q, k = q * 1e15, k * 1e15
    check(lw.ops.attention(q, k, v), q, k, v)
    same = torch.full_like(k, 1e15)
    check(lw.ops.attention(q, same, v), q, same, v, scale=0)


@pytest.mark.parametrize("keys", [40, 400])
def test_nan_and_infinities_as_in_pytorch(keys, device):
    q, k, v = draw((1, 4, 3, 32, 4, keys), device=device)
    q[0, 0, 1, 7], v[0, 1, 5, 2], k[0, 2, 30, 0] = torch.nan, torch.inf, torch.inf
    q[0, 3, :, 0], k[0, 3, :, 0] = 1, -torch.inf
    truth = torch.nn.functional.scaled_dot_product_attention(*(x.double().cpu() for x in (q, k, v)))
    out = lw.ops.attention(q, k, v).double().cpu()
    torch.testing.assert_close(out, truth, rtol=0.02, atol=0.02, equal_nan=True)


@pytest.mark.parametrize(
    "shape", [(0, 2, 3, 32, 2, 5), (1, 0, 3, 32, 0, 5), (1, 2, 0, 32, 2, 5), (1, 2, 3, 32, 2, 0)]
)
def test_empty_operands(shape, device):
    q, k, v = draw(shape, device=device)
    assert torch.equal(lw.ops.attention(q, k, v), torch.zeros_like(q))


def test_numpy_arrays_whose_strides_go_down():
    inputs = draw((1, 2, 5, 32, 1, 9), torch.float16)
    out = lw.ops.attention(*(each.numpy()[:, :, ::-1] for each in inputs))
    assert isinstance(out, np.ndarray)
    check(torch.from_numpy(out), *(each.flip(2) for each in inputs))


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("lengths", [(7, 7), (7, 12), (12, 7)])
def test_the_reference_in_pieces_and_the_count_of_its_work(lengths, causal, monkeypatch):
    monkeypatch.setattr(spec, "MAX_SCORES_AT_ONCE", 100)
    shape = 1, 4, lengths[0], 8, 2, lengths[1]
    q, k, v = draw(shape, torch.float64)
    weights = weights_of(q, k, causal, None)
    torch.testing.assert_close(spec.reference(q, k, v, causal), weights @ v.repeat_interleave(2, 1))
    assert spec.flops(shape, causal) == 4 * 8 * weights.count_nonzero()


def ones(*shape):
    return torch.ones(shape, dtype=torch.float16)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([ones(1, 2, 3, 32).float()] * 3, "q is float32, not bfloat16 or float16"),
        ([*[ones(1, 2, 3, 32)] * 2, ones(1, 2, 3, 32).bfloat16()], "float16, but v is bfloat16"),
        ([ones(2, 3, 32)] * 3, r"\(2, 3, 32\), not \[batch, heads"),
        (
            [*[ones(1, 2, 3, 32)] * 2, ones(1, 2, 4, 32)],
            r"\(1, 2, 3, 32\), but v has \(1, 2, 4, 32",
        ),
        ([ones(2, 2, 3, 32), *[ones(1, 2, 3, 32)] * 2], "batches are 2 and 1"),
        ([ones(1, 2, 3, 32), *[ones(1, 2, 3, 64)] * 2], "head sizes are 32 and 64"),
        ([ones(1, 3, 3, 32), *[ones(1, 2, 3, 32)] * 2], "3 heads of queries do not share 2"),
        ([ones(1, 1, 1, 264)] * 3, "264, and the limit is 256"),
        ([ones(1, 1, 1, 32).expand(1, 1, 2**29 + 1, 32)] * 3, r"at most 2\^29"),
        ([*[ones(1, 2, 3, 32)] * 3, ones(3, 3).bool()], "causal is a Tensor"),
        ([*[ones(1, 2, 3, 32)] * 3, False, "1"], "scale is a str"),
    ],
)
def test_refusals_give_both_values(arguments, words):
    with pytest.raises(lw.InputError, match=words):
        lw.ops.attention(*arguments)


def test_values_that_need_a_gradient_are_refused():
    with pytest.raises(lw.UnsupportedError, match="v requires a gradient"):
        lw.ops.attention(*[ones(1, 2, 3, 32)] * 2, ones(1, 2, 3, 32).requires_grad_())


@pytest.mark.parametrize("chip", AMD_CHIPS)
def test_every_tile_compiles_for_amd_without_spills(chip):
    """Each at the largest head size that it is offered for."""
    recorder, largest = Recorder(chip), {}
    for head_size in range(32, 257, 32):
        strides = [Strides(0, 0, head_size)] * 3
        problem = Problem(-1, "bfloat16", 1, 1, 1, 64, 64, head_size, *strides, False, 1.0)
        largest |= dict.fromkeys(kernels.offered(problem, chip_of(recorder)), problem)
    assert max(each.head_size for each in largest.values()) == 256
    for variant, problem in largest.items():
        kernels.plan_variant(recorder, problem, variant)
    assert set(recorder.scratch_bytes().values()) == {0}


@pytest.mark.gpu
@pytest.mark.parametrize("head_size", [32, 40, 64, 77, 96, 128, 160, 200, 256])
def test_lengths_on_each_side_of_a_tile(head_size):
    dtype = torch.float16 if head_size % 64 else torch.bfloat16
    for heads, kv_heads in [(3, 3), (14, 2)]:
        for q_length, kv_length in [(1, 1), (1, 3001), (4, 129), (127, 128), (257, 257), (300, 70)]:
            inputs = draw((2, heads, q_length, head_size, kv_heads, kv_length), dtype, "cuda")
            for causal in (False, True):
                check(lw.ops.attention(*inputs, causal), *inputs, causal)


@pytest.mark.gpu
@pytest.mark.parametrize("is_portable", [False, True])
@pytest.mark.parametrize(
    "shape", [(2, 8, 333, 64, 2, 1500), (3, 8, 1, 128, 1, 5000), (1, 2, 700, 256, 2, 700)]
)
def test_every_variant_on_a_gpu(shape, is_portable, monkeypatch):
    if is_portable:
        monkeypatch.setattr("lanewise.operators.attention.hopper.plan", lambda *_: None)
    inputs = draw(shape, device="cuda")
    for out in each_variant(lambda: lw.ops.attention(*inputs, causal=True)):
        check(out, *inputs, True)


@pytest.mark.gpu
def test_more_elements_than_32_bits_count():
    torch.cuda.empty_cache()
    if torch.cuda.mem_get_info()[0] < 20 << 30:
        pytest.skip("too little GPU memory")
    x = torch.randn(2**12 + 1, 32, 128, 128, dtype=torch.bfloat16, device="cuda")
    assert x.numel() > 2**31
    check(lw.ops.attention(x, x, x, scale=0.01)[-1:], *[x[-1:]] * 3, scale=0.01)


@pytest.mark.gpu
def test_memory_is_linear_in_the_length():
    inputs = draw((1, 2, 65536, 64), device="cuda")
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    out = lw.ops.attention(*inputs, causal=True)
    assert torch.cuda.max_memory_allocated() - before < 2 * out.nbytes
    check(out[:, :, -3:].contiguous(), inputs[0][:, :, -3:], *inputs[1:], True)


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(1, 8, 1, 61, 2, 4099), (4, 16, 1024, 64)])
def test_graphs_and_torch_compile(shape):
    inputs = draw(shape, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = lw.ops.attention(*inputs, causal=True)
    compiled = torch.compile(lw.ops.attention, fullgraph=True, backend="cudagraphs")
    for _ in range(3):
        inputs[0].normal_()
        graph.replay()
        check(captured, *inputs, True)
        assert torch.equal(compiled(*inputs, causal=True), captured)
