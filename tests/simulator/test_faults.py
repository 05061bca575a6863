"""An access that is out of bounds is named, counted and never made."""

import numpy as np
import pytest
from simulating import Simulated

from lanewise.results.errors import CompileError, UnsupportedError

SOURCE = r"""
#include <hip/hip_runtime.h>

__global__ void fill(float* out, int first) {
  out[first + int(blockIdx.x * blockDim.x + threadIdx.x)] = 1;  // fills
}
__global__ void peek(float* out, const float* in, int at) {
  out[threadIdx.x] = in[at];  // peeks
}
__global__ void count(int* bins, int at) {
  atomicAdd(&bins[at], 1);  // counts
}
__global__ void tiles(float* out, int row) {
  __shared__ float tile[4][8], next[32];
  next[threadIdx.x] = 5;
  tile[row][threadIdx.x % 8] = 1;  // tiles
  __syncthreads();
  out[threadIdx.x] = next[threadIdx.x ^ 1] + tile[3][threadIdx.x % 8];
}
__global__ void dynamic(float* out) {
  extern __shared__ float part[];
  part[threadIdx.x] = 1;  // dynamic
  __syncthreads();
  out[0] = part[0];
}
__global__ void locals(float* out, int at) {
  float alike[4] = {1, 2, 3, 4}, own[4] = {1, 2, 3, 4};
  out[0] = alike[at];  // alike
  out[1] = own[2 * at - 3 + threadIdx.x];  // own
}
__constant__ float weights[3] = {1, 2, 3};
__global__ void weigh(float* out) { out[threadIdx.x] = weights[threadIdx.x]; }
__global__ void wide(float4* out, const float* in) {
  out[threadIdx.x] = ((const float4*)(in + 1))[threadIdx.x];
}
__global__ void copy(char* out, const char* in, int size) { memcpy(out, in, size); }
__global__ void insist(int* out) {
  assert(threadIdx.x < 5);
  out[threadIdx.x] = 1;
}
__global__ void heap(int* out) {
  int* own = new int[2]{1, int(threadIdx.x)};
  out[threadIdx.x] = own[0] + own[1];
  delete[] own;
  if (threadIdx.x == 3) out[0] = own[1];  // stale
}
__global__ void assembly(float* out) {
  asm volatile("////////////////////////////////////////////////\nfrobnicate");  // unknown
}
__device__ float elsewhere(float);
__global__ void unlinked(float* out) { *out = elsewhere(*out); }
"""


@pytest.fixture(scope="module", params=["gfx1201", "gfx942", "h100"])
def simulated(request):
    return Simulated(SOURCE, request.param)


def floats(count):
    return np.zeros(count, np.float32)


@pytest.mark.parametrize("checked", [True, False])
@pytest.mark.parametrize(("first", "element", "count"), [(0, "out[100]", 28), (-3, "out[-3]", 28)])
def test_stores_past_either_end_are_not_made(checked, first, element, count):
    simulated, whole = Simulated(SOURCE, checked=checked), floats(300)
    (finding,) = simulated.findings("fill", 2, 64, whole[100:200], first)
    assert (finding.kind, finding.line) == ("out-of-bounds", simulated.line_of("// fills"))
    assert f"write of {element} in fill" in finding.message
    assert finding.count == count
    assert whole.tolist() == [0] * 100 + [1] * 100 + [0] * 100


def test_a_million_faults_are_one_finding_told_by_the_first(simulated):
    (finding,) = simulated.findings("fill", 4096, 256, floats(1000), 0)
    assert finding.count == (1 << 20) - 1000
    assert "out[1000] in fill, block 3\nby thread 232" in finding.message


def test_a_refused_load_gives_zero(simulated):
    out, whole = floats(8) + 7, floats(20) + 1
    (finding,) = simulated.findings("peek", 1, 8, out, whole[:10], 10)
    assert ("read of in[10]" in finding.message, finding.count) == (True, 8)
    assert not out.any()


@pytest.mark.parametrize("index", [4, 2**31 - 1, -(2**31)])
def test_no_index_reaches_another_array(simulated, index):
    bins = np.zeros(8, np.int32)
    (finding,) = simulated.findings("count", 1, 1, bins[:4], index)
    assert (finding.line, bins.any()) == (simulated.line_of("// counts"), False)
    assert f"bins[{index}]" in finding.message


def test_a_null_pointer_stops_the_launch_as_on_a_gpu(simulated):
    (finding,) = simulated.findings("fill", 1, 1, bytes(8), 0)
    assert "null" in finding.message
    assert simulated.device.last_launch.fault == "illegal-address"


def test_one_lds_array_does_not_run_into_the_next(simulated):
    out = floats(32)
    assert "out-of-bounds" not in [it.kind for it in simulated.findings("tiles", 1, 32, out, 3)]
    assert out.tolist() == [6] * 32
    finding = simulated.findings("tiles", 1, 32, out, 4)[0]
    assert "write of tile[4][0]" in finding.message
    assert "4 x 8 elements" in finding.message
    assert out.tolist() == [5] * 32


def test_dynamic_lds_is_as_large_as_the_launch_says(simulated):
    assert not simulated.findings("dynamic", 1, 1, floats(1), lds_bytes=4)
    finding = simulated.findings("dynamic", 1, 64, floats(1), lds_bytes=64)[0]
    assert ("part[16]" in finding.message, finding.count) == (True, 48)
    assert "in bytes" in finding.fix


def test_local_arrays(simulated):
    out = floats(2)
    assert not simulated.findings("locals", 1, 1, out, 3)
    assert out.tolist() == [4, 4]
    alike, own = simulated.findings("locals", 1, 1, out, 4)
    assert (alike.line, own.line) == (simulated.line_of("// alike"), simulated.line_of("// own"))
    assert ("alike[4]" in alike.message, "own[5]" in own.message) == (True, True)


def test_variables_have_their_names_and_first_values(simulated):
    out = floats(4)
    (finding,) = simulated.findings("weigh", 1, 4, out)
    assert "weights[3]" in finding.message
    assert out.tolist() == [1, 2, 3, 0]


def test_a_misaligned_vector(simulated):
    (finding,) = simulated.findings("wide", 1, 4, floats(16), floats(20))
    assert (finding.kind, finding.count) == ("misaligned", 4)


def test_a_copy_of_a_computed_size_is_checked_whole(simulated):
    out, source = np.zeros(10, np.uint8), np.arange(20, dtype=np.uint8)
    assert simulated.findings("copy", 1, 1, out, source, 11)[0].kind == "out-of-bounds"
    assert simulated.findings("copy", 1, 1, out, source, -1)[0].kind == "out-of-bounds"
    assert not out.any()
    assert not simulated.findings("copy", 1, 1, out, source, 10)
    assert out.tolist() == [*range(10)]


def test_a_read_only_array_is_not_written(simulated):
    out = floats(4)
    out.flags.writeable = False
    assert (simulated.findings("fill", 1, 4, out, 0)[0].kind, out.any()) == ("read-only", False)


def test_an_assertion_stops_the_threads_that_fail_it(simulated):
    out = np.zeros(8, np.int32)
    (finding,) = simulated.findings("insist", 1, 8, out)
    assert ("`threadIdx.x < 5` failed" in finding.message, finding.count) == (True, 3)
    assert out.tolist() == [1] * 5 + [0] * 3


def test_the_device_heap(simulated):
    out = np.zeros(40, np.int32)
    finding = simulated.findings("heap", 1, 40, out)[0]
    assert (finding.kind, finding.line) == ("use-after-free", simulated.line_of("// stale"))
    assert out[1:].tolist() == [*range(2, 41)]


def test_what_we_lack_is_named_with_its_line(simulated):
    with pytest.raises(UnsupportedError, match="frobnicate") as caught:
        simulated.launch("assembly", 1, 1, floats(1))
    assert caught.value.where.line == simulated.line_of("// unknown")
    with pytest.raises(CompileError, match="uses elsewhere, which is declared"):
        simulated.launch("unlinked", 1, 1, floats(1))
