// What every Hopper rung needs: a producer that feeds K and V through LDS, and a way out.
#pragma once

#include "hopper/fragments.h"
#include "hopper/softmax.h"

constexpr int QUERIES = 128;
constexpr int CONSUMER_WARPS = 8;
constexpr int THREADS = 384;
constexpr int SLOTS = 2;

struct Sizes {
  int group, q_length, kv_length, head_size;
  int reach;  // query i sees the keys up to i + reach
  float scale_log2;
};

// The grid is (blocks of queries, heads, batch), and the queries that see most keys come first.
// `launch_rung` in hopper.py agrees on KEYS.
template <class T, int HEAD, int KEYS = HEAD <= 128 ? 128 : 64> struct Tile {
  using Scores = float[KEYS / 2];
  using Weights = unsigned[KEYS / 4];
  using Sums = float[HEAD / 2];

  Boxes<HEAD, QUERIES> q;
  Boxes<HEAD, KEYS> k[SLOTS], v[SLOTS];
  Ring<SLOTS> k_ring, v_ring;
  Barrier q_full;

  static __device__ int first_query() { return (gridDim.x - 1 - blockIdx.x) * QUERIES; }
  static __device__ int query(int half) { return first_query() + row_of(half); }
  static __device__ Cursor at(int block) { return {block % SLOTS, block / SLOTS % 2}; }

  static __device__ int blocks(const Sizes& sizes) {
    return max(0, min(sizes.kv_length, first_query() + QUERIES + sizes.reach) - 1) / KEYS + 1;
  }

  __device__ void init() {
    if (threadIdx.x == 0)
      k_ring.init(CONSUMER_WARPS), v_ring.init(CONSUMER_WARPS), q_full.init(1), publish_barriers();
    __syncthreads();
  }

  __device__ void produce(const TensorMap& q_map, const TensorMap& k_map, const TensorMap& v_map,
                          const Sizes& sizes) {
    if (threadIdx.x != 32 * CONSUMER_WARPS) return;
    q.load(q_map, q_full, QUERIES, int3{first_query(), int(blockIdx.y), int(blockIdx.z)});
    for (int block = 0; block < blocks(sizes); ++block) {
      const int slot = at(block).slot;
      const int3 from = {block * KEYS, int(blockIdx.y) / sizes.group, int(blockIdx.z)};
      k_ring.wait_empty(at(block));
      k[slot].load(k_map, k_ring.full[slot], KEYS, from);
      v_ring.wait_empty(at(block));
      v[slot].load(v_map, v_ring.full[slot], KEYS, from);
    }
  }

  __device__ auto queries(int warp) const {
    return LdsOperand<true, QUERIES>(q.at[0][warp / 4 * WGMMA_M]);
  }

  template <class Queries>
  __device__ void start_scores(Scores& scores, Queries& queries, int block) {
    k_ring.wait_full(at(block));
    const LdsOperand<true, KEYS> keys(&k[block % SLOTS]);
    wgmma_start<T, HEAD / WGMMA_K>(scores, queries, keys, false);
  }

  __device__ void take_scores(Scores& scores, int block, const Sizes& sizes) {
    release(k_ring, block);
    const auto last = [&](int half) {
      return min(sizes.kv_length - 1, query(half) + sizes.reach) - block * KEYS;
    };
    mask_scores(scores, {last(0), last(1)});
  }

  __device__ void start_values(Sums& sums, Weights& weights, int block) {
    v_ring.wait_full(at(block));
    const LdsOperand<false, KEYS> values(&v[block % SLOTS]);
    wgmma_start<T, KEYS / WGMMA_K>(sums, weights, values, block > 0);
  }

  static __device__ void release(Ring<SLOTS>& ring, int block) {
    if (threadIdx.x % 32 == 0) ring.empty[block % SLOTS].arrive();
  }

  static __device__ void store(Sums& sums, const RunningSoftmax& softmax, T* out,
                               const Sizes& sizes) {
    out += (Index(blockIdx.z) * gridDim.y + blockIdx.y) * sizes.q_length * sizes.head_size;
    const auto row = [&](int half) {
      return query(half) < sizes.q_length ? out + Index(query(half)) * sizes.head_size : nullptr;
    };
    scale_rows(sums, {softmax.inverse_total(0), softmax.inverse_total(1)});
    store_rows<T>(sums, {row(0), row(1)}, sizes.head_size);
  }
};
