// One block's share of a convolution, and where it lies in LDS. tilings.py decides both.
#pragma once

#include "layers.h"
#include "staging.h"

// How a block's threads share some rows of packs: each keeps to a column and goes down the rows.
struct Sharing {
  int packs;
  Divisor lanes;  // the threads along a row
  int rows_at_once;

  // This thread's first. One that is left over gets a pack past the end.
  __device__ int2 first_pack_and_row() const {
    int pack = threadIdx.x;
    const int row = lanes.take_from(pack);
    return {ahead(row < rows_at_once ? pack : packs), ahead(row)};
  }
};

struct Tiles {
  Divisor waves_m, waves_n;
  int waves_k;
  Divisor block_m;  // pixels
  int block_n;      // filters
  // Only for a window of several taps, whose tile is a rectangle in one image.
  int tile_rows;
  Divisor tile_columns, tiles_across, tiles_down, patch_columns;
  int patch_pixels;
  int depth;  // the channels, or all of a filter's weights where the patch is gathered
  Divisor chunk_packs;
  Sharing of_filters, of_patch;
  Divisor out_packs;  // the threads that share a pixel of the output
  int tables_bytes, is_packed;
};

// LDS holds two tables, and then one or two stages: a chunk of each filter, and of each pixel of
// the patch. With a pack of padding, eight of those rows start in different banks.
template <class T, int TAPS> struct Block {
  static constexpr int PACK = Pack<T>::SIZE;
  const Geometry& geometry;
  const Tiles& tiles;

  __device__ int pixels() const { return tiles.block_m.value; }
  __device__ int chunk() const { return tiles.chunk_packs.value * PACK; }
  __device__ int filters_left() const { return geometry.out_channels - blockIdx.y * tiles.block_n; }
  __device__ int first_filter() const {
    return blockIdx.z * geometry.out_channels + blockIdx.y * tiles.block_n;
  }

  // Which pixel of the output each of the tile's is, or -1.
  __device__ int* targets_lds() const { return dynamic_lds<int>(); }
  __device__ int* sources_lds() const { return targets_lds() + pixels(); }
  __device__ T* stages_lds() const { return dynamic_lds<T>() + tiles.tables_bytes / sizeof(T); }
  __device__ int filter_stride() const { return chunk() * TAPS + PACK; }
  __device__ int pixel_stride() const { return chunk() + PACK; }
  __device__ int patch_start() const { return tiles.block_n * filter_stride(); }
  __device__ int stage_size() const { return patch_start() + tiles.patch_pixels * pixel_stride(); }

  // Of a rectangle, in the output.
  __device__ Spot corner() const {
    int across = blockIdx.x, down = tiles.tiles_across.take_from(across);
    const int image = tiles.tiles_down.take_from(down);
    return {image, down * tiles.tile_rows, across * tiles.tile_columns.value};
  }

  __device__ int target_of(int m) const {
    if constexpr (TAPS == 1) {
      const int pixel = blockIdx.x * pixels() + m;
      return pixel < geometry.out_pixels ? pixel : -1;
    } else {
      const Spot first = corner();
      const int row = tiles.tile_columns.take_from(m), y = first.y + row, x = first.x + m;
      const int height = geometry.y.out_size.value, width = geometry.x.out_size.value;
      const bool is_inside = row < tiles.tile_rows && y < height && x < width;
      return is_inside ? (first.image * height + y) * width + x : -1;
    }
  }

  // Where in a stage the window of the tile's m-th pixel starts. Those past a rectangle's end
  // repeat its last row.
  __device__ int window_of(int m) const {
    if constexpr (TAPS > 1) {
      const int row = min(tiles.tile_columns.take_from(m), tiles.tile_rows - 1);
      m = row * geometry.y.stride * tiles.patch_columns.value + m * geometry.x.stride;
    }
    return patch_start() + m * pixel_stride();
  }

  __device__ int tap_offset(int row, int column) const {
    return pixel_stride() *
           (row * geometry.y.dilation * tiles.patch_columns.value + column * geometry.x.dilation);
  }
};
