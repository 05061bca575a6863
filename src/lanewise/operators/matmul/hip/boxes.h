// What every Hopper rung needs: a step's operands in LDS, and a way out for its sums.
#pragma once

#include "hopper/fragments.h"

constexpr int BLOCK_K = BOX_WIDTH;

struct Sizes {
  int m, n, k;
};

// The rows of a run along k, so one box holds them all. The rows of b run along n.
template <int M, int N> struct Stage {
  char a[M][BOX_ROW_BYTES];
  char b[N / BOX_WIDTH][BLOCK_K][BOX_ROW_BYTES];

  __device__ void load(const TensorMap& a_map, const TensorMap& b_map, Barrier& full, int row,
                       int column, int k) {
    full.arrive_expecting(sizeof *this);
    a_map.load(a, full, {k, row});
    for (int box = 0; box < N / BOX_WIDTH; ++box)
      b_map.load(b[box], full, {column + box * BOX_WIDTH, k});
  }

  // Starts the products of a warp group's 64 rows.
  template <class T> __device__ void multiply(float (&sums)[N / 2], int group, bool adds) const {
    wgmma_start<T, BLOCK_K / WGMMA_K>(sums, LdsOperand<true, M>(a[group * WGMMA_M]),
                                      LdsOperand<false, BLOCK_K>(b), adds);
  }
};

// The block's first threads hold the tile at `row` and `column`, 16 rows a warp.
template <class T, int SUMS>
__device__ void store_tile(const float (&sums)[SUMS], T* out, int row, int column, Sizes sizes) {
  const auto start = [&](int i) {
    return i < sizes.m ? out + Index(i) * sizes.n + column : nullptr;
  };
  T* const rows[] = {start(row + row_of(0)), start(row + row_of(1))};
  if (sizes.n % 8 == 0) return store_rows<T>(sums, rows, sizes.n - column);
#pragma unroll
  for (int i = 0; i < SUMS; ++i)
    if (rows[row_half(i)] && column + column_of(i) < sizes.n)
      rows[row_half(i)][column_of(i)] = narrow<T>(sums[i]);
}

// The index-th tile, as (down, across), when they are taken in bands of `band` rows of tiles.
__device__ inline int2 banded(int index, int tiles_down, int tiles_across, int band) {
  const int first = index / (band * tiles_across) * band, within = index % (band * tiles_across);
  const int height = min(band, tiles_down - first);
  return {first + within % height, within / height};
}
