// Feed wgmma from the copy engine, with a warp that does nothing but load.
// Before: K and V pass through registers twice, and each warp reads all of them from LDS.
// Now:    four warps share each read, and the weights go from one product to the next in registers.
// Watch:  a warp group's tensor work stops during its softmax; only the other group fills the gap.
// Needs: hopper
// Types: float16, bfloat16

#include "boxes.h"

template <class T, int HEAD>
__global__ void __launch_bounds__(THREADS, 1)
    attention(const __grid_constant__ TensorMap q, const __grid_constant__ TensorMap k,
              const __grid_constant__ TensorMap v, T* out, Sizes sizes) {
  using Shared = Tile<T, HEAD>;
  extern __shared__ __align__(1024) char lds[];
  Shared& tile = *reinterpret_cast<Shared*>(lds);
  tile.init();

  if (const int warp = warp_in_block(); warp >= CONSUMER_WARPS) {
    shrink_registers<CONSUMER_WARPS>();
    tile.produce(q, k, v, sizes);
  } else {
    grow_registers<CONSUMER_WARPS>();
    typename Shared::Scores scores;
    typename Shared::Weights weights;
    typename Shared::Sums sums;
    RunningSoftmax softmax(sizes.scale_log2);
    tile.q_full.wait(0);
    auto queries = tile.queries(warp);

    for (int block = 0; block < tile.blocks(sizes); ++block) {
      tile.start_scores(scores, queries, block);
      wgmma_wait<0>(scores);
      tile.take_scores(scores, block, sizes);
      softmax.weigh(scores).apply(sums);
      narrow_pairs<T>(scores, weights);
      tile.start_values(sums, weights, block);
      wgmma_wait<0>(sums);
      tile.release(tile.v_ring, block);
    }
    tile.store(sums, softmax, out, sizes);
  }
}
