// Stage tiles in LDS.
// Before: every multiplication fetches two elements from global memory.
// Now:    a block fetches each 32 x 32 tile once, and uses each of its elements 32 times.
// Watch:  global loads fall 32-fold; LDS reads become the limit.

#include "sizes.h"

constexpr int THREADS = 1024;
constexpr int BLOCK_M = 32;
constexpr int BLOCK_N = 32;
constexpr int BLOCK_K = 32;

template <class T>
__global__ void __launch_bounds__(THREADS) matmul(const T* a, const T* b, T* out, Sizes sizes) {
  __shared__ float a_lds[BLOCK_M][BLOCK_K], b_lds[BLOCK_K][BLOCK_N];
  const int y = threadIdx.x / BLOCK_N, x = threadIdx.x % BLOCK_N;
  const Index row = Index(blockIdx.y) * BLOCK_M + y, column = Index(blockIdx.x) * BLOCK_N + x;

  float sum = 0.0f;
  for (Index first = 0; first < sizes.k; first += BLOCK_K) {
    const bool in_a = row < sizes.m && first + x < sizes.k;
    const bool in_b = first + y < sizes.k && column < sizes.n;
    a_lds[y][x] = in_a ? widen(a[row * sizes.a_stride + first + x]) : 0.0f;
    b_lds[y][x] = in_b ? widen(b[(first + y) * sizes.b_stride + column]) : 0.0f;
    __syncthreads();  // each thread reads what others wrote
#pragma unroll
    for (int k = 0; k < BLOCK_K; ++k) sum += a_lds[y][k] * b_lds[k][x];
    __syncthreads();  // the next round overwrites what others may still be reading
  }
  sizes.store(out, row, column, sum);
}
