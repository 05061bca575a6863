// Keep 4 x 2 fragments of sums in each wave.
// Before: each product of fragments reads two of them from LDS.
// Now:    a wave reads four fragments of a and two of b, and makes all eight of their products.
// Watch:  fewer LDS reads, and half the global loads. The matrix cores wait for each tile.
// Types:  float16, bfloat16

#include "fragments.h"
#include "sizes.h"
#include "staging.h"

constexpr int THREADS = 256;
constexpr int BLOCK_M = 128;
constexpr int BLOCK_N = 128;
constexpr int BLOCK_K = 32;
constexpr int A_STRIDE = BLOCK_K + ROW_PADDING, B_STRIDE = BLOCK_N + ROW_PADDING;

// The waves stand in two rows. Those of 64 lanes are half as many, and take 4 x 4 fragments each.
constexpr int ABREAST = THREADS / WAVE / 2, TILES_M = 4, TILES_N = BLOCK_N / SIDE / ABREAST;

template <class T>
__global__ void __launch_bounds__(THREADS) matmul(const T* a, const T* b, T* out, Sizes sizes) {
  alignas(16) __shared__ T a_lds[BLOCK_M * A_STRIDE], b_lds[BLOCK_K * B_STRIDE];
  const int y = wave_in_block() / ABREAST * TILES_M * SIDE;
  const int x = wave_in_block() % ABREAST * TILES_N * SIDE;
  const Index top = Index(blockIdx.y) * BLOCK_M, left = Index(blockIdx.x) * BLOCK_N;
  TileCopy<T, THREADS, BLOCK_M, BLOCK_K, A_STRIDE> a_copy(sizes.rows_of(a, top));
  TileCopy<T, THREADS, BLOCK_K, BLOCK_N, B_STRIDE> b_copy(sizes.columns_of(b, left));

  Sums sums[TILES_M][TILES_N] = {};
  for (Index first = 0; first < sizes.k; first += BLOCK_K) {
    a_copy.start(a_lds), b_copy.start(b_lds);
    a_copy.finish(a_lds), b_copy.finish(b_lds);
    a_copy.move_right(), b_copy.move_down();
    close_tile();
    await_tiles<0>();
    __syncthreads();  // each wave reads what others wrote
#pragma unroll
    for (int k = 0; k < BLOCK_K; k += SIDE)
      multiply_tiles<true, false>(sums, a_lds + y * A_STRIDE + k, A_STRIDE,
                                  b_lds + k * B_STRIDE + x, B_STRIDE);
    __syncthreads();  // the next round overwrites what others may still be reading
  }
#pragma unroll
  for (int i = 0; i < TILES_M; ++i)
#pragma unroll
    for (int j = 0; j < TILES_N; ++j)
      sizes.store(out, top + y + i * SIDE, left + x + j * SIDE, sums[i][j]);
}
