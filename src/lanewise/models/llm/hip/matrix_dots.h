// The `Dots` of dots.h for up to 16 sequences of bfloat16, and 16 lines.
//
// A product may take k in any order, as long as both operands agree. So fragments need no LDS: a
// lane loads whole packs of its own lines, and the same packs of its own sequences. A vector is
// rounded after its gain and before its divisor, which float16's range would not allow.
//
// The lanes of one row of an operand load only 64 bytes together. So two rows take neighbouring
// halves of one line, which makes whole cache lines, and products of unlike halves are dropped.
#pragma once

#include "early_start.h"
#include "fragments.h"

template <class T, class Tile, bool NORMS> struct MatrixDots {
  static constexpr int BATCH = Tile::BATCH, DEPTH = Tile::DEPTH, PACK = Pack<T>::SIZE;
  static constexpr int WAVES = Tile::THREADS / WAVE, UNROLLED_ROUNDS = Tile::UNROLLED_ROUNDS;
  // A lane has ROWS rows of an operand. It puts SHARE elements of each in a fragment, and SLOTS
  // lanes make up the fragment's k. In a round, it takes PACKS packs of each.
  static constexpr int ROWS = Sums::ROWS, SHARE = FRAGMENT_SIZE / ROWS, SLOTS = SIDE / SHARE;
  static constexpr int PACKS = Tile::RUNS, OWN = PACKS * PACK, ROUND = WAVES * 2 * SLOTS * OWN;
  static constexpr int EIGHT = SIDE / 2, LEFTS = (BATCH + EIGHT - 1) / EIGHT, RIGHTS = 2;
  static_assert(Tile::LINES == RIGHTS * EIGHT && Tile::WIDTH == PACK && OWN % SHARE == 0);
  using Row = Run<T, OWN>;

  const T *lines[RIGHTS][ROWS], *gain;
  Row weights[RIGHTS][ROWS], gains;

  // The line or the sequence of that row, in that operand.
  __device__ static int owner(int operand, int row) { return operand * EIGHT + row / 2; }
  __device__ static int half() { return Sums::row(0) % 2; }

  template <class Place>
  __device__ MatrixDots(Place start_of_line, const T* gain = nullptr) : gain(gain) {
    admit_next_kernel();
#pragma unroll
    for (int right = 0; right < RIGHTS; ++right)
#pragma unroll
      for (int i = 0; i < ROWS; ++i) lines[right][i] = start_of_line(owner(right, Sums::row(i)));
    fetch(0);
  }

  // This lane's part of the round that starts at `first`.
  template <bool STREAMING = false>
  __device__ static Row load_row(const T* line, int first, bool wanted = true) {
    const int slot = half() * SLOTS + (ROWS == 1 ? lane_in_wave() / SIDE : lane_in_wave()) % SLOTS;
    Run<Run<T, PACK>, PACKS> packs;
#pragma unroll
    for (int pack = 0; pack < PACKS; ++pack) {
      const int k = first + ((pack * WAVES + wave_in_block()) * 2 * SLOTS + slot) * PACK;
      const bool is_inside = DEPTH % ROUND == 0 || k < DEPTH;
      packs.at[pack] = load_run<PACK, STREAMING>(line + k, wanted && is_inside);
    }
    return same_bits<Row>(packs);
  }

  __device__ void fetch(int first) {
#pragma unroll
    for (int right = 0; right < RIGHTS; ++right)
#pragma unroll
      for (int i = 0; i < ROWS; ++i) weights[right][i] = load_row<true>(lines[right][i], first);
    if constexpr (NORMS) gains = load_row(gain, first);
  }

  __device__ float with(const T* x, float eps = 0.0f) {
    Sums sums[LEFTS][RIGHTS] = {};
    float squares[LEFTS][ROWS] = {};
#pragma unroll UNROLLED_ROUNDS
    for (int first = 0; first < DEPTH; first += ROUND) {
#pragma unroll
      for (int left = 0; left < LEFTS; ++left) {
        Row inputs[ROWS] = {};
#pragma unroll
        for (int i = 0; i < ROWS && owner(left, i * SIDE / ROWS) < BATCH; ++i) {
          const int sequence = owner(left, Sums::row(i));
          inputs[i] = load_row(x + sequence * DEPTH, first, sequence < BATCH);
          if constexpr (NORMS)
#pragma unroll
            for (int j = 0; j < OWN; ++j) {
              const float input = widen(inputs[i].at[j]);
              squares[left][i] += input * input;
              inputs[i].at[j] = narrow<T>(input * widen(gains.at[j]));
            }
        }
#pragma unroll
        for (int right = 0; right < RIGHTS; ++right)
          multiply(sums[left][right], inputs, weights[right]);
      }
      if (first + ROUND < DEPTH) fetch(first + ROUND);
    }

    __shared__ float sums_lds[WAVES * 2][BATCH][SIDE + 1];
#pragma unroll
    for (int left = 0; left < LEFTS; ++left)
#pragma unroll
      for (int i = 0; i < ROWS; ++i) {
        float square = squares[left][i];  // of which RDNA 3 has all, in both halves of the wave
        if constexpr (NORMS && SLOTS > 1) square = Sums::row_sum(square);
        const int sequence = owner(left, Sums::row(i));
        if (sequence >= BATCH) continue;
        float* const row_lds = sums_lds[wave_in_block() * 2 + half()][sequence];
#pragma unroll
        for (int right = 0; right < RIGHTS; ++right)
#pragma unroll
          for (int j = 0; j < Sums::COLUMNS; ++j)
            if (Sums::column(j) % 2 == half())
              row_lds[owner(right, Sums::column(j))] = sums[left][right].at[i][j];
        if (NORMS && Sums::column(0) == 0) row_lds[SIDE] = square;
      }
    return Tile::template result<NORMS>(sums_lds, eps);
  }

  // With two rows to a lane, the left operand has them in turn, and the right one after the other.
  __device__ static void multiply(Sums& sums, const Row (&lefts)[ROWS], const Row (&rights)[ROWS]) {
    using Pairs = Run<unsigned, OWN / 2>;
#pragma unroll
    for (int first = 0; first < OWN / 2; first += SHARE / 2) {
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
