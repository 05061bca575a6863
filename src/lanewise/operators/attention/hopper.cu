// What `lw.ops.attention` runs on Hopper: the top rungs' ideas, for any shape.
//
// One thread feeds K and V through a ring of slots. Each group of four warps owns 64 queries. It
// starts the scores of one block of keys together with the values of the block before, and begins
// the softmax while the latter run. That chain does not break between tiles.

#include "divisor.h"
#include "early_start.h"
#include "hopper/fragments.h"
#include "hopper/softmax.h"

// A tile's rows are `tile_queries` queries of each of `tile_heads` heads that share their keys.
// A strand is all the tiles of those heads, against one of the `splits` parts of the keys. A
// section is as many strands as have room for their keys and values in L2.
struct Sizes {
  int q_length, kv_length, head_size;
  int reach;  // query i sees the keys up to i + reach
  int tile_heads, strand_tiles, tiles, last_section_at;
  Divisor heads, group, tile_queries, splits, section_tiles, section, last_section;
  float scale_log2;
};

struct Tile {
  int batch, head, query, split;
  int last_block, blocks;  // of keys, taken from the last, which is where the masks are
};

// Within a section the last queries come first. Under a causal mask they see the most keys, so
// the short tiles are left to fill the gaps at the end.
template <int BLOCK_KEYS> __device__ Tile tile_of(int index, const Sizes& sizes) {
  const int section = sizes.section_tiles.take_from(index);
  const Divisor strands = section == sizes.last_section_at ? sizes.last_section : sizes.section;
  const int query = (sizes.strand_tiles - 1 - strands.take_from(index)) * sizes.tile_queries.value;
  int split = section * sizes.section.value + index;
  int head = sizes.splits.take_from(split) * sizes.tile_heads;
  const int batch = sizes.heads.take_from(head);

  const int keys = min(sizes.kv_length, query + sizes.tile_queries.value + sizes.reach);
  const int blocks = max(sizes.splits.value, (keys + BLOCK_KEYS - 1) / BLOCK_KEYS);
  const int first = sizes.splits.quotient(blocks * split);
  const int end = sizes.splits.quotient(blocks * (split + 1));
  return {batch, head, query, split, end - 1, end - first};
}

// The copy engine is slow to make up zeros. So the last box of a row of K or V has a map of its
// own, which is no wider than what is left of the head.
struct Maps {
  TensorMap whole, last;
};

template <int WIDTH, int ROWS, int BLOCK_KEYS, int Q_SLOTS, int SLOTS> struct Shared {
  Boxes<WIDTH, ROWS> q[Q_SLOTS];
  Boxes<WIDTH, BLOCK_KEYS> slots[SLOTS];  // in the order of use: K0, K1, V0, K2, V1, ...
  Ring<SLOTS> ring;
  Ring<Q_SLOTS> q_ring;
  Tile tiles[Q_SLOTS];  // they come and go with q. One of no blocks ends the work
};

// Tiles of unequal length are handed out by `next_tile`, which is null for the others. It is 0
// between launches: it is raised once for each tile, and wraps round at the last.
template <int WIDTH, int ROWS, int BLOCK_KEYS, int Q_SLOTS, int SLOTS>
__device__ void produce(Shared<WIDTH, ROWS, BLOCK_KEYS, Q_SLOTS, SLOTS>& lds, const TensorMap& q,
                        const Maps& k, const Maps& v, unsigned* next_tile,
                        const Sizes& sizes) {
  const auto policy =
      eviction_policy(sizes.strand_tiles == 1 && sizes.tile_heads == sizes.group.value);
  const auto q_policy = eviction_policy(sizes.splits.value == 1);
  const int q_rows = sizes.tile_heads * sizes.tile_queries.value;
  Cursor at, q_at;
  const auto load = [&](const Maps& maps, int3 block) {
    Barrier& full = lds.ring.full[at.slot];
    lds.ring.wait_empty(at);
    full.arrive_expecting(BLOCK_KEYS * sizes.head_size * 2);
#pragma unroll
    for (int box = 0; box < boxes_across(WIDTH); ++box) {
      const TensorMap& map = box + 1 < boxes_across(WIDTH) ? maps.whole : maps.last;
      map.load(lds.slots[at.slot].at[box], full, {box * BOX_WIDTH, block.x, block.y, block.z},
               policy);
    }
    at.advance(SLOTS);
  };

  int3 before = {-1};
  for (int index = blockIdx.x; index < sizes.tiles;) {
    const Tile tile = tile_of<BLOCK_KEYS>(index, sizes);
    const int kv_head = sizes.group.quotient(tile.head);
    for (int done = 0; done < tile.blocks; ++done) {
      const int3 block = {(tile.last_block - done) * BLOCK_KEYS, kv_head, tile.batch};
      load(k, block);
      if (done == 0) {
        lds.q_ring.wait_empty(q_at);
        lds.tiles[q_at.slot] = tile;
        lds.q[q_at.slot].load(q, lds.q_ring.full[q_at.slot], q_rows,
                              {tile.query, tile.head, tile.batch}, q_policy);
        q_at.advance(Q_SLOTS);
      }
      if (done == tile.blocks - 1)
        index = gridDim.x + (next_tile ? atomicInc(next_tile, sizes.tiles - 1) : index);
      if (before.x >= 0) load(v, before);
      before = block;
    }
  }
  load(v, before);
  lds.q_ring.wait_empty(q_at);
  lds.tiles[q_at.slot].blocks = 0;
  lds.q_ring.full[q_at.slot].arrive();
}

// Where a lane's two rows of a tile belong.
struct Rows {
  int last_key[2];
  int in_output[2];  // counting the rows of every head, batch and split; -1 for a row of padding

  __device__ Rows(const Tile& tile, const Sizes& sizes) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      int within = row_of(half);
      const int head = sizes.tile_queries.take_from(within), query = tile.query + within;
      last_key[half] = min(sizes.kv_length - 1, query + sizes.reach);
      const int at = (tile.batch * sizes.heads.value + tile.head + head) * sizes.q_length + query;
      const bool is_real = head < sizes.tile_heads && query < sizes.q_length;
      in_output[half] = is_real ? at * sizes.splits.value + tile.split : -1;
    }
  }
};

// A split's row holds WIDTH floats, and then in a pack of its own the softmax's offset and total.
template <int WIDTH> struct Partial {
  float sums[WIDTH];
  float offset, total, padding[2];
};

template <class T, int SUMS>
__device__ void finish(float (&sums)[SUMS], const RunningSoftmax& softmax, const int (&rows)[2],
                       T* out, const Sizes& sizes) {
  scale_rows(sums, {softmax.inverse_total(0), softmax.inverse_total(1)});
  const auto row = [&](int at) { return at < 0 ? nullptr : out + Index(at) * sizes.head_size; };
  store_rows<T>(sums, {row(rows[0]), row(rows[1])}, sizes.head_size);
}

template <class T, int SUMS>
__device__ void finish(float (&sums)[SUMS], const RunningSoftmax& softmax, const int (&rows)[2],
                       Partial<2 * SUMS>* out, const Sizes&) {
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const float total = softmax.total(half);
    if (rows[half] < 0) continue;
    Partial<2 * SUMS>& row = out[rows[half]];
    if (threadIdx.x % 4 == 0) row.offset = softmax.offset[half], row.total = total;
#pragma unroll
    for (int i = 2 * half; i < SUMS; i += 4)
      *reinterpret_cast<float2*>(&row.sums[column_of(i)]) = {sums[i], sums[i + 1]};
  }
}

template <class T, bool Q_IN_REGISTERS, int WIDTH, int ROWS, int BLOCK_KEYS, int Q_SLOTS, int SLOTS,
          class Output>
__device__ void consume(Shared<WIDTH, ROWS, BLOCK_KEYS, Q_SLOTS, SLOTS>& lds, Output* out, int warp,
                        const Sizes& sizes) {
  constexpr int GROUPS = ROWS / WGMMA_M;
  constexpr bool TAKES_TURNS = GROUPS > 2;
  const int group = warp / 4;
  float scores[BLOCK_KEYS / 2], sums[WIDTH / 2];
  unsigned weights[BLOCK_KEYS / 4], q[WIDTH / 4];
  Cursor at, q_at;

  // Three groups start their products in turn, so that one's softmax meets another's products.
  // Two fall into that rhythm by themselves.
  const auto wait_turn = [&] {
    if constexpr (TAKES_TURNS) named_sync(1 + group, 2 * GROUP_THREADS);
  };
  const auto pass_turn = [&] {
    if constexpr (TAKES_TURNS) named_arrive(group + 1 < GROUPS ? 2 + group : 1, 2 * GROUP_THREADS);
  };
  const auto release = [&](Barrier& empty) {
    if (threadIdx.x % 32 == 0) empty.arrive();
  };
  const auto take_slot = [&] {
    const int slot = at.slot;
    lds.ring.wait_full(at);
    at.advance(SLOTS);
    return slot;
  };
  const auto start_scores = [&] {
    const int slot = take_slot();
    const LdsOperand<true, BLOCK_KEYS> keys(&lds.slots[slot]);
    const LdsOperand<true, ROWS> queries(lds.q[q_at.slot].at[0][group * WGMMA_M]);
    if constexpr (Q_IN_REGISTERS)
      wgmma_start<T, WIDTH / WGMMA_K>(scores, q, keys, false);
    else
      wgmma_start<T, WIDTH / WGMMA_K>(scores, queries, keys, false);
    return slot;
  };
  const auto start_values = [&](bool adds) {
    const int slot = take_slot();
    const LdsOperand<false, BLOCK_KEYS> values(&lds.slots[slot]);
    wgmma_start<T, BLOCK_KEYS / WGMMA_K>(sums, weights, values, adds);
    return slot;
  };

  int key, blocks_left;
  const auto take_tile = [&] {
    lds.q_ring.wait_full(q_at);
    const Tile tile = lds.tiles[q_at.slot];
    if constexpr (Q_IN_REGISTERS) load_fragments(q, lds.q[q_at.slot].at, 16 * warp);
    key = tile.last_block * BLOCK_KEYS, blocks_left = __shfl_sync(~0u, tile.blocks, 0);
    return Rows(tile, sizes);
  };
  Rows rows = take_tile();
  RunningSoftmax softmax(sizes.scale_log2);
  const auto take_scores = [&](int slot, bool is_first) {
    release(lds.ring.empty[slot]);
    --blocks_left;
    // Each lane read the tile itself. Only a product that used q's registers proves them loaded.
    if (Q_IN_REGISTERS ? is_first : blocks_left == 0) lds.q_ring.empty[q_at.slot].arrive();
    mask_scores(scores, {rows.last_key[0] - key, rows.last_key[1] - key});
    key -= BLOCK_KEYS;
    return softmax.weigh(scores);
  };
  const auto step = [&](bool is_first, bool has_sums) {
    wait_turn();
    const int k_slot = start_scores(), v_slot = start_values(has_sums);
    pass_turn();
    wgmma_wait<1>(scores);
    const Correction correction = take_scores(k_slot, is_first);
    // ptxas moves the exponentials below this, among the conversions. Holding them above costs 4%.
    wgmma_wait<0>(sums);
    release(lds.ring.empty[v_slot]);
    narrow_pairs<T>(scores, weights);
    return correction;
  };

  if (group == GROUPS - 1) pass_turn();
  const int first_slot = start_scores();
  wgmma_wait<0>(scores);
  take_scores(first_slot, true);
  narrow_pairs<T>(scores, weights);
  for (;;) {
    bool has_sums = false;
    for (; blocks_left; has_sums = true) step(false, has_sums).apply(sums);

    const Rows ending = rows;
    const RunningSoftmax ended = softmax;
    q_at.advance(Q_SLOTS);
    rows = take_tile();
    if (!blocks_left) {
      start_values(has_sums);
      wgmma_wait<0>(sums);
      return finish<T>(sums, ended, ending.in_output, out, sizes);
    }
    softmax = RunningSoftmax(sizes.scale_log2);
    step(true, has_sums);
    finish<T>(sums, ended, ending.in_output, out, sizes);
  }
}

// WIDTH is the head size, rounded up to 16. RESIDENT blocks share a multiprocessor. With IS_SPLIT,
// `out` holds `Partial` rows.
template <class T, int WIDTH, int ROWS, int BLOCK_KEYS, int Q_SLOTS, int SLOTS,
          bool Q_IN_REGISTERS, int RESIDENT, bool IS_SPLIT>
__global__ void __launch_bounds__(2 * ROWS + GROUP_THREADS, RESIDENT)
    attention(const __grid_constant__ TensorMap q, const __grid_constant__ Maps k,
              const __grid_constant__ Maps v, void* out, unsigned* next_tile,
              const __grid_constant__ Sizes sizes) {
  constexpr int WARPS = ROWS / 16;
  extern __shared__ __align__(1024) char bytes[];
  auto& lds = *reinterpret_cast<Shared<WIDTH, ROWS, BLOCK_KEYS, Q_SLOTS, SLOTS>*>(bytes);
  if (threadIdx.x == 0) lds.ring.init(WARPS), lds.q_ring.init(32 * WARPS), publish_barriers();
  if (threadIdx.x == 32) q.prefetch(), k.last.prefetch(), v.last.prefetch();
  if (threadIdx.x == 64 && WIDTH > BOX_WIDTH) k.whole.prefetch(), v.whole.prefetch();
  if (sizes.head_size < WIDTH) {  // wgmma reads one pack more than the copy engine writes
    for (int row = threadIdx.x; row < SLOTS * BLOCK_KEYS; row += blockDim.x) {
      char* box = lds.slots[row / BLOCK_KEYS].at[boxes_across(WIDTH) - 1][0];
      *reinterpret_cast<uint4*>(box + swizzled_offset(row % BLOCK_KEYS, (WIDTH / 8 - 1) % 8)) = {};
    }
    publish_lds();
  }
  __syncthreads();

  if (const int warp = warp_in_block(); warp >= WARPS) {
    shrink_registers<WARPS, RESIDENT>();
    if (warp == WARPS && is_elected()) produce(lds, q, k, v, next_tile, sizes);
  } else {
    grow_registers<WARPS, RESIDENT>();
    if constexpr (IS_SPLIT) admit_next_kernel();
    if constexpr (IS_SPLIT)
      consume<T, Q_IN_REGISTERS>(lds, static_cast<Partial<WIDTH>*>(out), warp, sizes);
    else
      consume<T, Q_IN_REGISTERS>(lds, static_cast<T*>(out), warp, sizes);
  }
}

// A block for each row, and a thread for each column. It may start before `attention` has ended.
template <class T, int WIDTH>
__global__ void combine(const Partial<WIDTH>* partials, T* out,
                        const __grid_constant__ Sizes sizes) {
  partials += Index(blockIdx.x) * sizes.splits.value;
  await_earlier_kernel();
  float top = LOWEST_SCORE, total = 0.0f, sum = 0.0f;
#pragma unroll 16
  for (int split = 0; split < sizes.splits.value; ++split) {
    const Partial<WIDTH>& part = partials[split];
    const float new_top = fmaxf(top, part.offset);
    const float kept = quick_exp2((top - new_top) * sizes.scale_log2);
    const float weight = quick_exp2((part.offset - new_top) * sizes.scale_log2);
    total = total * kept + part.total * weight;
    sum = sum * kept + part.sums[threadIdx.x] * weight;
    top = new_top;
  }
  out[Index(blockIdx.x) * sizes.head_size + threadIdx.x] = narrow<T>(total == 0 ? 0 : sum / total);
}
