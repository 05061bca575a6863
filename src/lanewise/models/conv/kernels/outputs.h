// A block's sums on their way out. They pass through LDS, where those of the waves that split the
// channels meet, and where a thread finds a whole pack of neighbouring filters.
#pragma once

#include "fragments.h"
#include "tiles.h"

constexpr int SUMS_PADDING = 8;

// A thread keeps to one pack of the filters, and goes down the tile's pixels.
template <class T, int TAPS> class Outputs : Block<T, TAPS> {
  using Base = Block<T, TAPS>;
  using Base::geometry, Base::tiles, Base::PACK;
  const T* residual;
  T* out;
  int first_m, m_step, n, channel, count, my_sums;
  Affine<PACK> affine;
  PackBits next_residual = {};

  __device__ int stride() const { return tiles.block_n + SUMS_PADDING; }
  __device__ float* sums_lds() const { return reinterpret_cast<float*>(this->stages_lds()); }

 public:
  // The wave's sums start at that pixel and filter of the tile.
  __device__ Outputs(const Base& block, const float* affines, const T* residual, T* out,
                     int wave_k, int wave_pixel, int wave_filter)
      : Base(block),
        residual(residual),
        out(out),
        first_m(ahead(tiles.out_packs.quotient(threadIdx.x))),
        m_step(ahead(tiles.out_packs.quotient(blockDim.x))),
        n((threadIdx.x - first_m * tiles.out_packs.value) * PACK),
        channel(ahead(block.first_filter() + n)),
        count(block.filters_left() - n),
        my_sums(ahead((wave_k * block.pixels() + wave_pixel + Sums::row(0)) * stride() +
                      wave_filter + Sums::column(0))),
        affine(affines, channel, count) {}

  // Each is fetched a turn before its use, and the first before the products.
  __device__ void fetch_residual(int turn) {
    if (!residual) return;
    const int m = first_m + turn * m_step;
    const int pixel = m < this->pixels() && count > 0 ? this->targets_lds()[m] : -1;
    if (pixel < 0) return;
    const T* const first = residual + offset_of(pixel, geometry.residual_pitch) + channel;
    if (__builtin_expect(tiles.is_packed, 1)) next_residual = load(first);
    else next_residual = same_bits<PackBits>(load_loose<PACK>(first, count));
  }

  // They take the stages' place.
  template <int TILE> __device__ void stage(const Sums (&sums)[TILE][TILE]) const {
#pragma unroll
    for (int row = 0; row < TILE * Sums::ROWS; ++row)
#pragma unroll
      for (int column = 0; column < TILE * Sums::COLUMNS; column += Sums::RUN) {
        const int j = column / Sums::COLUMNS, place = column % Sums::COLUMNS;
        const int down = row * (SIDE / Sums::ROWS);
        const int across = j * SIDE + Sums::column(place) - Sums::column(0);
        const float* const values = &sums[row / Sums::ROWS][j].at[row % Sums::ROWS][place];
        store_run(sums_lds() + my_sums + down * stride() + across,
                  narrow_run<float, Sums::RUN>(values));
      }
  }

  __device__ void write(const Epilogue& epilogue) {
    if (count <= 0) return;
#pragma unroll 1
    for (int m = first_m, turn = 1; m < this->pixels(); m += m_step, ++turn) {
      const auto added = same_bits<Run<T, PACK>>(next_residual);
      fetch_residual(turn);
      const int pixel = this->targets_lds()[m];
      const float* part = sums_lds() + m * stride() + n;
      auto total = load_floats<PACK>(part);
#pragma unroll 1
      for (int k = 1; k < tiles.waves_k; ++k) {
        const auto more = load_floats<PACK>(part += this->pixels() * stride());
#pragma unroll
        for (int i = 0; i < PACK; ++i) total.at[i] += more.at[i];
      }
      const Run<T, PACK> results = epilogue.apply(total.at, affine, added);
      if (pixel < 0) continue;
      T* const first = out + offset_of(pixel, geometry.out_pitch) + channel;
      if (__builtin_expect(tiles.is_packed, 1)) {
        store_run(first, results);
      } else {
#pragma unroll
        for (int i = 0; i < PACK; ++i)
          if (i < count) first[i] = results.at[i];
      }
    }
  }
};
