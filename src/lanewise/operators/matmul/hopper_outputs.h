// How a tile of hopper.cu gets from the registers to memory.
#pragma once

#include "activations.h"
#include "divisor.h"
#include "hopper/fragments.h"

struct Sizes {
  int m, n, stages, down;
  int tiles, tiles_across;  // counted in the tiles of whole clusters, as are these:
  Divisor in_matrix, in_band, band, last_band;  // see `place_of`
  int last_band_at;
  int split_steps, longer_splits;  // the first few layers take one more step
  int x_ranks, x_is_read_once, x_is_batched, y_ranks, y_is_read_once, y_is_batched;
  int loaded_bytes;  // of a stage, which has smaller boxes if an operand has few lines
  // The copy engine is slow to make up zeros, so the last tiles overlap their neighbours instead
  // of the edge. Both then write the same values.
  int last_row, last_column;
};

struct Place {
  int batch, row, column;
};

constexpr int LAST_STEP_BARRIER = 1, FIRST_GROUP_BARRIER = 2;

// A warp's bias. It is asked for when a tile begins, so that it has come when the tile ends.
template <class T, int COLUMNS, bool SWAPPED> struct Bias {
  T at[SWAPPED ? 2 : (COLUMNS + 31) / 32];

  __device__ void load(const T* bias, Place tile, int n) {
#pragma unroll
    for (int i = 0; i < sizeof at / sizeof(T); ++i) {
      const int j = SWAPPED ? tile.row + row_of(i) : tile.column + threadIdx.x % 32 + 32 * i;
      at[i] = bias[min(j, n - 1)];
    }
  }

  __device__ float of_sum(int i) const {
    if constexpr (SWAPPED)
      return widen(at[row_half(i)]);
    else
      return __shfl_sync(~0u, widen(at[i / 16]), column_of(i % 16));
  }
};

// A warp group's finished 64 rows, which leave through LDS and the copy engine. If another tile
// follows, they stay in registers and leave a piece at a time while the tensor cores work on it.
template <class T, int COLUMNS, bool SWAPPED> struct Finished {
  static constexpr int PIECES = boxes_across(COLUMNS);
  static constexpr int WIDTH = SWAPPED ? ((COLUMNS / 16 - 1) / PIECES + 1) * 16 : BOX_WIDTH;
  using Piece = char[BOX_WIDTH * BOX_ROW_BYTES];

  unsigned fragments[COLUMNS / 4];
  Place place;
  int warp, stored = PIECES;

  __device__ explicit Finished(int warp) : warp(warp) {}
  __device__ bool is_waiting() const { return stored < PIECES; }

  template <class Output> __device__ void take(Place tile, Output output_of_sum) {
#pragma unroll
    for (int i = 0; i < COLUMNS / 4; ++i)
      fragments[i] = narrow_pair<T>(output_of_sum(2 * i), output_of_sum(2 * i + 1));
    place = tile, stored = 0;
  }

  // `lds` has a piece for each group.
  __device__ void store_piece(const TensorMap& map, void* lds) {
    Piece& own = static_cast<Piece*>(lds)[warp / 4];
    if (is_leader()) await_stores_read();
    sync_group();
    write_next(own);
    publish_lds();
    sync_group();
    if (is_leader()) send(map, own, stored);
    ++stored;
  }

  // `lds` has all the pieces of each group.
  __device__ void store_whole(const TensorMap& map, void* lds) {
    Piece* own = static_cast<Piece*>(lds) + warp / 4 * PIECES;
#pragma unroll
    for (int piece = 0; piece < PIECES; ++piece) {
      write(own[piece], piece);
      publish_lds();
      sync_group();
      if (is_leader()) send(map, own[piece], piece);
    }
    if (is_leader()) await_stores_read();
  }

 private:
  // The last piece overlaps the one before, rather than the next tile.
  static __device__ int first_column(int piece) { return min(piece * WIDTH, COLUMNS - WIDTH); }
  __device__ bool is_leader() const { return warp % 4 == 0 && is_elected(); }
  __device__ void sync_group() const { named_sync(FIRST_GROUP_BARRIER + warp / 4, GROUP_THREADS); }

  // Registers cannot be indexed at run time, so each piece has its own code.
  template <int PIECE = 0> __device__ void write_next(Piece& lds) const {
    if constexpr (PIECE + 1 < PIECES)
      if (stored > PIECE) return write_next<PIECE + 1>(lds);
    write(lds, PIECE);
  }

  __device__ void write(Piece& lds, int piece) const {
    const int lane = threadIdx.x % 32;
#pragma unroll
    for (int column = 0; column < WIDTH; column += 16) {
      const int offset =
          SWAPPED ? swizzled_offset(column + lane / 16 * 8 + lane % 8, warp % 4 * 2 + lane / 8 % 2)
                  : swizzled_offset(warp % 4 * 16 + lane % 16, column / 8 + lane / 16);
      store_fragments<SWAPPED>(lds + offset, &fragments[(first_column(piece) + column) / 4]);
    }
  }

  __device__ void send(const TensorMap& map, const Piece& lds, int piece) const {
    const int row = place.row + warp / 4 * WGMMA_M, column = place.column + first_column(piece);
    map.store(lds, SWAPPED ? Corner{row, column, place.batch} : Corner{column, row, place.batch});
  }
};

// The way out for a tile whose k is split, or whose rows the copy engine cannot write because they
// do not start on 16 bytes. Each block lays its sums in LDS as they will lie in memory. Then each
// adds up a share of the tile from all layers of the cluster, always in the same order.
template <int ROWS, bool SWAPPED, bool HAS_BIAS, int ACTIVATION, class T, int SUMS>
__device__ void gather(const float (&sums)[SUMS], void* lds, const T* bias, T* out, Place place,
                       const Sizes& sizes) {
  constexpr int THREADS = 2 * ROWS, MAX_SPLITS = 8;
  constexpr int HEIGHT = SWAPPED ? 2 * SUMS : ROWS, WIDTH = SWAPPED ? ROWS : 2 * SUMS;
  auto* tile = static_cast<float(*)[WIDTH + (SWAPPED ? 4 : 8)]>(lds);  // no bank conflicts
#pragma unroll
  for (int i = 0; i < SUMS; i += 2) {
    const int row = row_of(row_half(i)), column = column_of(i);
    if constexpr (SWAPPED)
      tile[column][row] = sums[i], tile[column + 1][row] = sums[i + 1];
    else
      *reinterpret_cast<float2*>(&tile[row][column]) = {sums[i], sums[i + 1]};
  }
  cluster_sync();

  const int top = SWAPPED ? place.column : place.row, left = SWAPPED ? place.row : place.column;
  const int layer = sizes.down * gridDim.y, first_rank = cluster_rank() - blockIdx.z * layer;
  const int quads = min(HEIGHT, sizes.m - top) * (WIDTH / 4);
#pragma unroll 2
  for (int quad = blockIdx.z * THREADS + threadIdx.x; quad < quads; quad += gridDim.z * THREADS) {
    const int i = quad / (WIDTH / 4), j = quad % (WIDTH / 4) * 4, room = sizes.n - left - j;
    float4 parts[MAX_SPLITS] = {};
#pragma unroll
    for (int split = 0; split < MAX_SPLITS; ++split)
      if (split < gridDim.z)
        parts[split] = load_from_block(&tile[i][j], first_rank + split * layer);
    float totals[4] = {};
#pragma unroll
    for (int split = 0; split < MAX_SPLITS; ++split) {
      const float4 part = parts[split];
      totals[0] += part.x, totals[1] += part.y, totals[2] += part.z, totals[3] += part.w;
    }
#pragma unroll
    for (int at = 0; at < 4; ++at) {
      if (HAS_BIAS && at < room) totals[at] += widen(bias[left + j + at]);
      totals[at] = activate<ACTIVATION>(totals[at]);
    }

    T* first = out + (Index(place.batch) * sizes.m + top + i) * sizes.n + left + j;
    if (sizes.n % 4 == 0 && room > 0) {
      *reinterpret_cast<uint2*>(first) = {narrow_pair<T>(totals[0], totals[1]),
                                          narrow_pair<T>(totals[2], totals[3])};
    } else {
#pragma unroll
      for (int at = 0; at < 4; ++at)
        if (at < room) first[at] = narrow<T>(totals[at]);
    }
  }
}
