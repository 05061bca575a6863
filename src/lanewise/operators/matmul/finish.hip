// Adds up the splits of k, always in the same order, and applies the bias and the activation.

#include "activations.h"
#include "early_start.h"
#include "runs.h"

constexpr int THREADS = 128;

// `partials` holds `splits` arrays of `count` sums, in rows of n. WIDTH divides n.
template <class T, int WIDTH, int ACTIVATION>
__global__ void __launch_bounds__(THREADS)
    finish(const float* partials, const T* bias, T* out, Index count, Index n, int splits) {
  constexpr int IN_FLIGHT = 8;
  const Index first = thread_in_grid() * WIDTH;
  await_earlier_kernel();
  if (first >= count) return;
  float sums[WIDTH] = {};
  for (int split = 0; split < splits; split += IN_FLIGHT) {
    Run<float, WIDTH> runs[IN_FLIGHT];
#pragma unroll
    for (int i = 0; i < IN_FLIGHT; ++i)
      runs[i] = load_run<WIDTH>(partials + (split + i) * count + first, split + i < splits);
#pragma unroll
    for (int i = 0; i < IN_FLIGHT; ++i)
#pragma unroll
      for (int j = 0; j < WIDTH; ++j) sums[j] += runs[i].at[j];
  }
#pragma unroll
  for (int j = 0; j < WIDTH; ++j)
    sums[j] = activate<ACTIVATION>(sums[j] + (bias ? widen(bias[first % n + j]) : 0.0f));
  store_run(out + first, narrow_run<T, WIDTH>(sums));
}
