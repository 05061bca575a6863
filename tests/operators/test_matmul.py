"""lw.ops.matmul: its layouts, its variants, its epilogue and its refusals."""

import dataclasses
import itertools
import math
from random import Random
from unittest import mock

import numpy as np
import pytest
import torch
from amd_builds import AMD_CHIPS, Recorder
from forcing import each_variant
from torch.nn import functional

import lanewise as lw
from lanewise.devices.selection import choose_device, open_device
from lanewise.operators.chips import chip_of
from lanewise.operators.matmul import kernels, variants
from lanewise.operators.matmul.fastest import matmul
from lanewise.operators.matmul.problem import Matrix, Problem
from lanewise.operators.matmul.spec import OPERATOR
from lanewise.operators.matmul.views import fold, product_shape
from lanewise.operators.operands import read
from lanewise.operators.tables import chosen_by

DTYPES = [torch.float32, torch.float16, torch.bfloat16]
ACTIVATIONS = {
    None: lambda x: x,
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "silu": functional.silu,
}
VIEWS = {
    "dense": lambda make, rows, columns: make(rows, columns),
    "transposed": lambda make, rows, columns: make(columns, rows).T,
    "unaligned": lambda make, rows, columns: make(rows * columns + 1)[1:].view(rows, columns),
    "sliced": lambda make, rows, columns: make(rows, columns // 8 * 8 + 16)[:, :columns],
    "stepped": lambda make, rows, columns: make(2 * columns, 2 * rows)[::2, ::2].T,
    "broadcast": lambda make, rows, columns: make(1, columns).expand(rows, columns),
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def maker(device, dtype):
    """Each array lies among NaNs, which a kernel that strays past its ends takes in."""

    def make(*shape):
        whole = torch.full((math.prod(shape) + 128,), torch.nan, dtype=dtype, device=device)
        return whole[64 : len(whole) - 64].view(shape).normal_()

    return make


def check(out, a, b, bias=None, activation=None):
    exact_a, exact_b = a.double(), b.double()
    truth = ACTIVATIONS[activation](exact_a @ exact_b + (0 if bias is None else bias.double()))
    assert (out.shape, out.dtype, out.is_contiguous()) == (truth.shape, a.dtype, True)
    allowed = truth.abs() * torch.finfo(a.dtype).eps + OPERATOR.tolerance(exact_a, exact_b) + 1e-6
    assert ((out - truth).abs() <= allowed).all(), (a.shape, a.stride(), b.shape, b.stride())


@pytest.mark.parametrize(
    ("chip", "dtype", "shape", "views"),
    [
        ("gfx1201", torch.float32, (70, 68, 37), ("dense", "dense")),
        ("gfx1201", torch.bfloat16, (40, 72, 45), ("sliced", "transposed")),
        ("gfx1100", torch.float16, (67, 35, 300), ("transposed", "unaligned")),
        ("gfx942", torch.bfloat16, (17, 130, 72), ("stepped", "dense")),
        ("h100", torch.float32, (13, 131, 290), ("transposed", "transposed")),
        ("h100", torch.float16, (13, 21, 30), ("broadcast", "unaligned")),
        ("gfx942", torch.float32, (3, 50, 1100), ("dense", "transposed")),
        ("gfx1201", torch.float16, (1, 136, 300), ("dense", "dense")),
        ("gfx1201", torch.float32, (77, 2, 61), ("transposed", "sliced")),
    ],
)
def test_each_kernel_is_right_and_free_of_findings(chip, dtype, shape, views, findings):
    (m, n, k), make = shape, maker("cpu", dtype)
    a, b, bias = VIEWS[views[0]](make, m, k), VIEWS[views[1]](make, k, n), make(n)
    simulator = open_device(choose_device(f"sim:{chip}"))
    check(matmul(a, b, bias, "silu", simulator), a, b, bias, "silu")
    assert findings == []


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_activations_over_the_whole_range(activation, device):
    values = [0.0, 1e-20, 0.3, 1.0, 4.0, 9.0, 30.0, 87.0, 100.0, 1e20, 3e38]
    bias = torch.tensor([*values, *(-each for each in values), torch.nan], device=device)
    nothing = torch.empty(2, 0, device=device), torch.empty(0, len(bias), device=device)
    out = lw.ops.matmul(*nothing, bias, activation)
    truth = ACTIVATIONS[activation](bias.double()).float().expand(2, -1)
    torch.testing.assert_close(out, truth, rtol=2e-6, atol=2e-7, equal_nan=True)


def test_a_long_float32_sum_errs_like_a_short_one(device):
    a, b = (maker(device, torch.float32)(*shape) for shape in [(16, 16384), (16384, 20)])
    a[0, 5], a[1, 16000], truth = torch.inf, torch.nan, a.double() @ b.double()
    with mock.patch.object(variants, "SPLITS", (1,)), chosen_by(lambda _: 0):
        out = lw.ops.matmul(a, b)
    assert torch.equal(out[0], b[5] * torch.inf)
    assert out[1].isnan().all()
    assert (out - truth)[2:].std() < 4 * 2**-23 * truth.std()  # one long sum would make it 19


def test_views_fold_into_matrices_that_hold_the_same_elements():
    random = Random(0)

    def draw(shape):
        order = random.sample(range(len(shape)), len(shape))
        steps = [random.choice([1, 1, 1, 2]) for _ in shape]
        sizes = [shape[at] * steps[at] + random.choice([0, 0, 1]) for at in order]
        whole = torch.arange(float(math.prod(sizes))).view(sizes)
        view = whole.permute([order.index(at) for at in range(len(shape))])
        return view[tuple(slice(0, n * step, step) for n, step in zip(shape, steps, strict=True))]

    def matrices(tensor, view):
        shape = view.batch, view.lines, view.layout.shape[-1]
        if matrix := view.in_place():
            return tensor.as_strided(shape, dataclasses.astuple(matrix)[:3])
        source, matrix = view.copied()
        copy = functional.pad(
            tensor.as_strided(source.shape, source.strides), (0, -source.shape[-1] % 4)
        )
        return copy.contiguous().as_strided(shape, dataclasses.astuple(matrix)[:3])

    for _ in range(1000):
        batch = [random.choice([1, 2, 3]) for _ in range(2)]
        m, n, k = (random.choice([1, 2, 5, 130]) for _ in "mnk")
        shapes = [
            [random.choice([1, size, size]) for size in batch] + it for it in ([m, k], [k, n])
        ]
        a, b = (draw(it[random.randint(0, 2) :] if random.random() < 0.9 else [k]) for it in shapes)
        layouts = read(a, "a")[2], read(b, "b")[2]
        left, right = (matrices(*it).double() for it in zip((a, b), fold(*layouts), strict=True))
        product = (left @ right.mT).view(product_shape(a.shape, b.shape))
        assert torch.equal(product, a.double() @ b.double())


@pytest.mark.parametrize(
    "shapes",
    [((2, 3, 12), (12, 20)), ((2, 1, 9, 12), (3, 12, 20)), ((12,), (2, 12, 20)), ((12,), (12,))],
)
def test_batches_and_vectors(shapes, device):
    a, b = (maker(device, torch.float32)(*shape) for shape in shapes)
    check(lw.ops.matmul(a, b), a, b)


def test_numpy_arrays_whose_strides_go_down():
    random = np.random.default_rng(0)
    a, b, bias = (random.standard_normal(it, "float32") for it in [(9, 13), (13, 20), (40,)])
    a, b, bias = a[::-1], b[:, ::-1], bias[::-2]
    np.testing.assert_allclose(lw.ops.matmul(a, b, bias), a @ b + bias, atol=1e-5)


@pytest.mark.parametrize(
    "shapes", [((0, 4), (4, 3)), ((2, 4), (4, 0)), ((0, 2, 4), (4, 3)), ((2, 0), (0, 23))]
)
def test_empty_operands(shapes, device):
    a, b = (torch.ones(shape, device=device) for shape in shapes)
    assert torch.equal(lw.ops.matmul(a, b), a @ b)


def test_nan_and_infinity_reach_only_their_own_row_and_column(device):
    for dtype in DTYPES if device == "cuda" else DTYPES[:1]:
        a, b = (maker(device, dtype)(*shape) for shape in [(9, 13), (13, 20)])
        a[1, 12], a[8, 0], b[12, 19], b[3, 0] = torch.nan, torch.inf, -torch.inf, 0
        a[4, :2], b[:2, 5] = torch.finfo(dtype).max, 2
        out, truth = lw.ops.matmul(a, b), (a.float().cpu() @ b.float().cpu()).to(a)
        for kind in (torch.isnan, torch.isposinf):
            assert torch.equal(kind(out)[[0, 1, 2, 8]], kind(truth)[[0, 1, 2, 8]])
        assert out[4, 5] == torch.inf


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((torch.ones(2, 3), torch.ones(4, 5)), r"\(2, 3\).*\(4, 5\).*3 columns.*4 rows"),
        ((torch.ones(2, 3), torch.ones(4, 3)), r"pass its \.T"),
        ((torch.ones(2, 2, 3), torch.ones(3, 3, 5)), "batches of 2 and 3"),
        ((torch.ones(()), torch.ones(3)), "at least one dimension"),
        ((torch.ones(2, 3), torch.ones(3, 5).half()), "a is float32, but b is float16"),
        ((torch.ones(2, 3), np.ones((3, 5), "float32")), "torch array, but b is a numpy"),
        ((torch.ones(2, 3), torch.ones(3, 5), torch.ones(2, 5)), r"\(2, 5\).*\(5,\)"),
        ((torch.ones(2, 3), torch.ones(3, 5), torch.ones(5).half()), "bias is float16"),
        ((torch.ones(2, 3), torch.ones(3, 5), None, "tanh"), "'tanh', not one of None, 'relu'"),
        ((torch.ones(2, 3), torch.ones(3, 5), None, np.ones(2)), "not one of None"),
    ],
)
def test_refusals_give_both_values(arguments, words):
    with pytest.raises(lw.InputError, match=words):
        lw.ops.matmul(*arguments)


def test_a_bias_that_needs_a_gradient_is_refused():
    with pytest.raises(lw.UnsupportedError, match="bias requires a gradient"):
        lw.ops.matmul(torch.ones(2, 3), torch.ones(3, 5), torch.ones(5, requires_grad=True))


@pytest.mark.parametrize("chip", AMD_CHIPS)
def test_every_tile_compiles_for_amd_without_spills(chip):
    recorder = Recorder(chip)
    for dtype, m in [("float32", 512), ("bfloat16", 512), ("float32", 4), ("bfloat16", 4)]:
        problem = Problem(
            -1, dtype, 1, m, 512, 512, Matrix(0, 512, 1, True), Matrix(0, 1, 512, True)
        )
        offered = variants.offered(problem, chip_of(recorder))
        for variant in offered[:1] if m < 16 else offered:
            kernels.plan_variant(recorder, problem, variant._replace(splits=1))
    assert set(recorder.scratch_bytes().values()) == {0}


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "shape", [(1, 1, 1), (3, 1001, 515), (520, 4, 264), (129, 257, 65), (200, 264, 1032)]
)
def test_every_view_on_a_gpu(shape, dtype):
    (m, n, k), make = shape, maker("cuda", dtype)
    for a_view, b_view in itertools.product(VIEWS.values(), repeat=2):
        a, b, bias = a_view(make, m, k), b_view(make, k, n), make(2 * n + 1)[1::2]
        for _ in range(2):  # the second call takes the remembered launch
            check(lw.ops.matmul(a, b, bias), a, b, bias)


@pytest.mark.gpu
@pytest.mark.parametrize("is_portable", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("shape", [(3, 1000, 2056), (17, 1001, 2050), (601, 520, 1031)])
def test_every_variant_on_a_gpu(shape, dtype, is_portable, monkeypatch):
    if is_portable:
        monkeypatch.setattr("lanewise.operators.matmul.hopper.plan", lambda *_: None)
    (m, n, k), make = shape, maker("cuda", dtype)
    for a, b in [(make(2, m, k), make(2, k, n)), (make(k, m).T, make(n, k).T)]:
        bias = make(n)
        for out in each_variant(lambda: lw.ops.matmul(a, b, bias, "gelu")):  # noqa: B023
            check(out, a, b, bias, "gelu")


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize(
    "shape", [(2**21 + 3, 16, 1031), (2**16 + 1, 2**15 + 8, 16), (1, 1, 2**31 + 24)]
)
def test_more_elements_than_32_bits_count(shape, dtype):
    torch.cuda.empty_cache()
    if torch.cuda.mem_get_info()[0] < 20 << 30:
        pytest.skip("too little GPU memory")
    m, n, k = shape
    a, b = (torch.zeros(each, dtype=dtype, device="cuda") for each in [(m, k), (k, n)])
    a[-1, -1], a[-1, 0], b[-1, -1], b[0, -1] = 2, 3, 5, 7
    out = lw.ops.matmul(a, b)
    assert out[-1, -1] == 31
    out[-1, -1] = 0
    assert not out.any()


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_graphs_and_torch_compile_with_copies_and_splits(dtype):
    make = maker("cuda", dtype)
    a, b, bias = make(33, 4099), make(4099, 131), make(131)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = lw.ops.matmul(a, b, bias, "relu")
    compiled = torch.compile(lw.ops.matmul, fullgraph=True, backend="cudagraphs")
    for _ in range(3):
        a.normal_()
        graph.replay()
        check(captured, a, b, bias, "relu")
        assert torch.equal(compiled(a, b, bias, "relu"), captured)
