// Keep one block on each multiprocessor, and let it take tile after tile.
// Before: each tile starts with an empty ring, and the tiles at work lie in a long strip.
// Now:    the ring fills during the last tile's stores, and the tiles at work lie in a square.
// Watch:  reads from DRAM fall, because a square needs fewer rows and columns than a strip.
// Needs: hopper
// Types: float16, bfloat16

#include "boxes.h"

constexpr int BLOCK_M = 128;
constexpr int BLOCK_N = 256;
constexpr int STAGES = 4;
constexpr int THREADS = 384;
constexpr int CONSUMER_WARPS = 8;
constexpr int BAND = 16;

template <class T>
__global__ void __launch_bounds__(THREADS, 1)
    matmul(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b, T* out,
           Sizes sizes) {
  extern __shared__ __align__(1024) char lds[];
  auto* stages = reinterpret_cast<Stage<BLOCK_M, BLOCK_N>*>(lds);
  auto& ring = *reinterpret_cast<Ring<STAGES>*>(stages + STAGES);
  if (threadIdx.x == 0) ring.init(CONSUMER_WARPS), publish_barriers();
  __syncthreads();

  const int warp = warp_in_block();
  const int down = (sizes.m - 1) / BLOCK_M + 1, across = (sizes.n - 1) / BLOCK_N + 1;
  const auto for_each_tile = [&](auto work) {
    for (int index = blockIdx.x; index < down * across; index += gridDim.x) {
      const int2 tile = banded(index, down, across, BAND);
      work(tile.x * BLOCK_M, tile.y * BLOCK_N);
    }
  };
  Cursor at;
  if (warp >= CONSUMER_WARPS) {
    shrink_registers<CONSUMER_WARPS>();
    if (threadIdx.x != 32 * CONSUMER_WARPS) return;
    for_each_tile([&](int row, int column) {
      for (int k = 0; k < sizes.k; k += BLOCK_K, at.advance(STAGES)) {
        ring.wait_empty(at);
        stages[at.slot].load(a, b, ring.full[at.slot], row, column, k);
      }
    });
  } else {
    grow_registers<CONSUMER_WARPS>();
    for_each_tile([&](int row, int column) {
      float sums[BLOCK_N / 2];
      for (int k = 0; k < sizes.k; k += BLOCK_K, at.advance(STAGES)) {
        ring.wait_full(at);
        stages[at.slot].multiply<T>(sums, warp / 4, k > 0);
        wgmma_wait<0>(sums);
        if (threadIdx.x % 32 == 0) ring.empty[at.slot].arrive();
      }
      store_tile(sums, out, row, column, sizes);
    });
  }
}
