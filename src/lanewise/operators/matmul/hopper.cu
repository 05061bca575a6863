// What `lw.ops.matmul` runs on Hopper for 16-bit types: the top rungs' ideas, for any layout.
//
// wgmma takes its first operand 64 lines at a time and its second 16 at a time. So this kernel
// multiplies the `rows` of x by the `columns` of y, and hopper.py chooses which of a and b is
// which. If they are SWAPPED, x is b, and the tile is transposed on its way out.
//
// A cluster is (down, across, splits) blocks. Those in a row share x and those in a column share
// y; each layer sums its own part of k. The grid is a line of clusters.

#include "hopper_outputs.h"

constexpr int BLOCK_K = 64;
constexpr int MAX_STAGES = 12;

// How tiles leave. See hopper_outputs.h.
enum Ending { ONE_TILE, MANY_TILES, GATHERED };

// Some blocks of the cluster that need the same boxes, and take turns to load them for all.
struct Sharers {
  int count, turn;
  unsigned short ranks;
  unsigned long long policy;

  // `first_ranks` is the mask of the first such blocks in the cluster, which lie `apart`.
  __device__ Sharers(int count, int own, int apart, int first_ranks, bool is_read_once)
      : count(count),
        turn(own),
        ranks(first_ranks << (cluster_rank() - own * apart)),
        policy(eviction_policy(is_read_once)) {}

  __device__ void load(const TensorMap& map, void* lds, Barrier& full, Corner at) {
    if (count == 1) return map.load(lds, full, at, policy);
    if (turn == 0) map.multicast(lds, full, at, ranks, policy), turn = count;
    --turn;
  }
};

// A block's part of x or y for one step along k. `operand_map` in hopper.py agrees on the boxes.
template <int LINES, bool ALONG_K> struct Slab {
  static constexpr int BOXES = !ALONG_K ? boxes_across(LINES) : LINES > 64 ? 2 : 1;
  static constexpr int BOX_ROWS = ALONG_K ? LINES / BOXES : BLOCK_K;
  char boxes[BOXES][BOX_ROWS][BOX_ROW_BYTES];

  __device__ void load(const TensorMap& map, Sharers& sharers, Barrier& full, int line, int k,
                       int batch) {
#pragma unroll
    for (int box = 0; box < BOXES; ++box, line += ALONG_K ? BOX_ROWS : BOX_WIDTH)
      sharers.load(map, boxes[box], full,
                   ALONG_K ? Corner{k, line, batch} : Corner{line, k, batch});
  }

  __device__ auto from(int line) const {
    return LdsOperand<ALONG_K, BOX_ROWS>(boxes[0][0] + line * BOX_ROW_BYTES);
  }
};

// Clusters go down a band of rows before they go across, and back along the next band, so that
// the tiles at work at one time lie in a square and share their operands in L2.
template <int ROWS, int COLUMNS> __device__ Place place_of(int tile, const Sizes& sizes) {
  const int batch = sizes.in_matrix.take_from(tile), band = sizes.in_band.take_from(tile);
  const Divisor height = band == sizes.last_band_at ? sizes.last_band : sizes.band;
  const int along = height.take_from(tile), down = band * sizes.band.value + tile;
  const int across = band % 2 ? sizes.tiles_across - 1 - along : along;
  return {batch, min((down * sizes.down + x_in_cluster()) * ROWS, sizes.last_row),
          min(int(across * gridDim.y + blockIdx.y) * COLUMNS, sizes.last_column)};
}

// The block that this lane tells when its warp is done with a stage, or -1.
__device__ inline int sharer_of_lane(int down) {
  const int lane = threadIdx.x % 32, own_column = blockIdx.y;
  if (lane < down) return cluster_rank() + lane - x_in_cluster();
  const int column = lane - down + (lane - down >= own_column);
  return column < gridDim.y ? cluster_rank() + (column - own_column) * down : -1;
}

template <class T, int ROWS, int COLUMNS, int ENDING, bool SWAPPED, bool X_ALONG_K, bool Y_ALONG_K,
          bool HAS_BIAS, int ACTIVATION>
__global__ void __launch_bounds__(2 * ROWS + GROUP_THREADS, 1)
    matmul(const __grid_constant__ TensorMap x, const __grid_constant__ TensorMap y,
           const __grid_constant__ TensorMap out_map, const T* bias, T* out,
           const __grid_constant__ Sizes sizes) {
  constexpr int WARPS = ROWS / 16;
  constexpr bool TRADES_REGISTERS = ENDING == MANY_TILES || ROWS * COLUMNS > 128 * 128;
  struct Stage {
    Slab<ROWS, X_ALONG_K> x;
    Slab<COLUMNS, Y_ALONG_K> y;
  };
  extern __shared__ __align__(1024) char lds[];
  auto& ring = *reinterpret_cast<Ring<MAX_STAGES>*>(lds);
  auto* stages = reinterpret_cast<Stage*>(lds + 1024);

  const int sharers = sizes.down + gridDim.y - 1;
  if (threadIdx.x == 32) x.prefetch(), y.prefetch();
  if (threadIdx.x == 64 && ENDING != GATHERED) out_map.prefetch();
  if (threadIdx.x == 0) ring.init(WARPS * sharers), publish_barriers();
  const int warp = warp_in_block();
  const int layer = ENDING == GATHERED ? blockIdx.z : 0;
  const int first_step = layer * sizes.split_steps + min(layer, sizes.longer_splits);
  const int end_step = first_step + sizes.split_steps + (layer < sizes.longer_splits);
  int tile = cluster_in_grid();
  const auto next_tile = [&] {
    return ENDING == MANY_TILES && (tile += clusters_in_grid()) < sizes.tiles;
  };
  Cursor at;

  if (warp >= WARPS) {
    Place place = place_of<ROWS, COLUMNS>(tile, sizes);
    Sharers x_sharers(gridDim.y, blockIdx.y, sizes.down, sizes.x_ranks, sizes.x_is_read_once);
    Sharers y_sharers(sizes.down, x_in_cluster(), 1, sizes.y_ranks, sizes.y_is_read_once);
    await_barriers(sharers > 1);
    if constexpr (TRADES_REGISTERS) shrink_registers<WARPS>();
    if (warp != WARPS || !is_elected()) return;
    for (;; place = place_of<ROWS, COLUMNS>(tile, sizes)) {
#pragma unroll 1
      for (int step = first_step; step < end_step; ++step, at.advance(sizes.stages)) {
        Stage& stage = stages[at.slot];
        Barrier& full = ring.full[at.slot];
        ring.wait_empty(at);
        full.arrive_expecting(sizes.loaded_bytes);
        const int k = step * BLOCK_K;
        stage.x.load(x, x_sharers, full, place.row, k, place.batch * sizes.x_is_batched);
        stage.y.load(y, y_sharers, full, place.column, k, place.batch * sizes.y_is_batched);
      }
      if (!next_tile()) return;
    }
  }

  await_barriers(sharers > 1);
  if constexpr (TRADES_REGISTERS) grow_registers<WARPS>();
  Place place;
  float sums[COLUMNS / 2];
  Finished<T, COLUMNS, SWAPPED> finished(warp);
  const auto start_step = [&](bool adds) {
    ring.wait_full(at);
    const Stage& stage = stages[at.slot];
    const auto own_rows = stage.x.from(warp / 4 * WGMMA_M);
    wgmma_start<T, BLOCK_K / WGMMA_K>(sums, own_rows, stage.y.from(0), adds);
  };
  const auto release = [&ring, sharer = sharer_of_lane(sizes.down)](int slot) {
    if (sharer >= 0) ring.empty[slot].arrive_in_block(sharer);
  };

  do {
    start_step(false);
    place = place_of<ROWS, COLUMNS>(tile, sizes);
    Bias<T, COLUMNS, SWAPPED> tile_bias;
    if constexpr (HAS_BIAS && ENDING != GATHERED) tile_bias.load(bias, place, sizes.n);
#pragma unroll 1
    for (int step = first_step + 1; step < end_step; ++step) {
      const int slot = at.slot;
      at.advance(sizes.stages);
      start_step(true);
      wgmma_wait<1>();
      if (ENDING == MANY_TILES || step + sizes.stages <= end_step) release(slot);
      if (ENDING == MANY_TILES && finished.is_waiting())
        finished.store_piece(out_map, stages + sizes.stages);
    }
    while (ENDING == MANY_TILES && finished.is_waiting())
      finished.store_piece(out_map, stages + sizes.stages);
    wgmma_wait<0>(sums);
    if constexpr (ENDING == MANY_TILES) release(at.slot);
    at.advance(sizes.stages);
    if constexpr (ENDING != GATHERED)
      finished.take(place, [&](int i) {
        return activate<ACTIVATION>(HAS_BIAS ? sums[i] + tile_bias.of_sum(i) : sums[i]);
      });
  } while (next_tile());

  named_sync(LAST_STEP_BARRIER, 32 * WARPS);  // no one reads the stages now, so they can be reused
  if constexpr (ENDING == GATHERED)
    gather<ROWS, SWAPPED, HAS_BIAS, ACTIVATION>(sums, stages, bias, out, place, sizes);
  else
    finished.store_whole(out_map, stages);
  // Others may still signal or read this block's LDS. With one tile, every signal was waited for.
  if (ENDING == MANY_TILES ? sharers > 1 : gridDim.z > 1) cluster_meet();
}

// Never launched. The driver is asked how many clusters of it would run at once.
template <class T> __global__ void occupant() {}
