// Turn b on its way into LDS.
// Before: WMMA wants one column of b in each lane, which takes a read for each element.
// Now:    the tile is stored column by column, once, and every wave reads it in packs.
// Watch:  an eighth of the LDS reads for b, for four times the stores.
// Needs:  wmma
// Types:  float16, bfloat16

#include "fragments.h"
#include "sizes.h"
#include "staging.h"

constexpr int THREADS = 256;
constexpr int BLOCK_M = 128;
constexpr int BLOCK_N = 128;
constexpr int BLOCK_K = 32;
constexpr int A_STRIDE = BLOCK_K + ROW_PADDING, B_STRIDE = BLOCK_K + ROW_PADDING;

// The waves stand in two rows. Those of 64 lanes are half as many, and take 4 x 4 fragments each.
constexpr int ABREAST = THREADS / WAVE / 2, TILES_M = 4, TILES_N = BLOCK_N / SIDE / ABREAST;

template <class T>
__global__ void __launch_bounds__(THREADS) matmul(const T* a, const T* b, T* out, Sizes sizes) {
  alignas(16) __shared__ T a_stages[2][BLOCK_M * A_STRIDE], b_stages[2][BLOCK_N * B_STRIDE];
  const int y = wave_in_block() / ABREAST * TILES_M * SIDE;
  const int x = wave_in_block() % ABREAST * TILES_N * SIDE;
  const Index top = Index(blockIdx.y) * BLOCK_M, left = Index(blockIdx.x) * BLOCK_N;
  TileCopy<T, THREADS, BLOCK_M, BLOCK_K, A_STRIDE> a_copy(sizes.rows_of(a, top));
  TileCopy<T, THREADS, BLOCK_K, BLOCK_N, B_STRIDE, true> b_copy(sizes.columns_of(b, left));

  const auto start = [&](int stage) {
    a_copy.start(a_stages[stage]), b_copy.start(b_stages[stage]);
  };
  const auto finish = [&](int stage) {
    a_copy.finish(a_stages[stage]), b_copy.finish(b_stages[stage]);
    a_copy.move_right(), b_copy.move_down();
    close_tile();
  };
  start(0), finish(0);

  Sums sums[TILES_M][TILES_N] = {};
  for (Index first = 0, stage = 0; first < sizes.k; first += BLOCK_K, stage ^= 1) {
    const T *a_lds = a_stages[stage], *b_lds = b_stages[stage];
    await_tiles<0>();
    __syncthreads();  // this stage is whole, and the other has been read to its end
    start(stage ^ 1);
#pragma unroll
    for (int k = 0; k < BLOCK_K; k += SIDE)
      multiply_tiles<true, true>(sums, a_lds + y * A_STRIDE + k, A_STRIDE,
                                 b_lds + x * B_STRIDE + k, B_STRIDE);
    finish(stage ^ 1);
  }
#pragma unroll
  for (int i = 0; i < TILES_M; ++i)
#pragma unroll
    for (int j = 0; j < TILES_N; ++j)
      sizes.store(out, top + y + i * SIDE, left + x + j * SIDE, sums[i][j]);
}
