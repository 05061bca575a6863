// The `Dots` of dots.h for a few sequences. In a round, a thread takes a run from every line.
#pragma once

#include "early_start.h"
#include "reduce.h"
#include "runs.h"

// Sums each of COUNT values over 32 lanes, and gives a lane the total of `lane / (32 / COUNT)`.
// Lanes trade half of what they hold at each distance: 9 shuffles for 8 values, instead of 40.
template <int COUNT, int DISTANCE = 16> __device__ inline float fold(const float (&values)[COUNT]) {
  if constexpr (COUNT == 1) {
    return lanes_sum<2 * DISTANCE>(values[0]);
  } else {
    const bool is_upper = threadIdx.x & DISTANCE;
    float kept[COUNT / 2];
#pragma unroll
    for (int i = 0; i < COUNT / 2; ++i) {
      const float lower = values[i], upper = values[i + COUNT / 2];
      kept[i] = (is_upper ? upper : lower) + exchange(is_upper ? lower : upper, DISTANCE);
    }
    return fold<COUNT / 2, DISTANCE / 2>(kept);
  }
}

template <class T, class Tile, bool NORMS> struct ScalarDots {
  static constexpr int BATCH = Tile::BATCH, DEPTH = Tile::DEPTH, WIDTH = Tile::WIDTH;
  static constexpr int THREADS = Tile::THREADS, LINES = Tile::LINES, ROUND = THREADS * WIDTH;
  static constexpr int UNROLLED_ROUNDS = Tile::UNROLLED_ROUNDS;
  static_assert(Tile::RUNS == 1);

  const T *lines[LINES], *gain;
  Run<T, WIDTH> weights[LINES], gains;

  template <class Place>
  __device__ ScalarDots(Place start_of_line, const T* gain = nullptr) : gain(gain) {
    admit_next_kernel();
#pragma unroll
    for (int i = 0; i < LINES; ++i) lines[i] = start_of_line(i);
    fetch(0);
  }

  __device__ static bool is_inside(int k) { return DEPTH % ROUND == 0 || k < DEPTH; }

  __device__ void fetch(int first) {
    const int k = first + threadIdx.x * WIDTH;
#pragma unroll
    for (int i = 0; i < LINES; ++i)
      weights[i] = load_run<WIDTH, WIDTH == Pack<T>::SIZE>(lines[i] + k, is_inside(k));
    if constexpr (NORMS) gains = load_run<WIDTH>(gain + k, is_inside(k));
  }

  __device__ float with(const T* x, float eps = 0.0f) {
    float sums[BATCH][LINES] = {}, squares[BATCH] = {};
#pragma unroll UNROLLED_ROUNDS
    for (int first = 0; first < DEPTH; first += ROUND) {
      const int k = first + threadIdx.x * WIDTH;
      Run<T, WIDTH> inputs[BATCH];
#pragma unroll
      for (int b = 0; b < BATCH; ++b) inputs[b] = load_run<WIDTH>(x + b * DEPTH + k, is_inside(k));
#pragma unroll
      for (int j = 0; j < WIDTH; ++j)
#pragma unroll
        for (int b = 0; b < BATCH; ++b) {
          float input = widen(inputs[b].at[j]);
          if constexpr (NORMS) squares[b] += input * input, input *= widen(gains.at[j]);
#pragma unroll
          for (int i = 0; i < LINES; ++i) sums[b][i] += input * widen(weights[i].at[j]);
        }
      if (first + ROUND < DEPTH) fetch(first + ROUND);
    }

    __shared__ float sums_lds[THREADS / 32][BATCH][LINES + 1];
    const int group = threadIdx.x / 32, lane = threadIdx.x % 32;
#pragma unroll
    for (int b = 0; b < BATCH; ++b) {
      const float sum = fold(sums[b]);
      if (lane % (32 / LINES) == 0) sums_lds[group][b][lane / (32 / LINES)] = sum;
      if constexpr (NORMS) {
        const float square = lanes_sum<32>(squares[b]);
        if (lane == 0) sums_lds[group][b][LINES] = square;
      }
    }
    return Tile::template result<NORMS>(sums_lds, eps);
  }
};
