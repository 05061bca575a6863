// The `Dots` of dots.h for up to 16 sequences of bfloat16, and 16 lines.
//
// A product may take k in any order, as long as both operands agree. So fragments need no LDS: a
// lane loads whole packs of its own lines, and the same packs of its own sequences. A vector is
// rounded after its gain and before its divisor, which float16's range would not allow.
#pragma once

#include "early_start.h"
#include "fragments.h"

template <class T, class Tile, bool NORMS> struct MatrixDots {
  static constexpr int BATCH = Tile::BATCH, DEPTH = Tile::DEPTH, STEPS = Tile::STEPS;
  static constexpr int PACK = Pack<T>::SIZE, WAVES = Tile::THREADS / WAVE;
  // A lane has ROWS lines and as many sequences. It puts SHARE elements of each in a fragment, and
  // SLOTS lanes make up the fragment's k. In a step, it takes PACKS packs of each.
  static constexpr int ROWS = Sums::ROWS, SHARE = FRAGMENT_SIZE / ROWS, SLOTS = SIDE / SHARE;
  static constexpr int PACKS = SIDE / PACK, STEP = WAVES * SLOTS * SIDE, ROUND = STEPS * STEP;
  static constexpr int UNROLLED_ROUNDS = Tile::UNROLLED_ROUNDS;
  static_assert(Tile::LINES == SIDE && Tile::WIDTH == PACK && BATCH <= SIDE);
  using Line = Run<T, SIDE>;

  const T *lines[ROWS], *gain;
  Line weights[STEPS][ROWS], gains[STEPS];

  template <class Place>
  __device__ MatrixDots(Place start_of_line, const T* gain = nullptr) : gain(gain) {
    admit_next_kernel();
#pragma unroll
    for (int i = 0; i < ROWS; ++i) lines[i] = start_of_line(Sums::row(i));
    fetch(0);
  }

  // This lane's part of the step that starts at `first`.
  template <bool STREAMING = false>
  __device__ static Line load_step(const T* line, int first, bool wanted = true) {
    const int slot = (ROWS == 1 ? lane_in_wave() / SIDE : lane_in_wave()) % SLOTS;
    Run<Run<T, PACK>, PACKS> packs;
#pragma unroll
    for (int pack = 0; pack < PACKS; ++pack) {
      const int k = first + ((wave_in_block() * PACKS + pack) * SLOTS + slot) * PACK;
      const bool is_inside = DEPTH % ROUND == 0 || k < DEPTH;
      packs.at[pack] = load_run<PACK, STREAMING>(line + k, wanted && is_inside);
    }
    return same_bits<Line>(packs);
  }

  __device__ void fetch(int first) {
#pragma unroll
    for (int step = 0; step < STEPS; ++step) {
#pragma unroll
      for (int i = 0; i < ROWS; ++i) weights[step][i] = load_step<true>(lines[i], first + step * STEP);
      if constexpr (NORMS) gains[step] = load_step(gain, first + step * STEP);
    }
  }

  __device__ float with(const T* x, float eps = 0.0f) {
    Sums sums = {};
    float squares[ROWS] = {};
#pragma unroll UNROLLED_ROUNDS
    for (int first = 0; first < DEPTH; first += ROUND) {
#pragma unroll
      for (int step = 0; step < STEPS; ++step) {
        Line inputs[ROWS] = {};
#pragma unroll
        for (int i = 0; i < ROWS && i * SIDE / ROWS < BATCH; ++i) {
          const int sequence = Sums::row(i);
          inputs[i] = load_step(x + sequence * DEPTH, first + step * STEP, sequence < BATCH);
          if constexpr (NORMS)
#pragma unroll
            for (int j = 0; j < SIDE; ++j) {
              const float input = widen(inputs[i].at[j]);
              squares[i] += input * input;
              inputs[i].at[j] = narrow<T>(input * widen(gains[step].at[j]));
            }
        }
        multiply(sums, inputs, weights[step]);
      }
      if (first + ROUND < DEPTH) fetch(first + ROUND);
    }

    __shared__ float sums_lds[WAVES][BATCH][SIDE + 1];
#pragma unroll
    for (int i = 0; i < ROWS; ++i) {
      // On RDNA 3, both halves of the wave have summed the same squares.
      const float square = NORMS && SLOTS > 1 ? Sums::row_sum(squares[i]) : squares[i];
      if (Sums::row(i) >= BATCH) continue;
      float* const row_lds = sums_lds[wave_in_block()][Sums::row(i)];
#pragma unroll
      for (int j = 0; j < Sums::COLUMNS; ++j) row_lds[Sums::column(j)] = sums.at[i][j];
      if (NORMS && Sums::column(0) == 0) row_lds[SIDE] = square;
    }
    return Tile::template result<NORMS>(sums_lds, eps);
  }

  // With two rows to a lane, the left operand has them in turn, and the right one after the other.
  __device__ static void multiply(Sums& sums, const Line (&lefts)[ROWS], const Line (&rights)[ROWS]) {
    using Pairs = Run<unsigned, SIDE / 2>;
#pragma unroll
    for (int first = 0; first < SIDE / 2; first += SHARE / 2) {
      Run<unsigned, FRAGMENT_SIZE / 2> left, right;
#pragma unroll
      for (int i = 0; i < ROWS; ++i)
#pragma unroll
        for (int pair = 0; pair < SHARE / 2; ++pair) {
          left.at[pair * ROWS + i] = same_bits<Pairs>(lefts[i]).at[first + pair];
          right.at[i * SHARE / 2 + pair] = same_bits<Pairs>(rights[i]).at[first + pair];
        }
      multiply_add(sums, same_bits<Fragment<T>>(left), same_bits<Fragment<T>>(right));
    }
  }
};
