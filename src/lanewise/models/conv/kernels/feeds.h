// The two ways for a chunk of the filters and of the patch to reach LDS. Each makes a table there
// first, which needs a barrier before `copy_patch`.
#pragma once

#include "tiles.h"

// A source that is not wanted gives zeros.
template <class T> struct Piece {
  const T* source;
  bool is_wanted;
};

// Copies `piece_at(row)` to each of this thread's rows of one column, several at a time.
template <class T, class PieceAt>
__device__ inline void copy_column(T* lds, int stride, int first_row, int down, int rows,
                                   PieceAt piece_at) {
  constexpr int BATCH = 4, PACK = Pack<T>::SIZE;
#pragma unroll 1
  for (int row = first_row; row < rows; row += BATCH * down) {
    Piece<T> pieces[BATCH];
    Run<T, PACK> held[BATCH];
#pragma unroll
    for (int i = 0; i < BATCH; ++i) {
      pieces[i] = piece_at(min(row + i * down, rows - 1));
      if constexpr (!HAS_ASYNC_COPIES)
        held[i] = load_run<PACK>(pieces[i].source, pieces[i].is_wanted & (row + i * down < rows));
    }
#pragma unroll
    for (int i = 0; i < BATCH; ++i) {
      if (row + i * down >= rows) continue;
      T* const target = lds + (row + i * down) * stride;
      if constexpr (HAS_ASYNC_COPIES)
        copy_async<16>(target, 0, pieces[i].source, pieces[i].is_wanted);
      else store_run(target, held[i]);
    }
  }
}

// Whole packs of a channels-last image. The table has the input's pixel for each of the patch's.
template <class T, int TAPS, bool TAPS_INNERMOST> class PackedFeed : Block<T, TAPS> {
  using Base = Block<T, TAPS>;
  using Base::geometry, Base::tiles, Base::PACK;
  const T *x, *weights;
  int2 in_patch;

 public:
  __device__ PackedFeed(const Base& block, const T* x, const T* weights)
      : Base(block),
        x(x + blockIdx.z * geometry.channels),
        weights(weights + Index(block.first_filter()) * tiles.depth * TAPS),
        in_patch(tiles.of_patch.first_pack_and_row()) {}

  __device__ void make_table() const {
    for (int at = threadIdx.x; at < tiles.patch_pixels; at += blockDim.x) {
      const int target = TAPS == 1 ? this->target_of(at) : 0;
      const Spot out = TAPS == 1 ? geometry.spot_of(target) : this->corner();
      int column = TAPS == 1 ? 0 : at;
      const int row = TAPS == 1 ? 0 : tiles.patch_columns.take_from(column);
      const Spot spot{out.image, geometry.y.corner(out.y) + row, geometry.x.corner(out.x) + column};
      this->sources_lds()[at] = target < 0 ? -1 : geometry.pixel_at(spot);
    }
  }

  __device__ void copy_filters(T* stage_lds, int first) const {
    constexpr int INNER = TAPS_INNERMOST ? TAPS : 1;
    const Sharing& sharing = tiles.of_filters;
    const int2 mine = sharing.first_pack_and_row();
#pragma unroll 1
    for (int at = mine.x; at < sharing.packs; at += sharing.lanes.value) {
      int pack = at;
      const int tap = INNER == TAPS ? 0 : tiles.chunk_packs.take_from(pack);
      const int k = first * INNER + pack * PACK;
      const int filters = k < tiles.depth * INNER ? this->filters_left() : 0;
      const T* const column = weights + tap * tiles.depth + k;
      copy_column(stage_lds + at * PACK, this->filter_stride(), mine.y, sharing.rows_at_once,
                  tiles.block_n, [&](int filter) {
                    return Piece<T>{column + filter * tiles.depth * TAPS, filter < filters};
                  });
    }
  }

  __device__ void copy_patch(T* stage_lds, int first) const {
    const Sharing& sharing = tiles.of_patch;
#pragma unroll 1
    for (int pack = in_patch.x; pack < sharing.packs; pack += sharing.lanes.value) {
      const T* const column = x + first + pack * PACK;
      const bool has_channels = first + pack * PACK < tiles.depth;
      copy_column(stage_lds + this->patch_start() + pack * PACK, this->pixel_stride(), in_patch.y,
                  sharing.rows_at_once, tiles.patch_pixels, [&](int at) {
                    const int pixel = this->sources_lds()[at];
                    const bool is_wanted = has_channels & (pixel >= 0);
                    return Piece<T>{column + offset_of(pixel, geometry.pitch), is_wanted};
                  });
    }
  }
};

struct Gathering {
  int image_stride, channel_stride, row_stride, column_stride;
  int taps_innermost;
  Divisor channels, taps, window_columns;
};

// Element by element, from any input at all: a first layer's three channels, or a large window.
// Each of a filter's weights counts as a channel of a single tap, and has a Reach in the table.
template <class T> class GatheredFeed : Block<T, 1> {
  using Base = Block<T, 1>;
  using Base::geometry, Base::tiles, Base::PACK;
  const Gathering& gathering;
  const T *x, *weights;

  // Where an element lies from its window's corner. `lines` has a bit for its row of the window
  // and one for its column, so one test against those outside the image is all that it needs.
  struct Reach {
    int offset;
    unsigned lines;
  };
  static constexpr unsigned NO_LINE = 1u << 31;

  __device__ Reach* reaches_lds() const { return reinterpret_cast<Reach*>(this->sources_lds()); }

  __device__ static unsigned lines_outside(const Axis& axis, int corner) {
    unsigned lines = 0;
    if (!axis.holds(corner) || !axis.holds(corner + (axis.window - 1) * axis.dilation))
#pragma unroll 1
      for (int at = 0; at < axis.window; ++at)
        lines |= !axis.holds(corner + at * axis.dilation) << at;
    return lines;
  }

 public:
  __device__ GatheredFeed(const Base& block, const T* x, const T* weights, const Gathering& how)
      : Base(block),
        gathering(how),
        x(x + Index(blockIdx.z) * geometry.channels * how.channel_stride),
        weights(weights + Index(block.first_filter()) * tiles.depth) {}

  __device__ void make_table() const {
    for (int k = threadIdx.x; k < (tiles.depth + PACK - 1) / PACK * PACK; k += blockDim.x) {
      int channel = k, column = k;
      if (gathering.taps_innermost) channel = gathering.taps.take_from(column);
      else column = gathering.channels.take_from(channel);
      const int row = gathering.window_columns.take_from(column);
      const int offset = channel * gathering.channel_stride +
                         row * geometry.y.dilation * gathering.row_stride +
                         column * geometry.x.dilation * gathering.column_stride;
      reaches_lds()[k] = k < tiles.depth
                             ? Reach{offset, 1u << row | 1u << (geometry.y.window + column)}
                             : Reach{0, NO_LINE};
    }
  }

  __device__ void copy_filters(T* stage_lds, int first) const {
#pragma unroll 2
    for (int at = threadIdx.x; at < tiles.block_n * tiles.chunk_packs.value; at += blockDim.x) {
      int pack = at;
      const int filter = tiles.chunk_packs.take_from(pack), k = first + pack * PACK;
      const int count = filter < this->filters_left() ? tiles.depth - k : 0;
      store_run(stage_lds + filter * this->filter_stride() + pack * PACK,
                load_loose<PACK>(weights + filter * tiles.depth + k, count));
    }
  }

  // Neighbouring lanes take neighbouring pixels, and a thread keeps to one.
  __device__ void copy_patch(T* stage_lds, int first) const {
    int m = threadIdx.x;
    const int first_pack = tiles.block_m.take_from(m), packs = tiles.block_m.quotient(blockDim.x);
    const int target = this->target_of(m);
    const Spot out = geometry.spot_of(max(target, 0));
    const int top = geometry.y.corner(out.y), left = geometry.x.corner(out.x);
    const T* const corner = x + Index(out.image) * gathering.image_stride +
                            (top * gathering.row_stride + left * gathering.column_stride);
    const unsigned outside = (target < 0 ? ~0u : NO_LINE) | lines_outside(geometry.y, top) |
                             lines_outside(geometry.x, left) << geometry.y.window;
#pragma unroll 2
    for (int pack = first_pack; pack < tiles.chunk_packs.value; pack += packs) {
      Run<T, PACK> run = {};
      if (const int k = first + pack * PACK; k < tiles.depth)
#pragma unroll
        for (int i = 0; i < PACK; i += 2) {
          const auto reaches = load_run<2>(reaches_lds() + k + i);
#pragma unroll
          for (int j = 0; j < 2; ++j) {
            const Reach reach = reaches.at[j];
            run.at[i + j] = load_run<1>(corner + reach.offset, !(reach.lines & outside)).at[0];
          }
        }
      store_run(stage_lds + this->window_of(m) + pack * PACK, run);
    }
  }
};
