// What `lw.ops.matmul` runs on Hopper for 16-bit types: the top rungs' ideas, for any layout.
//
// wgmma takes its first operand 64 lines at a time and its second 16 at a time. So this kernel
// multiplies the `rows` of x by the `columns` of y, and hopper.py chooses which of a and b is
// which. If they are SWAPPED, x is b, and the tile is transposed on its way out.

#include "activations.h"
#include "hopper/fragments.h"

constexpr int BLOCK_K = 64;

struct Sizes {
  int rows, columns, k_steps;
  int tiles_down, tiles_across, tiles;  // counted in the tiles of whole clusters
  int band;                             // see `place_of`
  int x_is_batched, y_is_batched;
};

// A block's part of x or y for one step along k. The SHARERS blocks of the cluster that need it,
// which lie APART from each other, load a part each.
template <int LINES, bool ALONG_K, int SHARERS, int APART> struct Slab {
  static constexpr int BOXES = ALONG_K ? 1 : boxes_across(LINES);
  static constexpr int BOX_ROWS = ALONG_K ? LINES : BLOCK_K;
  char boxes[BOXES][BOX_ROWS][BOX_ROW_BYTES];

  __device__ void load(const TensorMap& map, Barrier& full, int line, int k, int batch,
                       int rank, unsigned long long policy) {
    constexpr int FIRST_SHARERS = ((1 << SHARERS * APART) - 1) / ((1 << APART) - 1);
    const int part = rank / APART % SHARERS, row = part * (BOX_ROWS / SHARERS);
#pragma unroll
    for (int box = 0; box < BOXES; ++box) {
      const int4 at = ALONG_K ? int4{k, line + row, batch, 0}
                              : int4{line + box * BOX_WIDTH, k + row, batch, 0};
      if constexpr (SHARERS == 1)
        map.load(boxes[box], full, at, policy);
      else
        map.multicast(boxes[box][row], full, at, FIRST_SHARERS << (rank - part * APART), policy);
    }
  }

  __device__ auto from(int line) const {
    return LdsOperand<ALONG_K, BOX_ROWS>(boxes[0][0] + line * BOX_ROW_BYTES);
  }
};

struct Place {
  int batch, row, column;
};

// Blocks go down a band of rows before they go across, and back along the next band, so that the
// tiles at work at one time lie in a square and share their operands in L2.
template <int ROWS, int COLUMNS, int DOWN, int ACROSS>
__device__ Place place_of(unsigned tile, const Sizes& sizes) {
  const unsigned in_matrix = sizes.tiles_down * sizes.tiles_across;
  const unsigned in_band = sizes.band * sizes.tiles_across;
  const unsigned band = tile % in_matrix / in_band, within = tile % in_matrix % in_band;
  const unsigned height = min(sizes.band, sizes.tiles_down - int(band) * sizes.band);
  const int down = band * sizes.band + within % height;
  const int across = band % 2 ? sizes.tiles_across - 1 - within / height : within / height;
  return {int(tile / in_matrix), (down * DOWN + int(blockIdx.x % DOWN)) * ROWS,
          (across * ACROSS + int(blockIdx.x / DOWN % ACROSS)) * COLUMNS};
}

// A warp's bias. It is asked for when a tile begins, so that it has come when the tile ends.
template <class T, int COLUMNS, bool SWAPPED> struct Bias {
  T at[SWAPPED ? 2 : (COLUMNS + 31) / 32];

  __device__ void load(const T* bias, Place warp, const Sizes& sizes) {
    const int lane = threadIdx.x % 32;
#pragma unroll
    for (int i = 0; i < sizeof at / sizeof(T); ++i)
      at[i] = SWAPPED ? bias[min(warp.row + lane / 4 + 8 * i, sizes.rows - 1)]
                      : bias[min(warp.column + lane + 32 * i, sizes.columns - 1)];
  }

  __device__ float of_sum(int i) const {
    if constexpr (SWAPPED)
      return widen(at[row_half(i)]);
    else
      return __shfl_sync(~0u, widen(at[i / 16]), column_of(i % 16));
  }
};

// A warp's finished 16 rows. They stay in registers, and leave a piece at a time while the tensor
// cores are busy with the next tile.
template <class T, int COLUMNS, bool SWAPPED> struct Finished {
  static constexpr int PIECES = (COLUMNS + 31) / 32;
  unsigned fragments[COLUMNS / 4];
  Place place;
  int stored = PIECES;

  __device__ bool is_stored() const { return stored == PIECES; }

  __device__ void store_piece(T* out, const Sizes& sizes) {
    unsigned piece[8] = {};
#pragma unroll
    for (int i = 0; i < COLUMNS / 4; ++i)  // a register cannot be chosen by a run-time index
      piece[i % 8] = i / 8 == stored ? fragments[i] : piece[i % 8];

    const int r = threadIdx.x % 32 / 4, q = threadIdx.x % 4;
    const int m = SWAPPED ? sizes.columns : sizes.rows, n = SWAPPED ? sizes.rows : sizes.columns;
    const int column = 32 * stored++ + 8 * q;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      // Neighbouring lanes take neighbouring packs of the output.
      const unsigned* four = piece + (SWAPPED ? 4 * half : half);
      const uint4 pack = SWAPPED ? whole_rows(transposed(four[0]), transposed(four[1]),
                                              transposed(four[2]), transposed(four[3]))
                                 : whole_rows(four[0], four[2], four[4], four[6]);
      const int in_tile = SWAPPED ? column - 8 * q + 16 * half + q / 2 * 8 + r : column;
      const int i = SWAPPED ? place.column + in_tile : place.row + 8 * half + r;
      const int j = SWAPPED ? place.row + q % 2 * 8 : place.column + in_tile;
      if (in_tile < COLUMNS && i < m && j < n)
        store_pack(out + (Index(place.batch) * m + i) * n + j, pack, n - j, n % 8 == 0);
    }
  }

  static __device__ void store_pack(T* first, uint4 pack, int room, bool is_aligned) {
    if (is_aligned) {
      *reinterpret_cast<uint4*>(first) = pack;
      return;
    }
    const unsigned pairs[] = {pack.x, pack.y, pack.z, pack.w};
#pragma unroll
    for (int i = 0; i < 8; ++i)
      if (i < room) reinterpret_cast<unsigned short*>(first)[i] = pairs[i / 2] >> i % 2 * 16;
  }
};

// The cluster's blocks each summed a part of k. Warp w's total is gathered in block w % SPLITS,
// always in the same order, and only there does this return true.
template <int SPLITS, int THREADS, int SUMS>
__device__ bool gather_splits(float (&sums)[SUMS], float4* lds, int warp) {
  const bool gathers = warp % SPLITS == blockIdx.x % SPLITS;
  lds += threadIdx.x;
  named_sync(1, THREADS);  // the other warps may still be reading operands from this LDS
  if (!gathers) {
#pragma unroll
    for (int i = 0; i < SUMS; i += 4)
      lds[i / 4 * THREADS] = {sums[i], sums[i + 1], sums[i + 2], sums[i + 3]};
  }
  cluster_sync();
  if (!gathers) return false;
#pragma unroll(SUMS <= 32 ? SPLITS : 1)
  for (int other = 1; other < SPLITS; ++other) {
    const auto* theirs =
        static_cast<float4*>(__cluster_map_shared_rank(lds, (warp + other) % SPLITS));
#pragma unroll
    for (int i = 0; i < SUMS; i += 4) {
      const float4 part = theirs[i / 4 * THREADS];
      sums[i] += part.x, sums[i + 1] += part.y, sums[i + 2] += part.z, sums[i + 3] += part.w;
    }
  }
  return true;
}

// A cluster has DOWN x ACROSS tiles that share their operands, or one tile whose k is cut into
// SPLITS parts. Clusters that split take one tile each; the others take every n-th.
template <class T, int ROWS, int COLUMNS, int STAGES, int DOWN, int ACROSS, int SPLITS,
          bool SWAPPED, bool X_ALONG_K, bool Y_ALONG_K, bool HAS_BIAS, int ACTIVATION>
__global__ void __launch_bounds__(2 * ROWS + GROUP_THREADS, 1)
    __cluster_dims__(DOWN* ACROSS* SPLITS)
        matmul(const __grid_constant__ TensorMap x, const __grid_constant__ TensorMap y,
               const T* bias, T* out, const __grid_constant__ Sizes sizes) {
  constexpr int WARPS = ROWS / 16, SHARERS = DOWN * ACROSS, CLUSTER = SHARERS * SPLITS;
  struct Stage {
    Slab<ROWS, X_ALONG_K, ACROSS, DOWN> x;
    Slab<COLUMNS, Y_ALONG_K, DOWN, 1> y;
  };
  extern __shared__ __align__(1024) char lds[];
  auto* stages = reinterpret_cast<Stage*>(lds);
  auto& ring = *reinterpret_cast<Ring<STAGES>*>(stages + STAGES);

  if (threadIdx.x == 32) x.prefetch(), y.prefetch();
  if (threadIdx.x == 0) ring.init(WARPS * SHARERS), publish_barriers();
  const int warp = warp_in_block(), lane = threadIdx.x % 32;
  const int rank = blockIdx.x % CLUSTER, split = rank % SPLITS;
  const int first_step = sizes.k_steps * split / SPLITS;
  const int steps = sizes.k_steps * (split + 1) / SPLITS - first_step;
  const int first_tile = blockIdx.x / CLUSTER, clusters = gridDim.x / CLUSTER;
  Cursor<STAGES> at;

  if (warp >= WARPS) {
    Place place = place_of<ROWS, COLUMNS, DOWN, ACROSS>(first_tile, sizes);
    await_barriers<SHARERS>();
    if constexpr (WARPS > 4) shrink_registers<40>();
    if (threadIdx.x != 32 * WARPS) return;
    const auto x_policy = eviction_policy(sizes.tiles_across == 1 && sizes.tiles_down > 1);
    const auto y_policy = eviction_policy(sizes.tiles_down == 1 && sizes.tiles_across > 1);
    for (int tile = first_tile; tile < sizes.tiles; tile += clusters) {
#pragma unroll 1
      for (int step = first_step; step < first_step + steps; ++step, at.advance()) {
        Stage& stage = stages[at.slot];
        Barrier& full = ring.full[at.slot];
        ring.wait_empty(at);
        full.arrive_expecting(sizeof stage);
        const int k = step * BLOCK_K;
        stage.x.load(x, full, place.row, k, place.batch * sizes.x_is_batched, rank, x_policy);
        stage.y.load(y, full, place.column, k, place.batch * sizes.y_is_batched, rank, y_policy);
      }
      place = place_of<ROWS, COLUMNS, DOWN, ACROSS>(tile + clusters, sizes);
    }
  } else {
    await_barriers<SHARERS>();
    if constexpr (WARPS > 4) grow_registers<232>();
    float sums[COLUMNS / 2];
    Finished<T, COLUMNS, SWAPPED> finished;
    const auto start_step = [&](bool adds) {
      ring.wait_full(at);
      const Stage& stage = stages[at.slot];
      wgmma_start<T, BLOCK_K / WGMMA_K>(sums, stage.x.from(warp / 4 * WGMMA_M), stage.y.from(0),
                                        adds);
    };
    const auto release = [&](int slot) {  // to each block that loads a part of this stage
      if (SHARERS == 1 && lane == 0) ring.empty[slot].arrive();
      if (SHARERS > 1 && lane < SHARERS) ring.empty[slot].arrive_in_block(lane);
    };

    for (int tile = first_tile; tile < sizes.tiles; tile += clusters) {
      start_step(false);
      Place place = place_of<ROWS, COLUMNS, DOWN, ACROSS>(tile, sizes);
      place.row += 16 * warp;
      Bias<T, COLUMNS, SWAPPED> tile_bias;
      if constexpr (HAS_BIAS) tile_bias.load(bias, place, sizes);
#pragma unroll 1
      for (int step = 1; step < steps; ++step) {
        const int slot = at.slot;
        at.advance();
        start_step(true);
        wgmma_wait<1>();
        release(slot);
        if (!finished.is_stored()) finished.store_piece(out, sizes);
      }
      while (!finished.is_stored()) finished.store_piece(out, sizes);
      wgmma_wait<0>(sums);
      release(at.slot);
      at.advance();

      if constexpr (SPLITS > 1)
        if (!gather_splits<SPLITS, 32 * WARPS>(sums, reinterpret_cast<float4*>(lds), warp)) break;
      const auto output = [&](int i) {
        return activate<ACTIVATION>(HAS_BIAS ? sums[i] + tile_bias.of_sum(i) : sums[i]);
      };
#pragma unroll
      for (int i = 0; i < COLUMNS / 2; i += 2)
        finished.fragments[i / 2] = narrow_pair<T>(output(i), output(i + 1));
      finished.place = place, finished.stored = 0;
      if constexpr (SPLITS > 1) break;
    }
#pragma unroll
    for (int piece = 0; piece < finished.PIECES; ++piece)
      if (finished.stored == piece) finished.store_piece(out, sizes);
    if constexpr (CLUSTER > 1) cluster_meet();  // others may still read or signal this block's LDS
  }
}
