// One pass over both arrays. A thread loads all of its elements before it uses any.
#include <hip/hip_runtime.h>

#define THREADS 256  // tune: 64..1024
#define ITEMS 4  // tune: 1..16

__global__ void swiglu(const float* gate, const float* up, float* out, size_t n) {
  const size_t first = size_t(blockIdx.x) * THREADS * ITEMS + threadIdx.x;
  float gates[ITEMS], ups[ITEMS];
#pragma unroll
  for (int item = 0; item < ITEMS; ++item) {
    const size_t i = first + item * THREADS;
    gates[item] = i < n ? gate[i] : 0.0f;
    ups[item] = i < n ? up[i] : 0.0f;
  }
#pragma unroll
  for (int item = 0; item < ITEMS; ++item) {
    const size_t i = first + item * THREADS;
    if (i < n) out[i] = gates[item] / (1.0f + expf(-gates[item])) * ups[item];
  }
}

extern "C" void solve(const float* gate, const float* up, float* out, int rows, int columns) {
  const size_t n = size_t(rows) * columns;
  swiglu<<<(n + THREADS * ITEMS - 1) / (THREADS * ITEMS), THREADS>>>(gate, up, out, n);
}
