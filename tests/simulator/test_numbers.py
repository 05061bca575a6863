"""Arithmetic at its edges, against NumPy and against what GPUs are documented to give."""

import numpy as np
import pytest
from simulating import Simulated

from lanewise.simulator import calls

SOURCE = r"""
#include <hip/hip_runtime.h>
#define EACH(name, Out, In, expression) \
  __global__ void name(Out* out, const In* xs, const In* ys) { \
    int i = blockIdx.x * blockDim.x + threadIdx.x; \
    In x = xs[i], y = ys[i]; \
    out[i] = expression; \
  }
EACH(divide32, int, int, x / y)
EACH(divide64, long long, long long, x / y)
EACH(remainder32, unsigned, unsigned, x % y)
EACH(shift, unsigned, unsigned, x << y)
EACH(to_int, int, float, int(x))
EACH(to_unsigned, unsigned, float, unsigned(x))
EACH(double_to_half, _Float16, double, _Float16(x))
EACH(float_to_bfloat, __bf16, float, __bf16(x))
EACH(half_product, _Float16, _Float16, x * y)
EACH(high_product, unsigned long long, unsigned long long, (unsigned __int128)x * y >> 64)

typedef short Shorts __attribute__((ext_vector_type(4)));
EACH(shorts, Shorts, Shorts, x.wzyx + y[threadIdx.x & 3])

__global__ void print(const char* text) {
  char own[4] = {'t', char('0' + threadIdx.x), 0};
  printf("%d|%5.2f|%s|%s|%lld|%#x|%c|%*d|%hhd|100%%\n", -int(blockIdx.x), 1.5f * threadIdx.x, text,
         own, -1ll << 40, 255u, 'z', 3, 7, 257);
}
#if defined(__NVPTX__)
__global__ void print_packed() { __builtin_printf("%d %.1f %s\n", 7, 1.5, "x"); }
#endif
"""
MATRIX = r"""
#include <hip/hip_runtime.h>
template <class T, int N> using Vector = T __attribute__((ext_vector_type(N)));
__global__ void multiply(float* d, const _Float16* a, const _Float16* b) {
  int r = threadIdx.x % 16, h = threadIdx.x / 16;
#if defined(__gfx1100__)
  Vector<_Float16, 16> x, y;
  for (int e = 0; e < 16; ++e) x[e] = a[r * 16 + e], y[e] = b[e * 16 + r];
  auto z = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(x, y, Vector<float, 8>(1));
  for (int e = 0; e < 8; ++e) d[(2 * e + h) * 16 + r] = z[e];
#elif defined(__gfx1201__)
  Vector<_Float16, 8> x, y;
  for (int e = 0; e < 8; ++e) x[e] = a[r * 16 + 8 * h + e], y[e] = b[(8 * h + e) * 16 + r];
  auto z = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(x, y, Vector<float, 8>(1));
  for (int e = 0; e < 8; ++e) d[(8 * h + e) * 16 + r] = z[e];
#elif defined(__gfx942__)
  Vector<_Float16, 4> x, y;
  for (int e = 0; e < 4; ++e) x[e] = a[r * 16 + 4 * h + e], y[e] = b[(4 * h + e) * 16 + r];
  auto z = __builtin_amdgcn_mfma_f32_16x16x16f16(x, y, Vector<float, 4>(1), 0, 0, 0);
  for (int e = 0; e < 4; ++e) d[(4 * h + e) * 16 + r] = z[e];
#endif
}
"""
COUNT = 1000


@pytest.fixture(
    scope="module", params=[("gfx1201", True), ("gfx942", False), ("h100", True)], ids=str
)
def simulated(request):
    return Simulated(SOURCE, *request.param)


def each(simulated, name, dtype, xs, ys=None):
    out = np.zeros(xs.shape, dtype)
    simulated.launch(name, 1, len(xs), out, xs, xs if ys is None else ys)
    return out


def any_bits(dtype, seed):
    """Of every size: uniform bits would nearly all be huge."""
    random, bits = np.random.default_rng(seed), 8 * np.dtype(dtype).itemsize
    words = np.frombuffer(random.bytes(COUNT * bits // 8), dtype)
    return words >> random.integers(0, bits - 1, COUNT).astype(dtype)


@pytest.mark.parametrize(("name", "dtype"), [("divide32", np.int32), ("divide64", np.int64)])
def test_division_truncates_and_never_traps(simulated, name, dtype):
    xs, ys, least = any_bits(dtype, 1), any_bits(dtype, 2) | 1, np.iinfo(dtype).min
    xs[:2], ys[:2] = (least, 5), (-1, 0)
    pairs = zip(xs[2:].tolist(), ys[2:].tolist(), strict=True)
    expected = [abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1) for x, y in pairs]
    assert each(simulated, name, dtype, xs, ys).tolist() == [least, -1, *expected]


def test_unsigned_remainder(simulated):
    xs, ys = any_bits(np.uint32, 1), any_bits(np.uint32, 2) | 1
    assert np.array_equal(each(simulated, "remainder32", np.uint32, xs, ys), xs % ys)


def test_a_shift_past_the_width_is_as_the_vendor_has_it(simulated):
    shifted = each(simulated, "shift", np.uint32, np.uint32([3, 3]), np.uint32([31, 33]))
    assert shifted.tolist() == [1 << 31, 0 if simulated.device.name == "sim:h100" else 6]


def test_conversion_to_integers_saturates(simulated):
    xs = np.float32([np.nan, np.inf, -np.inf, 3e9, -1.9, 2.9])
    top = 2**31 - 1
    assert each(simulated, "to_int", np.int32, xs).tolist() == [0, top, ~top, top, -1, 2]
    assert each(simulated, "to_unsigned", np.uint32, xs).tolist() == [0, 2**32 - 1, 0, 3e9, 0, 2]


def test_a_double_is_rounded_to_half_once(simulated):
    halves = np.arange(0x3C00, 0x3C00 + COUNT + 1, dtype=np.uint16).view(np.float16).astype(float)
    near_ties = (halves[:-1] + halves[1:]) / 2 + np.resize([1e-12, -1e-12, 0], COUNT)
    rounded = each(simulated, "double_to_half", np.float16, near_ties)
    assert np.array_equal(rounded, near_ties.astype(np.float16))


def test_bfloat_rounds_to_nearest_even(simulated):
    xs = np.uint32([0x3F808000, 0x3F818000, 0x3F808001, 0x7F7FFFFF, 0x7F800001]).view(np.float32)
    rounded = each(simulated, "float_to_bfloat", np.uint16, xs)
    assert rounded.tolist() == [0x3F80, 0x3F82, 0x3F81, 0x7F80, 0x7FC0]


def test_half_arithmetic(simulated):
    xs, ys = np.random.default_rng(0).normal(0, 3, (2, COUNT)).astype(np.float16)
    assert np.array_equal(each(simulated, "half_product", np.float16, xs, ys), xs * ys)


def test_128_bit_integers(simulated):
    xs, ys = any_bits(np.uint64, 1), any_bits(np.uint64, 2)
    expected = [x * y >> 64 for x, y in zip(xs.tolist(), ys.tolist(), strict=True)]
    assert each(simulated, "high_product", np.uint64, xs, ys).tolist() == expected


def test_vectors(simulated):
    xs, ys = (any_bits(np.int16, seed).reshape(-1, 4) for seed in (1, 2))
    rows = np.arange(len(xs))
    expected = xs[:, ::-1] + ys[rows, rows & 3, None]
    assert np.array_equal(each(simulated, "shorts", np.int16, xs, ys), expected)


def test_printf_comes_in_order_of_block_and_thread(simulated):
    printed = simulated.launch("print", 50, 2, np.frombuffer(b"hi\0", np.int8)).printed.decode()
    line = "{}|{:5.2f}|hi|t{}|-1099511627776|0xff|z|  7|1|100%\n"
    assert printed == "".join(line.format(-b, 1.5 * t, t) for b in range(50) for t in range(2))


def test_nvidias_builtin_printf_takes_its_arguments_from_memory():
    assert Simulated(SOURCE, "h100").launch("print_packed", 1, 1).printed == b"7 1.5 x\n"


@pytest.mark.filterwarnings("ignore:.*printed so much")
def test_output_past_the_limit_is_dropped_with_a_warning(simulated, monkeypatch):
    monkeypatch.setattr(calls, "MAX_PRINTED_BYTES", 10)
    launch = simulated.launch("print", 1, 2, np.frombuffer(b"hi\0", np.int8))
    assert launch.printed.count(b"\n") == 1
    assert [(it.kind, it.kernel) for it in launch.findings] == [("lost-output", "print")]


@pytest.mark.parametrize("chip", ["gfx1100", "gfx1201", "gfx942"])
def test_matrix_instructions(chip):
    simulated, d = Simulated(MATRIX, chip), np.zeros((16, 16), np.float32)
    a, b = np.random.default_rng(0).integers(-9, 9, (2, 16, 16)).astype(np.float16)
    simulated.launch("multiply", 1, simulated.lanes, d, a, b)
    assert np.array_equal(d, a.astype(np.float32) @ b.astype(np.float32) + 1)
