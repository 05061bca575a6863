// Pair the blocks in clusters, so that one read of b serves two tiles.
// Before: two blocks, one above the other, each fetch the same part of b from L2.
// Now:    each fetches half of it, and the copy engine writes that half into both blocks' LDS.
// Watch:  reads from L2 fall by a third, and a stage is empty only when both blocks are done.
// Needs: hopper
// Types: float16, bfloat16

#include "boxes.h"

constexpr int BLOCK_M = 128;
constexpr int BLOCK_N = 256;
constexpr int STAGES = 4;
constexpr int THREADS = 384;
constexpr int CONSUMER_WARPS = 8;
constexpr int BAND = 8;
constexpr int CLUSTER = 2;

template <class T>
__global__ void __launch_bounds__(THREADS, 1) __cluster_dims__(CLUSTER)
    matmul(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b, T* out,
           Sizes sizes) {
  extern __shared__ __align__(1024) char lds[];
  auto* stages = reinterpret_cast<Stage<BLOCK_M, BLOCK_N>*>(lds);
  auto& ring = *reinterpret_cast<Ring<STAGES>*>(stages + STAGES);
  if (threadIdx.x == 0) ring.init(CONSUMER_WARPS * CLUSTER), publish_barriers();
  cluster_meet();

  const int warp = warp_in_block(), rank = blockIdx.x % CLUSTER;
  const int down = (sizes.m - 1) / (CLUSTER * BLOCK_M) + 1, across = (sizes.n - 1) / BLOCK_N + 1;
  const auto for_each_tile = [&](auto work) {
    for (int index = blockIdx.x / CLUSTER; index < down * across; index += gridDim.x / CLUSTER) {
      const int2 tile = banded(index, down, across, BAND);
      work((tile.x * CLUSTER + rank) * BLOCK_M, tile.y * BLOCK_N);
    }
  };
  Cursor at;
  if (warp >= CONSUMER_WARPS) {
    shrink_registers<CONSUMER_WARPS>();
    if (threadIdx.x != 32 * CONSUMER_WARPS) return;
    for_each_tile([&](int row, int column) {
      for (int k = 0; k < sizes.k; k += BLOCK_K, at.advance(STAGES)) {
        auto& stage = stages[at.slot];
        Barrier& full = ring.full[at.slot];
        ring.wait_empty(at);
        full.arrive_expecting(sizeof stage);
        a.load(stage.a, full, {k, row});
        for (int box = rank; box < BLOCK_N / BOX_WIDTH; box += CLUSTER)
          b.multicast(stage.b[box], full, {column + box * BOX_WIDTH, k}, (1 << CLUSTER) - 1);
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
        if (threadIdx.x % 32 < CLUSTER) ring.empty[at.slot].arrive_in_block(threadIdx.x % 32);
      }
      store_tile(sums, out, row, column, sizes);
    });
    cluster_meet();  // the other block may still signal this one's barriers
  }
}
