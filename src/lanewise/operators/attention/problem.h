// One call of attention, as `pack_problem` in kernels.py packs it, and the arithmetic of weights.
#pragma once

#include "exponentials.h"

struct Strides {
  Index batch, head, row;
};

// exp(score * scale) is exp2(score * sign * rate), with a rate above 0.
struct Problem {
  Strides q, k, v;
  int kv_heads, group, q_length, kv_length, head_size, causal, keys_per_split;
  float sign, rate;

  // What one split found for one row of the output: its values, its peak, its total, and padding.
  __device__ float* partial(float* partials, Index row, int split, int splits) const {
    return partials + (row * splits + split) * (head_size + 4);
  }

  // A query sees the keys below this, which may be none.
  __device__ int keys_seen(int query) const {
    return causal ? min(query + 1 + (kv_length - q_length), kv_length) : kv_length;
  }

  // exp(scale * (score - peak)), and 0 if both are minus infinity, as for a query with no keys.
  // The subtraction comes first, so that the peak itself gives exactly 1 however large it is.
  __device__ float weight(float score, float peak) const {
    const float exponent = (score - (peak == minus_infinity() ? 0.0f : peak)) * rate;
    return quick_exp2(exponent);
  }
};

// A query that saw no key gets zeros, as in PyTorch.
__device__ inline float inverse(float total) { return total == 0.0f ? 0.0f : 1.0f / total; }
