// Keep the queries in registers.
// Before: every block of keys reads the same queries from LDS again.
// Now:    they are read once, where the head is small enough to leave room for them.
// Watch:  wgmma's reads of LDS fall by a fifth, and so does some of the power that it draws.
// Needs: hopper
// Types: float16, bfloat16

#include "boxes.h"

template <bool FIRST, class A, class B> __device__ auto& either(A& first, B& second) {
  if constexpr (FIRST)
    return first;
  else
    return second;
}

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
    unsigned fragments[HEAD / 4];
    auto in_lds = tile.queries(warp);
    if constexpr (HEAD <= 128) load_fragments(fragments, tile.q.at, 16 * warp);
    auto& queries = either<(HEAD <= 128)>(fragments, in_lds);

    tile.start_scores(scores, queries, 0);
    wgmma_wait<0>(scores);
    tile.take_scores(scores, 0, sizes);
    softmax.weigh(scores);
    narrow_pairs<T>(scores, weights);
    const int blocks = tile.blocks(sizes);
    for (int block = 1; block < blocks; ++block) {
      tile.start_scores(scores, queries, block);
      tile.start_values(sums, weights, block - 1);
      wgmma_wait<1>(scores);
      tile.take_scores(scores, block, sizes);
      const Correction correction = softmax.weigh(scores);
      wgmma_wait<0>(sums);
      tile.release(tile.v_ring, block - 1);
      narrow_pairs<T>(scores, weights);
      correction.apply(sums);
    }
    tile.start_values(sums, weights, blocks - 1);
    wgmma_wait<0>(sums);
    tile.store(sums, softmax, out, sizes);
  }
}
