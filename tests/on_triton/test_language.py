"""Triton's language against torch, with no finding."""

import os
from random import Random

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from torch.testing import assert_close
from triton.language.extra import libdevice
from triton.tools.tensor_descriptor import TensorDescriptor
from triton_running import CHIPS, empty, faultless, random

from lanewise.devices import storages

pytestmark = pytest.mark.triton

SEEDS = int(os.environ.get("LANEWISE_TEST_SEEDS", 12))


@triton.jit
def tile_operation(
    x, out, rows, columns, OP: tl.constexpr, AXIS: tl.constexpr, SHAPE: tl.constexpr
):
    m, n = tl.arange(0, SHAPE[0])[:, None], tl.arange(0, SHAPE[1])[None, :]
    tile = tl.load(x + m * columns + n, mask=(m < rows) & (n < columns), other=0)
    if OP == "sum":
        tile = tl.sum(tile, AXIS, keep_dims=True)
    elif OP == "amax":
        tile = tl.max(tile, AXIS, keep_dims=True)
    elif OP == "argmin":
        tile = tl.argmin(tile, AXIS, keep_dims=True)
    elif OP == "cumsum":
        tile = tl.cumsum(tile, AXIS)
    elif OP == "flip":
        tile = tl.flip(tile, AXIS)
    elif OP == "sort":
        tile = tl.sort(tile)
    else:
        tile = tl.reshape(tl.trans(tile), SHAPE)
    tl.store(out + m * SHAPE[1] + n, tile)


REFERENCES = {
    "sum": lambda x, axis: x.sum(axis, keepdim=True),
    "amax": lambda x, axis: x.amax(axis, keepdim=True),
    "argmin": lambda x, axis: x.argmin(axis, keepdim=True),
    "cumsum": torch.cumsum,
    "flip": lambda x, axis: x.flip(axis),
    "sort": lambda x, axis: x.sort().values,
    "transpose": lambda x, axis: x.T.reshape(x.shape),
}


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_operations_on_random_tiles(seed):
    chooser, name = Random(seed), list(REFERENCES)[seed % len(REFERENCES)]
    shape = 2 ** chooser.randint(1, 5), 2 ** chooser.randint(1, 5)
    rows, columns = (chooser.randint(size // 2 + 1, size) for size in shape)
    dtype = chooser.choice([torch.float32, torch.float64, torch.float16, torch.int32, torch.int64])
    x, axis = random(rows, columns, seed=seed).mul(4).round().to(dtype), chooser.randint(0, 1)
    out, waves = empty(*shape, dtype=dtype), chooser.choice([1, 2, 4, 8])
    with faultless(CHIPS[seed % len(CHIPS)]):
        tile_operation[(1,)](x, out, rows, columns, name, axis, shape, num_warps=waves)
    padded = torch.nn.functional.pad(x.double(), (0, shape[1] - columns, 0, shape[0] - rows))
    assert torch.equal(out.double(), REFERENCES[name](padded, axis).double().expand(shape))


@triton.jit
def matmul(a, b, c, K, TILE: tl.constexpr):
    m, k = tl.arange(0, TILE), tl.arange(0, 32)
    total = tl.zeros((TILE, TILE), c.dtype.element_ty)
    for start in range(0, K, 32):
        left = tl.load(a + m[:, None] * K + start + k[None, :])
        right = tl.load(b + m[None, :] * K + start + k[:, None])
        total = tl.dot(left, right, total, input_precision="ieee", out_dtype=total.dtype)
    tl.store(c + m[:, None] * TILE + m[None, :], total)


@pytest.mark.parametrize(
    ("chip", "tile", "given", "summed", "instruction"),
    [
        ("gfx1201", 32, "float16", "float32", "wmma_f32_16x16x16_f16"),
        ("gfx1201", 16, "float8_e4m3fn", "float32", "wmma_f32_16x16x16_fp8_fp8"),
        ("gfx1201", 16, "int8", "int32", "wmma_i32_16x16x16_iu8"),
        ("gfx1100", 32, "bfloat16", "float32", "wmma_f32_16x16x16_bf16"),
        ("gfx1151", 16, "float16", "float16", "wmma_f"),
        ("gfx1151", 16, "float32", "float32", "fma"),
        ("gfx942", 32, "float16", "float32", "mfma_f32_32x32x8"),
        ("gfx942", 16, "float32", "float32", "mfma_f32_16x16x4"),
        ("gfx942", 16, "float8_e5m2fnuz", "float32", "mfma_f32_16x16x32_bf8_bf8"),
        ("gfx942", 16, "float64", "float64", "mfma_f64_16x16x4"),
    ],
)
def test_dot(chip, tile, given, summed, instruction):
    a, b = random(2, tile, 96).mul(2).round().to(getattr(torch, given))  # so that sums are exact
    c = empty(tile, tile, dtype=getattr(torch, summed))
    with faultless(chip):
        assert instruction in matmul[(1,)](a, b, c, 96, tile).asm["amdgcn"]
    assert torch.equal(c.double(), a.double() @ b.double().T)


@triton.jit
def convert(narrow, wide, widened, narrowed):
    at = tl.arange(0, 256)
    tl.store(widened + at, tl.load(narrow + at).to(tl.float32))
    tl.store(narrowed + at, tl.load(wide + at).to(narrowed.dtype.element_ty))


@pytest.mark.parametrize(
    ("chip", "name"),
    [
        ("gfx1201", "float8_e4m3fn"),
        ("gfx1201", "float8_e5m2"),
        ("gfx942", "float8_e4m3fnuz"),
        ("gfx942", "float8_e5m2fnuz"),
    ],
)
def test_every_fp8_number_and_every_tie_between_two(chip, name):
    if name == "float8_e5m2fnuz" and triton.__version__.startswith("3.6."):
        pytest.skip("Triton 3.6 cannot compile this conversion")
    dtype = getattr(torch, name)
    every = torch.arange(256, dtype=torch.uint8).view(dtype)
    finite = every.float().nan_to_num(0, 0, 0)
    ties, widened, narrowed = (finite + finite.roll(1)) / 2, empty(256), empty(256, dtype=dtype)
    with faultless(chip):
        convert[(1,)](every, ties, widened, narrowed, num_warps=1)
    assert_close(widened, every.float(), rtol=0, atol=0, equal_nan=True)
    assert torch.equal(narrowed.float(), ties.to(dtype).float())


@triton.jit
def maths(x, out):
    at = tl.arange(0, 128)
    value = tl.load(x + at)
    tl.store(out + at, tl.sin(value * 1e12 if value.dtype == tl.float64 else value))
    tl.store(out + 128 + at, tl.exp(value) + tl.erf(value))
    tl.store(out + 256 + at, libdevice.asin(libdevice.tanh(value)))
    tl.store(out + 384 + at, libdevice.pow(tl.abs(value), value) + libdevice.log1p(value * value))


@pytest.mark.parametrize(("chip", "dtype"), [("gfx1100", torch.float32), ("gfx942", torch.float64)])
def test_libdevice(chip, dtype):
    x, out = random(128, dtype=dtype), empty(4, 128, dtype=dtype)
    with faultless(chip):
        maths[(1,)](x, out)
    angle = x * 1e12 if dtype == torch.float64 else x
    expected = [angle.sin(), x.exp() + x.erf(), x.tanh().asin(), x.abs() ** x + (x * x).log1p()]
    assert_close(out, torch.stack(expected), atol=1e-5, rtol=1e-5)


@triton.jit
def draw(out, seed):
    at = tl.arange(0, 128)
    tl.store(out + at, tl.randint(seed, at))


def test_random_numbers_are_philox():
    out, word = empty(128, dtype=torch.int32), np.uint64(2**32 - 1)
    with faultless():
        draw[(1,)](out, 123)
    a, b, c, d = np.arange(128, dtype=np.uint64), *np.zeros((3, 128), np.uint64)
    keys = np.array([123, 0], np.uint64)
    for _ in range(10):
        low, high = a * np.uint64(0xD2511F53), c * np.uint64(0xCD9E8D57)
        a, b, c, d = high >> 32 ^ b ^ keys[0], high & word, low >> 32 ^ d ^ keys[1], low & word
        keys = keys + np.array([0x9E3779B9, 0xBB67AE85], np.uint64) & word
    assert out.numpy().view(np.uint32).tolist() == a.tolist()


@triton.jit
def tally(values, counts, sums, most, n):
    at = tl.program_id(0) * 64 + tl.arange(0, 64)
    value = tl.load(values + at, mask=at < n)
    tl.atomic_add(counts + (value & 7), 1, mask=at < n)
    tl.atomic_add(sums + (at & 63), value.to(sums.dtype.element_ty), mask=at < n, sem="relaxed")
    tl.atomic_max(most + (value & 7), value.to(tl.float32), mask=at < n)


@pytest.mark.parametrize(("chip", "dtype"), [("gfx1201", torch.half), ("gfx942", torch.float32)])
def test_atomics(chip, dtype):
    values = random(300, dtype=torch.int32)
    counts, sums, most = torch.zeros(8).int(), torch.zeros(64, dtype=dtype), torch.full([8], -1e9)
    with faultless(chip):
        tally[(5,)](values, counts, sums, most, 300)
    assert counts.tolist() == (values & 7).bincount().tolist()
    assert sums.tolist() == [values[start::64].sum() for start in range(64)]
    assert most.tolist() == [values[values & 7 == it].max() for it in range(8)]


@triton.jit
def described(source, target, rows, columns):
    inside = tl.make_tensor_descriptor(target, [rows, columns], [columns, 1], [16, 16])
    corner = [tl.program_id(0) * 16, tl.program_id(1) * 16]
    inside.store(corner, source.load(corner) * 2)


@pytest.mark.parametrize("chip", ["gfx1151", "gfx942"])
def test_tensor_descriptors_made_on_either_side(chip):
    x, out = random(20, 24, dtype=torch.bfloat16), empty(20, 24, dtype=torch.bfloat16)
    with faultless(chip):
        described[(2, 2)](TensorDescriptor.from_tensor(x, [16, 16]), out, 20, 24)
    assert torch.equal(out, x * 2)


@triton.jit(noinline=True)
def scaled_sum(pointer, by):
    return tl.sum(tl.load(pointer + tl.arange(0, 256))) * by


@triton.jit
def odd_arguments(pair, table, missing, flag, big, half: tl.float16, double: tl.float64):
    out, by = pair
    row = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    if flag and missing is None:
        tl.store(out + tl.program_id(0), scaled_sum(row, by) + (big >> 40) + half + double)


def test_tuples_scalars_a_table_of_pointers_and_a_function_that_is_not_inlined():
    rows, out = [empty(256), empty(256)], empty(2, dtype=torch.float64)
    for number, row in enumerate(rows):
        storages.written(row.fill_(number))
    table = torch.tensor([row.data_ptr() for row in rows])
    with faultless():
        odd_arguments[(2,)]((out, 0.5), table, None, True, -(3 << 40), 0.25, 1e-12)
    assert out.tolist() == [-2.75 + 1e-12, 125.25 + 1e-12]
