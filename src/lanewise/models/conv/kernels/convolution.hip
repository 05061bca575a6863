// A convolution as a matrix product of pixels by filters, with its epilogue.
//
// A block takes a tile of output pixels and some filters. It copies the patch of the input that
// those pixels see to LDS once, a chunk of channels at a time, and each tap reads it at an offset.
// At batch 1 a layer is over in a few microseconds, so what counts is the chain of latencies:
//
//   - The weights and all the index arithmetic come before the wait for the layer ahead.
//   - Where it fits, one chunk holds all the channels: one trip to memory, one product, one store.
//   - Waves also split the channels, and their sums meet in LDS.
//
// Only a wave's tile and the filter's window are compiled in, so a whole net needs few instances.

#include "early_start.h"
#include "layers.h"
#include "products.h"
#include "staging.h"

constexpr int SUMS_PADDING = 8;

// How a block's threads share some rows of packs. Each keeps to a column while it goes down the rows,
// so that a copy costs it only an addition or two.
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

// How a block works, from tilings.py.
struct Tiles {
  Divisor waves_m, waves_n;
  int waves_k;
  Divisor block_m, out_packs;  // a tile's pixels, and its filters in packs
  // Only for a window of more than one tap, whose tile is a rectangle in one image.
  int tile_rows;
  Divisor tile_columns, tiles_across, tiles_down, patch_columns;
  int patch_pixels;
  int depth;  // the channels, or all of a filter where the patch is gathered
  Divisor chunk_packs;
  Sharing of_filters, of_patch;
  int tables_bytes, is_packed;
};

// Any input at all, element by element: a first layer's three channels, or a large window. Each of a
// filter's weights then counts as a channel of one tap.
struct Gathering {
  int image_stride, channel_stride, row_stride, column_stride;
  int taps_innermost;
  Divisor channels, taps, window_columns;
};

// Where a weight's element lies from its window's corner. `lines` has a bit for its row of the
// window and one for its column, so one test against those outside the image is all that it needs.
struct Reach {
  int offset;
  unsigned lines;
};
constexpr unsigned NO_LINE = 1u << 31;

__device__ inline unsigned lines_outside(const Axis& axis, int corner) {
  unsigned lines = 0;
  if (!axis.holds(corner) || !axis.holds(corner + (axis.window - 1) * axis.dilation))
#pragma unroll 1
    for (int at = 0; at < axis.window; ++at) lines |= !axis.holds(corner + at * axis.dilation) << at;
  return lines;
}

template <class T> __device__ inline void copy_pack(T* lds, const T* source, bool wanted) {
  if constexpr (HAS_ASYNC_COPIES) copy_async<16>(lds, 0, source, wanted);
  else store_run(lds, load_run<Pack<T>::SIZE>(source, wanted));
}

// A wave keeps TILE x TILE sums of 16 x 16. The bound on registers leaves room beside a block for
// one of the next layer.
template <class T, int TILE, int ROWS, int COLUMNS, bool TAPS_INNERMOST, bool GATHERS, bool ROUNDS>
__global__ void __launch_bounds__(256, sizeof(T) > 2 || GATHERS || TILE > 1 ? 2 : ROWS * COLUMNS > 1 ? 3 : 4)
    convolution(const T* x, const T* weights, const float* affine, const T* residual, T* out,
                Geometry geometry, Epilogue epilogue, Tiles tiles, Gathering gathering) {
  constexpr int M = TILE, N = TILE, TAPS = ROWS * COLUMNS, PACK = Pack<T>::SIZE;
  const int block_m = tiles.block_m.value, block_n = tiles.out_packs.value * PACK;
  const int chunk = tiles.chunk_packs.value * PACK, depth = tiles.depth;
  const int first_filter = blockIdx.y * block_n, filters = geometry.out_channels - first_filter;
  const int first_out = blockIdx.z * geometry.out_channels + first_filter;
  x += Index(blockIdx.z) * geometry.channels * (GATHERS ? gathering.channel_stride : 1);
  weights += Index(first_out) * depth * TAPS;

  int* const targets_lds = dynamic_lds<int>();
  int* const sources_lds = targets_lds + block_m;
  Reach* const reaches_lds = reinterpret_cast<Reach*>(sources_lds);
  T* const stages_lds = dynamic_lds<T>() + tiles.tables_bytes / sizeof(T);
  // With a pack of padding, eight rows start in different banks.
  const int filter_stride = chunk * TAPS + PACK, pixel_stride = chunk + PACK;
  const int patch_start = block_n * filter_stride;
  const int stage_size = patch_start + tiles.patch_pixels * pixel_stride;

  const auto copy_filters = [&](T* lds, int first) {
    const auto [first_pack, first_row] = tiles.of_filters.first_pack_and_row();
#pragma unroll 1
    for (int at = first_pack; at < tiles.of_filters.packs; at += tiles.of_filters.lanes.value) {
      T* target = lds + first_row * filter_stride + at * PACK;
      int pack = at;
      const int tap = TAPS_INNERMOST || TAPS == 1 ? 0 : tiles.chunk_packs.take_from(pack);
      const int k = first * (TAPS_INNERMOST ? TAPS : 1) + pack * PACK;
      const int end = k < depth * (TAPS_INNERMOST ? TAPS : 1) ? filters : 0;
      const T* source = weights + first_row * depth * TAPS + tap * depth + k;
      const int down = tiles.of_filters.rows_at_once;
#pragma unroll 2
      for (int filter = first_row; filter < block_n; filter += down) {
        if constexpr (GATHERS) {
          Run<T, PACK> run;
#pragma unroll
          for (int i = 0; i < PACK; ++i)
            run.at[i] = load_run<1>(source + i, filter < end && k + i < depth).at[0];
          store_run(target, run);
        } else {
          copy_pack(target, source, filter < end);
        }
        target += down * filter_stride, source += down * depth * TAPS;
      }
    }
  };
  copy_filters(stages_lds, 0);

  // Which pixel of the output each of the tile's is, and of the input each of the patch's; or -1.
  const int first_pixel = blockIdx.x * block_m;
  if constexpr (TAPS > 1) {
    int across = blockIdx.x, down = tiles.tiles_across.take_from(across);
    const int image = tiles.tiles_down.take_from(down);
    const int top = down * tiles.tile_rows, left = across * tiles.tile_columns.value;
    const int height = geometry.y.out_size.value, width = geometry.x.out_size.value;
    for (int m = threadIdx.x; m < block_m; m += blockDim.x) {
      int column = m;
      const int row = tiles.tile_columns.take_from(column);
      const bool is_inside = row < tiles.tile_rows && top + row < height && left + column < width;
      targets_lds[m] = is_inside ? (image * height + top + row) * width + left + column : -1;
    }
    for (int at = threadIdx.x; at < tiles.patch_pixels; at += blockDim.x) {
      int column = at;
      const int row = tiles.patch_columns.take_from(column);
      sources_lds[at] =
          geometry.pixel_at({image, geometry.y.corner(top) + row, geometry.x.corner(left) + column});
    }
  } else {
    for (int m = threadIdx.x; m < block_m; m += blockDim.x) {
      const bool is_inside = first_pixel + m < geometry.out_pixels;
      targets_lds[m] = is_inside ? first_pixel + m : -1;
      if constexpr (!GATHERS) {
        const Spot spot = geometry.spot_of(first_pixel + m);
        const Spot source{spot.image, geometry.y.corner(spot.y), geometry.x.corner(spot.x)};
        sources_lds[m] = is_inside ? geometry.pixel_at(source) : -1;
      }
    }
  }
  if constexpr (GATHERS)
    for (int k = threadIdx.x; k < (depth + PACK - 1) / PACK * PACK; k += blockDim.x) {
      int channel = k, column = k;
      if (gathering.taps_innermost) channel = gathering.taps.take_from(column);
      else column = gathering.channels.take_from(channel);
      const int row = gathering.window_columns.take_from(column);
      const int offset = channel * gathering.channel_stride +
                         row * geometry.y.dilation * gathering.row_stride +
                         column * geometry.x.dilation * gathering.column_stride;
      reaches_lds[k] = k < depth ? Reach{offset, 1u << row | 1u << (geometry.y.window + column)}
                                 : Reach{0, NO_LINE};
    }

  // In the epilogue, a thread keeps to one pack of the filters.
  int out_pack = threadIdx.x;
  const int first_m = ahead(tiles.out_packs.take_from(out_pack));
  const int m_step = ahead(tiles.out_packs.quotient(blockDim.x));
  const int my_out = ahead(first_out + out_pack * PACK), my_filters = filters - out_pack * PACK;
  const Affine<PACK> my_affine(affine, my_out, my_filters);

  const int2 in_patch = tiles.of_patch.first_pack_and_row();
  const auto copy_patch = [&](T* lds, int first) {
    if constexpr (GATHERS) {
      // Neighbouring lanes take neighbouring pixels, and a thread keeps to one.
      int m = threadIdx.x;
      const int first_pack = tiles.block_m.take_from(m), packs = tiles.block_m.quotient(blockDim.x);
      const Spot spot = geometry.spot_of(first_pixel + m);
      const int top = geometry.y.corner(spot.y), left = geometry.x.corner(spot.x);
      const T* const corner = x + Index(spot.image) * gathering.image_stride +
                              (top * gathering.row_stride + left * gathering.column_stride);
      const unsigned outside = first_pixel + m >= geometry.out_pixels
                                   ? ~0u
                                   : NO_LINE | lines_outside(geometry.y, top) |
                                         lines_outside(geometry.x, left) << geometry.y.window;
#pragma unroll 2
      for (int pack = first_pack; pack < tiles.chunk_packs.value; pack += packs) {
        Run<T, PACK> run = {};
        const int k = first + pack * PACK;
        if (k < depth)
#pragma unroll
          for (int i = 0; i < PACK; i += 2) {
            const auto reaches = load_run<2>(reaches_lds + k + i);
#pragma unroll
            for (int j = 0; j < 2; ++j)
              run.at[i + j] =
                  load_run<1>(corner + reaches.at[j].offset, !(reaches.at[j].lines & outside)).at[0];
          }
        store_run(lds + patch_start + m * pixel_stride + pack * PACK, run);
      }
    } else {
#pragma unroll 1
      for (int pack = in_patch.x; pack < tiles.of_patch.packs; pack += tiles.of_patch.lanes.value) {
        constexpr int BATCH = 4;  // whose trips to the table overlap
        T* const column_lds = lds + patch_start + pack * PACK;
        const T* const column = x + first + pack * PACK;
        const bool has_channels = first + pack * PACK < depth;
        const int down = tiles.of_patch.rows_at_once, rows = tiles.patch_pixels;
#pragma unroll 1
        for (int row = in_patch.y; row < rows; row += BATCH * down) {
          int pixels[BATCH];
#pragma unroll
          for (int i = 0; i < BATCH; ++i) pixels[i] = sources_lds[min(row + i * down, rows - 1)];
#pragma unroll
          for (int i = 0; i < BATCH; ++i)
            if (row + i * down < rows)
              copy_pack(column_lds + (row + i * down) * pixel_stride,
                        column + offset_of(pixels[i], geometry.pitch), has_channels & (pixels[i] >= 0));
        }
      }
    }
  };

  int wave_m = wave_in_block(), wave_n = tiles.waves_m.take_from(wave_m);
  const int wave_k = ahead(tiles.waves_n.take_from(wave_n));
  const int wave_pixel = wave_m * M * SIDE, wave_filter = ahead(wave_n * N * SIDE);
  int places[M], taps[TAPS];
#pragma unroll
  for (int i = 0; i < M; ++i) {
    int at = wave_pixel + i * SIDE + lane_in_wave() % SIDE;
    if constexpr (TAPS > 1) {  // a lane past the tile's end repeats its last row
      const int row = min(tiles.tile_columns.take_from(at), tiles.tile_rows - 1);
      at = row * geometry.y.stride * tiles.patch_columns.value + at * geometry.x.stride;
    }
    places[i] = ahead(patch_start + at * pixel_stride);
  }
#pragma unroll
  for (int tap = 0; tap < TAPS; ++tap)
    taps[tap] = pixel_stride * (tap / COLUMNS * geometry.y.dilation * tiles.patch_columns.value +
                                tap % COLUMNS * geometry.x.dilation);
  const int sums_stride = block_n + SUMS_PADDING, sums_size = block_m * sums_stride;
  const int my_sums = ahead(wave_k * sums_size + (wave_pixel + Sums::row(0)) * sums_stride +
                            wave_filter + Sums::column(0));
  __syncthreads();

  await_earlier_kernel();
  admit_next_kernel();
  copy_patch(stages_lds, 0);
  close_tile();

  // Each residual is fetched a turn before its use.
  const auto residual_of = [&](int m) {
    const int pixel = m < block_m && my_filters > 0 ? targets_lds[m] : -1;
    if (pixel < 0) return PackBits{};
    const T* const first = residual + offset_of(pixel, geometry.residual_pitch) + my_out;
    if (__builtin_expect(tiles.is_packed, 1)) return load(first);
    Run<T, PACK> run;
#pragma unroll
    for (int i = 0; i < PACK; ++i) run.at[i] = load_run<1>(first + i, i < my_filters).at[0];
    return same_bits<PackBits>(run);
  };
  PackBits next_residual = {};
  if (residual) next_residual = residual_of(first_m);

  Sums sums[M][N] = {};
#pragma unroll 1
  for (int first = 0, stage = 0; first < depth; first += chunk, stage = stage_size - stage) {
    await_tiles<0>();
    __syncthreads();  // this chunk is whole, and the one before has been read to its end
    if (first + chunk < depth) {
      copy_filters(stages_lds + stage_size - stage, first + chunk);
      copy_patch(stages_lds + stage_size - stage, first + chunk);
      close_tile();
    }
    const int end = min(chunk, depth - first);
#pragma unroll(TAPS == 1 && sizeof(T) == 2 ? 2 : 1)
    for (int k = wave_k * STEP<T>; k < end; k += tiles.waves_k * STEP<T>) {
      const T* pixels[M];
#pragma unroll
      for (int i = 0; i < M; ++i) pixels[i] = stages_lds + stage + places[i] + k;
      Filters<T, TAPS, TAPS_INNERMOST> mine{stages_lds + stage, filter_stride, chunk};
      mine.corner = mine.at(wave_filter, k, 0);
      multiply_step<ROUNDS>(sums, pixels, taps, mine);
    }
  }

  __syncthreads();  // the sums take the stages' place
  float* const sums_lds = reinterpret_cast<float*>(stages_lds);
#pragma unroll
  for (int row = 0; row < M * Sums::ROWS; ++row)
#pragma unroll
    for (int column = 0; column < N * Sums::COLUMNS; column += Sums::RUN) {
      const int i = row / Sums::ROWS, j = column / Sums::COLUMNS;
      const int m = row * (SIDE / Sums::ROWS);
      const int n = j * SIDE + Sums::column(column % Sums::COLUMNS) - Sums::column(0);
      const float* const values = &sums[i][j].at[row % Sums::ROWS][column % Sums::COLUMNS];
      store_run(sums_lds + my_sums + m * sums_stride + n, narrow_run<float, Sums::RUN>(values));
    }
  __syncthreads();

  if (my_filters <= 0) return;
#pragma unroll 1
  for (int m = first_m; m < block_m; m += m_step) {
    const auto my_residual = same_bits<Run<T, PACK>>(next_residual);
    if (residual) next_residual = residual_of(m + m_step);
    const int pixel = targets_lds[m];
    const float* part = sums_lds + m * sums_stride + out_pack * PACK;
    auto total = load_floats<PACK>(part);
#pragma unroll 1
    for (int k = 1; k < tiles.waves_k; ++k) {
      const auto more = load_floats<PACK>(part += sums_size);
#pragma unroll
      for (int i = 0; i < PACK; ++i) total.at[i] += more.at[i];
    }
    const Run<T, PACK> results = epilogue.apply(total.at, my_affine, my_residual);
    if (pixel < 0) continue;
    T* const first = out + offset_of(pixel, geometry.out_pitch) + my_out;
    if (__builtin_expect(tiles.is_packed, 1)) {
      store_run(first, results);
    } else {
#pragma unroll
      for (int i = 0; i < PACK; ++i)
        if (i < my_filters) first[i] = results.at[i];
    }
  }
}
