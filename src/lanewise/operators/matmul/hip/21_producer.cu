// Give the loads a warp of their own, which runs ahead through a ring of stages.
// Before: a block loads, waits, multiplies and waits again.
// Now:    two warp groups only multiply, and take the third's registers for a tile twice as wide.
// Watch:  no __syncthreads in the loop: each stage has a barrier for "full" and one for "empty".
// Needs: hopper
// Types: float16, bfloat16

#include "boxes.h"

constexpr int BLOCK_M = 128;
constexpr int BLOCK_N = 256;
constexpr int STAGES = 4;
constexpr int THREADS = 384;
constexpr int CONSUMER_WARPS = 8;

template <class T>
__global__ void __launch_bounds__(THREADS, 1)
    matmul(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b, T* out,
           Sizes sizes) {
  extern __shared__ __align__(1024) char lds[];
  auto* stages = reinterpret_cast<Stage<BLOCK_M, BLOCK_N>*>(lds);
  auto& ring = *reinterpret_cast<Ring<STAGES>*>(stages + STAGES);
  if (threadIdx.x == 0) ring.init(CONSUMER_WARPS), publish_barriers();
  __syncthreads();

  const int warp = warp_in_block(), row = blockIdx.y * BLOCK_M, column = blockIdx.x * BLOCK_N;
  Cursor at;
  if (warp >= CONSUMER_WARPS) {
    shrink_registers<CONSUMER_WARPS>();
    if (threadIdx.x != 32 * CONSUMER_WARPS) return;
    for (int k = 0; k < sizes.k; k += BLOCK_K, at.advance(STAGES)) {
      ring.wait_empty(at);
      stages[at.slot].load(a, b, ring.full[at.slot], row, column, k);
    }
  } else {
    grow_registers<CONSUMER_WARPS>();
    float sums[BLOCK_N / 2];
    for (int k = 0; k < sizes.k; k += BLOCK_K, at.advance(STAGES)) {
      ring.wait_full(at);
      stages[at.slot].multiply<T>(sums, warp / 4, k > 0);
      wgmma_wait<0>(sums);  // meanwhile the other group's products run
      if (threadIdx.x % 32 == 0) ring.empty[at.slot].arrive();
    }
    store_tile(sums, out, row, column, sizes);
  }
}
