// A block's share of a projection: a few lines of weights, times each sequence's vector.
//
// Each weight is used once, so it goes from memory straight to the registers of the one thread that
// needs it. Blocks are small and short-lived, and on Hopper they start before the kernel ahead has
// ended: they ask for their weights, and only then wait for it. So memory stays busy in between.
//
// Making a `Dots` starts the first round of loads. `with` reads the vectors, and gives each of the
// first BATCH x LINES threads one product. With NORMS, the vectors go through an RMS norm. Its
// divisor is the same for a whole vector, so it can wait until the end.
#pragma once

#include "matrix_dots.h"
#include "scalar_dots.h"

template <bool ON_MATRIX_CORES> struct Unit {
  template <class T, class Tile, bool NORMS> using Dots = ScalarDots<T, Tile, NORMS>;
};
template <> struct Unit<true> {
  template <class T, class Tile, bool NORMS> using Dots = MatrixDots<T, Tile, NORMS>;
};
template <class T, class Tile, bool NORMS>
using Dots = typename Unit<Tile::ON_MATRIX_CORES>::template Dots<T, Tile, NORMS>;

// Lines are DEPTH long, and a thread loads RUNS runs of WIDTH elements from one in each round.
template <int ON_MATRIX_CORES_, int BATCH_, int DEPTH_, int WIDTH_, int THREADS_, int LINES_,
          int RUNS_>
struct Tiling {
  static constexpr bool ON_MATRIX_CORES = ON_MATRIX_CORES_;
  static constexpr int BATCH = BATCH_, DEPTH = DEPTH_, WIDTH = WIDTH_;
  static constexpr int THREADS = THREADS_, LINES = LINES_, RUNS = RUNS_;
  // As a loop, the rounds take NVIDIA's compiler more registers. Unrolled, they make clang spill.
#ifdef __clang__
  static constexpr int UNROLLED_ROUNDS = 1;
#else
  static constexpr int UNROLLED_ROUNDS = 8;
#endif
  static_assert(BATCH * LINES <= THREADS && THREADS % 32 == 0 && DEPTH % WIDTH == 0);

  // Which product a thread gets.
  __device__ static bool has_result() { return threadIdx.x < BATCH * LINES; }
  __device__ static int sequence() { return threadIdx.x / LINES % BATCH; }
  __device__ static int line() { return threadIdx.x % LINES; }

  // From each wave's sums in LDS: for each sequence, its LINES products and then its squares.
  template <bool NORMS, int WAVES>
  __device__ static float result(const float (&sums_lds)[WAVES][BATCH][LINES + 1], float eps) {
    __syncthreads();  // the first threads read what each wave wrote
    if (!has_result()) return 0.0f;
    float total = 0.0f, squares = 0.0f;
#pragma unroll
    for (int wave = 0; wave < WAVES; ++wave) {
      total += sums_lds[wave][sequence()][line()];
      if constexpr (NORMS) squares += sums_lds[wave][sequence()][LINES];
    }
    return NORMS ? total * rsqrtf(squares / DEPTH + eps) : total;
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
