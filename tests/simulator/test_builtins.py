"""AMD's builtins from HIP: moves between lanes, buffers, packed dots and fp8."""

import functools

import numpy as np
import pytest
import torch
from simulating import Simulated

SOURCE = r"""
#include <hip/hip_fp8.h>
#include <cuda_fp8.h>
template <class T, int N> using Vector = T __attribute__((ext_vector_type(N)));

__global__ void moves(int* out, int active) {
  const int lane = threadIdx.x, x = 100 + lane;
  if (lane >= active) return;
  const int moved[] = {
      __builtin_amdgcn_update_dpp(-1, x, 0x1b, 15, 15, false),   // quads reversed
      __builtin_amdgcn_update_dpp(-1, x, 0x103, 15, 15, false),  // row_shl:3
      __builtin_amdgcn_update_dpp(-1, x, 0x111, 15, 15, true),   // row_shr:1, zeros coming in
      __builtin_amdgcn_update_dpp(-1, x, 0x122, 2, 5, false),    // row_ror:2, in part of row 1
      __hip_move_dpp(x, 0x140, 15, 15, true),                    // row_mirror
      __hip_ds_swizzle(x, 0x101f),                               // lane ^ 4
  };
  for (int at = 0; at < 6; ++at) out[at * warpSize + lane] = moved[at];
}

__global__ void buffered(float* x, float* out, int size_bytes) {
  auto buffer = __builtin_amdgcn_make_buffer_rsrc(x, 0, size_bytes, 0x27000);
  const int offset = 8 * threadIdx.x;
  const auto pair = __builtin_amdgcn_raw_buffer_load_b64(buffer, offset, 0, 0);
  out[threadIdx.x] = __uint_as_float(pair[1]);
  __builtin_amdgcn_raw_buffer_store_b32(__float_as_uint(-1), buffer, offset, 0, 0);
}

__global__ void dots(const unsigned* a, const unsigned* b, unsigned* out) {
  out[threadIdx.x] = __builtin_amdgcn_udot4(a[threadIdx.x], b[threadIdx.x], 5, false);
}

__global__ void narrow(float* x, __hip_fp8_e4m3* ocp, __hip_fp8_e5m2_fnuz* cdna, float* back) {
  const int at = threadIdx.x;
  ocp[at] = x[at], cdna[at] = x[at];
  back[at] = float(__half(__nv_cvt_fp8_to_halfraw(at, __NV_E5M2)));
  back[256 + at] = float4(__hip_fp8x4_e4m3(float4{0, 0, 0, x[at]})).w;
}

#if defined(__gfx1100__)
__global__ void unrepeated(float* out) {
  Vector<_Float16, 16> a = _Float16(threadIdx.x), b = _Float16(1);
  out[threadIdx.x] = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, Vector<float, 8>(0))[0];
}
#endif
"""


@functools.cache
def on(chip):
    return Simulated(SOURCE, chip)


@pytest.mark.parametrize(("chip", "idle"), [("gfx1100", 0), ("gfx1100", 5), ("gfx942", 5)])
def test_moves_between_lanes(chip, idle):
    lanes = on(chip).lanes
    out, active = np.zeros((6, lanes), np.int32), lanes - idle
    on(chip).launch("moves", 1, lanes, out, active)

    def read(source, otherwise, is_lane=True):
        return 100 + source if is_lane and source < active else otherwise

    for lane in range(active):
        row, place = lane // 16 * 16, lane % 16
        assert out[:, lane].tolist() == [
            read(lane ^ 3, -1),
            read(lane + 3, -1, place < 13),
            read(lane - 1, 0, place > 0),
            read(row + (place - 2) % 16, -1, row == 16 and place // 4 in (0, 2)),
            read(row + 15 - place, 0),
            read(lane ^ 4, 0),
        ]


def test_a_buffer_guards_its_own_size_and_no_more():
    x, out = np.arange(40, dtype=np.float32), np.ones(32, np.float32)
    assert not on("gfx942").findings("buffered", 1, 32, x, out, x.nbytes)
    assert out.tolist() == [*range(1, 40, 2), *[0] * 12] and (x[::2] == -1).all()
    (finding,) = on("gfx942").findings("buffered", 1, 32, x, out, x.nbytes + 8)
    assert finding.kind == "out-of-bounds" and "x[40]" in finding.message


def test_packed_dot_products():
    a, b = np.random.default_rng(0).integers(0, 256, (2, 32, 4), np.uint8)
    out = np.zeros(32, np.uint32)
    on("gfx1100").launch("dots", 1, 32, a, b, out)
    assert out.tolist() == ((a.astype(int) * b).sum(1) + 5).tolist()


def test_fp8_types_round_to_nearest_even_and_saturate():
    codes = torch.arange(256, dtype=torch.uint8)
    every = codes.view(torch.float8_e4m3fn).float().nan_to_num(1e6)
    x = (every + every.roll(1)) / 2
    (ocp, cdna), back = np.zeros((2, 256), np.uint8), np.zeros((2, 256), np.float32)
    on("gfx942").launch("narrow", 1, 256, x.numpy(), ocp, cdna, back)
    for found, dtype in ((ocp, torch.float8_e4m3fn), (cdna, torch.float8_e5m2fnuz)):
        most = torch.finfo(dtype).max
        assert found.tolist() == x.clamp(-most, most).to(dtype).view(torch.uint8).tolist()
    np.testing.assert_array_equal(back[0], codes.view(torch.float8_e5m2).float())
    np.testing.assert_array_equal(back[1], torch.tensor(ocp).view(torch.float8_e4m3fn).float())


def test_rdna3_wants_the_upper_lanes_to_repeat_the_lower():
    (finding,) = on("gfx1100").findings("unrepeated", 1, 32, np.zeros(32, np.float32))
    assert (finding.kind, finding.line) == ("matrix-fragments", on("gfx1100").line_of("wmma_f32"))
