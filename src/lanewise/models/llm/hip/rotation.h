// RoPE for one head, by 32 lanes. Element i turns with element i + HEAD / 2.
#pragma once

#include "reduce.h"

template <int HEAD> struct Rotation {
  static constexpr int HALF = HEAD / 2, PAIRS = (HALF + 31) / 32;
  float cosines[PAIRS], sines[PAIRS];

  __device__ static int element(int pair) { return pair * 32 + threadIdx.x % 32; }

  // `turns` holds, for each position, HALF cosines and then HALF sines.
  __device__ Rotation(const float* turns, int position) {
    const float* const row = turns + Index(position) * HEAD;
#pragma unroll
    for (int pair = 0; pair < PAIRS; ++pair) {
      const int i = min(element(pair), HALF - 1);
      cosines[pair] = row[i], sines[pair] = row[HALF + i];
    }
  }

  // With a `gain`, an RMS norm comes first. Values neither turn nor have one. `to` may be `from`.
  template <class T>
  __device__ void apply(const T* from, T* to, bool turns, const T* gain, float eps) const {
    float lower[PAIRS], upper[PAIRS], squares = 0.0f;
#pragma unroll
    for (int pair = 0; pair < PAIRS; ++pair) {
      const int i = element(pair);
      lower[pair] = i < HALF ? widen(from[i]) : 0.0f;
      upper[pair] = i < HALF ? widen(from[HALF + i]) : 0.0f;
      squares += lower[pair] * lower[pair] + upper[pair] * upper[pair];
    }
    const float factor = gain ? rsqrtf(lanes_sum<32>(squares) / HEAD + eps) : 1.0f;
#pragma unroll
    for (int pair = 0; pair < PAIRS; ++pair) {
      const int i = element(pair);
      if (i >= HALF) continue;
      float a = lower[pair], b = upper[pair];
      if (gain) a *= factor * widen(gain[i]), b *= factor * widen(gain[HALF + i]);
      to[i] = narrow<T>(turns ? a * cosines[pair] - b * sines[pair] : a);
      to[HALF + i] = narrow<T>(turns ? b * cosines[pair] + a * sines[pair] : b);
    }
  }
};
