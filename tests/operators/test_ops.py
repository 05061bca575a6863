"""lw.ops gives PyTorch's answers, on the simulator and on a GPU."""

import math
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import lanewise as lw
from lanewise.operators.spec import operator_names

DTYPES = [torch.float32, torch.float16, torch.bfloat16]
# Each side of a pack, and of a block of either operator, for elements of both sizes.
LENGTHS = [0, 1, *(edge + step for edge in (4, 8, 512, 1024, 8192, 16384) for step in (-1, 0, 1))]
VIEWS = {
    "off a boundary": lambda x: x.flatten()[1:],
    "every third": lambda x: x.flatten()[::3],
    "transposed": lambda x: x.permute(2, 0, 1),
    "sliced": lambda x: x[1:, :, 2:-3],
    "sliced in three dimensions": lambda x: x[::2, 1:-1, ::2],
    "broadcast": lambda x: x[0, 0].expand(5, -1),
    "no dimensions": lambda x: x[1, 2, 3],
    "empty": lambda x: x[:, :0],
}


def normal(shape, device, dtype=torch.float32, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(shape, generator=generator).to(device, dtype)


def small_integers(shape, device, dtype=torch.float32):
    """Odd ones, which sum exactly in any order, so that a lost or repeated term always shows."""
    generator = torch.Generator().manual_seed(1)
    return (2 * torch.randint(-2, 2, shape, generator=generator) + 1).to(device, dtype)


def assert_same(got, expected):
    torch.testing.assert_close(got, expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_add_equals_torch_at_every_edge(device, dtype):
    for n in LENGTHS:
        a, b = normal((n,), device, dtype, seed=n), normal((n,), device, dtype, seed=n + 1)
        assert_same(lw.ops.add(a, b), a + b)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_sum_is_exact_at_every_edge_and_alignment(device, dtype):
    whole = small_integers((max(LENGTHS) + 8,), device, dtype)
    for offset, n in [(0, n) for n in LENGTHS] + [(o, n) for o in range(1, 8) for n in (2, 9, 70)]:
        x = whole[offset : offset + n]
        assert_same(lw.ops.sum(x), x.double().sum().to(dtype))


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_views(device, view):
    a, b = view(small_integers((6, 17, 45), device)), view(normal((6, 17, 45), device))
    for other in (b, b.contiguous()):
        assert_same(lw.ops.add(a, other), a + other)
        assert_same(lw.ops.add(other, a), a + other)
    assert_same(lw.ops.sum(a), a.sum())


def test_views_of_16_bit_elements(device):
    x = small_integers((4099,), device, torch.bfloat16)
    assert_same(lw.ops.add(x[1:], x[:-1]), x[1:] + x[:-1])
    assert_same(lw.ops.sum(x[::2]), x[::2].double().sum().bfloat16())


def test_add_keeps_a_dense_layout(device):
    x = normal((2, 3, 4, 5), device).to(memory_format=torch.channels_last)
    assert lw.ops.add(x, x).stride() == x.stride()


def test_a_negated_view_keeps_its_sign(device):
    x = torch.complex(*small_integers((2, 9), device)).conj().imag
    assert x.is_neg()
    assert_same(lw.ops.add(x, x), x + x)
    assert_same(lw.ops.sum(x), x.sum())


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_special_values(device, dtype):
    limits = torch.finfo(dtype)
    subnormal = limits.smallest_normal / 4
    values = [0.0, -0.0, 1.0, limits.eps / 2, subnormal, limits.max, math.inf, -math.inf, math.nan]
    pairs = torch.cartesian_prod(*[torch.tensor(values, dtype=dtype, device=device)] * 2)
    a, b = pairs.T.contiguous()
    assert_same(lw.ops.add(a.clone(), b.clone()), a + b)
    for first, last in [(math.inf, 1), (1, math.nan), (math.inf, -math.inf), (limits.max,) * 2]:
        x = torch.zeros(40_000, dtype=dtype, device=device)  # several blocks, some of only zeros
        x[0], x[-1] = first, last
        assert_same(lw.ops.sum(x), x.sum())
    assert not lw.ops.sum(torch.full((40_000,), -0.0, dtype=dtype, device=device)).signbit()


@pytest.mark.parametrize("dtype", DTYPES[1:], ids=str)
def test_sum_accumulates_in_float32(device, dtype):
    x = torch.full((40_002,), 256, dtype=dtype, device=device)
    x[:20_000], x[20_000:40_000] = 32_768, -32_768  # two of these overflow float16
    assert lw.ops.sum(x).item() == 512


def test_sum_is_accurate_and_repeats_bit_for_bit(device):
    x = normal((300_007,), device).abs()
    totals = [lw.ops.sum(x).item() for _ in range(4)]
    assert totals == [totals[0]] * 4
    assert totals[0] == pytest.approx(x.double().sum().item(), rel=3e-7)


def test_torch_only_allocates(device):
    seen = set()

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            seen.add(function.overloadpacket.__name__)
            return function(*args, **(kwargs or {}))

    dense = normal((99,), device)
    for x in (dense, dense[::2]):
        with Recorder():
            lw.ops.sum(lw.ops.add(x, x))
            lw.ops.sum(x)
    assert seen <= {"empty_like", "new_empty", "new_zeros"}


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_numpy_arrays(dtype):
    x = small_integers((37, 50), "cpu").numpy().astype(dtype)
    x.flags.writeable = False
    views = [x, x.T, x[:0]] + [x[::-1, 3::2], x[::-1, ::-1]] * (dtype == "float32")
    for view in views:
        other = np.arange(view.size, dtype=dtype).reshape(view.shape)
        np.testing.assert_array_equal(lw.ops.add(view, view), view + view, strict=True)
        if dtype == "float32":
            np.testing.assert_array_equal(lw.ops.add(view, other), view + other, strict=True)
        total = lw.ops.sum(view)
        assert type(total) is x.dtype.type
        assert total == view.sum(dtype="float64")


def test_a_field_of_packed_numpy_records():
    records = np.zeros(9, dtype=[("tag", "u1"), ("value", "f4")])
    records["value"] = range(9)
    assert lw.ops.sum(records["value"]) == 36


def test_numpy_needs_no_torch():
    program = (
        "import sys, numpy, lanewise as lw;"
        "x = numpy.ones(5, 'float32');"
        "print(lw.ops.sum(lw.ops.add(x, x)), 'torch' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "10.0 False\n", done.stderr


def test_torch_compile_records_them_whole(device):
    def total(a, b):
        return lw.ops.sum(lw.ops.add(a, b * 2)) + 1

    backend = "inductor" if device == "cuda" else "aot_eager"
    compiled = torch.compile(total, fullgraph=True, backend=backend)
    for n in (100, 9001):
        x = small_integers((n,), device)
        assert_same(compiled(x, x), 3 * x.sum() + 1)


def test_only_the_operators_are_public():
    # pytest adds names that start with @ to the modules of any package that has a plug-in.
    assert [name for name in dir(lw.ops) if name[0].isalpha()] == operator_names()


def test_numpy_sums_can_be_added():
    total = lw.ops.sum(np.ones(3, "float32"))
    assert lw.ops.add(total, total) == 6
