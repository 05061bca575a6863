// Move four elements with each instruction.
// Before: a thread's 16 values for a step take 16 reads from LDS.
// Now:    its rows and its columns come in runs of four, and a is turned on its way into LDS, so
//         that four reads do. TileCopy brings b from global memory in packs of 16 bytes.
// Watch:  fewer and wider LDS requests. The block still stands idle while each tile arrives.

#include "sizes.h"
#include "staging.h"

constexpr int THREADS = 256;
constexpr int BLOCK_M = 128;
constexpr int BLOCK_N = 128;
constexpr int BLOCK_K = 16;
constexpr int OWN = 8;
constexpr int A_STRIDE = BLOCK_M + 4;  // or a turned row of a would fall in one bank

// A thread's i-th row or column, from its first: two runs of four, half a tile apart.
__device__ constexpr int own(int i) { return i / 4 * 64 + i % 4; }

template <class T>
__global__ void __launch_bounds__(THREADS, 2) matmul(const T* a, const T* b, T* out, Sizes sizes) {
  alignas(16) __shared__ T a_lds[BLOCK_K * A_STRIDE], b_lds[BLOCK_K * BLOCK_N];
  const int y = threadIdx.x / 16 * 4, x = threadIdx.x % 16 * 4;
  const Index top = Index(blockIdx.y) * BLOCK_M, left = Index(blockIdx.x) * BLOCK_N;
  TileCopy<T, THREADS, BLOCK_M, BLOCK_K, A_STRIDE, true, 1> a_copy(sizes.rows_of(a, top));
  TileCopy<T, THREADS, BLOCK_K, BLOCK_N, BLOCK_N> b_copy(sizes.columns_of(b, left));

  float sums[OWN][OWN] = {};
  for (Index first = 0; first < sizes.k; first += BLOCK_K) {
    a_copy.start(a_lds), b_copy.start(b_lds);
    a_copy.finish(a_lds), b_copy.finish(b_lds);
    a_copy.move_right(), b_copy.move_down();
    close_tile();
    await_tiles<0>();
    __syncthreads();  // each thread reads what others wrote
#pragma unroll 4
    for (int k = 0; k < BLOCK_K; ++k) {
      Run<T, 4> a_runs[2], b_runs[2];
#pragma unroll
      for (int i = 0; i < OWN; i += 4) {
        a_runs[i / 4] = load_run<4>(a_lds + k * A_STRIDE + y + own(i));
        b_runs[i / 4] = load_run<4>(b_lds + k * BLOCK_N + x + own(i));
      }
#pragma unroll
      for (int i = 0; i < OWN; ++i)
#pragma unroll
        for (int j = 0; j < OWN; ++j)
          sums[i][j] += widen(a_runs[i / 4].at[i % 4]) * widen(b_runs[j / 4].at[j % 4]);
    }
    __syncthreads();  // the next round overwrites what others may still be reading
  }
#pragma unroll
  for (int i = 0; i < OWN; ++i)
#pragma unroll
    for (int j = 0; j < OWN; ++j) sizes.store(out, top + y + own(i), left + x + own(j), sums[i][j]);
}
