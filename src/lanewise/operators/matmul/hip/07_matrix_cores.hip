// Multiply on the matrix cores.
// Before: an instruction makes one product for each lane.
// Now:    it makes the 4,096 products of two 16 x 16 fragments: WMMA on RDNA 3 and 4, MFMA on CDNA,
//         mma.sync on NVIDIA chips. include/fragments.h knows which lane holds which element.
// Watch:  arithmetic all but vanishes. Each product of fragments reads two of them from LDS.
// Types:  float16, bfloat16

#include "fragments.h"
#include "sizes.h"
#include "staging.h"

constexpr int THREADS = 512;
constexpr int BLOCK_M = 64;
constexpr int BLOCK_N = 64;
constexpr int BLOCK_K = 64;
constexpr int A_STRIDE = BLOCK_K + ROW_PADDING, B_STRIDE = BLOCK_N + ROW_PADDING;

// The waves stand four abreast. Those of 64 lanes are half as many, and take two fragments each.
constexpr int TILES_M = BLOCK_M / SIDE / (THREADS / WAVE / 4);

template <class T>
__global__ void __launch_bounds__(THREADS) matmul(const T* a, const T* b, T* out, Sizes sizes) {
  alignas(16) __shared__ T a_lds[BLOCK_M * A_STRIDE], b_lds[BLOCK_K * B_STRIDE];
  const int y = wave_in_block() / 4 * TILES_M * SIDE, x = wave_in_block() % 4 * SIDE;
  const Index top = Index(blockIdx.y) * BLOCK_M, left = Index(blockIdx.x) * BLOCK_N;
  TileCopy<T, THREADS, BLOCK_M, BLOCK_K, A_STRIDE> a_copy(sizes.rows_of(a, top));
  TileCopy<T, THREADS, BLOCK_K, BLOCK_N, B_STRIDE> b_copy(sizes.columns_of(b, left));

  Sums sums[TILES_M] = {};
  for (Index first = 0; first < sizes.k; first += BLOCK_K) {
    a_copy.start(a_lds), b_copy.start(b_lds);
    a_copy.finish(a_lds), b_copy.finish(b_lds);
    a_copy.move_right(), b_copy.move_down();
    close_tile();
    await_tiles<0>();
    __syncthreads();  // each wave reads what others wrote
#pragma unroll
    for (int k = 0; k < BLOCK_K; k += SIDE) {
      const auto b_frag = load_fragment<RIGHT, false>(b_lds + k * B_STRIDE + x, B_STRIDE);
#pragma unroll
      for (int i = 0; i < TILES_M; ++i) {
        const T* const corner = a_lds + (y + i * SIDE) * A_STRIDE + k;
        multiply_add(sums[i], load_fragment<LEFT, true>(corner, A_STRIDE), b_frag);
      }
    }
    __syncthreads();  // the next round overwrites what others may still be reading
  }
#pragma unroll
  for (int i = 0; i < TILES_M; ++i) sizes.store(out, top + y + i * SIDE, left + x, sums[i]);
}
