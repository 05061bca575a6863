// Give each thread one element of the output.
// Now:    it walks a row of a and a column of b. Neighbouring lanes take neighbouring rows.
// Watch:  a wave's load from a touches a sector for every lane, and uses a few bytes of each.

#include "sizes.h"

constexpr int THREADS = 256;
constexpr int BLOCK_M = 64;
constexpr int BLOCK_N = 4;

template <class T>
__global__ void __launch_bounds__(THREADS) matmul(const T* a, const T* b, T* out, Sizes sizes) {
  const Index row = Index(blockIdx.y) * BLOCK_M + threadIdx.x % BLOCK_M;
  const Index column = Index(blockIdx.x) * BLOCK_N + threadIdx.x / BLOCK_M;
  if (row >= sizes.m || column >= sizes.n) return;

  float sum = 0.0f;
  for (Index k = 0; k < sizes.k; ++k)
    sum += widen(a[row * sizes.a_stride + k]) * widen(b[k * sizes.b_stride + column]);
  sizes.store(out, row, column, sum);
}
