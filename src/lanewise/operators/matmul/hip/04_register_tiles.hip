// Keep 8 x 8 sums in each thread.
// Before: every multiplication reads two elements from LDS.
// Now:    a thread reads 8 elements of a and 8 of b, and makes all 64 of their products.
// Watch:  an eighth of the elements read from LDS, and a quarter of those loaded.

#include "sizes.h"

constexpr int THREADS = 256;
constexpr int BLOCK_M = 128;
constexpr int BLOCK_N = 128;
constexpr int BLOCK_K = 16;
constexpr int OWN = 8;  // of the rows, and of the columns: one in every 16

template <class T>
__global__ void __launch_bounds__(THREADS) matmul(const T* a, const T* b, T* out, Sizes sizes) {
  __shared__ float a_lds[BLOCK_M][BLOCK_K], b_lds[BLOCK_K][BLOCK_N];
  const int y = threadIdx.x / 16, x = threadIdx.x % 16;
  const Index top = Index(blockIdx.y) * BLOCK_M, left = Index(blockIdx.x) * BLOCK_N;

  float sums[OWN][OWN] = {};
  for (Index first = 0; first < sizes.k; first += BLOCK_K) {
#pragma unroll
    for (int i = 0; i < OWN; ++i) {
      const Index row = top + y + 16 * i, column = left + x + 16 * i;
      const bool in_a = row < sizes.m && first + x < sizes.k;
      const bool in_b = first + y < sizes.k && column < sizes.n;
      a_lds[y + 16 * i][x] = in_a ? widen(a[row * sizes.a_stride + first + x]) : 0.0f;
      b_lds[y][x + 16 * i] = in_b ? widen(b[(first + y) * sizes.b_stride + column]) : 0.0f;
    }
    __syncthreads();  // each thread reads what others wrote
#pragma unroll 2
    for (int k = 0; k < BLOCK_K; ++k) {
      float a_values[OWN], b_values[OWN];
#pragma unroll
      for (int i = 0; i < OWN; ++i) {
        a_values[i] = a_lds[y + 16 * i][k];
        b_values[i] = b_lds[k][x + 16 * i];
      }
#pragma unroll
      for (int i = 0; i < OWN; ++i)
#pragma unroll
        for (int j = 0; j < OWN; ++j) sums[i][j] += a_values[i] * b_values[j];
    }
    __syncthreads();  // the next round overwrites what others may still be reading
  }
#pragma unroll
  for (int i = 0; i < OWN; ++i)
#pragma unroll
    for (int j = 0; j < OWN; ++j)
      sizes.store(out, top + y + 16 * i, left + x + 16 * j, sums[i][j]);
}
