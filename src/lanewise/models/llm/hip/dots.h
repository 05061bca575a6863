// A block's share of a projection: a few lines of weights, times each sequence's vector.
//
// Each weight is used once, so it goes from memory straight to the registers of the one thread that
// needs it. Blocks are small and short-lived, and on Hopper they start before the kernel ahead has
// ended: they ask for their weights, and only then wait for it. So memory stays busy in between.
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

// Lines are DEPTH long. In each round, a thread loads STEPS runs of WIDTH elements from every line.
template <int BATCH_, int DEPTH_, int WIDTH_, int THREADS_, int LINES_, int STEPS_> struct Tiling {
  static constexpr int BATCH = BATCH_, DEPTH = DEPTH_, WIDTH = WIDTH_;
  static constexpr int THREADS = THREADS_, LINES = LINES_, STEPS = STEPS_;
  static_assert(BATCH * LINES <= 32 && THREADS % 32 == 0 && DEPTH % WIDTH == 0);
};

// With NORMS, the vectors go through an RMS norm first. Its divisor is the same for a whole vector,
// so it can wait until the end, and the squares are summed beside the products.
template <class T, class Tile, bool NORMS> struct Dots {
  static constexpr int BATCH = Tile::BATCH, DEPTH = Tile::DEPTH, WIDTH = Tile::WIDTH;
  static constexpr int THREADS = Tile::THREADS, LINES = Tile::LINES, STEPS = Tile::STEPS;
  static constexpr int STEP = THREADS * WIDTH, ROUND = STEPS * STEP;
  static constexpr int UNROLLED_ROUNDS = THREADS > 64 ? 8 : 1;  // which halves the registers

  const T *lines[LINES], *gain;
  Run<T, WIDTH> weights[STEPS][LINES], gains[STEPS];

  // Which product this thread gets in the end, if it is one of the first BATCH x LINES.
  __device__ static bool has_result() { return threadIdx.x < BATCH * LINES; }
  __device__ static int sequence() { return threadIdx.x / LINES % BATCH; }
  __device__ static int line() { return threadIdx.x % LINES; }

  // Starts the first round's loads, which need nothing of the kernel before.
  template <class Place> __device__ Dots(Place start_of_line, const T* gain = nullptr) : gain(gain) {
    admit_next_kernel();
#pragma unroll
    for (int i = 0; i < LINES; ++i) lines[i] = start_of_line(i);
    fetch(0);
  }

  __device__ static bool is_inside(int k) { return DEPTH % ROUND == 0 || k < DEPTH; }

  __device__ void fetch(int first) {
#pragma unroll
    for (int step = 0; step < STEPS; ++step) {
      const int k = first + step * STEP + threadIdx.x * WIDTH;
#pragma unroll
      for (int i = 0; i < LINES; ++i)
        weights[step][i] = load_run<WIDTH, WIDTH == Pack<T>::SIZE>(lines[i] + k, is_inside(k));
      if constexpr (NORMS) gains[step] = load_run<WIDTH>(gain + k, is_inside(k));
    }
  }

  __device__ float with(const T* x, float eps = 0.0f) {
    float sums[BATCH][LINES] = {}, squares[BATCH] = {};
#pragma unroll UNROLLED_ROUNDS
    for (int first = 0; first < DEPTH; first += ROUND) {
#pragma unroll
      for (int step = 0; step < STEPS; ++step) {
        const int k = first + step * STEP + threadIdx.x * WIDTH;
        Run<T, WIDTH> inputs[BATCH];
#pragma unroll
        for (int b = 0; b < BATCH; ++b) inputs[b] = load_run<WIDTH>(x + b * DEPTH + k, is_inside(k));
#pragma unroll
        for (int j = 0; j < WIDTH; ++j)
#pragma unroll
          for (int b = 0; b < BATCH; ++b) {
            float input = widen(inputs[b].at[j]);
            if constexpr (NORMS) squares[b] += input * input, input *= widen(gains[step].at[j]);
#pragma unroll
            for (int i = 0; i < LINES; ++i) sums[b][i] += input * widen(weights[step][i].at[j]);
          }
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
    __syncthreads();  // the first threads read what each group of 32 wrote
    if (!has_result()) return 0.0f;
    float total = 0.0f, square = 0.0f;
#pragma unroll
    for (int part = 0; part < THREADS / 32; ++part) {
      total += sums_lds[part][sequence()][line()];
      if constexpr (NORMS) square += sums_lds[part][sequence()][LINES];
    }
    return NORMS ? total * rsqrtf(square / DEPTH + eps) : total;
  }
};

// A linear layer as torch keeps it: [lines][DEPTH], and a bias or none. A block that overhangs the
// end takes the last line again.
template <class T, int DEPTH> struct Linear {
  const T *weight, *bias;
  int lines;

  __device__ const T* line(int at) const { return weight + Index(min(at, lines - 1)) * DEPTH; }
  __device__ float bias_of(int at) const { return bias && at < lines ? widen(bias[at]) : 0.0f; }
};
