// Attention's online softmax, on scores that lie in registers as wgmma leaves them.
#pragma once

#include "../exponentials.h"
#include "wgmma.h"

constexpr float LOWEST_SCORE = -3.4028234e38f;

template <int SUMS> __device__ inline void scale_rows(float (&sums)[SUMS], const float (&by)[2]) {
#pragma unroll
  for (int i = 0; i < SUMS; ++i) sums[i] *= by[row_half(i)];
}

// Hides the scores past each row's last column. Most blocks have none, and skip this.
template <int SUMS>
__device__ inline void mask_scores(float (&scores)[SUMS], const int (&last_column)[2]) {
  if (!__any_sync(~0u, min(last_column[0], last_column[1]) < 2 * SUMS - 1)) return;
  const int room[] = {last_column[0] - column_of(0), last_column[1] - column_of(0)};
#pragma unroll
  for (int i = 0; i < SUMS; ++i)
    scores[i] = i / 4 * 8 + i % 2 > room[row_half(i)] ? -__int_as_float(0x7f800000) : scores[i];
}

// What the sums so far must be multiplied by, now that the offsets have moved.
struct Correction {
  bool is_needed;  // the same in every lane
  float factor[2];

  template <int SUMS> __device__ void apply(float (&sums)[SUMS]) const {
    if (is_needed) scale_rows(sums, factor);
  }
};

// The state of a lane's two rows. A weight is 2^((score - offset) * scale_log2).
//
// Any offset near the row's maximum keeps the weights in range. So it moves only when a score is
// well above it, and after the first block there is seldom anything to correct. A wider margin
// would be safe, but a weight that outweighs the rest is rounded least if it is exactly 1.
struct RunningSoftmax {
  static constexpr float MAX_WEIGHT_LOG2 = 3.0f;
  // Past this, rounding offset * scale_log2 would change the weights.
  static constexpr float MAX_SHIFT = 1024.0f;

  float scale_log2;
  float offset[2] = {LOWEST_SCORE, LOWEST_SCORE};
  float lane_total[2] = {0.0f, 0.0f};

  __device__ explicit RunningSoftmax(float scale_log2) : scale_log2(scale_log2) {}

  // Turns scores into weights.
  template <int SUMS> __device__ Correction weigh(float (&scores)[SUMS]) {
    float top[] = {scores[0], scores[2]};
#pragma unroll
    for (int i = 1; i < SUMS; ++i) top[row_half(i)] = fmaxf(top[row_half(i)], scores[i]);

    float shift[] = {offset[0] * scale_log2, offset[1] * scale_log2};
    const auto is_outgrown = [&](int half) {
      return (top[half] - offset[half]) * scale_log2 > MAX_WEIGHT_LOG2;
    };
    const auto is_huge = [&](int half) { return fabsf(shift[half]) > MAX_SHIFT; };
    Correction correction = {
        bool(__any_sync(~0u, is_outgrown(0) | is_outgrown(1) | is_huge(0) | is_huge(1)))};
    if (correction.is_needed) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        top[half] = fmaxf(top[half], __shfl_xor_sync(~0u, top[half], 1));
        top[half] = fmaxf(top[half], __shfl_xor_sync(~0u, top[half], 2));
        const float moved = is_outgrown(half) ? top[half] : offset[half];
        correction.factor[half] = quick_exp2((offset[half] - moved) * scale_log2);
        lane_total[half] *= correction.factor[half];
        offset[half] = moved, shift[half] = moved * scale_log2;
      }
      if (__any_sync(~0u, is_huge(0) | is_huge(1))) {
        const float taken[] = {is_huge(0) ? offset[0] : 0.0f, is_huge(1) ? offset[1] : 0.0f};
#pragma unroll
        for (int i = 0; i < SUMS; ++i) scores[i] -= taken[row_half(i)];
#pragma unroll
        for (int half = 0; half < 2; ++half)
          if (is_huge(half)) shift[half] = 0.0f;
      }
    }
#pragma unroll
    for (int i = 0; i < SUMS; ++i) {
      scores[i] = quick_exp2(fmaf(scores[i], scale_log2, -shift[row_half(i)]));
      lane_total[row_half(i)] += scores[i];
    }
    return correction;
  }

  __device__ float total(int half) const {
    const float pair = lane_total[half] + __shfl_xor_sync(~0u, lane_total[half], 1);
    return pair + __shfl_xor_sync(~0u, pair, 2);
  }

  // A row that saw no key gives zeros.
  __device__ float inverse_total(int half) const {
    const float sum = total(half);
    return sum == 0.0f ? 0.0f : __fdividef(1.0f, sum);
  }
};
