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
#include "feeds.h"
#include "outputs.h"
#include "products.h"

// As many blocks as can share a multiprocessor's registers with no spills, so that the next layer
// finds room to start.
template <class T> __device__ constexpr int blocks_at_once(int tile, bool is_pointwise) {
  return sizeof(T) > 2 || tile > 1 ? 2 : is_pointwise ? 4 : 3;
}

// A wave keeps TILE x TILE sums of 16 x 16.
template <class T, int TILE, int ROWS, int COLUMNS, bool TAPS_INNERMOST, bool GATHERS, bool ROUNDS>
__global__ void __launch_bounds__(256, blocks_at_once<T>(TILE, ROWS * COLUMNS == 1 && !GATHERS))
    convolution(const T* x, const T* weights, const float* affine, const T* residual, T* out,
                Geometry geometry, Epilogue epilogue, Tiles tiles, Gathering gathering) {
  constexpr int TAPS = ROWS * COLUMNS;
  const Block<T, TAPS> block{geometry, tiles};
  const auto feed = [&] {
    if constexpr (GATHERS) return GatheredFeed<T>(block, x, weights, gathering);
    else return PackedFeed<T, TAPS, TAPS_INNERMOST>(block, x, weights);
  }();
  T* const stages_lds = block.stages_lds();
  feed.copy_filters(stages_lds, 0);
  feed.make_table();
  for (int m = threadIdx.x; m < block.pixels(); m += blockDim.x)
    block.targets_lds()[m] = block.target_of(m);

  int wave_m = wave_in_block(), wave_n = tiles.waves_m.take_from(wave_m);
  const int wave_k = ahead(tiles.waves_n.take_from(wave_n));
  const int wave_pixel = wave_m * TILE * SIDE, wave_filter = ahead(wave_n * TILE * SIDE);
  Outputs<T, TAPS> outputs(block, affine, residual, out, wave_k, wave_pixel, wave_filter);
  int windows[TILE], taps[TAPS];
#pragma unroll
  for (int i = 0; i < TILE; ++i)
    windows[i] = ahead(block.window_of(wave_pixel + i * SIDE + lane_in_wave() % SIDE));
#pragma unroll
  for (int tap = 0; tap < TAPS; ++tap) taps[tap] = block.tap_offset(tap / COLUMNS, tap % COLUMNS);
  __syncthreads();  // for the tables

  await_earlier_kernel();
  admit_next_kernel();
  feed.copy_patch(stages_lds, 0);
  close_tile();
  outputs.fetch_residual(0);

  Sums sums[TILE][TILE] = {};
  const int chunk = block.chunk();
#pragma unroll 1
  for (int first = 0, stage = 0; first < tiles.depth; first += chunk) {
    await_tiles<0>();
    __syncthreads();  // this chunk is whole, and the one before has been read to its end
    const T* const stage_lds = stages_lds + stage;
    stage = block.stage_size() - stage;
    if (first + chunk < tiles.depth) {
      feed.copy_filters(stages_lds + stage, first + chunk);
      feed.copy_patch(stages_lds + stage, first + chunk);
      close_tile();
    }
    const Filters<T, TAPS, TAPS_INNERMOST> filters{stage_lds, block.filter_stride(), chunk};
    const int end = min(chunk, tiles.depth - first);
#pragma unroll(TAPS == 1 && sizeof(T) == 2 ? 2 : 1)
    for (int k = wave_k * STEP<T>; k < end; k += tiles.waves_k * STEP<T>) {
      const T* pixels[TILE];
#pragma unroll
      for (int i = 0; i < TILE; ++i) pixels[i] = stage_lds + windows[i] + k;
      multiply_step<ROUNDS>(sums, pixels, taps, filters.from(wave_filter, k));
    }
  }

  __syncthreads();  // no wave reads the stages any more
  outputs.stage(sums);
  __syncthreads();
  outputs.write(epilogue);
}
