// Let neighbouring lanes take neighbouring columns.
// Before: each lane of a wave reads another row of a, and so another sector.
// Now:    the lanes all read one element of a, and one run of b.
// Watch:  the sectors of a request fall sixfold or more. Each multiplication still takes two loads.

#include "sizes.h"

constexpr int THREADS = 256;
constexpr int BLOCK_M = 4;
constexpr int BLOCK_N = 64;

template <class T>
__global__ void __launch_bounds__(THREADS) matmul(const T* a, const T* b, T* out, Sizes sizes) {
  const Index row = Index(blockIdx.y) * BLOCK_M + threadIdx.x / BLOCK_N;
  const Index column = Index(blockIdx.x) * BLOCK_N + threadIdx.x % BLOCK_N;
  if (row >= sizes.m || column >= sizes.n) return;

  float sum = 0.0f;
  for (Index k = 0; k < sizes.k; ++k)
    sum += widen(a[row * sizes.a_stride + k]) * widen(b[k * sizes.b_stride + column]);
  sizes.store(out, row, column, sum);
}
